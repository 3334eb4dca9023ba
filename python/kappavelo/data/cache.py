"""Views of an AnnData's cells that several steps share."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from anndata import AnnData

from ..core.base.neighbors import Neighbors, nearest_cells
from ..core.base.pca import SAMPLE_CELLS, Components, fit_pca
from ..core.base.vectors import lengths, reciprocal
from ..runtime.progress import step
from ..types import Array
from . import checks, slots
from .blocks import dense, finite, map_cells, shuffled_cells, take_cells
from .lookup import state_and_velocity, stored_neighbors, usable_cells

SPACE_DIMENSIONS = 30
_FEWEST_SAMPLED, _MOST_SAMPLED, _FEWEST_IN_BATCH = 5000, 20_000, 500
_INTERPOLATION = 10
_THIN = 1.2


@dataclass(frozen=True)
class Sample:
    """The sample of one batch's cells that a field is fitted on, with small populations whole; in small data, all.

    `neighbors` joins the `sampled` cells to each other, and `nearby` each of `cells` to those that it copies.
    Both count in the order of `sampled`.
    """

    cells: Array
    sampled: Array
    neighbors: Neighbors
    nearby: Neighbors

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


@dataclass(frozen=True)
class Space:
    """States and velocities in the principal components of the scaled states."""

    points: Array
    velocity: Array
    length: Array


def _reduce(state: Any, velocity: Any, *, components: Components) -> tuple[Array, Array, Array]:
    velocity = finite(velocity)
    return components.place(dense(state)), components.displace(velocity), lengths(velocity)


class CellCache:
    """Costly views, each made when first needed. A pipeline passes one of these from step to step."""

    def __init__(self, adata: AnnData) -> None:
        self.adata = adata
        self.usable = usable_cells(adata)
        self._graph_parameters = adata.uns.get(slots.NEIGHBORS, {}).get("params", {})
        self.batch_key: str | None = self._graph_parameters.get("batch_key")

    @property
    def has_arrow(self) -> Array:
        return np.asarray(self.usable & np.asarray(self.adata.obs.get(slots.HAS_ARROW, True), bool))

    @cached_property
    def batch(self) -> Array:
        return checks.batch_codes(self.adata, self.batch_key, self.usable)

    @cached_property
    def shuffled(self) -> Array:
        """The usable cells; any first part of them is a fair sample."""
        layers = self.adata.layers
        return shuffled_cells(layers[slots.SPLICED if slots.SPLICED in layers else slots.MS], self.usable)

    @cached_property
    def batches(self) -> list[Array]:
        """`shuffled`, split by batch, from the largest."""
        return [self.shuffled[self.batch[self.shuffled] == label] for label in range(self.batch.max() + 1)]

    @cached_property
    def neighbors(self) -> Neighbors:
        return stored_neighbors(self.adata)

    @cached_property
    def samples(self) -> list[Sample]:
        """For each batch, from the largest."""
        n_usable = len(self.shuffled)
        share = np.clip(n_usable // 10, _FEWEST_SAMPLED, _MOST_SAMPLED) / n_usable
        return [self._sample_of(cells, max(round(share * len(cells)), _FEWEST_IN_BATCH)) for cells in self.batches]

    def _sample_of(self, cells: Array, n_sampled: int) -> Sample:
        own = np.arange(len(cells), dtype=np.int32)[:, None]
        if n_sampled >= len(cells):
            place = np.zeros(self.adata.n_obs, np.int32)
            place[cells] = own[:, 0]
            found = Neighbors(place[self.neighbors.index[cells]], self.neighbors.distance[cells])
            return Sample(cells, cells, found, Neighbors(own, found.distance[:, :1]))
        rep = self._graph_parameters.get("use_rep", slots.embedding_key("pca"))
        points, k = checks.coordinates(self.adata, rep)[cells], self.neighbors.index.shape[1]
        found = nearest_cells(points, k, own[:, 0] < n_sampled)
        if len(thin := _thinly_sampled(found, self.neighbors.distance[cells], n_sampled)):
            order = np.concatenate([own[:n_sampled, 0], thin, np.setdiff1d(own[n_sampled:, 0], thin)])
            cells, n_sampled = cells[order], n_sampled + len(thin)
            found = Neighbors(found.index[order], found.distance[order])
            mended = nearest_cells(points[order[:n_sampled]], k)
            found.index[:n_sampled], found.distance[:n_sampled] = mended.index, mended.distance
        nearby = Neighbors(found.index[:, 1 : _INTERPOLATION + 1], found.distance[:, 1 : _INTERPOLATION + 1])
        return Sample(cells, cells[:n_sampled], Neighbors(found.index[:n_sampled], found.distance[:n_sampled]), nearby)

    @cached_property
    def space(self) -> Space:
        state, velocity = state_and_velocity(self.adata)
        with step("Reducing velocities"):
            sample = take_cells(state, self.shuffled[:SAMPLE_CELLS])
            # States with negative values are coordinates, whose scales mean something already.
            components = fit_pca(sample, SPACE_DIMENSIONS, unit_variance=bool(sample.min() >= 0))
            del sample
            blocks = map_cells(partial(_reduce, components=components), state, velocity)
        return Space(*map(np.concatenate, zip(*blocks, strict=True)))
