"""Decay rates, from each gene's own lag and from its levels, each as far as the data bear it out.

With any capture of unspliced counts, the splicing equation says u ∝ s + lifetime · ds/dt, and γ = 1 / lifetime.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from ...runtime.compiling import kernel
from ...types import Array
from ..base.vectors import dots, reciprocal
from .profiles import Basis, Profiles

_LOG_RATES = np.linspace(-3.6, 2.6, 32)
# What a portrait can seem to show: in real data, some turn the wrong way.
_APPARENT_LIFETIMES = 0.15 * np.sinh(np.linspace(-5, 5, 51))
_EDGES = (_APPARENT_LIFETIMES[1:] + _APPARENT_LIFETIMES[:-1]) / 2
_TINY, _NUDGE = np.finfo(float).tiny, 1e-7
_LEAST_MISFIT = 0.05  # the flow's speed is never better known than this
_LEAST_SPREAD = 0.15  # about a step of the grid
# At steady state u/s ∝ γ and s ∝ 1/γ, so both logs start with a slope of 1, give or take this much.
_SLOPE_DOUBT = 0.5
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)


@dataclass(frozen=True)
class Lags:
    """For each apparent lifetime: how it turns the profile of s into that of u, on `axes` that it only stretches."""

    axes: Array
    operators: Array
    gain: Array

    @classmethod
    def of(cls, basis: Basis) -> Lags:
        operators = np.eye(len(basis.derivative)) + _APPARENT_LIFETIMES[:, None, None] * basis.derivative
        axes, gain, _ = np.linalg.svd(operators)
        return cls(np.concatenate(axes.mT), np.concatenate(axes.mT @ operators), gain)

    def likelihoods(self, genes: Profiles) -> Array:
        """Genes × apparent lifetimes. Both layers are noisy, and a derivative magnifies the noise of s."""
        shape = len(genes.s_variance), *self.gain.shape
        predicted, seen = (genes.s.T @ self.operators.T).reshape(shape), (genes.u.T @ self.axes.T).reshape(shape)
        ratio, chi_square = genes.u[0] * reciprocal(genes.s[0]), np.empty(shape[:2])
        _fit_ratios(predicted, seen, self.gain, ratio, genes.s_variance, genes.u_variance, chi_square)
        return relative_likelihoods(chi_square, shape[2] - 2)


@kernel
def _fit_ratios(
    predicted: Array, seen: Array, gain: Array, start: Array, s_variance: Array, u_variance: Array, chi_square: Array
) -> None:
    """Of u to what each lifetime predicts. The weights depend on the ratio, so it is fitted twice."""
    weight = np.empty(gain.shape[1])
    for gene in range(len(start)):
        for lifetime in range(len(gain)):
            expected, found, ratio = predicted[gene, lifetime], seen[gene, lifetime], start[gene]
            for _ in range(2):
                covariance, variance = 0.0, 0.0
                for axis in range(len(weight)):
                    noise = u_variance[gene] + s_variance[gene] * (ratio * gain[lifetime, axis]) ** 2
                    weight[axis] = 1 / noise if noise > _TINY else 0
                    covariance += weight[axis] * expected[axis] * found[axis]
                    variance += weight[axis] * expected[axis] ** 2
                ratio = max(covariance, 0) / variance if variance > _TINY else 0.0
            misfit = 0.0
            for axis in range(len(weight)):
                misfit += weight[axis] * (found[axis] - ratio * expected[axis]) ** 2
            chi_square[gene, lifetime] = misfit


def relative_likelihoods(chi_square: Array, degrees: int) -> Array:
    """Of each row's candidates. A gene that even its best one fits badly counts as that much noisier."""
    least = chi_square.min(axis=1, keepdims=True)
    return np.asarray(np.exp(np.maximum((least - chi_square) / (2 * np.maximum(least / degrees, 1)), -100)))


def mean_and_error(likelihoods: Array, values: Array) -> tuple[Array, Array]:
    """Of each row's distribution over `values`."""
    shares = likelihoods / likelihoods.sum(axis=1, keepdims=True)
    mean = shares @ values
    return mean, np.sqrt(np.maximum(shares @ values**2 - mean**2, 0))


def _apparent(misfit: float) -> Array:
    """True rates × apparent lifetimes. The speed is off by a factor, and other causes add an error of either sign."""
    lifetimes = np.exp(misfit * _NODES[:, None, None] - _LOG_RATES[:, None])
    t = (_EDGES / lifetimes - 1) / misfit
    shares = np.diff(t / np.sqrt(2 + t * t), prepend=-1, append=1) / 2  # Student's, with two degrees of freedom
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
    variances, covariance = levels.var(axis=0), levels.T @ levels / len(levels)

    def prior(parameters: Array) -> Array:
        """Of a gene's log rate: its mean at average levels, its spread, and a slope for each level."""
        (mean, log_spread), slopes = parameters[:2], parameters[3:]
        # Each level counts by its own covariance with the rate. A regression would play the two against each other.
        variance, of_score = np.exp(2 * log_spread), slopes @ covariance @ slopes
        gain = variance * (variances @ np.square(slopes)) / (of_score + 1e-12)
        return np.array([mean, np.sqrt(max(variance - gain**2 * of_score, _LEAST_SPREAD**2)), *(gain * slopes)])

    def tables(shape: Array, apparent: Array) -> tuple[Array, Array, Array]:
        """Genes × rates: standard scores under the prior, its density, and the likelihood of the gene's own lag."""
        mean, spread, *slopes = shape
        z = (_LOG_RATES - (mean + levels @ slopes)[:, None]) / spread
        density = np.exp(np.maximum(-0.5 * z * z, -60)) + 1e-12
        return z, density / density.sum(axis=1, keepdims=True), likelihoods @ apparent.T + 1e-6

    def loss(parameters: Array) -> tuple[float, Array]:
        """With its gradient. That of the small functions, which do not touch the genes, is taken by differences."""
        z, density, own = tables(shape := prior(parameters), apparent := _apparent(np.exp(parameters[2])))
        evidence = dots(own, density)
        pull = (own / evidence[:, None] - 1) * density
        by_mean = dots(pull, z)
        by_prior = np.array([by_mean.sum(), np.vdot(pull * z, z), *(by_mean @ levels)]) / shape[1]
        gradient = np.array([prior(parameters + nudge) - shape for nudge in _NUDGE * np.eye(5)]) @ by_prior / _NUDGE
        by_apparent = density.T @ (likelihoods / evidence[:, None])
        gradient[2] = np.vdot(by_apparent, _apparent(np.exp(parameters[2] + _NUDGE)) - apparent) / _NUDGE
        strays = np.r_[0, 0, 0, parameters[3:] - 1] / _SLOPE_DOUBT
        value = strays @ strays / 2 - np.log(evidence).sum()
        return float(value / len(levels)), (strays / _SLOPE_DOUBT - gradient) / len(levels)

    bounds = [(-3, 2), np.log([_LEAST_SPREAD, 2]), np.log([_LEAST_MISFIT, 3]), (-3, 3), (-3, 3)]
    fitted = minimize(loss, np.array([-0.4, -0.7, -1.2, 1, 0.5]), jac=True, method="L-BFGS-B", bounds=bounds).x
    _, density, own = tables(prior(fitted), _apparent(misfit := float(np.exp(fitted[2]))))
    return Decay(*mean_and_error(density * own, _LOG_RATES), misfit)
