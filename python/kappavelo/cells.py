"""Views of an AnnData's cells that several steps share."""

from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property, partial
from typing import Any

import numpy as np
from anndata import AnnData

from . import checks, slots
from .blocks import dense, finite, is_lazy, map_cells, shuffled_cells, take_cells
from .core.counts import reciprocal
from .core.hodge import lengths
from .core.neighbors import Neighbors, nearest_cells
from .core.pca import SAMPLE_CELLS, Components, fit_pca
from .core.types import Array
from .errors import InputError
from .progress import step

SPACE_DIMENSIONS = 30
_FEWEST_ANCHORS, _MOST_ANCHORS, _FEWEST_IN_BATCH = 5000, 20_000, 500
_INTERPOLATION = 10
_THIN = 1.2


def usable_cells(adata: AnnData) -> Array:
    """A mask of the cells that have counts."""
    return np.broadcast_to(np.asarray(adata.obs.get(slots.SIZE_FACTOR, 1)) > 0, adata.n_obs).copy()


def count_scale(adata: AnnData) -> Array:
    """What each cell's counts are multiplied by."""
    return reciprocal(
        slots.require(adata, "obs", slots.SIZE_FACTOR, "Run kv.pp.normalize() first.").to_numpy(np.float32)
    )


def smoothed_layers(adata: AnnData) -> list[Any]:
    return [slots.require(adata, "layers", name, "Run kv.pp.smooth() first.") for name in (slots.MS, slots.MU)]


def state_and_velocity(adata: AnnData) -> list[Any]:
    """The layer that velocities start from, and the velocities."""
    velocity = slots.require(adata, "layers", slots.VELOCITY, "Run kv.kappa_velo() or kv.eco_velo() first.")
    state = slots.SPLICED if slots.MS not in adata.layers and slots.SPLICED in adata.layers else slots.MS
    return [slots.require(adata, "layers", state, "Velocities need the states that they start from."), velocity]


def gene_position(adata: AnnData, gene: str) -> int:
    positions = np.flatnonzero(adata.var_names == gene)
    if len(positions):
        return int(positions[0])
    left_out = adata.uns.get(slots.RECORD, {}).get("left_out")
    if left_out is not None and gene in left_out.index:
        raise InputError(f"Gene {gene!r} was left out: {left_out['reason'][gene]}. Choose a velocity gene.")
    alike = get_close_matches(str(gene), adata.var_names.tolist()) or adata.var_names[:3]
    raise InputError(f"Unknown gene {gene!r}. Choose a velocity gene, such as {slots.listing(alike)}.")


def gene_values(adata: AnnData, gene: str, layer: str) -> Array:
    values = slots.require(adata, "layers", layer, "Run kv.kappa_velo() or kv.eco_velo() first.")[
        :, [gene_position(adata, gene)]
    ]
    return dense(values.compute() if is_lazy(values) else values)[:, 0]


def stored_neighbors(adata: AnnData) -> Neighbors:
    """Each cell and its neighbours in `obsp["distances"]`. Short rows are padded with the cell itself."""
    graph = slots.require(adata, "obsp", slots.DISTANCES, "Run kv.pp.neighbors() first.").tocsr()
    degree = np.diff(graph.indptr)
    filled = np.arange(degree.max()) < degree[:, None]
    index = np.repeat(np.arange(adata.n_obs, dtype=np.int32)[:, None], degree.max() + 1, axis=1)
    distance = np.zeros(index.shape, np.float32)
    index[:, 1:][filled], distance[:, 1:][filled] = graph.indices, graph.data
    return Neighbors(index, distance)


@dataclass(frozen=True)
class Anchors:
    """The sample of one batch's cells that a field is fitted on, with small populations whole; in small data, all.

    `neighbors` joins anchors to anchors, and `nearby` each of `cells` to the anchors it copies.
    Both count in the order of `anchors`.
    """

    cells: Array
    anchors: Array
    neighbors: Neighbors
    nearby: Neighbors

    def spread(self, values: Array) -> Array:
        """From the anchors to `cells`."""
        return self.nearby.mean(values)


def _thinly_sampled(in_sample: Neighbors, own_distance: Array, n_anchors: int) -> Array:
    """Cells beyond the first `n_anchors` whose neighbours in that sample lie much further off than their real ones.

    These are the small populations, which a fair sample would join to their surroundings.
    """
    stretch = in_sample.distance.max(axis=1) * reciprocal(own_distance.max(axis=1))
    thin = n_anchors + np.flatnonzero(stretch[n_anchors:] > _THIN * np.median(stretch))
    return thin[:n_anchors]


@dataclass(frozen=True)
class Space:
    """States and velocities in the principal components of the scaled states."""

    points: Array
    velocity: Array
    length: Array


def _reduce(state: Any, velocity: Any, *, components: Components) -> tuple[Array, Array, Array]:
    velocity = finite(velocity)
    return components.place(dense(state)), components.displace(velocity), lengths(velocity)


class Cells:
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
    def anchors(self) -> list[Anchors]:
        """For each batch, from the largest."""
        n_usable = len(self.shuffled)
        share = np.clip(n_usable // 10, _FEWEST_ANCHORS, _MOST_ANCHORS) / n_usable
        return [self._anchors_of(cells, max(round(share * len(cells)), _FEWEST_IN_BATCH)) for cells in self.batches]

    def _anchors_of(self, cells: Array, n_anchors: int) -> Anchors:
        own = np.arange(len(cells), dtype=np.int32)[:, None]
        if n_anchors >= len(cells):
            place = np.zeros(self.adata.n_obs, np.int32)
            place[cells] = own[:, 0]
            found = Neighbors(place[self.neighbors.index[cells]], self.neighbors.distance[cells])
            return Anchors(cells, cells, found, Neighbors(own, found.distance[:, :1]))
        rep = self._graph_parameters.get("use_rep", slots.embedding_key("pca"))
        points, k = checks.coordinates(self.adata, rep)[cells], self.neighbors.index.shape[1]
        found = nearest_cells(points, k, own[:, 0] < n_anchors)
        if len(thin := _thinly_sampled(found, self.neighbors.distance[cells], n_anchors)):
            order = np.concatenate([own[:n_anchors, 0], thin, np.setdiff1d(own[n_anchors:, 0], thin)])
            cells, n_anchors = cells[order], n_anchors + len(thin)
            found = Neighbors(found.index[order], found.distance[order])
            mended = nearest_cells(points[order[:n_anchors]], k)
            found.index[:n_anchors], found.distance[:n_anchors] = mended.index, mended.distance
        nearby = Neighbors(found.index[:, 1 : _INTERPOLATION + 1], found.distance[:, 1 : _INTERPOLATION + 1])
        return Anchors(cells, cells[:n_anchors], Neighbors(found.index[:n_anchors], found.distance[:n_anchors]), nearby)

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
