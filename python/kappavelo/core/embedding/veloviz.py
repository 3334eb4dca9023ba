"""The VeloViz graph: each cell links to the cells that its velocity points at."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...runtime.compiling import kernel
from ...runtime.threads import in_threads, spans
from ...types import Array, Sparse
from ..base.counts import fingerprints
from ..base.neighbors import QUERY_BLOCK, Neighbors
from ..base.pca import Components, are_coordinates, fit_pca
from ..base.selection import smallest
from ..base.vectors import lengths, unit

# Beyond these numbers of cells a sample stands in, so that time grows linearly.
MOST_TARGETS = 100_000
_QUANTILE_CELLS = 4000
_FEW_GENES = 500
# An automatic step moves a typical cell this far, relative to the spread of all cells.
_STEP_SHARE = 0.25


def overdispersed(sample: Array) -> Array:
    """A mask of the genes whose variance lies above the trend for their mean."""
    mean, variance = sample.mean(axis=0, dtype=np.float64), sample.var(axis=0, dtype=np.float64)
    varying = (variance > 0) & (mean > 0)
    if varying.sum() <= _FEW_GENES:
        return np.asarray(variance > 0)
    level, spread = np.log(mean[varying]), np.log(variance[varying])
    varying[varying] = spread > np.polynomial.Polynomial.fit(level, spread, 3)(level)
    return np.asarray(varying)


@dataclass(frozen=True)
class CommonComponents:
    """One transform, gene scaling and set of PCs for current and future states."""

    genes: Array
    logged: bool
    step: float
    components: Components

    @classmethod
    def of(cls, state: Array, velocity: Array, genes: Array, n_pcs: int, step: float | None) -> CommonComponents:
        state, velocity, logged = state[:, genes], velocity[:, genes], not are_coordinates(state)
        values = np.log1p(state) if logged else state
        components = fit_pca(values, n_pcs, unit_variance=logged)
        if step is None:
            speed = lengths(components.displace(velocity / (1 + state) if logged else velocity))
            step = (
                _STEP_SHARE * np.median(lengths(components.place(values))) / np.median(speed[speed > 0])
                if speed.any()
                else 1
            )
        return cls(genes, logged, float(step), components)

    def place(self, state: Array, velocity: Array) -> Array:
        """Cells × (current, future) × components."""
        current = state[:, self.genes]
        both = current, current + self.step * velocity[:, self.genes]
        values = (np.log1p(np.maximum(x, 0)) if self.logged else x for x in both)
        # In single precision, the rounding would depend on a cell's row, and the layout on the order of cells.
        return np.stack([self.components.place(x.astype(np.float64)) for x in values], axis=1)


@kernel
def _composite(products: Array, source: Array, target_norms: Array, weight: float) -> Array:
    """D of Eq 1, from the targets' products with the sources (upper half) and their headings (lower half)."""
    n_sources, zero, one = len(source), np.float32(0), np.float32(1)
    omega = np.float32(weight)
    for a in range(n_sources):
        norm, along_self, speed = source[a, 0], source[a, 1], source[a, 2]
        line, headings = products[a], products[n_sources + a]
        for b in range(len(line)):
            squared = max(norm + target_norms[b] - (line[b] + line[b]), zero)
            along = headings[b] - along_self
            to_future = np.sqrt(max(squared + speed * (speed - (along + along)), zero))
            # Rounding error would give the cell itself, and its twins, any cosine.
            apart = squared > np.float32(1e-5) * norm
            line[b] = -along / (np.sqrt(squared) * (omega * to_future + one)) if apart else np.float32(2)
    return products[:n_sources]


def _distance_limit(current: Array, future: Array, order: Array, quantile: float) -> float:
    """The quantile of the distance from a cell's future to another cell."""
    cells = order[:_QUANTILE_CELLS]
    ahead, here = future[cells], current[cells]
    squared = ahead @ (-2 * here.T)
    squared += lengths(ahead)[:, None] ** 2
    squared += lengths(here) ** 2
    np.fill_diagonal(squared, np.inf)
    rank = round(quantile * (len(cells) * (len(cells) - 1) - 1))
    squared.ravel().partition(rank)
    return float(np.sqrt(max(squared.ravel()[rank], 0)))


def weighted_edges(blocks: Iterable[tuple[Array, ...]]) -> Sparse:
    """From blocks of cells' targets, their D and which are kept: a graph with weight max(D) − D."""
    index, score, kept = map(np.concatenate, zip(*blocks, strict=True))
    # The weakest edge would have weight zero, which a sparse matrix cannot tell from no edge.
    weight = np.maximum(score.max(where=kept, initial=-1) - score, 1e-9) * kept
    graph = Neighbors(index, score).graph(weight)
    graph.eliminate_zeros()
    return graph


def composite_graph(
    current: Array, future: Array, k: int, distance_weight: float, similarity_threshold: float, distance_quantile: float
) -> Sparse:
    """Edges to each cell's `k` lowest composite distances, pruned, with weight max(D) − D."""
    centre, order = current.mean(axis=0), np.argsort(fingerprints(current), kind="stable").astype(np.int32)
    heading, speed = unit(future - current).astype(np.float32), lengths(future - current)
    current, future = (current - centre).astype(np.float32), (future - centre).astype(np.float32)
    targets = current[order[:MOST_TARGETS]]
    target_norms, no_offsets = lengths(targets) ** 2, np.zeros(len(targets), np.float32)
    source = np.column_stack([lengths(current) ** 2, (heading * current).sum(axis=1), speed]).astype(np.float32)
    limit = np.inf if distance_quantile == 1 else _distance_limit(current, future, order, distance_quantile)

    def edges(cells: slice) -> tuple[Array, Array, Array]:
        stacked = np.vstack([current[cells], heading[cells]])

        def composite(part: slice) -> Array:
            return _composite(stacked @ targets[part].T, source[cells], target_norms[part], distance_weight)

        score, index = smallest(len(stacked) // 2, no_offsets, min(k, len(targets) - 1), composite)
        distance = np.linalg.norm(targets[index] - future[cells, None], axis=2)
        cosine = -score * (distance_weight * distance + 1)
        kept = (score < 2) & (cosine >= similarity_threshold) & (distance <= limit) & (speed[cells, None] > 0)
        return order[index], score, kept

    return weighted_edges(in_threads(edges, spans(len(current), QUERY_BLOCK // 2)))
