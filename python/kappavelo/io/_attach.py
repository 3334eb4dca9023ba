"""Adding spliced and unspliced counts to data that the user has analysed already."""

from typing import Any

from anndata import AnnData

from ..data import slots
from .layers import as_anndata
from .matching import matched_counts


def attach(adata: Any, counts: Any, *, sample_key: str | None = None, ambiguous: str = "spliced") -> AnnData:
    """A copy of `adata` with layers `spliced` and `unspliced`, matched by sample, barcode and gene.

    Parameters
    ----------
    counts
        An AnnData, or anything that `kv.read` takes.
    sample_key
        The column of `obs` with each cell's sample, for when cell names do not tell.
    ambiguous
        As in `kv.read`.

    The user's cells, genes and names stay as they are; those without a match have zero counts.
    `uns["attached"]` says how many matched.
    """
    adata = as_anndata(adata)
    layers, matched = matched_counts(adata, counts, sample_key, ambiguous)
    attached = adata.to_memory(copy=True)
    attached.layers.pop(slots.AMBIGUOUS, None)  # of earlier counts; it would be added to these
    attached.layers.update(layers)
    attached.uns["attached"] = matched
    setattr(attached, slots.SOURCES, getattr(adata, slots.SOURCES, []))
    return attached
