"""Saving: all or nothing, and never over work of the user's."""

from anndata import AnnData

from ..data import slots
from ..data.blocks import working
from ..data.host import is_host
from ..data.provenance import annotation_checksum
from ..errors import InputError
from ..types import FilePath
from .output import RESULT_SUFFIXES, atomically, check_output, seal
from .saving import save


def _is_result(adata: AnnData) -> bool:
    """As opposed to the user's own data, to which we may have added, and to a result that the user has annotated."""
    record, now = adata.uns.get(slots.RECORD, {}), annotation_checksum(adata)
    is_fitted = "left_out" in record and slots.VELOCITY in adata.layers
    return is_fitted and not is_host(adata) and record.get(slots.ANNOTATION, now) == now


def write(adata: AnnData, path: FilePath, *, overwrite: bool = False, n_threads: int | None = None) -> None:
    """Save counts or a result.

    Parameters
    ----------
    adata
        What to save.
    path
        It ends in `.h5ad`, `.zarr` or `.rds`. The last gives a SingleCellExperiment, and needs R and the `r` extra.
    overwrite
        Replace whatever is at `path`.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    The file, whole or not at all. By default it replaces only a result that kappavelo wrote and that nobody has changed
    since. Dates, and other columns that the format has no type for, are saved as text.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> kv.write(vel, "velocity.h5ad")
    """
    if not isinstance(adata, AnnData):
        raise InputError(f"Expected an AnnData to write, not {type(adata).__name__}.")
    slots.check_annotation_in_memory(adata)
    path = check_output(path, RESULT_SUFFIXES, overwrite)
    with working("Writing", n_threads), atomically(path) as scratch:
        save(adata, scratch, path)
        if _is_result(adata):
            seal(scratch)
