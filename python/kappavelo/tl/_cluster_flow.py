"""Which cluster becomes which."""

import pandas as pd
from anndata import AnnData

from ..data import slots
from ..data.cache import working_on
from ..data.host import adds_to_result
from .current import judged
from .edges import cluster_edges, clusters_to_link


@adds_to_result
def cluster_flow(adata: AnnData, cluster_key: str | None = None, *, n_threads: int | None = None) -> pd.DataFrame:
    """Find which clusters touch, and whether the cells of one become the other.

    An edge is `supported` if the counts show a direction, the genes' lag leads from the parent to the child at
    p < 0.001, and the parent's cells head for the child in more than a trickle. Clusters of under ten cells are
    left out.

    Parameters
    ----------
    adata
        A result of `kv.kappa_velo` or `kv.eco_velo`.
    cluster_key
        The column of `obs` with the clusters. By default those that the fit was given.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `uns["kappavelo"]["cluster_flow"]`.

    Returns
    -------
    The same table, with a row for each pair that touches, strongest first. `flow` is from 0, where the velocities run
    along the border, to 1, where they cross it straight.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> list(kv.tl.cluster_flow(vel, "clusters"))
    ['parent', 'child', 'flow', 'p_value', 'supported']
    """
    cluster_key = clusters_to_link(adata, cluster_key)
    with working_on(adata, "Cluster flow", n_threads):
        table = cluster_edges(judged(adata), cluster_key)
    slots.record(adata)["cluster_flow"] = table
    return table
