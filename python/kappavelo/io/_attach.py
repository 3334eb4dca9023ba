"""Adding spliced and unspliced counts to data that the user has analysed already."""

from anndata import AnnData

from ..data import slots
from ..types import AmbiguousRule, Sources
from .layers import as_anndata
from .matching import matched_counts


def attach(
    adata: AnnData, counts: AnnData | Sources, *, sample_key: str | None = None, ambiguous: AmbiguousRule = "spliced"
) -> AnnData:
    """Add spliced and unspliced counts to data that you have analysed, matched by sample, barcode and gene.

    Parameters
    ----------
    adata
        Your analysed data.
    counts
        An AnnData, or anything that `kv.read` takes.
    sample_key
        The column of `obs` with each cell's sample, for when cell names do not tell.
    ambiguous
        Where counts go that fit both kinds: `"spliced"`, `"unspliced"` (for nuclei) or `"drop"`.

    Returns
    -------
    A copy of `adata` with the layers `spliced` and `unspliced`. Its cells, genes and names stay as they are; those
    without a match have zero counts. `uns["attached"]` says how many matched.

    Examples
    --------
    >>> import kappavelo as kv
    >>> counts = kv.simulate.counts(n_cells=400, n_genes=150)
    >>> analysed = counts[:100].copy()
    >>> del analysed.layers["spliced"], analysed.layers["unspliced"]
    >>> kv.attach(analysed, counts).layers["unspliced"].shape
    (100, 150)
    """
    adata = as_anndata(adata)
    layers, matched = matched_counts(adata, counts, sample_key, ambiguous)
    attached = adata.to_memory(copy=True)
    attached.layers.pop(slots.AMBIGUOUS, None)  # of earlier counts; it would be added to these
    attached.layers.update(layers)
    attached.uns["attached"] = matched
    setattr(attached, slots.SOURCES, getattr(adata, slots.SOURCES, []))
    return attached
