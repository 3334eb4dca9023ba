"""Which cluster becomes which."""

import numpy as np
import pandas as pd
from anndata import AnnData

from ..core.fates.crossings import crossings
from ..core.flow.verdict import LEVEL
from ..data import checks, slots, verdicts
from ..data.cache import working_on
from ..data.host import adds_to_result
from ..data.lookup import given_clusters
from ..errors import InputError
from ._direction import inputs_of
from .current import judged


@adds_to_result
def cluster_flow(adata: AnnData, cluster_key: str | None = None, *, n_threads: int | None = None) -> pd.DataFrame:
    """Find which clusters touch, and whether the cells of one become the other.

    An edge is `supported` if the counts show a direction, the genes' lag leads from the parent to the child at
    p < 0.001, and the parent's cells head for the child. Clusters of under ten cells are left out.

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
    if cluster_key is None and (cluster_key := given_clusters(adata)) is None:
        raise InputError(f"Name the column of cell annotation that holds the clusters: {slots.listing(adata.obs)}.")
    clusters = checks.cell_groups(adata, cluster_key)
    with working_on(adata, "Cluster flow", n_threads), working_on(judged(adata), "Crossings", n_threads) as cache:
        (inputs,) = inputs_of(cache, [cache.joint_sample])
        found = crossings(cache.skeleton, inputs, np.asarray(clusters.codes, np.intp)[cache.joint_sample.sampled])
        names, has_direction = clusters.categories.astype(str), verdicts.caution(cache.adata) is None
        rows = [
            (names[one.parent], names[one.child], one.flow, one.p_value, one.approaches and has_direction)
            for one in found
        ]
    named = pd.CategoricalDtype(names)
    types = {"parent": named, "child": named, "flow": float, "p_value": float, "supported": bool}
    table = pd.DataFrame(rows, columns=list(types)).astype(types)
    table["supported"] &= table["p_value"] < LEVEL
    table = table.sort_values(["supported", "flow"], ascending=False, ignore_index=True)
    slots.record(adata)["cluster_flow"] = table
    return table
