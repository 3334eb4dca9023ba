"""Decay rates, from each gene's own lag and from its levels, each as far as the data bear it out.

With any capture of unspliced counts, the splicing equation says u ∝ s + lifetime · ds/dt, and γ = 1 / lifetime.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import stdtr

from ...types import Array
from ..base.vectors import reciprocal
from .profiles import Basis, Profiles

_LOG_RATES = np.linspace(-3.6, 2.6, 32)
# What a portrait can seem to show: in real data, some turn the wrong way.
_APPARENT_LIFETIMES = 0.15 * np.sinh(np.linspace(-5, 5, 51))
_EDGES = np.r_[-np.inf, (_APPARENT_LIFETIMES[1:] + _APPARENT_LIFETIMES[:-1]) / 2, np.inf]
_TAIL_DEGREES = 2
_LEAST_MISFIT = 0.05  # the flow's speed is never better known than this
_LEAST_SPREAD = 0.15  # about a step of the grid
# At steady state u/s ∝ γ and s ∝ 1/γ, so both logs start with a slope of 1, give or take this much.
_SLOPE_DOUBT = 0.5
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)


def lifetime_likelihoods(basis: Basis, genes: Profiles) -> Array:
    """Genes × apparent lifetimes. Both layers are noisy, and a derivative magnifies the noise of s."""
    operators = np.eye(len(basis.derivative)) + _APPARENT_LIFETIMES[:, None, None] * basis.derivative
    axes, gain, _ = np.linalg.svd(operators)
    predicted, seen = axes.mT @ operators @ genes.s, axes.mT @ genes.u
    ratio = genes.u[0] * reciprocal(genes.s[0])
    for _ in range(2):
        weight = reciprocal(genes.u_variance + ratio**2 * genes.s_variance * gain[..., None] ** 2)
        weighted = weight * predicted
        ratio = (weighted * seen).sum(axis=1, keepdims=True)
        ratio = np.maximum(ratio, 0) * reciprocal((weighted * predicted).sum(axis=1, keepdims=True))
    return relative_likelihoods((weight * (seen - ratio * predicted) ** 2).sum(axis=1).T, len(basis.derivative) - 2)


def relative_likelihoods(chi_square: Array, degrees: int) -> Array:
    """Of each row's candidates. A gene that even its best one fits badly counts as that much noisier."""
    least = chi_square.min(axis=1, keepdims=True)
    return np.asarray(np.exp((least - chi_square) / (2 * np.maximum(least / degrees, 1))))


def mean_and_error(likelihoods: Array, values: Array) -> tuple[Array, Array]:
    """Of each row's distribution over `values`."""
    shares = likelihoods / likelihoods.sum(axis=1, keepdims=True)
    mean = shares @ values
    return mean, np.sqrt(np.maximum(shares @ values**2 - mean**2, 0))


def _apparent(misfit: float) -> Array:
    """True rates × apparent lifetimes. The speed is off by a factor, and other causes add an error of either sign."""
    lifetimes = np.exp(misfit * _NODES[:, None, None] - _LOG_RATES[:, None])
    shares = np.diff(stdtr(_TAIL_DEGREES, (_EDGES / lifetimes - 1) / misfit))
    return np.asarray(np.tensordot(_NODE_WEIGHTS / _NODE_WEIGHTS.sum(), shares, 1))


@dataclass(frozen=True)
class Decay:
    """`misfit` is the relative error of a gene's own lag, beyond its counting noise."""

    log_rate: Array
    error: Array
    misfit: float


def fit_decay(likelihoods: Array, log_ratio: Array, log_level: Array) -> Decay:
    """Empirical Bayes. How rates spread, what u/s and s say of them, and the misfit are fitted over all genes."""
    levels = np.column_stack([log_ratio, -log_level])
    levels = (levels - levels.mean(axis=0)) * reciprocal(levels.var(axis=0))
    own: dict[float, Array] = {}

    def posterior(parameters: Array) -> Array:
        mean, log_spread, log_misfit, *slopes = parameters
        if log_misfit not in own:
            own[log_misfit] = likelihoods @ _apparent(np.exp(log_misfit)).T + 1e-6
        # Each level counts by its own covariance with the rate. A regression would play the two against each other.
        variance, score = np.exp(2 * log_spread), levels @ slopes
        expected = score * variance * (levels.var(axis=0) @ np.square(slopes)) / (score.var() + 1e-12)
        spread = np.sqrt(max(variance - expected.var(), _LEAST_SPREAD**2))
        prior = np.exp(-0.5 * ((_LOG_RATES - mean - expected[:, None]) / spread) ** 2) + 1e-12
        return np.asarray(own[log_misfit] * prior / prior.sum(axis=1, keepdims=True))

    def loss(parameters: Array) -> float:
        doubt = np.sum((parameters[3:] - 1) ** 2) / (2 * _SLOPE_DOUBT**2)
        return float((doubt - np.log(posterior(parameters).sum(axis=1)).sum()) / len(levels))

    bounds = [(-3, 2), np.log([_LEAST_SPREAD, 2]), np.log([_LEAST_MISFIT, 3]), (-3, 3), (-3, 3)]
    fitted = minimize(loss, np.array([-0.4, -0.7, -1.2, 1, 0.5]), method="L-BFGS-B", bounds=bounds).x
    return Decay(*mean_and_error(posterior(fitted), _LOG_RATES), float(np.exp(fitted[2])))
