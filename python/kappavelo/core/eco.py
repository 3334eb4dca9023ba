"""eco-velo: a cell's unspliced counts are its future spliced counts."""

from dataclasses import dataclass

import numpy as np

from ..runtime.threads import in_threads, spans
from ..types import Array, Matrix, Sparse
from .base.counts import as_counts
from .base.neighbors import Neighbors, nearest
from .base.pca import Components
from .base.vectors import lengths, reciprocal, unit
from .flow.inputs import FlowInputs
from .flow.share import Share

N_PARTNERS = 5
# A cell within this share of the last partner's distance counts in part, or rounding would choose between the two.
_TIE = 1e-3


def as_published(counts: Matrix) -> Array:
    """Log counts of length one. The paper's log of non-zero counts would turn a 1 into 0, so this is log1p."""
    return unit(as_counts(counts).log1p().toarray())


@dataclass(frozen=True)
class CommonSpace:
    """Places both smoothed layers alike, each gene in units of its spread, since genes differ in β/γ."""

    spliced: Components
    unspliced: Components
    share: Share

    @classmethod
    def of(cls, inputs: FlowInputs) -> CommonSpace:
        spliced, unspliced = (
            Components(
                inputs.for_all_genes(inputs.projection * reciprocal(x.spread)[:, None]), x.mean @ inputs.projection
            )
            for x in (inputs.s, inputs.u)
        )
        return cls(spliced, unspliced, inputs.share.widened(inputs.for_all_genes))

    def place(self, ms: Array, mu: Array, direction: Array) -> Array:
        """Cells × (current, future) × components.

        Matching each gene's mean and spread turns the steps round at the ends of a lineage, so as
        long a step along the shared flow's `direction` is added.
        """
        current = self.spliced.place(ms)
        step = self.unspliced.place(mu / self.share.of(ms, mu)[:, None]) - current
        return np.stack([current, current + step + lengths(step)[:, None] * direction], axis=1)


def _rank_exactly(found: Neighbors, queries: Array, reference: Array) -> None:
    """Smoothed cells lie so close that the search's rounding errors, which vary with the genes' order, decide ties."""

    def rank(rows: slice) -> None:
        distance = np.linalg.norm(reference[found.index[rows]] - queries[rows, None], axis=2)
        found.index[rows] = np.take_along_axis(found.index[rows], np.argsort(distance, axis=1, kind="stable"), 1)
        found.distance[rows] = np.sort(distance, axis=1)

    in_threads(rank, spans(len(queries), 1024))


def partners(current: Array, future: Array, k: int, n_partners: int, *, published: bool) -> Sparse:
    """Equal weights on the first mutual neighbours of each cell's future among other cells' present.

    A cell that has none takes the nearest cells instead; as `published`, its row is empty.
    """
    ahead, behind = nearest(future, current, k), nearest(current, future, k)
    if not published:
        _rank_exactly(ahead, future, current)
    cell = np.arange(len(current))[:, None]

    def is_mutual(rows: slice) -> Array:
        return np.asarray((behind.index[ahead.index[rows]] == cell[rows, None]).any(axis=2))

    chosen = np.concatenate(in_threads(is_mutual, spans(len(current), 1024))) & (ahead.index != cell)
    if not published:
        chosen |= ~chosen.any(axis=1, keepdims=True) & (ahead.index != cell)
    weight = (chosen & (np.cumsum(chosen, axis=1) <= n_partners)).astype(np.float32)
    if not published:
        last = (weight * ahead.distance).max(axis=1, keepdims=True)
        weight = np.maximum(weight, chosen * np.clip((last - ahead.distance) * reciprocal(_TIE * last) + 1, 0, 1))
    graph = ahead.graph(weight * reciprocal(weight.sum(axis=1, keepdims=True)))
    graph.eliminate_zeros()
    return graph


def displacement(transitions: Sparse, values: Array, own: Array) -> Array:
    """From `own` values to the weighted mean of the partners' `values`; zero for a cell with no partner."""
    total = np.asarray(transitions.sum(axis=1))
    return np.asarray(transitions @ values * reciprocal(total) - own * (total > 0))
