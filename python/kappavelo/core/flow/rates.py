"""Each gene's curve and rates, on the shared flow's time scale."""

from dataclasses import dataclass

import numpy as np

from ...runtime.threads import in_threads, spans
from ...types import Array
from ..kappa.gene_fit import Curves, fit_guided_curves, percentile
from .inputs import FlowInputs
from .speeds import Flow

CURVE_CELLS = 1000
_MIN_SLOPE = 0.05


@dataclass(frozen=True)
class FlowRates:
    """Eq 8 for each gene, starting from the resting level (`u_base`, `s_base`), with its κ."""

    curves: Curves
    kappa: Array
    likelihood: Array
    u_base: Array
    s_base: Array


def fit_rates(inputs: FlowInputs, flow: Flow, ms: Array, mu: Array) -> FlowRates:
    """The flow gives each gene's γ and each cell's phase; the portrait gives the rest.

    `ms` and `mu` are the first cells of those that `inputs` was made from.
    """
    slope, field = np.maximum(flow.slope, _MIN_SLOPE), flow.field[: len(ms)]
    u_unit, s_unit = (np.maximum(layer.spread, 1e-12) for layer in (inputs.u, inputs.s))

    def fit(genes: slice) -> tuple[Array, ...]:
        u, s = (
            (layer[:, genes] / unit[genes]).T.astype(np.float64, "C") for layer, unit in ((mu, u_unit), (ms, s_unit))
        )
        u_base, s_base = percentile(u, 0.02), percentile(s, 0.02)
        change = inputs.s_loadings[:, genes].T @ field.T
        return *fit_guided_curves(u - u_base[:, None], s - s_base[:, None], change, slope[genes]), u_base, s_base

    parameters, likelihood, u_base, s_base = map(
        np.concatenate, zip(*in_threads(fit, spans(len(slope), 64)), strict=True)
    )
    curves = Curves.from_parameters(parameters, u_unit, s_unit)
    return FlowRates(curves, slope / flow.lag / curves.gamma, likelihood, u_base * u_unit, s_base * s_unit)
