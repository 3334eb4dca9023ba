"""One condition against the reference: the rows of a comparison's tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from anndata import AnnData

from ..core.base.vectors import membership, reciprocal
from ..core.batches.bulk import group_means, on_shared_axes, patches_within
from ..core.batches.contrast import Pool
from ..core.comparison.fate_shares import FateShares
from ..core.comparison.movement import Movements
from ..core.flow.verdict import BELIEVED, FEWEST_CELLS
from ..data import batches, slots, verdicts
from ..data.blocks import finite, map_cells
from ..data.cache import CellCache
from ..data.design import Design
from ..errors import InputError
from ..types import Array

_USUAL_PATCHES, _CELLS_PER_PATCH = 80, 60
_FEWEST_IN_PATCH, _FEWEST_IN_SAMPLE = 3, 5
_LACKING = 0.05  # a cluster's share of one condition's cells, over its share of the other's
_AMONG_BELIEVED = 0.1
_OPEN_FATE = 0.05  # a cluster's mean probability of a fate, and of all others
_UNKNOWN = (np.nan, np.nan)

type Row = tuple[str, str, str | None, float, float, int, int]
COLUMNS = ["cluster", "measure", "fate", "effect", "p_value", "n_cells", "n_reference_cells"]


@dataclass(frozen=True)
class Pair:
    """The cells of two conditions, in the order of the cache's `shuffled`, and the numbers of each one's groups."""

    cache: CellCache
    design: Design
    cells: Array
    sample: Array
    cluster: Array
    is_other: Array

    @classmethod
    def of(cls, cache: CellCache, design: Design, condition: int) -> Pair:
        cells = cache.shuffled[(np.isin(design.condition, [0, condition]) & (design.cluster >= 0))[cache.shuffled]]
        _, first, sample = np.unique(design.sample[cells], return_index=True, return_inverse=True)
        return cls(cache, design, cells, sample, design.cluster[cells], design.condition[cells[first]] > 0)

    @property
    def _adata(self) -> AnnData:
        return self.cache.adata

    def _count(self, cells: Array | slice = slice(None)) -> Array:
        """Samples × clusters."""
        shape = len(self.is_other), len(self.design.clusters)
        return np.bincount((self.sample * shape[1] + self.cluster)[cells], minlength=np.prod(shape)).reshape(shape)

    def _by_condition(self, by_sample: Array) -> Array:
        return np.asarray(np.stack([~self.is_other, self.is_other]) @ by_sample)

    @cached_property
    def n_cells(self) -> Array:
        """Conditions × clusters."""
        return self._by_condition(self._count())

    @cached_property
    def in_both(self) -> Array:
        """A mask of clusters. One that a condition lacks is left out of both, so that it can change no other."""
        share = self.n_cells * reciprocal(self.n_cells.sum(axis=1, keepdims=True))
        enough = self.n_cells.min(axis=0) >= FEWEST_CELLS
        return np.asarray(enough & (share.min(axis=0) > _LACKING * share.max(axis=0)))

    @cached_property
    def _state(self) -> Array:
        """Each cell's patch, or -1 in a cluster that is left out. A patch lies within one cluster."""
        points = on_shared_axes(self.cache.graph_points()[self.cells], self.sample, np.arange(len(self.cells)))
        size = max(len(self.cells) // _USUAL_PATCHES, _CELLS_PER_PATCH)
        return patches_within(points, self.cluster, np.maximum(self.n_cells.sum(axis=0) // size, 1) * self.in_both)

    @cached_property
    def _patch(self) -> Array:
        """`_state`, for the patches that hold both conditions."""
        patch, other = self._state, self.is_other[self.sample]
        fewest = np.min([np.bincount(patch[side] + 1, minlength=patch.max() + 2) for side in (other, ~other)], axis=0)
        if not (shared := (fewest[patch + 1] >= _FEWEST_IN_PATCH) & (patch >= 0)).any():
            raise InputError("The conditions have no cells in the same state, so there is nothing to compare.")
        return np.where(shared, np.unique(np.append(patch[shared], -1)).searchsorted(patch) - 1, -1)

    def _for_all_cells(self, values: Array) -> Array:
        found = np.full(self._adata.n_obs, -1)
        found[self.cells] = values
        return found

    def _velocities(self) -> Array:
        """Conditions × patches × genes: each one's part of the mean."""
        n_patches = self._patch.max() + 1
        group = np.where(self._patch >= 0, self._patch + n_patches * self.is_other[self.sample], -1)
        members, layer = membership(self._for_all_cells(group), 2 * n_patches), self._adata.layers[slots.VELOCITY]
        sums = np.asarray(sum(map_cells(lambda block, own: own.T @ finite(block), layer, members)))
        return np.asarray(sums.reshape(2, n_patches, -1) / np.bincount(self._patch + 1)[1:, None])

    @cached_property
    def movements(self) -> Movements:
        adata, cluster = self._adata, np.zeros(self._patch.max() + 2, np.intp)
        cluster[self._patch] = self.cluster
        bulk = batches.summed(adata, np.ones(adata.n_vars, bool), *map(self._for_all_cells, (self.sample, self._patch)))
        # Without rates, the flow's unit of time is about one lifetime.
        gamma = adata.var[slots.GAMMA]
        lifetime = (1 / gamma).fillna(1 / gamma.median() if gamma.count() else 1).to_numpy(float)
        return Movements.of(Pool.of(bulk), self._velocities(), lifetime, cluster[:-1], len(self.design.clusters))

    def _samples(self, cells: Array) -> list[Array | None]:
        """For each cluster, a mask of the samples with enough `cells` in it; `None` if a condition has none."""
        enough = self._count(cells) >= _FEWEST_IN_SAMPLE
        return [own if self._by_condition(own.astype(int)).all() else None for own in enough.T]

    def _fate_changes(self, fated: AnnData) -> Iterator[tuple[int, str, tuple[float, float]]]:
        table, end = fated.obsm[slots.FATES], np.asarray(fated.obs[slots.TERMINAL_STATE])[self.cells]
        common, kept = table.to_numpy(float)[self.cells], self.in_both[self.cluster]
        cells = kept & np.isfinite(common).all(axis=1)
        if table.shape[1] < 2 or not cells.any():
            return
        shape = len(self.is_other), len(self.design.clusters)
        # A cell's own probabilities depend on its depth, which may differ between the conditions.
        state = self._state[cells]
        common[cells] = group_means(common[cells], state, state.max() + 1)[state]
        found = FateShares.of(common[cells], self.sample[cells], self.cluster[cells], shape)
        # An end that a condition lacks may be lost, or only not captured.
        reached = np.array([2 * np.sum(kept & (end == fate)) > np.sum(end == fate) for fate in table])
        is_open = np.abs(group_means(common[cells], self.cluster[cells], shape[1]) - 0.5) < 0.5 - _OPEN_FATE
        for cluster, samples in enumerate(self._samples(cells)):
            for fate in np.flatnonzero(is_open[cluster]).tolist():
                if samples is not None and reached[fate] and reached.sum() > 1:
                    yield cluster, table.columns[fate], found.change(cluster, fate, samples, self.is_other)
                else:
                    yield cluster, table.columns[fate], _UNKNOWN

    def cluster_rows(self, fated: AnnData) -> Iterator[Row]:
        """`fated` holds the cells' fates."""
        confidence, fates = verdicts.cell_confidence(self._adata), list(self._fate_changes(fated))
        believed = self._count(slice(None) if confidence is None else confidence[self.cells] >= BELIEVED)
        moves = (self._by_condition(believed) > _AMONG_BELIEVED * self.n_cells).any(axis=0)
        for cluster, samples in enumerate(self._samples(self._patch >= 0)):
            name, sizes = self.design.clusters[cluster], (self.n_cells[1, cluster], self.n_cells[0, cluster])
            for measure, test in (("speed", self.movements.speed), ("direction", self.movements.direction)):
                found = test(cluster, samples, self.is_other) if samples is not None and moves[cluster] else _UNKNOWN
                yield name, measure, None, *found, *sizes
            yield from ((name, "fate", fate, *found, *sizes) for own, fate, found in fates if own == cluster)
