"""Each cell's own pace along the shared flow, from its unsmoothed counts. Negative runs backwards."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .counts import reciprocal, scaled_rows
from .flow import Flow
from .hodge import lengths, unit
from .neighbors import Neighbors
from .types import Array
from .witnesses import Witnesses

_SURE = 3.0  # posterior standard deviations
_SLOWEST = 0.1
_BURSTING = 0.1  # variance beyond Poisson, relative to the squared mean


@dataclass(frozen=True)
class PaceModel:
    """Two readings of a cell's speed, one from each half of the genes.

    The `per_` matrices are genes × (both halves' components, then one column for the share).
    """

    per_u: Array
    per_s: Array
    offset: Array
    gain: Array

    @classmethod
    def of(cls, seen: Witnesses, flow: Flow, noise: float) -> "PaceModel":
        u_variance, s_variance = (
            layer.sampling_variance(noise) + _BURSTING * layer.mean**2 for layer in (seen.u, seen.s)
        )
        signature = seen.s_loadings * flow.lag
        trust = seen.weight * reciprocal(u_variance + flow.slope**2 * s_variance)
        halves = [(signature * (trust * genes)).T for genes in (seen.half, ~seen.half)]
        votes = np.hstack(halves)
        per_u = np.column_stack([votes * reciprocal(seen.u.spread)[:, None], seen.share.found])
        per_s = np.column_stack([votes * (flow.slope * reciprocal(seen.s.spread))[:, None], seen.share.expected])
        return cls(per_u, per_s, flow.intercept @ votes, np.stack([signature @ half for half in halves]))

    def readings(self, spliced: Any, unspliced: Any, scale: Array, field: Array) -> Array:
        """Cells × 2. NaN for a cell without unspliced counts."""
        s, u = scaled_rows(spliced, scale) @ self.per_s, scaled_rows(unspliced, scale) @ self.per_u
        excess = u[:, :-1] * (s[:, -1] * reciprocal(u[:, -1]))[:, None] - s[:, :-1] - self.offset
        direction = unit(field)
        found = np.einsum("ihd,id->ih", excess.reshape(len(field), 2, -1), direction)
        readings = found * reciprocal(np.einsum("hid,id->ih", direction @ self.gain, direction))
        return np.where(u[:, -1:] > 0, readings, np.nan)


def shrunken_pace(readings: Array, field: Array, scale: Array, neighbors: Neighbors) -> Array:
    """1 for a cell that keeps up with its neighbours, moved as far as both halves of its genes agree."""
    speed, read = lengths(field), np.isfinite(readings[:, 0]) & (scale > 0)
    excess = np.where(read[:, None], readings - speed[:, None], 0)
    first, second = np.where(read[:, None], excess - neighbors.mean(excess), 0).T
    noise = np.sum((first - second) ** 2 / 4) / max(scale[read].sum(), 1e-12) * scale
    true_variance = max(np.sum(first * second * speed**2) / max(np.sum(speed[read] ** 4), 1e-30), 0)
    gain = true_variance * speed * reciprocal(true_variance * speed**2 + noise)
    pace = 1 + gain * (first + second) / 2
    # Turning an arrow round takes more than a point estimate below zero.
    backward = pace + _SURE * np.sqrt(gain * noise * reciprocal(speed)) < 0
    return np.where(scale > 0, np.where(backward, pace, np.maximum(pace, _SLOWEST)), 0).astype(np.float32)
