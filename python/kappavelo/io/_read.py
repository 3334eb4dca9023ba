"""One reader for every form of counts."""

import gzip
import os
import shutil
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from anndata import AnnData
from scipy import sparse

from ..core.base.counts import as_counts
from ..data import checks, slots
from ..data.blocks import is_lazy, working
from ..data.counts import COUNT_LAYERS, note_ambiguous_rule, settled_layers
from ..data.expression import fill_x
from ..data.host import is_host
from ..errors import InputError
from ..types import AmbiguousRule, FilePath, Sources
from ._annotation import annotated, read_table
from ._containers import read_h5ad, read_loom, read_zarr
from ._files import naming
from ._join import join
from ._locate import is_zarr, locate, sample_names, suffix_of
from ._matrix_market import reader_of
from ._rpy2 import read_rds
from .objects import Opened

_FILE_READERS = {".loom": read_loom, ".h5ad": read_h5ad, ".rds": read_rds}


def _open(path: Path, lazy: bool) -> AnnData:
    if path.is_dir():
        reader = reader_of(path)
        return read_zarr(path, lazy) if reader is None else reader(path)
    if path.suffix.lower() != ".gz":
        return _FILE_READERS[suffix_of(path)](path)
    with TemporaryDirectory() as scratch:
        with gzip.open(path) as packed, open(plain := Path(scratch, path.stem), "wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        return _FILE_READERS[suffix_of(path)](plain)


def _check_version(record: Mapping[str, Any]) -> None:
    if record.get("format_version", 0) > slots.FORMAT_VERSION:
        raise InputError(
            f"It is a result of format {record['format_version']}, from kappavelo {record.get('version')}. "
            "Upgrade kappavelo."
        )


def _settle(adata: AnnData, ambiguous: str) -> None:
    layers = settled_layers(adata, ambiguous)
    for name in COUNT_LAYERS:
        if not is_lazy(layers[name]) and not sparse.isspmatrix_csr(layers[name]):
            layers[name] = as_counts(layers[name])
    for name in slots.named_layers(adata):
        del adata.layers[name]
    adata.layers.update(layers)
    adata.var_names_make_unique()
    note_ambiguous_rule(adata, ambiguous)


def _read_one(given: object, ambiguous: str, lazy: bool) -> AnnData:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"Expected the path of a file or folder, not {type(given).__name__}.")
    path = locate(Path(given).expanduser())
    if lazy and not is_zarr(path):
        raise InputError(f"{path} is no Zarr store, and only those are read lazily. Convert it with kv.write().")
    with working("Reading", None), naming(path), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Variable names are not unique")  # mended below
        adata = given.adata if isinstance(given, Opened) else _open(path, lazy)
        if slots.RECORD in adata.uns:
            _check_version(adata.uns[slots.RECORD])
            if not is_host(adata):
                fill_x(adata)
        else:
            _settle(adata, ambiguous)
    return adata


def _read_all(path: Sources, ambiguous: str, lazy: bool) -> AnnData:
    if not isinstance(path, Mapping | list | tuple):
        return _read_one(path, ambiguous, lazy)
    if not path:
        raise InputError("There is no path to read.")
    if lazy:
        raise InputError("Samples are joined in memory. Join them once, save them as Zarr, and read that lazily.")
    named = path if isinstance(path, Mapping) else dict(zip(sample_names(list(path)), path, strict=True))
    return join({str(name): _read_one(one, ambiguous, lazy) for name, one in named.items()}, isinstance(path, Mapping))


def read(
    path: Sources,
    *,
    annotation: FilePath | Sequence[FilePath] | None = None,
    ambiguous: AmbiguousRule = "spliced",
    lazy: bool = False,
) -> AnnData:
    """Read spliced and unspliced counts, or a saved result.

    Parameters
    ----------
    path
        A `.loom`, `.h5ad`, `.zarr` or `.rds` file, or any folder that holds one output of velocyto, STARsolo,
        kb-python or alevin-fry; gzipped or not. A list of paths, or a dict from sample names to paths, joins samples
        and names them in `obs["sample"]`.
    annotation
        A text table with a row for each cell, or several, as Loupe and Seurat export them. The result then has the
        cells of the first table, its embeddings in `obsm`, and its other columns in `obs`.
    ambiguous
        Where counts go that fit both kinds: `"spliced"`, `"unspliced"` (for nuclei) or `"drop"`.
    lazy
        Leave a Zarr store's layers on disk, as Dask arrays.

    Returns
    -------
    Cells × genes, with sparse layers `spliced` and `unspliced`.

    Examples
    --------
    >>> import kappavelo as kv
    >>> kv.write(kv.simulate.counts(n_cells=400, n_genes=150), "counts.h5ad")
    >>> kv.read("counts.h5ad").shape
    (400, 150)
    """
    checks.check_ambiguous_rule(ambiguous)
    if annotation is None:
        return _read_all(path, ambiguous, lazy)
    if lazy:
        raise InputError("A table of cells joins the counts in memory. Join it once, and save the result as Zarr.")
    tables = [read_table(one) for one in ([annotation] if isinstance(annotation, str | os.PathLike) else annotation)]
    return annotated(_read_all(path, ambiguous, lazy), tables)
