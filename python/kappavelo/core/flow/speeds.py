"""Each cell's speed along the shared flow, and each gene's lag."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth

from ...types import Array
from ..base.graph import Graph
from ..base.vectors import dots, lengths, reciprocal, unit
from .direction import THROUGH_ORIGIN, Directions
from .inputs import FlowInputs

_ROUNDS = 4
# Of the mean speed. A slope that is off would otherwise stall the ends of a lineage, or one side of a cycle.
_SLOWEST = 0.15
_POOLED = 0.5  # how far a cell's velocity moves to the one that its state predicts, over all cells
_OWN_SIGNAL = 0.1  # how much of a gene's velocity the flow is expected to miss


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


def _fit_genes(inputs: FlowInputs, field: Array) -> Flow:
    """Regress each gene's u on its s and on its derivative along the field."""
    loadings, centred = inputs.s_loadings, field - field.mean(axis=0)
    with_place = centred.T @ inputs.coordinates / len(field)
    # A penalty on the intercept adds products of the means to the covariances.
    s_mean, u_mean, d_mean = (
        THROUGH_ORIGIN * mean for mean in (inputs.s.mean, inputs.u.mean, field.mean(axis=0) @ loadings)
    )
    ss, su = 1 + s_mean**2, inputs.correlation + s_mean * u_mean
    ds = ((with_place @ loadings) * loadings).sum(axis=0) + d_mean * s_mean
    du = ((with_place @ inputs.u_loadings) * loadings).sum(axis=0) + d_mean * u_mean
    dd = ((centred.T @ centred / len(field) @ loadings) * loadings).sum(axis=0) + d_mean**2
    # What is left of each, once s has explained its part.
    covariance, d_left = du - su * ds / ss, np.maximum(dd - ds**2 / ss, 1e-12)
    u_left = np.maximum(1 + u_mean**2 - su**2 / ss, 1e-3)
    common_lag = max(abs(inputs.weight @ covariance) / (inputs.weight @ d_left), 1e-6)
    own_lag = np.clip(covariance / d_left, 0, 10 * common_lag)
    lag = own_lag + (common_lag - own_lag) * np.maximum((1 - inputs.weight) / 2, 0.05)
    slope = (su - lag * ds) / ss
    intercept = (1 - THROUGH_ORIGIN**2) * (
        inputs.u.mean - slope * inputs.s.mean - lag * (field.mean(axis=0) @ loadings)
    )
    signal, unexplained = _OWN_SIGNAL * lag**2 * dd, np.maximum(u_left - 2 * lag * covariance + lag**2 * d_left, 1e-3)
    support = np.clip(covariance / np.sqrt(d_left * u_left), -1, 1)
    return Flow(field * common_lag, slope, intercept, lag / common_lag, signal / (signal + unexplained), support)


def _splicing_votes(inputs: FlowInputs, flow: Flow) -> tuple[Array, Array]:
    """The normal equations of each cell's velocity, given the genes' fits: cells × components, and their matrix."""
    signature = inputs.s_loadings * flow.lag
    votes = (signature * inputs.weight).T
    excess = inputs.coordinates @ ((inputs.u_loadings - flow.slope * inputs.s_loadings) @ votes)
    return excess + (inputs.u.mean - flow.slope * inputs.s.mean - flow.intercept) @ votes, signature @ votes


def _speed_along(graph: Graph, heading: Array, excess: Array, gram: Array) -> Array:
    found, expected = graph.diffuse(np.column_stack([dots(excess, heading), dots(heading @ gram, heading)]), 2).T
    return np.asarray(found * reciprocal(expected), np.float32)


def measured_speed(inputs: FlowInputs, flow: Flow) -> Array:
    """Each cell's speed along the flow as the genes read it, with no floor."""
    return _speed_along(inputs.graph, unit(flow.field), *_splicing_votes(inputs, flow))


def fit_speeds(inputs: FlowInputs, ways: Directions) -> Flow:
    """Alternate between the genes' lags and the cells' two speeds, along fixed directions."""
    field = ways.descent + ways.rotation
    down, around = unit(ways.descent), unit(ways.rotation)
    for _ in range(_ROUNDS):
        flow = _fit_genes(inputs, field)
        (excess, gram), slowest = _splicing_votes(inputs, flow), _SLOWEST * lengths(flow.field).mean()
        speed = np.maximum(_speed_along(inputs.graph, around, excess, gram), slowest)
        turning = ways.rotation * speed[:, None]
        speed = np.maximum(_speed_along(inputs.graph, down, excess - turning @ gram, gram), slowest)
        field = (ways.descent * speed[:, None] + turning).astype(np.float32)
    # Neighbours lie unevenly, and so pull a direction aside. Cells that differ in another process even that out.
    states = orth(np.column_stack([np.ones(len(field), np.float32), inputs.coordinates]), 1e-3)
    return _fit_genes(inputs, field + _POOLED * (states @ (states.T @ field) - field))
