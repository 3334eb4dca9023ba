"""A cell's unspliced share, which varies for technical reasons and would pass for a lag."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth

from ...types import Array
from ..base.vectors import reciprocal

# No gene is flatter than this squared coefficient of variation, so that a few deep ones do not set the share alone.
_FLATTEST = 0.02
# More would begin to describe noise, and so hide the artefacts.
STATE_COMPONENTS = 5


@dataclass(frozen=True)
class Share:
    """A cell's unspliced level over its spliced one, each relative to the mean cell's.

    Flat genes count most: in a changing gene, a trend in the share cannot be told from a lag.
    `noise` is the share's sampling variance.
    """

    per_u: Array
    per_s: Array
    noise: float

    @classmethod
    def from_moments(cls, s_mean: Array, s_spread: Array, u_mean: Array, noise: float) -> Share:
        per_s, per_u = reciprocal(s_mean), reciprocal(u_mean)
        sampling = noise * (per_s + per_u)
        change = np.maximum((s_spread * per_s) ** 2 - noise * per_s, 0)
        weight = (per_s * per_u > 0) / (change + _FLATTEST + sampling)
        weight /= max(weight.sum(), 1e-30)
        return cls((weight * per_u).astype(np.float32), (weight * per_s).astype(np.float32), weight**2 @ sampling)

    def widened(self, widen: Callable[[Array], Array]) -> Share:
        """For tables with more genes, which do not count."""
        return Share(widen(self.per_u), widen(self.per_s), self.noise)

    def of(self, s: Array, u: Array) -> Array:
        share = (u @ self.per_u) * reciprocal(s @ self.per_s)
        return np.where(share > 0, share, 1)


@dataclass(frozen=True)
class ShareArtefacts:
    """What follows the share among cells of one unspliced state, as patterns over cells (cells × patterns).

    Ambient mRNA and lost cytoplasm move a cell's spliced counts and its share, but not its unspliced counts.
    """

    patterns: Array

    @classmethod
    def of(cls, share: Array, noise: float, unspliced_state: Array) -> ShareArtefacts:
        state = orth(np.column_stack([np.ones(len(share)), unspliced_state]))

        def beyond_state(values: Array) -> Array:
            return np.asarray(values - state @ (state.T @ values))

        excess = beyond_state(1 / share)
        # Where the share varies hardly more than its noise, the patterns would only hold real states.
        reliable = 1 - (2 * noise / max(excess.var(), 2 * noise, 1e-30)) ** 2
        return cls((np.sqrt(reliable) * orth(beyond_state(excess[:, None] * state))).astype(np.float32))

    def removed_from(self, values: Array) -> Array:
        return np.asarray(values - self.patterns @ (self.patterns.T @ values))
