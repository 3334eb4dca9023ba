"""Each cell's fate probabilities in its own sample.

Cells before a fork look alike in all samples. What differs is how many have gone down each branch.
"""

from dataclasses import dataclass

import numpy as np

from ...types import Array
from ..base.vectors import reciprocal
from ..batches.bulk import group_means
from ..fates.walk import shares
from .statistics import Difference

_ROUNDS = 30


@dataclass(frozen=True)
class FateShares:
    """Samples × clusters × fates: the mean probability, and its sampling variance."""

    probability: Array
    noise: Array

    @classmethod
    def of(cls, common: Array, sample: Array, cluster: Array, shape: tuple[int, int]) -> FateShares:
        """The `common` probabilities are weighed by each sample's own shares of the fates, found by EM."""
        usual, own = common.mean(axis=0), common
        for _ in range(_ROUNDS):
            own = shares(common * (group_means(own, sample, shape[0]) * reciprocal(usual))[sample])
        group, n_groups = sample * shape[1] + cluster, shape[0] * shape[1]
        mean, square = (group_means(one, group, n_groups).reshape(*shape, -1) for one in (own, own**2))
        n_cells = np.bincount(group, minlength=n_groups).reshape(*shape, 1)
        # Undecided cells take the sample's shares, which only its decided cells can tell.
        information = group_means((common - usual) ** 2, sample, shape[0])[:, None] * n_cells.sum(axis=1, keepdims=True)
        return cls(mean, (mean - square) ** 2 * reciprocal(information) + (square - mean**2) * reciprocal(n_cells))

    def change(self, cluster: int, fate: int, samples: Array, is_other: Array) -> tuple[float, float]:
        """Of the probability, and its p-value. `samples` is a mask."""
        values, noise = (one[samples, cluster, fate, None] for one in (self.probability, self.noise))
        found = Difference.of(values, np.maximum(noise, 1e-12), is_other[samples])
        return float(np.diff(found.means[:, 0])[0]), found.p_value()
