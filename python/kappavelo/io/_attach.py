"""Adding spliced and unspliced counts to data that the user has analysed already."""

from anndata import AnnData

from ..data import checks
from ..types import AmbiguousRule, Sources
from ._read import read
from .matching import with_counts
from .objects import as_anndata


def attach(
    adata: AnnData, counts: AnnData | Sources, *, sample_key: str | None = None, ambiguous: AmbiguousRule = "spliced"
) -> AnnData:
    """Add spliced and unspliced counts to data that you have analysed, matched by sample, barcode and gene.

    Parameters
    ----------
    adata
        Your analysed data. If it has cells but no genes, it gets those of the counts.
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
    checks.check_ambiguous_rule(ambiguous)
    adata = as_anndata(adata)
    if sample_key is not None:
        checks.cell_column(adata, sample_key)
    given = as_anndata(counts) if isinstance(counts, AnnData) else read(counts, ambiguous=ambiguous)
    return with_counts(adata, given, sample_key, ambiguous)
