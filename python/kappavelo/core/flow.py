"""Each cell's speed along the shared flow, and each gene's rates on its time scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import orth

from .counts import reciprocal
from .direction import THROUGH_ORIGIN, Directions
from .gene_fit import Curves, fit_guided_curves, percentile
from .hodge import Graph, dots, lengths, unit
from .jit import kernel
from .share import Share
from .threads import in_threads, spans
from .types import Array
from .witnesses import Witnesses

_ROUNDS = 4
# Of the mean speed. A slope that is off would otherwise stall the ends of a lineage, or one side of a cycle.
_SLOWEST = 0.15
_POOLED = 0.5  # how far a cell's velocity moves to the one that its state predicts, over all cells
_RIPPLE_SHARE = 0.3  # of the mean squared derivative of a cell's genes
_OWN_SIGNAL = 0.1  # how much of a gene's velocity the flow is expected to miss
CURVE_CELLS = 1000
_MIN_SLOPE = 0.05


@dataclass(frozen=True)
class Flow:
    """`field @ s_loadings` is ds/dt, and u = slope · s + intercept + lag · ds/dt, in units of spread.

    The unit of time makes a typical lag 1. `own_weight` is how much of a gene's excess over the
    fit is kept as velocity; `support` is the partial correlation of its u with ds/dt, given s.
    """

    field: Array
    slope: Array
    intercept: Array
    lag: Array
    own_weight: Array
    support: Array


def _fit_genes(seen: Witnesses, field: Array) -> Flow:
    """Regress each gene's u on its s and on its derivative along the field."""
    loadings, centred = seen.s_loadings, field - field.mean(axis=0)
    with_place = centred.T @ seen.coordinates / len(field)
    # A penalty on the intercept adds products of the means to the covariances.
    s_mean, u_mean, d_mean = (
        THROUGH_ORIGIN * mean for mean in (seen.s.mean, seen.u.mean, field.mean(axis=0) @ loadings)
    )
    ss, su = 1 + s_mean**2, seen.correlation + s_mean * u_mean
    ds = ((with_place @ loadings) * loadings).sum(axis=0) + d_mean * s_mean
    du = ((with_place @ seen.u_loadings) * loadings).sum(axis=0) + d_mean * u_mean
    dd = ((centred.T @ centred / len(field) @ loadings) * loadings).sum(axis=0) + d_mean**2
    # What is left of each, once s has explained its part.
    covariance, d_left = du - su * ds / ss, np.maximum(dd - ds**2 / ss, 1e-12)
    u_left = np.maximum(1 + u_mean**2 - su**2 / ss, 1e-3)
    common_lag = max(abs(seen.weight @ covariance) / (seen.weight @ d_left), 1e-6)
    own_lag = np.clip(covariance / d_left, 0, 10 * common_lag)
    lag = own_lag + (common_lag - own_lag) * np.maximum((1 - seen.weight) / 2, 0.05)
    slope = (su - lag * ds) / ss
    intercept = (1 - THROUGH_ORIGIN**2) * (seen.u.mean - slope * seen.s.mean - lag * (field.mean(axis=0) @ loadings))
    signal, unexplained = _OWN_SIGNAL * lag**2 * dd, np.maximum(u_left - 2 * lag * covariance + lag**2 * d_left, 1e-3)
    support = np.clip(covariance / np.sqrt(d_left * u_left), -1, 1)
    return Flow(field * common_lag, slope, intercept, lag / common_lag, signal / (signal + unexplained), support)


def _splicing_votes(seen: Witnesses, flow: Flow) -> tuple[Array, Array]:
    """The normal equations of each cell's velocity, given the genes' fits: cells × components, and their matrix."""
    signature = seen.s_loadings * flow.lag
    votes = (signature * seen.weight).T
    excess = seen.coordinates @ ((seen.u_loadings - flow.slope * seen.s_loadings) @ votes)
    return excess + (seen.u.mean - flow.slope * seen.s.mean - flow.intercept) @ votes, signature @ votes


def _speed_along(graph: Graph, heading: Array, excess: Array, gram: Array) -> Array:
    found, expected = graph.diffuse(np.column_stack([dots(excess, heading), dots(heading @ gram, heading)]), 2).T
    return np.asarray(found * reciprocal(expected), np.float32)


def measured_speed(seen: Witnesses, flow: Flow) -> Array:
    """Each cell's speed along the flow as the genes read it, with no floor."""
    return _speed_along(seen.graph, unit(flow.field), *_splicing_votes(seen, flow))


def fit_speeds(seen: Witnesses, ways: Directions) -> Flow:
    """Alternate between the genes' lags and the cells' two speeds, along fixed directions."""
    field = ways.descent + ways.rotation
    down, around = unit(ways.descent), unit(ways.rotation)
    for _ in range(_ROUNDS):
        flow = _fit_genes(seen, field)
        (excess, gram), slowest = _splicing_votes(seen, flow), _SLOWEST * lengths(flow.field).mean()
        speed = np.maximum(_speed_along(seen.graph, around, excess, gram), slowest)
        turning = ways.rotation * speed[:, None]
        speed = np.maximum(_speed_along(seen.graph, down, excess - turning @ gram, gram), slowest)
        field = (ways.descent * speed[:, None] + turning).astype(np.float32)
    # Neighbours lie unevenly, and so pull a direction aside. Cells that differ in another process even that out.
    states = orth(np.column_stack([np.ones(len(field), np.float32), seen.coordinates]), 1e-3)
    return _fit_genes(seen, field + _POOLED * (states @ (states.T @ field) - field))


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
    def of(cls, seen: Witnesses, flow: Flow) -> "VelocityModel":
        own, loadings = flow.own_weight / flow.lag, seen.s_loadings
        return cls(
            seen.share,
            loadings,
            ripple=loadings * (_RIPPLE_SHARE * seen.weight / seen.weight.sum()) @ loadings.T,
            per_change=(1 - flow.own_weight) * seen.s.spread,
            per_u=own * seen.s.spread * reciprocal(seen.u.spread),
            per_s=own * flow.slope,
            offset=own * flow.intercept * seen.s.spread,
        )

    def velocity(self, ms: Any, mu: Any, field: Array, pace: Array) -> Array:
        velocity = np.asarray(field @ self.loadings, np.float32)
        per_cell = np.column_stack([dots(field @ self.ripple, field), 1 / self.share.of(ms, mu), pace])
        per_gene = np.stack([self.per_change, self.per_u, self.per_s, self.offset, self.share.per_s])
        _to_velocity(velocity, *(np.ascontiguousarray(table, np.float32) for table in (ms, mu, per_cell, per_gene)))
        return velocity


@dataclass(frozen=True)
class FlowRates:
    """Eq 8 for each gene, starting from the resting level (`u_base`, `s_base`), with its κ."""

    curves: Curves
    kappa: Array
    likelihood: Array
    u_base: Array
    s_base: Array


def fit_rates(seen: Witnesses, flow: Flow, ms: Array, mu: Array) -> FlowRates:
    """The flow gives each gene's γ and each cell's phase; the portrait gives the rest.

    `ms` and `mu` are the first cells of those that `seen` was made from.
    """
    slope, field = np.maximum(flow.slope, _MIN_SLOPE), flow.field[: len(ms)]
    u_unit, s_unit = (np.maximum(layer.spread, 1e-12) for layer in (seen.u, seen.s))

    def fit(genes: slice) -> tuple[Array, ...]:
        u, s = (
            (layer[:, genes] / unit[genes]).T.astype(np.float64, "C") for layer, unit in ((mu, u_unit), (ms, s_unit))
        )
        u_base, s_base = percentile(u, 0.02), percentile(s, 0.02)
        change = seen.s_loadings[:, genes].T @ field.T
        return *fit_guided_curves(u - u_base[:, None], s - s_base[:, None], change, slope[genes]), u_base, s_base

    parameters, likelihood, u_base, s_base = map(
        np.concatenate, zip(*in_threads(fit, spans(len(slope), 64)), strict=True)
    )
    curves = Curves.from_parameters(parameters, u_unit, s_unit)
    return FlowRates(curves, slope / flow.lag / curves.gamma, likelihood, u_base * u_unit, s_base * s_unit)
