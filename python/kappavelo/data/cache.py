"""Views of an AnnData's cells that several steps share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from anndata import AnnData

from ..core.base.counts import is_sparse
from ..core.base.graph import Graph
from ..core.base.neighbors import Neighbors, nearest_cells
from ..core.base.pca import SAMPLE_CELLS, Components, are_coordinates, fit_pca
from ..core.base.vectors import lengths
from ..core.fates.skeleton import Skeleton, find_skeleton
from ..core.flow.verdict import BELIEVED
from ..runtime.progress import step
from ..runtime.threads import using_threads
from ..types import Array, Matrix, Sparse
from . import batches, checks, provenance, slots, verdicts
from .blocks import (
    dense,
    dense_columns,
    filled_rows,
    finite,
    is_lazy,
    map_cells,
    per_cell,
    shuffled_cells,
    take_cells,
    working,
)
from .counts import COUNT_LAYERS, count_layer
from .genes import flow_genes
from .lookup import state_and_velocity, stored_neighbors, usable_cells
from .provenance import State, row_checksums
from .sample import Sample

SPACE_DIMENSIONS = 30
_FEWEST_SAMPLED, _MOST_SAMPLED, _FEWEST_IN_COHORT = 5000, 20_000, 500


_PLACE_NEIGHBORS = 10  # enough to hide a stray cell, and few enough to keep a rare fate
_CHECKED_LAZY_CELLS = 1000
_shared: ContextVar[CellCache | None] = ContextVar("shared_cache", default=None)


@dataclass(frozen=True)
class Space:
    """States and velocities in the principal components of the flow genes; each velocity's length and checksum."""

    points: Array
    velocity: Array
    length: Array
    checksums: Array


def _reduce(state: Matrix, velocity: Matrix, *, components: Components) -> tuple[Array, ...]:
    rows, checksums = filled_rows(velocity), row_checksums(velocity)
    change, moved = finite(velocity[rows]), np.zeros((len(checksums), len(components.offset) + 1), np.float32)
    moved[rows] = np.column_stack([components.displace(change), lengths(change)])
    return components.place(state if is_sparse(state) else dense(state)), moved[:, :-1], moved[:, -1], checksums


class CellCache:
    """Costly views, each made when first needed. They last for one step, or for the steps inside `shared`."""

    def __init__(self, adata: AnnData) -> None:
        self.adata = adata

    @classmethod
    def of(cls, adata: AnnData) -> CellCache:
        shared = _shared.get()
        return shared if shared is not None and shared.adata is adata else cls(adata)

    @classmethod
    @contextmanager
    def shared(cls, adata: AnnData) -> Iterator[None]:
        """Only for our own steps in a row: those that change genes or velocities tell the cache."""
        token = _shared.set(cls.of(adata))
        try:
            yield
        finally:
            _shared.reset(token)

    def forget(self) -> None:
        self.__dict__ = {"adata": self.adata}

    def forget_velocities(self) -> None:
        for view in ("space", "skeleton", "_velocity_checksums", "_compared_checksums"):
            vars(self).pop(view, None)

    @cached_property
    def usable(self) -> Array:
        return usable_cells(self.adata)

    @property
    def _graph_parameters(self) -> Mapping[str, Any]:
        return dict(self.adata.uns.get(slots.NEIGHBORS, {}).get("params", {}))

    @cached_property
    def cohort(self) -> Array:
        return batches.cohort_numbers(self.adata, self.usable)

    @cached_property
    def counts(self) -> list[Matrix]:
        return [batches.matched(self.adata, name) for name in COUNT_LAYERS]

    @cached_property
    def shuffled(self) -> Array:
        """The usable cells; any first part of them is a fair sample."""
        layer = count_layer(self.adata) if slots.SPLICED in self.adata.layers else self.adata.layers[slots.MS]
        return shuffled_cells(layer, self.usable, flow_genes(self.adata))

    @cached_property
    def _cohorts(self) -> list[Array]:
        """`shuffled`, split by cohort."""
        return [self.shuffled[self.cohort[self.shuffled] == label] for label in range(self.cohort.max() + 1)]

    def graph_points(self) -> Array:
        return checks.coordinates(self.adata, self._graph_parameters.get("use_rep", slots.embedding_key("pca")))

    @cached_property
    def neighbors(self) -> Neighbors:
        """The stored ones. In a subset of the cells, which has lost some, they are found again."""
        stored, k = stored_neighbors(self.adata), int(self._graph_parameters.get("n_neighbors", 0))
        is_cut = (stored.index != stored.index[:, :1]).sum(axis=1)[self.usable].min(initial=k) < k - 1
        if is_cut and self._graph_parameters.get("use_rep") in self.adata.obsm:
            return nearest_cells(np.nan_to_num(self.graph_points()), k, self.usable, self.cohort)
        return stored

    @property
    def _n_sampled(self) -> int:
        return int(np.clip(len(self.shuffled) // 10, _FEWEST_SAMPLED, _MOST_SAMPLED))

    @cached_property
    def joint_sample(self) -> Sample:
        """Of all cohorts, with neighbours across them."""
        if len(self._cohorts) == 1:
            return self.samples[0]
        return Sample.first(
            min(self._n_sampled, len(self.shuffled)), self.shuffled, self.neighbors, self.graph_points()
        )

    @cached_property
    def samples(self) -> list[Sample]:
        """For each cohort, from the largest."""
        share = self._n_sampled / len(self.shuffled)
        return [
            Sample.first(n_sampled, cells, self.neighbors, self.graph_points())
            if (n_sampled := max(round(share * len(cells)), _FEWEST_IN_COHORT)) < len(cells)
            else Sample.whole(cells, self.neighbors)
            for cells in self._cohorts
        ]

    @cached_property
    def space(self) -> Space:
        state, velocity = state_and_velocity(self.adata)
        with step("Reducing velocities"):
            genes = flow_genes(self.adata)
            sample = take_cells(state, self.shuffled[:SAMPLE_CELLS], partial(dense_columns, genes=genes))
            scaled = not are_coordinates(sample)
            components = fit_pca(sample, SPACE_DIMENSIONS, unit_variance=scaled, overwrite=True).among(genes)
            del sample
            blocks = map_cells(partial(_reduce, components=components), state, velocity)
        return Space(*map(np.concatenate, zip(*blocks, strict=True)))

    def graph_of(self, sample: Sample) -> Graph:
        return Graph.of(sample.neighbors.mean(self.space.points[sample.sampled]), sample.neighbors)

    @cached_property
    def skeleton(self) -> Skeleton:
        """Of the cells of `joint_sample`. Velocities that were never judged are all believed."""
        sample, confidence = self.joint_sample, verdicts.cell_confidence(self.adata)
        believed = self.has_arrow if confidence is None else confidence >= BELIEVED
        states = self.adata.obsm.get(self._graph_parameters.get("use_rep", ""), self.space.points)
        places = sample.neighbors.nearest(_PLACE_NEIGHBORS).mean(np.asarray(states, float)[sample.sampled])
        velocity = self.space.velocity[sample.sampled]
        return find_skeleton(self.graph_of(sample), velocity, believed[sample.sampled], places)

    @cached_property
    def _velocity_checksums(self) -> Array:
        if "space" in vars(self):
            return self.space.checksums
        with using_threads(None):
            return per_cell(row_checksums, self.adata.layers[slots.VELOCITY])

    def note(self, key: str) -> None:
        """A step has just made this slot from the velocities."""
        provenance.note(self.adata, key, self._velocity_checksums)

    @cached_property
    def _compared_checksums(self) -> Array | None:
        if (velocity := self.adata.layers.get(slots.VELOCITY)) is None:
            return None
        if "_velocity_checksums" in vars(self) or not is_lazy(velocity):
            return self._velocity_checksums
        # Making a whole lazy layer would take far longer than any plot.
        with using_threads(None):
            return per_cell(row_checksums, velocity[:_CHECKED_LAZY_CELLS])

    def state(self, key: str) -> State:
        if key not in self.adata.uns.get(slots.CHECKSUMS, {}):
            return State.UNKNOWN
        return provenance.state(self.adata, key, self._compared_checksums, self.usable)

    @property
    def method(self) -> str | None:
        """Which of ours made the velocities that the object holds now, if any."""
        return None if self.state(slots.VELOCITY) is State.REPLACED else slots.parameters(self.adata).get("method")

    @property
    def has_arrow(self) -> Array:
        marked = self.adata.obs.get(slots.HAS_ARROW, True) if self.method else True
        return np.asarray(self.usable & np.asarray(marked, bool))

    @property
    def partners(self) -> Sparse | None:
        """If the velocities are eco-velo's, the cells that they lead to."""
        return self.adata.obsp.get(slots.TRANSITIONS) if self.method == slots.ECO_VELO else None


@contextmanager
def working_on(adata: AnnData, name: str, n_threads: int | None) -> Iterator[CellCache]:
    """`working`, with one cache for the step and for any steps that it calls."""
    with working(name, n_threads), CellCache.shared(adata):
        yield CellCache.of(adata)
