"""Each cell's own pace along the shared flow, from its unsmoothed counts. Negative runs backwards."""

from dataclasses import dataclass

import numpy as np

from ...runtime.compiling import ordered_kernel
from ...types import Array, Matrix
from ..base.counts import BURSTING, as_counts
from ..base.neighbors import Neighbors
from ..base.vectors import lengths, reciprocal, unit
from .inputs import FlowInputs
from .speeds import Flow

_SURE = 3.0  # posterior standard deviations
_SLOWEST = 0.1


@ordered_kernel
def _add_votes(indptr: Array, genes: Array, values: Array, votes: Array, tallies: Array, sums: Array) -> None:
    """For each cell: its counts times its `votes` in either half of the genes, and times the last of the `tallies`."""
    for cell in range(len(votes)):
        both, second, share = 0.0, 0.0, 0.0
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            gene = np.uint32(genes[entry])
            vote = values[entry] * votes[cell, gene]
            both += vote
            second += vote * tallies[gene, 0]
            share += values[entry] * tallies[gene, 1]
        sums[cell, 0], sums[cell, 1], sums[cell, 2] = both - second, second, share


@dataclass(frozen=True)
class PaceModel:
    """Two readings of a cell's speed, one from each half of the genes.

    The `per_` matrices are genes × (components, then one column for the share).
    """

    per_u: Array
    per_s: Array
    half: Array
    offset: Array
    gain: Array

    @classmethod
    def of(cls, inputs: FlowInputs, flow: Flow, noise: float) -> PaceModel:
        u_variance, s_variance = (
            layer.sampling_variance(noise) + BURSTING * layer.mean**2 for layer in (inputs.u, inputs.s)
        )
        signature = inputs.s_loadings * flow.lag
        votes = (signature * inputs.weight * reciprocal(u_variance + flow.slope**2 * s_variance)).T
        halves = np.stack([votes * genes[:, None] for genes in (~inputs.half, inputs.half)])
        per_u = np.column_stack([votes * reciprocal(inputs.u.spread)[:, None], inputs.share.per_u])
        per_s = np.column_stack([votes * (flow.slope * reciprocal(inputs.s.spread))[:, None], inputs.share.per_s])
        per_u, per_s = (inputs.for_all_genes(table.astype(np.float32)) for table in (per_u, per_s))
        half = inputs.for_all_genes(inputs.half.astype(np.uint8))
        return cls(per_u, per_s, half, flow.intercept @ halves, signature @ halves)

    def readings(self, spliced: Matrix, unspliced: Matrix, scale: Array, field: Array) -> Array:
        """Cells × 2. NaN for a cell without unspliced counts."""
        direction, (s, u) = unit(field), np.zeros((2, len(field), 3))
        for counts, table, sums in ((as_counts(spliced), self.per_s, s), (as_counts(unspliced), self.per_u, u)):
            votes, tallies = direction @ table[:, :-1].T, np.column_stack([self.half, table[:, -1]])
            _add_votes(counts.indptr, counts.indices, counts.data, votes, tallies, sums)
        found = scale[:, None] * (u[:, :2] * s[:, 2:] * reciprocal(u[:, 2:]) - s[:, :2]) - direction @ self.offset.T
        readings = found * reciprocal(np.einsum("hid,id->ih", direction @ self.gain, direction))
        return np.where(u[:, 2:] > 0, readings, np.nan)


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
