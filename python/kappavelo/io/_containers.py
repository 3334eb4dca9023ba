"""Loom, h5ad and Zarr."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..data import memory, slots
from ..data.counts import PARTS, count_names
from ..errors import InputError
from ..runtime.threads import in_threads, spans
from ..types import Array, Sparse
from ._files import GENE_ID, GENE_NAME, counts_table
from ._hdf5_trial import check_safe_to_open

_LOOM_BLOCK_VALUES = 2**22
_LAZY_CELLS = 4096
# The attributes with the names, as velocyto, anndata, kb-python and others call them.
_LOOM_CELLS = ("CellID", "obs_names", "barcode", "barcodes", "cell_id", "cell_names")
_LOOM_SYMBOLS = ("Gene", "var_names", GENE_NAME, "gene_names")
_LOOM_IDS = ("Accession", GENE_ID, "target_name")


def _loom_layer(values: h5py.Dataset) -> Sparse:
    n_genes, n_cells = values.shape
    chunk = values.chunks[1] if values.chunks else 1
    width = max(_LOOM_BLOCK_VALUES // max(n_genes, 1) // chunk, 1) * chunk

    def block(cells: slice) -> Sparse:
        counts = values[:, cells]
        entries = np.flatnonzero(counts != 0)
        return sparse.csr_matrix(
            (counts.ravel()[entries], np.divmod(entries, counts.shape[1])[::-1]), counts.shape[::-1], np.float32
        )

    return sparse.vstack(in_threads(block, spans(n_cells, width)), "csr")


def _loom_attributes(group: h5py.Group, length: int) -> dict[str, Array]:
    for name, values in group.items():
        if len(values) != length:
            raise InputError(
                f"Its attribute {name!r} has {len(values):,} values for {length:,} rows or columns of counts."
            )
    return {
        name: values.asstr("utf-8")[()] if h5py.check_string_dtype(values.dtype) else values[()]
        for name, values in group.items()
    }


def _first(attributes: dict[str, Array], usual: tuple[str, ...], what: str) -> str:
    for name in usual:
        if name in attributes:
            return name
    raise InputError(
        f"It does not name its {what}: it has {slots.listing(attributes)}, and none of {slots.listing(usual)}."
    )


def read_loom(path: Path) -> AnnData:
    """The main matrix is the sum of the layers, so it is never taken for the spliced counts."""
    check_safe_to_open(path)
    with h5py.File(path, "r") as file:
        stored = file.get("layers", {})
        names = [*count_names(stored), *(name for name in PARTS if name in stored)]
        n_genes, n_cells = stored[names[0]].shape
        memory.check_shape(n_cells, n_genes, "It")
        if any(stored[name].shape != (n_genes, n_cells) for name in names):
            raise InputError(f"Its layers differ in shape: { {name: stored[name].shape for name in names} }.")
        columns, rows = _loom_attributes(file["col_attrs"], n_cells), _loom_attributes(file["row_attrs"], n_genes)
        cells = columns.pop(_first(columns, _LOOM_CELLS, "cells")).astype(str)
        layers = {name: _loom_layer(stored[name]) for name in names}
    genes = pd.DataFrame({name: values for name, values in rows.items() if values.ndim == 1})
    _first(rows, _LOOM_SYMBOLS + _LOOM_IDS, "genes")
    for ours, usual in ((GENE_NAME, _LOOM_SYMBOLS), (GENE_ID, _LOOM_IDS)):
        if theirs := next((name for name in usual if name in genes), None):
            genes[ours] = genes.pop(theirs).astype(str)
    adata = counts_table(layers, cells, genes, {name: values for name, values in columns.items() if values.ndim == 1})
    adata.obsm = {name: values for name, values in columns.items() if values.ndim == 2}
    return adata


def _elements(group: Any) -> Iterator[Any]:
    for name in group:
        yield group[name]
        if not hasattr(group[name], "dtype"):
            yield from _elements(group[name])


def _check_declared_size(root: Any, *, loaded: bool) -> None:
    total = 0
    for element in _elements(root):
        if "shape" in element.attrs:
            memory.check_shape(min(element.attrs["shape"]), 0, "It")
            memory.check_shape(max(element.attrs["shape"]), 0, "It")
        if hasattr(element, "dtype") and element.shape:
            total += np.prod(element.shape, dtype=float) * element.dtype.itemsize
    if loaded:
        memory.check_fits(
            total, "What its header declares", "If that is right, save it as Zarr and read it with lazy=True."
        )


def _check_positions(matrix: Any) -> Any:
    """Compiled code trusts a sparse matrix to stay within its shape."""
    if sparse.issparse(matrix):
        matrix.check_format(full_check=True)
        if (np.diff(matrix.indptr) < 0).any():  # SciPy does not look if the last one is zero
            raise InputError("The rows of a sparse matrix are out of order: it is damaged.")
    return matrix


def _checked(adata: AnnData) -> AnnData:
    for matrix in (adata.X, *adata.layers.values(), *adata.obsm.values(), *adata.obsp.values()):
        _check_positions(matrix)
    return adata


def _check_chunks(name: str, matrix: Any) -> None:
    """Zarr reads a missing chunk as zeros. A sparse matrix has no chunk of those, but for its offsets."""
    if matrix.attrs.get("encoding-type") not in ("csr_matrix", "csc_matrix"):
        return
    offsets, parts = matrix["indptr"][...], [matrix["data"], matrix["indices"]]
    is_whole = (np.diff(offsets) >= 0).all() and offsets[-1] == parts[0].size
    if not is_whole or (
        min(matrix.attrs["shape"]) > 1 and any(p.nchunks_initialized < p.nchunks for p in parts if p.size > 1)
    ):
        raise InputError(f"A chunk of {name!r} is missing: the store is truncated. Copy or write it again.")


def read_h5ad(path: Path) -> AnnData:
    check_safe_to_open(path)
    with h5py.File(path, "r") as file:
        _check_declared_size(file, loaded=True)
    return _checked(anndata.read_h5ad(path))


def read_zarr(path: Path, lazy: bool = False) -> AnnData:
    import zarr

    # A worker of a cluster has another working folder.
    root: Any = zarr.open_group(path.resolve(), mode="r")
    _check_declared_size(root, loaded=not lazy)
    for name in [*(["X"] if "X" in root else []), *(f"layers/{name}" for name in root.get("layers", []))]:
        _check_chunks(name, root[name])
    for side in ("obs", "var"):
        if np.sum(anndata.io.read_elem(root[side][root[side].attrs["_index"]]) == "") > 1:
            raise InputError(f"A chunk of the names in {side!r} is missing: the store is truncated.")
    if not lazy:
        return _checked(anndata.read_zarr(root))

    from ._lazy_stores import check_workers_see

    check_workers_see(path.resolve())

    def lazily(element: Any) -> Any:
        shape = element.attrs.get("shape") or element.shape
        by_column = element.attrs.get("encoding-type") == "csc_matrix"
        layer = anndata.experimental.read_elem_lazy(
            element, None if by_column else (min(_LAZY_CELLS, shape[0]), shape[1])
        )
        return layer.map_blocks(_check_positions, meta=layer._meta)

    small = {
        name: anndata.io.read_elem(root[name])
        for name in ("obs", "var", "obsm", "varm", "obsp", "varp", "uns")
        if name in root
    }
    layers = {name: lazily(root["layers"][name]) for name in root.get("layers", [])}
    has_x = "X" in root and root["X"].attrs.get("encoding-type") != "null"
    return AnnData(lazily(root["X"]) if has_x else None, layers=layers, **small)
