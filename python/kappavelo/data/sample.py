"""The sample of cells that a flow is fitted on."""

from dataclasses import dataclass

import numpy as np

from ..core.base.neighbors import Neighbors, nearest_cells
from ..core.base.vectors import reciprocal
from ..types import Array

_INTERPOLATION = 10
_THIN = 1.2


@dataclass(frozen=True)
class Sample:
    """The sample of one cohort's cells that a field is fitted on, with small populations whole; in small data, all.

    `neighbors` joins the `sampled` cells to each other, and `nearby` each of `cells` to those that it copies.
    Both count in the order of `sampled`.
    """

    cells: Array
    sampled: Array
    neighbors: Neighbors
    nearby: Neighbors

    @classmethod
    def whole(cls, cells: Array, neighbors: Neighbors) -> Sample:
        """`neighbors` are those of every cell of the data."""
        own, place = np.arange(len(cells), dtype=np.int32)[:, None], np.zeros(len(neighbors.index), np.int32)
        place[cells] = own[:, 0]
        found = Neighbors(place[neighbors.index[cells]], neighbors.distance[cells])
        return cls(cells, cells, found, Neighbors(own, found.distance[:, :1]))

    @classmethod
    def first(cls, n_sampled: int, cells: Array, neighbors: Neighbors, points: Array) -> Sample:
        """The first of `cells`, and those that they cover thinly. `points` are where the `neighbors` were found."""
        own, points, k = np.arange(len(cells), dtype=np.int32), points[cells], neighbors.index.shape[1]
        found = nearest_cells(points, k, own < n_sampled)
        if len(thin := _thinly_sampled(found, neighbors.distance[cells], n_sampled)):
            order = np.concatenate([own[:n_sampled], thin, np.setdiff1d(own[n_sampled:], thin)])
            cells, n_sampled = cells[order], n_sampled + len(thin)
            found = Neighbors(found.index[order], found.distance[order])
            mended = nearest_cells(points[order[:n_sampled]], k)
            found.index[:n_sampled], found.distance[:n_sampled] = mended.index, mended.distance
        joined, nearby = (
            Neighbors(found.index[part].copy(), found.distance[part].copy())
            for part in (np.s_[:n_sampled], np.s_[:, 1 : _INTERPOLATION + 1])
        )
        return cls(cells, cells[:n_sampled], joined, nearby)

    def spread(self, values: Array) -> Array:
        """From the sampled cells to `cells`."""
        return self.nearby.mean(values)


def _thinly_sampled(in_sample: Neighbors, own_distance: Array, n_sampled: int) -> Array:
    """Cells beyond the first `n_sampled` whose neighbours in that sample lie much further off than their real ones.

    These are the small populations, which a fair sample would join to their surroundings.
    """
    stretch = in_sample.distance.max(axis=1) * reciprocal(own_distance.max(axis=1))
    thin = n_sampled + np.flatnonzero(stretch[n_sampled:] > _THIN * np.median(stretch))
    return thin[:n_sampled]
