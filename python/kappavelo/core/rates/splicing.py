"""Splicing rates, from how fast a gene's unspliced counts settle after it switches on or off."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d

from ...runtime.compiling import kernel
from ...runtime.threads import in_threads
from ...types import Array
from ..base.pca import mean_and_spread
from ..base.vectors import members, reciprocal
from .decay import mean_and_error, relative_likelihoods

N_BINS = 48
# All in units of the time that the cells span.
_RATES = np.geomspace(2, 200, 15)
_SWITCHES = np.r_[-0.1, np.arange(64) / 64, np.inf]
_BLURS = (0.01, 0.02, 0.04, 0.08)  # a switch takes time, and a cell's own time is uncertain
_STEP = 0.005
_TIMES = np.arange(-0.5, 1.5, _STEP)

_RULED_OUT = np.exp(-2)  # a likelihood ratio; two standard errors
_WORST_FIT = 2.0  # χ² a degree of freedom


@kernel
def _best_pulses(products: Array, gram: Array) -> Array:
    """For each gene, the most variance that one switch and its reversal explain. `products` is switches × genes."""
    best = np.zeros(products.shape[1], np.float32)
    for on in range(len(gram)):
        for off in range(on + 1, len(gram)):
            per_square = np.float32(1 / (gram[on, on] + gram[off, off] - 2 * gram[on, off] + 1e-3))
            for gene in range(len(best)):
                best[gene] = max(best[gene], (products[on, gene] - products[off, gene]) ** 2 * per_square)
    return best


@dataclass(frozen=True)
class Splicing:
    """NaN where a faster or a slower rate would fit as well, or no switch fits."""

    log_rate: Array
    error: Array


def fit_splicing(time: Array, unspliced: Array) -> Splicing:
    """`unspliced` holds the unsmoothed counts of cells × genes.

    The splicing equation is linear, so it also holds for the mean over branches at each time.
    """
    span, cells = np.ptp(time), np.arange(len(time))
    bins = np.argsort(np.argsort(time, kind="stable")) * N_BINS // len(time)
    means = sparse.csr_matrix((reciprocal(np.bincount(bins).astype(np.float32))[bins], (bins, cells)))
    moments = in_threads(lambda own: mean_and_spread(unspliced[own]), members(bins))
    course, spread = map(np.array, zip(*moments, strict=True))
    variance = np.mean(spread**2, axis=0) / (len(time) / N_BINS - 1)
    course = (course - course.mean(axis=0)) * reciprocal(np.sqrt(np.maximum(variance, 0)))
    step_of = np.round(((time - time.min()) / span - _TIMES[0]) / _STEP).astype(np.intp)
    occupied = (means @ sparse.csr_matrix((np.ones(len(time)), (cells, step_of)), (len(time), len(_TIMES)))).toarray()
    blurred = [gaussian_filter1d(occupied - occupied.mean(axis=0), blur / _STEP) for blur in _BLURS]

    def explained(rate: float) -> Array:
        settling = -np.expm1(-rate * np.maximum(_TIMES[:, None] - _SWITCHES, 0))
        responses = (one @ settling for one in blurred)
        pulses = [_best_pulses((one.T @ course).astype(np.float32), one.T @ one) for one in responses]
        return np.asarray(np.max(pulses, axis=0))

    chi_square, degrees = ((course**2).sum(axis=0) - np.array(in_threads(explained, list(_RATES)))).T, N_BINS - 6
    likelihoods = relative_likelihoods(chi_square, degrees)
    known = (likelihoods[:, [0, -1]].max(axis=1) < _RULED_OUT) & (chi_square.min(axis=1) < _WORST_FIT * degrees)
    return Splicing(*np.where(known, mean_and_error(likelihoods, np.log(_RATES / span)), np.nan))
