"""All that is estimated of each gene, on the shared flow's time scale."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...runtime.threads import by_rows, in_threads, spans, together
from ...types import Array
from ..base.vectors import lengths, reciprocal
from ..flow.inputs import FlowInputs
from ..flow.pseudotime import pseudotime
from ..flow.verdict import LEVEL
from .decay import Lags, fit_decay
from .lag import FALSE_DISCOVERY_RATE, LagTest, q_values
from .profiles import Basis, Layer, Profiles
from .splicing import N_BINS, fit_splicing

_FEWEST_GENES = 10  # to learn from each other
_FEWEST_TIMED_CELLS = 4 * N_BINS
_LEAST_CHANGE = 1.5  # times what noise alone would give
_SPEED_ERROR = 0.15  # relative, of the time over one gene's rise


@dataclass(frozen=True)
class Rate:
    """Each gene's, with the standard error of its log. NaN where the counts cannot determine it."""

    value: Array
    error: Array

    @classmethod
    def unknown(cls, n_genes: int) -> Rate:
        return cls(*np.full((2, n_genes), np.nan))

    def known(self, genes: Array, log_value: Array, error: Array) -> Rate:
        value, errors = self.value.copy(), self.error.copy()
        value[genes], errors[genes] = np.exp(log_value), np.where(np.isfinite(log_value), error, np.nan)
        return Rate(value, errors)


@dataclass(frozen=True)
class GeneRates:
    """`alpha` is the mean rate of transcription over the cells."""

    alpha: Rate
    beta: Rate
    gamma: Rate
    lag_q_value: Array


def _settling_rates(time: Array, unspliced: Array, gamma: Array, misfit: float) -> list[Array]:
    """The log of β and its error."""
    if len(time) < _FEWEST_TIMED_CELLS or not len(gamma):
        return list(np.full((2, len(gamma)), np.nan))
    found = fit_splicing(time, unspliced)
    # Transcription that changes gradually looks like slow splicing, and splicing is seldom slower than decay.
    plausible = found.log_rate > np.log(gamma)
    plausible &= 2 * plausible.sum() > np.isfinite(found.log_rate).sum()
    return [np.where(plausible, found.log_rate, np.nan), np.sqrt(found.error**2 + misfit**2 + _SPEED_ERROR**2)]


def fit_rates(
    inputs: FlowInputs, field: Array, spliced: Array, unspliced: Array, scale: Array, p_value: float
) -> GeneRates:
    """From the raw counts of the cells and genes of `inputs`, each cell's `scale`, and the verdict's `p_value`."""
    basis, u_scale = Basis.of(inputs, field), (scale / inputs.cell_share).astype(np.float32)
    test, lags, n_genes = LagTest.of(basis, u_scale), Lags.of(basis), spliced.shape[1]

    def measure(genes: slice) -> tuple[Array, ...]:
        s, u = Layer.of(spliced, scale, inputs.s, genes), Layer.of(unspliced, u_scale, inputs.u, genes)
        profiles = Profiles.of(basis, s, u)
        drift = basis.derivative[0] @ profiles.s * reciprocal(profiles.s[0])
        return test.z_scores(s, u), profiles.change(basis), drift, lags.likelihoods(profiles)

    z, change, drift, likelihoods = map(np.concatenate, zip(*in_threads(measure, spans(n_genes, 64)), strict=True))
    unknown = Rate.unknown(n_genes)
    rates = GeneRates(unknown, unknown, unknown, q_values(z, p_value))
    s_level, u_level = (one.mean * one.spread for one in (inputs.s, inputs.u))
    # Without a direction there is no clock, and a gene that does not change has no lag.
    genes = np.flatnonzero((s_level * u_level > 0) & (change > _LEAST_CHANGE))
    if p_value >= LEVEL or len(genes) < _FEWEST_GENES:
        return rates
    decay, time = together(
        partial(fit_decay, likelihoods[genes], np.log(u_level[genes] / s_level[genes]), np.log(s_level[genes])),
        partial(pseudotime, inputs.graph, field),
    )
    gamma = unknown.known(genes, decay.log_rate, decay.error)
    # What is made is what decays plus what builds up.
    made = gamma.value[genes] + drift[genes]
    alpha = unknown.known(
        genes, np.log(s_level[genes] * np.where(made > 0, made, np.nan)), decay.error * gamma.value[genes] / made
    )
    timed = genes[rates.lag_q_value[genes] < FALSE_DISCOVERY_RATE]
    # Times compare within a population, so the one that moves most is taken.
    population = inputs.graph.component
    cells = np.flatnonzero(population == np.argmax(np.bincount(population, lengths(field))))
    counts = by_rows(lambda some: unspliced[some].take(timed, axis=1) * u_scale[some, None], cells)
    beta = unknown.known(timed, *_settling_rates(time[cells], counts, gamma.value[timed], decay.misfit))
    return replace(rates, alpha=alpha, beta=beta, gamma=gamma)
