"""Saving: all or nothing, and never over anything but an earlier result."""

import warnings
from pathlib import Path

import anndata
from anndata import AnnData

from ..data import slots
from ..data.blocks import is_lazy, working
from ..errors import InputError
from ..types import FilePath
from ._rpy2 import write_rds
from .output import atomically, check_output


def _write_zarr(adata: AnnData, path: Path) -> None:
    lazy_layers = {name: layer for name, layer in slots.named_layers(adata).items() if is_lazy(layer)}
    small = {name: dict(getattr(adata, name)) for name in ("obsm", "varm", "obsp", "varp", "uns")}
    layers = {name: layer for name, layer in slots.named_layers(adata).items() if name not in lazy_layers}
    in_memory = AnnData(adata.X, obs=adata.obs.copy(), var=adata.var.copy(), layers=layers, raw=adata.raw, **small)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Writing zarr v2")  # either version will do
        in_memory.write_zarr(path)
    if lazy_layers:
        from ..data.lazy import write_layers

        write_layers(lazy_layers, path)


def write(adata: AnnData, path: FilePath, *, n_threads: int | None = None) -> None:
    """Save counts or a result.

    Parameters
    ----------
    adata
        What to save.
    path
        It ends in `.h5ad`, `.zarr` or `.rds`. The last gives a SingleCellExperiment, and needs R and the `r` extra.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    The file, whole or not at all. An earlier result is replaced; any other file, and the file that the data were read
    from, is not.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> kv.write(vel, "velocity.h5ad")
    """
    if not isinstance(adata, AnnData):
        raise InputError(f"Expected an AnnData to write, not {type(adata).__name__}.")
    path = check_output(path, getattr(adata, slots.SOURCES, ()))
    with (
        working("Writing", n_threads),
        atomically(path) as scratch,
        anndata.settings.override(allow_write_nullable_strings=True),
    ):
        if path.suffix.lower() == ".rds":
            write_rds(adata, scratch)
        elif path.suffix.lower() == ".zarr":
            _write_zarr(adata, scratch)
        else:
            # Converting strings to categories would change the caller's object.
            adata.write_h5ad(scratch, convert_strings_to_categoricals=False)
