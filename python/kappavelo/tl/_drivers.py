"""The genes that go with a fate."""

import pandas as pd
from anndata import AnnData

from ..data import slots
from ..data.cache import working_on
from ..data.host import adds_to_result
from .lineages import ranked_drivers, with_fates

_RECORDED = 50


@adds_to_result
def drivers(adata: AnnData, fate: str, *, n_threads: int | None = None) -> pd.DataFrame:
    """Rank the genes by how closely they go with a fate, and say which rise before the cells commit to it.

    These are candidates: going with a fate does not show that a gene causes it.

    Parameters
    ----------
    adata
        A result. Its fates are those of `kv.tl.fates`, or else are found with the defaults.
    fate
        The name of an end.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    The first 50 rows, beside those of other fates, to `uns["kappavelo"]["drivers"]`.

    Returns
    -------
    A row for each gene, best first. `score` is its correlation with the cells' progress towards the fate. `lead` is
    how long before commitment it starts to rise, in pseudotime; NaN if it never rises or the cells have no choice.
    It is `early` if that is above zero.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> kv.tl.fates(vel, "clusters")
    >>> list(kv.tl.drivers(vel, "stage 5A"))
    ['score', 'lead', 'early']
    """
    with working_on(adata, "Drivers", n_threads):
        table = ranked_drivers(with_fates(adata), fate)
    name, record = slots.state_name(fate), slots.record(adata)
    best = table[:_RECORDED].reset_index().assign(fate=name)
    others = record.get("drivers", best)
    record["drivers"] = pd.concat([others[others["fate"] != name], best], ignore_index=True)
    return table
