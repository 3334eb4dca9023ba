"""Overlapping regions of a neighbour graph at several sizes, in which a direction is sought without labels."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import dijkstra, shortest_path

from ...types import Array
from ..base.graph import Graph

_MOST_PATCHES, _CELLS_PER_PATCH = 96, 10
_SMALLEST_POPULATION, _SMALLEST_REGION = 30, 60
_SIZE_STEP = 3


@dataclass(frozen=True)
class Regions:
    """`patch` numbers each cell's patch, or is -1. `members` is regions × patches, and `weight` sums to 1."""

    patch: Array
    members: Array
    weight: Array

    @classmethod
    def of(cls, graph: Graph) -> Regions:
        """Around each patch: its whole connected population, and balls of a third of all cells, a ninth, and so on."""
        n_cells = len(graph.degree)
        _, first_cell, population = np.unique(graph.component, return_index=True, return_counts=True)
        spread_out = np.linspace(0, n_cells - 1, min(_MOST_PATCHES, n_cells // _CELLS_PER_PATCH + 1)).astype(np.intp)
        seeds = np.union1d(spread_out, first_cell[population >= _SMALLEST_POPULATION])
        reach, _, seed = dijkstra(
            graph.steps(graph.edge_lengths), indices=seeds, min_only=True, return_predecessors=True
        )
        patch = np.where(seed >= 0, np.searchsorted(seeds, seed), -1)

        border = np.flatnonzero(graph.differences(patch))
        tail, head, apart = graph.tail[border], graph.head[border], np.full((len(seeds), len(seeds)), np.inf)
        across = reach[tail] + graph.edge_lengths[border] + reach[head]
        np.minimum.at(apart.ravel(), patch[tail] * len(seeds) + patch[head], across)
        apart = shortest_path(apart)

        size, order = np.bincount(patch[patch >= 0], minlength=len(seeds)), np.argsort(apart, axis=1, kind="stable")
        nearer = np.take_along_axis(np.cumsum(size[order], axis=1) - size[order], np.argsort(order, axis=1), 1)
        n_sizes = 1 + max(int(np.emath.logn(_SIZE_STEP, n_cells / _SMALLEST_REGION)), 0)
        members = np.concatenate([np.isfinite(apart) & (nearer < n_cells / _SIZE_STEP**i) for i in range(n_sizes)])
        _, first, same = np.unique(np.packbits(members, axis=1), return_index=True, return_inverse=True, axis=0)
        return cls(patch, members[first], np.bincount(same, np.tile(size, n_sizes)) / (n_sizes * size.sum()))

    def sum_at_cells(self, values: Array) -> Array:
        """For each cell, the sum of `values` over the regions that hold it."""
        return np.asarray(np.append(values @ self.members, 0)[self.patch])
