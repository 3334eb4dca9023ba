"""Each gene's velocity, from the shared flow."""

from dataclasses import dataclass

import numpy as np

from ...runtime.compiling import kernel
from ...types import Array
from ..base.vectors import dots, reciprocal
from .inputs import FlowInputs
from .share import Share
from .speeds import Flow

_RIPPLE_SHARE = 0.3  # of the mean squared derivative of a cell's genes


@kernel
def _to_velocity(change: Array, ms: Array, mu: Array, per_cell: Array, per_gene: Array) -> None:
    """In place, from each gene's derivative along the flow."""
    per_change, per_u, per_s, offset, flat = per_gene[0], per_gene[1], per_gene[2], per_gene[3], per_gene[4]
    tiny = np.float32(1e-30)
    for cell in range(len(change)):
        row, s, u = change[cell], ms[cell], mu[cell]
        ripple, per_share, pace = per_cell[cell, 0] + tiny, per_cell[cell, 1], per_cell[cell, 2]
        flat_change, flat_level = np.float32(0), tiny
        for gene in range(len(row)):
            # Few genes change at a time. A few dozen components cannot draw that, and leave a ripple in the others.
            row[gene] *= per_change[gene] * row[gene] ** 2 / (row[gene] ** 2 + ripple)
            flat_change += row[gene] * flat[gene]
            flat_level += s[gene] * flat[gene]
        # When the changing genes raise a cell's total, normalising makes all others seem to fall.
        dilution = flat_change / flat_level if flat_level > tiny else np.float32(0)
        for gene in range(len(row)):
            own = u[gene] * per_u[gene] * per_share - s[gene] * per_s[gene] - offset[gene]
            row[gene] = pace * (row[gene] - s[gene] * dilution + own)


@dataclass(frozen=True)
class VelocityModel:
    """Turns any block of cells into velocities: the flow's derivative plus each gene's own excess.

    `ripple` gives, from a cell's field, the size below which a gene's derivative is mostly the components' doing.
    """

    share: Share
    loadings: Array
    ripple: Array
    per_change: Array
    per_u: Array
    per_s: Array
    offset: Array

    @classmethod
    def of(cls, inputs: FlowInputs, flow: Flow) -> VelocityModel:
        own, loadings, widen = flow.own_weight / flow.lag, inputs.s_loadings, inputs.for_all_genes
        return cls(
            inputs.share.widened(widen),
            widen(loadings.T, inputs.followers.loadings.T).T,
            ripple=loadings * (_RIPPLE_SHARE * inputs.weight / inputs.weight.sum()) @ loadings.T,
            per_change=widen((1 - flow.own_weight) * inputs.s.spread, inputs.followers.spread),
            per_u=widen(own * inputs.s.spread * reciprocal(inputs.u.spread)),
            per_s=widen(own * flow.slope),
            offset=widen(own * flow.intercept * inputs.s.spread),
        )

    def velocity(self, ms: Array, mu: Array, field: Array, pace: Array) -> Array:
        velocity = np.asarray(field @ self.loadings, np.float32)
        per_cell = np.column_stack([dots(field @ self.ripple, field), 1 / self.share.of(ms, mu), pace])
        per_gene = np.stack([self.per_change, self.per_u, self.per_s, self.offset, self.share.per_s])
        _to_velocity(velocity, *(np.ascontiguousarray(table, np.float32) for table in (ms, mu, per_cell, per_gene)))
        return velocity
