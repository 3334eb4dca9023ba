"""What follows from any velocities: pseudotime, transitions and ranked genes."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..core.base.graph import Graph
from ..core.base.neighbors import Neighbors
from ..core.base.vectors import reciprocal
from ..core.embedding import nystrom
from ..core.flow.pseudotime import pseudotime as time_along
from ..data import checks, slots
from ..data.blocks import finite, map_cells, working
from ..data.cache import CellCache, working_on
from ..data.lookup import state_and_velocity
from ..types import Array, Matrix, Sparse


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
    `obs["velocity_pseudotime"]`, from 0 to 1 in each batch.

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
            graph = Graph.of(sample.neighbors.mean(space.points[sample.sampled]), sample.neighbors)
            found = sample.spread(time_along(graph, space.velocity[sample.sampled]))
            time[sample.cells] = (found - found.min()) / (np.ptp(found) or 1)
        adata.obs[slots.PSEUDOTIME] = time
        cache.note(slots.PSEUDOTIME)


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
            probabilities = nystrom.transition_probabilities(cache.space.points, cache.space.velocity, others)
            adata.obsp[slots.TRANSITIONS] = others.graph(probabilities)


def _cluster_sums(velocity: Matrix, membership: Sparse) -> Array:
    values = finite(velocity)
    return np.stack([membership.T @ values, membership.T @ values**2]).astype(np.float64)


def rank_genes(adata: AnnData, groupby: str, *, n_genes: int = 50, n_threads: int | None = None) -> pd.DataFrame:
    """Rank genes by how much faster they rise in each cluster than in the other cells.

    The score is the difference in mean velocity over its pooled standard deviation.

    Parameters
    ----------
    adata
        A result, or any AnnData with the layers `Ms` and `velocity`.
    groupby
        The column of `obs` with the clusters.
    n_genes
        How many genes to list for each cluster.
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
    cells = np.flatnonzero((clusters.codes >= 0) & CellCache.of(adata).has_arrow)
    shape = adata.n_obs, len(clusters.categories)
    membership = sparse.csr_matrix((np.ones(len(cells), np.float32), (cells, clusters.codes[cells])), shape)
    with working("Ranking genes", n_threads):
        sums = np.sum(map_cells(_cluster_sums, state_and_velocity(adata)[1], membership), axis=0)
    sizes = np.bincount(clusters.codes[cells], minlength=shape[1])[:, None]
    mean, square = sums * reciprocal(sizes)
    rest_mean, rest_square = (sums.sum(axis=1, keepdims=True) - sums) * reciprocal(len(cells) - sizes)
    score = (mean - rest_mean) * reciprocal(np.sqrt(np.maximum(square - mean**2 + rest_square - rest_mean**2, 0) / 2))
    best = np.argsort(-score, axis=1, kind="stable")[:, :n_genes]
    table = pd.DataFrame(
        {
            "cluster": np.repeat(clusters.categories.astype(str), best.shape[1]),
            "gene": adata.var_names[best.ravel()],
            "score": np.take_along_axis(score, best, 1).ravel(),
            "mean_velocity": np.take_along_axis(mean, best, 1).ravel(),
        }
    )
    slots.record(adata)["ranked_genes"] = table
    return table
