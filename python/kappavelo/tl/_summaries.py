"""What follows from any velocities: pseudotime, transitions and ranked genes."""

from typing import Any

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
from ..data.cache import CellCache
from ..data.lookup import state_and_velocity
from ..types import Array


def write_pseudotime(cache: CellCache) -> None:
    time, space = np.full(cache.adata.n_obs, np.nan, np.float32), cache.space
    for sample in cache.samples:
        graph = Graph.of(sample.neighbors.mean(space.points[sample.sampled]), sample.neighbors)
        found = sample.spread(time_along(graph, space.velocity[sample.sampled]))
        time[sample.cells] = (found - found.min()) / (np.ptp(found) or 1)
    cache.adata.obs[slots.PSEUDOTIME] = time


def pseudotime(adata: AnnData, *, n_threads: int | None = None) -> None:
    """Write `obs["velocity_pseudotime"]`: travel time along the velocities, from 0 to 1."""
    with working("Pseudotime", n_threads):
        write_pseudotime(CellCache(adata))


def write_transitions(cache: CellCache) -> None:
    others = Neighbors(cache.neighbors.index[:, 1:], cache.neighbors.distance[:, 1:])
    probabilities = nystrom.transition_probabilities(cache.space.points, cache.space.velocity, others)
    cache.adata.obsp[slots.TRANSITIONS] = others.graph(probabilities)


def transitions(adata: AnnData, *, n_threads: int | None = None) -> None:
    """Write `obsp["velocity_transitions"]`: sparse probabilities of moving to each neighbour. Rows sum to 1."""
    with working("Transitions", n_threads):
        write_transitions(CellCache(adata))


def _cluster_sums(velocity: Any, membership: Any) -> Array:
    values = finite(velocity)
    return np.stack([membership.T @ values, membership.T @ values**2]).astype(np.float64)


def rank_genes(adata: AnnData, groupby: str, *, n_genes: int = 50, n_threads: int | None = None) -> pd.DataFrame:
    """Rank genes by how much faster they rise in each cluster than in the other cells.

    The score is the difference in mean velocity over its pooled standard deviation. The table
    (`cluster`, `gene`, `score`, `mean_velocity`) is also kept in `uns["kappavelo"]["ranked_genes"]`.
    """
    checks.check_number("n_genes", n_genes, 1, whole=True)
    clusters = checks.cell_groups(adata, groupby)
    cells = np.flatnonzero((clusters.codes >= 0) & CellCache(adata).has_arrow)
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
