"""Genes along one lineage, whose cells count by how likely they are to belong to it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d

from ...types import Array, Sparse
from ..base.vectors import reciprocal

_MOST_STEPS, _BLUR = 100, 1.5
_ALREADY_COMMITTED = 0.9


@dataclass(frozen=True)
class Course:
    """`weights` is cells × steps, each with an equal share of the lineage, and `time` the pseudotime of each step.
    `cells` are those that count, in order.

    `commitment` is the step from which the fate's probability is at least halfway from its first value to 1.
    It is `None` if the cells never had a choice, or never make it.
    """

    weights: Sparse
    time: Array
    cells: Array
    commitment: int | None

    @classmethod
    def of(cls, time: Array, probability: Array) -> Course:
        """Cells with NaN are left out."""
        cells = np.flatnonzero(np.isfinite(time) & (probability > 0))
        cells = cells[np.argsort(time[cells], kind="stable")]
        share = probability[cells]
        before, n_steps = np.cumsum(share) - share, np.clip(int(share.sum()), 1, _MOST_STEPS)
        step = np.unique(np.minimum(before * n_steps // share.sum(), n_steps - 1), return_inverse=True)[1]
        weights = sparse.csr_matrix((share / np.bincount(step, share)[step], (cells, step)), (len(time), step[-1] + 1))
        certainty = smoothed(weights.T @ np.nan_to_num(probability))
        undecided = np.flatnonzero(certainty < (certainty[0] + 1) / 2)
        has_choice = certainty[0] < _ALREADY_COMMITTED and undecided[-1] < step[-1]
        return cls(weights, weights.T @ np.nan_to_num(time), cells, int(undecided[-1]) + 1 if has_choice else None)

    def evenly(self, n_cells: int) -> Array:
        """Cells at equal distances along the steps."""
        way = np.cumsum(np.ravel(self.weights.sum(axis=1))[self.cells])
        return np.asarray(self.cells[np.searchsorted(way, (np.arange(n_cells) + 0.5) * way[-1] / n_cells)])

    @staticmethod
    def onsets(velocity: Array) -> Array:
        """The step at which each gene's velocity (steps × genes) first reaches half of its peak, if it ever rises."""
        peak = (velocity := smoothed(velocity)).max(axis=0)
        return np.where(peak > 0, np.argmax(velocity >= peak / 2, axis=0), np.nan)

    def leads(self, velocity: Array) -> Array:
        """How long before commitment each gene's onset is."""
        committed = np.nan if self.commitment is None else self.time[self.commitment]
        onset = self.onsets(velocity)
        return np.where(np.isnan(onset), np.nan, committed - self.time[np.nan_to_num(onset).astype(int)])


def smoothed(by_step: Array) -> Array:
    return np.asarray(gaussian_filter1d(by_step, _BLUR, axis=0, mode="nearest"))


def correlations(sums: Array, n_cells: int) -> Array:
    """From each gene's sums of its values, of their squares, and of their products with a standardised target."""
    mean, square, product = sums / n_cells
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    return np.asarray(product * reciprocal(np.where(spread > 1e-4 * np.abs(mean), spread, 0)))
