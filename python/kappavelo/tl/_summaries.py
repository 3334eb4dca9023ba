"""What follows from any velocities: pseudotime, transitions and ranked genes."""

import numpy as np
import pandas as pd
from anndata import AnnData

from ..core.base.neighbors import Neighbors
from ..core.base.vectors import membership, reciprocal
from ..core.fates.transitions import transition_matrix
from ..core.flow.pseudotime import pseudotime as time_along
from ..data import checks, slots
from ..data.blocks import finite, map_cells, working
from ..data.cache import CellCache, working_on
from ..data.host import adds_to_result
from ..data.lookup import state_and_velocity
from ..types import Array, Matrix, Sparse


@adds_to_result
def pseudotime(adata: AnnData, *, n_threads: int | None = None) -> None:
    """Order the cells by their travel time along the velocities.

    Parameters
    ----------
    adata
        With velocities and neighbours.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `obs["velocity_pseudotime"]`, from 0 to 1. Batches that move otherwise than the rest have their own.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> kv.tl.pseudotime(vel)
    >>> bool(vel.obs["velocity_pseudotime"].corr(vel.obs["true_time"]) > 0.9)
    True
    """
    with working_on(adata, "Pseudotime", n_threads) as cache:
        time, space = np.full(adata.n_obs, np.nan, np.float32), cache.space
        for sample in cache.samples:
            found = sample.spread(time_along(cache.graph_of(sample), space.velocity[sample.sampled]))
            time[sample.cells] = (found - found.min()) / (np.ptp(found) or 1)
        adata.obs[slots.PSEUDOTIME] = time
        cache.note(slots.PSEUDOTIME)


@adds_to_result
def transitions(adata: AnnData, *, n_threads: int | None = None) -> None:
    """Find how likely each cell is to move to each of its neighbours.

    Parameters
    ----------
    adata
        With velocities and neighbours.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `obsp["velocity_transitions"]`, whose rows sum to 1. Those of eco-velo lead to each cell's partners, and stay as
    they are.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> kv.tl.transitions(vel)
    >>> round(float(vel.obsp["velocity_transitions"][0].sum()), 3)
    1.0
    """
    with working_on(adata, "Transitions", n_threads) as cache:
        if cache.partners is None:
            others = Neighbors(cache.neighbors.index[:, 1:], cache.neighbors.distance[:, 1:])
            space = cache.space
            adata.obsp[slots.TRANSITIONS] = transition_matrix(space.points, space.velocity, others, cache.usable)


def _sums(state: Matrix, velocity: Matrix, members: Sparse) -> Array:
    """Each cluster's sum of velocities, then all cells' sums of states and of their squares."""
    levels, counted = finite(state).astype(np.float64), np.ravel(members.sum(axis=1))
    return np.vstack([members.T @ finite(velocity), counted @ levels, counted @ levels**2])


@adds_to_result
def rank_genes(adata: AnnData, groupby: str, *, n_genes: int = 50, n_threads: int | None = None) -> pd.DataFrame:
    """List the genes that rise fastest in each cluster.

    The score is the gene's mean velocity in the cluster, over the standard deviation of its `Ms` in all cells. Genes
    that do not rise there are not listed.

    Parameters
    ----------
    adata
        A result, or any AnnData with the layers `Ms` and `velocity`.
    groupby
        The column of `obs` with the clusters.
    n_genes
        How many genes to list for each cluster, at most.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `uns["kappavelo"]["ranked_genes"]`.

    Returns
    -------
    The same table, with each cluster's best genes first.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> list(kv.tl.rank_genes(vel, "clusters", n_genes=3))
    ['cluster', 'gene', 'score', 'mean_velocity']
    """
    checks.check_number("n_genes", n_genes, 1, whole=True)
    clusters = checks.cell_groups(adata, groupby)
    members = membership(np.where(CellCache.of(adata).has_arrow, clusters.codes, -1), len(clusters.categories))
    with working("Ranking genes", n_threads):
        sums = np.sum(map_cells(_sums, *state_and_velocity(adata), members), axis=0)
    mean = sums[:-2] * reciprocal(members.getnnz(axis=0))[:, None]
    level, square = sums[-2:] / max(members.nnz, 1)
    score = mean * reciprocal(np.sqrt(np.maximum(square - level**2, 0)))
    best = np.argsort(-score, axis=1, kind="stable")[:, :n_genes]
    cluster, rank = np.nonzero(np.take_along_axis(score, best, 1) > 0)
    genes = best[cluster, rank]
    table = pd.DataFrame(
        {
            "cluster": np.asarray(clusters.categories.astype(str))[cluster],
            "gene": adata.var_names[genes],
            "score": score[cluster, genes],
            "mean_velocity": mean[cluster, genes],
        }
    )
    slots.record(adata)["ranked_genes"] = table
    return table
