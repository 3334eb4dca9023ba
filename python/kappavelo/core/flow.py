"""Each cell's speed along the shared flow, and each gene's rates on its time scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .counts import reciprocal
from .gene_fit import Curves, fit_guided_curves, percentile
from .threads import in_threads, spans
from .types import Array
from .witnesses import Share, Witnesses

_ROUNDS = 12
_THROUGH_ORIGIN = 0.07  # from 0 (a free intercept) to 1 (none, as in the splicing equation)
_SLOWEST = 0.15  # of the mean speed: a slope that is off would otherwise stall the ends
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
        np.sqrt(_THROUGH_ORIGIN) * mean for mean in (seen.s.mean, seen.u.mean, field.mean(axis=0) @ loadings)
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
    intercept = (1 - _THROUGH_ORIGIN) * (seen.u.mean - slope * seen.s.mean - lag * (field.mean(axis=0) @ loadings))
    signal, unexplained = _OWN_SIGNAL * lag**2 * dd, np.maximum(u_left - 2 * lag * covariance + lag**2 * d_left, 1e-3)
    support = np.clip(covariance / np.sqrt(d_left * u_left), -1, 1)
    return Flow(field * common_lag, slope, intercept, lag / common_lag, signal / (signal + unexplained), support)


def fit_speeds(seen: Witnesses, direction: Array) -> Flow:
    """Alternate between the genes' lags and the cells' speeds, along fixed directions."""
    flow = _fit_genes(seen, direction)
    for _ in range(_ROUNDS):
        signature = seen.s_loadings * flow.lag
        votes = (signature * seen.weight).T
        excess = seen.coordinates @ ((seen.u_loadings - flow.slope * seen.s_loadings) @ votes)
        excess += (seen.u.mean - flow.slope * seen.s.mean - flow.intercept) @ votes
        sides = excess, direction @ (signature @ votes)
        found, expected = (seen.graph.diffuse(np.einsum("ij,ij->i", side, direction), 2) for side in sides)
        speed = found * reciprocal(expected)
        speed = np.maximum(speed * reciprocal(np.abs(speed).mean(keepdims=True)), _SLOWEST)
        flow = _fit_genes(seen, direction * speed[:, None].astype(np.float32))
    return flow


@dataclass(frozen=True)
class VelocityModel:
    """Turns any block of cells into velocities: the flow's derivative plus each gene's own excess."""

    share: Share
    along_flow: Array
    per_u: Array
    per_s: Array
    offset: Array

    @classmethod
    def of(cls, seen: Witnesses, flow: Flow) -> "VelocityModel":
        own = flow.own_weight / flow.lag
        along_flow = seen.s_loadings * ((1 - flow.own_weight) * seen.s.spread)
        per_u = own * seen.s.spread * reciprocal(seen.u.spread)
        return cls(seen.share, along_flow, per_u, own * flow.slope, own * flow.intercept * seen.s.spread)

    def velocity(self, ms: Any, mu: Any, field: Array, pace: Array) -> Array:
        velocity = mu * self.per_u
        velocity /= self.share.of(ms, mu)[:, None]
        velocity -= ms * self.per_s
        velocity += field @ self.along_flow
        velocity -= self.offset
        velocity *= pace[:, None]
        return np.asarray(velocity, np.float32)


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
