"""How well each batch captures each gene, from cells in the same state."""

from dataclasses import dataclass

import numpy as np

from ...runtime.compiling import kernel
from ...runtime.threads import in_threads, spans
from ...types import Array, Matrix, Sparse
from ..base.counts import BURSTING, as_counts
from ..base.sparse_rows import in_order, with_values
from ..base.vectors import reciprocal
from .bulk import Bulk

_ROUNDS = 12
_PRIOR_COUNTS = 2.0
_MEDIAN_SQUARE = 0.455  # of a standard normal
_WELL_COUNTED, _EXTREME = 0.6, 0.3  # shares of the genes
_SLIGHT_NOISE = 0.05**2
_CLEARLY_MORE = 2.0  # than the flat genes' variance, which is itself an estimate


@kernel
def _divide(indptr: Array, genes: Array, values: Array, batch: Array, capture: Array, divided: Array) -> None:
    for cell in range(len(batch)):
        own = capture[batch[cell]]
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            divided[entry] = values[entry] / own[np.uint32(genes[entry])]


def without_capture(block: Matrix, batch: Array, *, capture: Array) -> Sparse:
    """`capture` is batches × genes."""
    counts = as_counts(block)
    values = np.empty_like(counts.data)

    def divide(cells: slice) -> None:
        starts = counts.indptr[cells.start : cells.stop + 1]
        _divide(starts, counts.indices, counts.data, batch[cells], capture, values)

    in_threads(divide, spans(len(batch), 1024))
    return in_order(with_values(counts, values))


def excess_variance(values: Array, noise: Array) -> Array:
    """Along the last axis: how much more than their `noise` most values vary about zero."""
    return np.asarray(np.maximum(np.median(values**2, axis=-1) / _MEDIAN_SQUARE - np.median(noise, axis=-1), 0))


@dataclass(frozen=True)
class Capture:
    """One layer's counts as depth × `overall` (batches) × `factor` (batches × genes) × `level` (patches × genes).

    `noise` is the sampling variance of each factor's log. Only patches that batches share have a say in the factors.
    """

    overall: Array
    factor: Array
    noise: Array
    level: Array

    @classmethod
    def of(cls, counts: Array, bulk: Bulk) -> Capture:
        mixing, total = bulk.mixing.astype(np.float32), counts.sum(axis=0)
        seen, exposure, both = mixing @ counts, bulk.depth * mixing, np.ones(counts.shape[::2], np.float32)
        for _ in range(_ROUNDS):
            expected = exposure @ (total * reciprocal(bulk.depth.T @ both))
            overall = ((seen.sum(axis=1) + 1) / (expected.sum(axis=1) + 1))[:, None]
            both = overall * (seen + _PRIOR_COUNTS) / (overall * expected + _PRIOR_COUNTS)
        # A batch that fills its patches is compared mostly with itself, and so seems to vary less.
        others = mixing**2 * (1 - bulk.depth * reciprocal(bulk.depth.sum(axis=0)))
        n_cells = bulk.n_cells @ mixing
        scatter = (bulk.n_cells * others).sum(axis=1) * reciprocal(n_cells**2)
        noise = scatter[:, None] * (BURSTING + n_cells[:, None] / (overall * expected + 1e-3))
        return cls(overall[:, 0], both / overall, noise, total * reciprocal(bulk.depth.T @ both))

    def technical(self, bulk: Bulk) -> tuple[Array, Array]:
        """What to divide the counts by (batches × genes), and the variance of its log over each batch's genes.

        A batch's cells may lie to one side of each patch, as in a time course, and that changes a gene as far as it
        varies with the state. Capture touches flat genes as much as any, which tells the two apart.
        """
        shares = bulk.depth.sum(axis=0) / bulk.depth.sum()
        mean, noise, logs = shares @ self.level, self.noise.mean(axis=0), np.log(self.factor)
        change = shares @ (self.level - mean) ** 2 * reciprocal(mean**2)
        counted = noise <= max(np.quantile(noise, _WELL_COUNTED), _SLIGHT_NOISE)
        flat, varied = (counted & (way * change <= np.quantile(way * change[counted], _EXTREME)) for way in (1, -1))
        logs -= (usual := np.median(logs[:, flat], axis=1, keepdims=True))
        low, high = (excess_variance(logs[:, genes], self.noise[:, genes])[:, None] for genes in (flat, varied))
        least, most = np.median(change[flat]), np.median(change[varied])
        per_change = np.maximum(high - _CLEARLY_MORE * low, 0) * reciprocal(most - least)
        variance = np.maximum(low - per_change * least, 0)
        trust = variance * reciprocal(variance + per_change * change + self.noise)
        return np.asarray(self.overall[:, None] * np.exp(usual + trust * logs), np.float32), variance[:, 0]
