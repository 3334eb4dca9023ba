"""Patches of similar cells, and each batch's summed counts in them."""

from dataclasses import dataclass

import numpy as np

from ...types import Array
from ..base.neighbors import nearest
from ..base.vectors import membership, reciprocal

_AXES = 10
_TRAINING_CELLS, _ROUNDS = 5000, 6


def group_means(values: Array, group: Array, n_groups: int) -> Array:
    members = membership(group, n_groups)
    return np.asarray(members.T @ values * reciprocal(np.ravel(members.sum(axis=0)))[:, None])


def on_shared_axes(points: Array, batch: Array, cells: Array) -> Array:
    """The points on the axes along which `cells` differ within their batches. A batch effect lies mostly off those."""
    own, number = points[cells], batch[cells]
    within = own - group_means(own, number, number.max() + 1)[number]
    variance, axes = np.linalg.eigh(within.T @ within)
    noise = np.median(variance) if len(variance) > _AXES else 0
    signal = np.maximum(1 - noise * reciprocal(variance), 0)
    return np.asarray(points @ (axes * signal)[:, ::-1][:, :_AXES])


def find_patches(points: Array, n_patches: int, cells: Array) -> Array:
    """Each point's patch, by k-means on `cells`, which come in random order. -1 for all other points."""
    training = points[cells[:_TRAINING_CELLS]]
    centres = training[:n_patches]
    for _ in range(_ROUNDS):
        patch = np.unique(nearest(training, centres, 1).index[:, 0], return_inverse=True)[1]
        centres = group_means(training, patch, int(patch.max()) + 1)
    patch = np.full(len(points), -1)
    patch[cells] = np.unique(nearest(points[cells], centres, 1).index[:, 0], return_inverse=True)[1]
    return patch


def patches_within(points: Array, group: Array, n_patches: Array) -> Array:
    """Each group has so many of its own. With none, its points get -1."""
    patch = np.full(len(points), -1)
    for number in np.flatnonzero(n_patches):
        own = np.flatnonzero(group == number)
        patch[own] = patch.max() + 1 + find_patches(points[own], n_patches[number], np.arange(len(own)))
    return patch


@dataclass(frozen=True)
class Bulk:
    """Counts are batches × patches × genes. `depth` sums the size factors of the `n_cells` behind each row."""

    spliced: Array
    unspliced: Array
    depth: Array
    n_cells: Array

    @property
    def mixing(self) -> Array:
        """For each patch, the chance that two of its counts come from different batches."""
        total = self.depth.sum(axis=0)
        return np.asarray(np.maximum(total**2 - (self.depth**2).sum(axis=0), 0) * reciprocal(total**2))
