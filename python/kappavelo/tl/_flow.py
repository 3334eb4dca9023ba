"""The default κ-velo: velocities and rates from one flow that all genes share."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from anndata import AnnData

from ..core.flow.inputs import N_COMPONENTS, FlowInputs
from ..core.flow.pace import PaceModel, shrunken_pace
from ..core.flow.times import Clock
from ..core.flow.velocity import VelocityModel
from ..core.rates.fit import fit_rates
from ..data import slots
from ..data.blocks import dense, dense_columns, new_layer, per_cell, take_cells
from ..data.cache import CellCache, working_on
from ..data.lookup import count_scale, smoothed_layers
from ..data.prior import Prior
from ..data.sample import Sample
from ..runtime.progress import step
from ..types import Array, Lineage, Matrix, Selection
from ._clock import clock_of, write_clock
from ._direction import DirectionFit, fit_directions
from ._velocities import store_velocities
from ._verdict import write_verdict


def _by_cohort(cohort: Array, *blocks: Matrix, methods: Sequence[Callable[..., Array]]) -> Array:
    """Each cell's row from its own cohort's method."""
    labels = np.unique(cohort)
    if len(labels) == 1:
        return np.asarray(methods[labels[0]](*blocks))
    rows = np.concatenate([methods[label](*(block[cohort == label] for block in blocks)) for label in labels])
    return np.asarray(rows[np.argsort(np.argsort(cohort, kind="stable"))])


def _velocity(ms: Matrix, mu: Matrix, field: Array, pace: Array, *, model: VelocityModel) -> Array:
    return model.velocity(dense(ms), dense(mu), field, pace)


def _fit_cohorts(cache: CellCache, prior: Prior) -> tuple[list[DirectionFit], Matrix, Array, Clock | None]:
    """Each cohort's fit, and every cell's velocity and pace. The clearest cohort gives the rates and the clock."""
    adata, scale = cache.adata, count_scale(cache.adata)
    field, batch_pace = np.zeros((adata.n_obs, N_COMPONENTS), np.float32), np.ones(adata.n_obs, np.float32)
    fits: list[DirectionFit] = []
    pace_readers, velocity_makers = [], []
    for sample, inputs, fit in fit_directions(cache, prior):
        if all(fit.verdict.score > earlier.verdict.score for earlier in fits):
            _write_rates(cache, sample, inputs, fit)
            clock = clock_of(adata, sample, inputs, fit, prior)
        field[sample.cells], batch_pace[sample.cells] = sample.spread(fit.flow.field), fit.own.pace
        fits.append(fit)
        pace_readers.append(PaceModel.of(inputs, fit.flow, float(scale[sample.sampled].mean())).readings)
        velocity_makers.append(partial(_velocity, model=VelocityModel.of(inputs, fit.flow)))
    with step("Velocities"):
        read_pace, make_velocity = (partial(_by_cohort, methods=one) for one in (pace_readers, velocity_makers))
        own_field = field * batch_pace[:, None]
        readings = per_cell(read_pace, cache.cohort, *cache.counts, scale, own_field)
        pace = batch_pace * shrunken_pace(readings, own_field, scale, cache.neighbors)
        timed = pace if clock is None else pace / clock.unit
        velocity = new_layer(make_velocity, cache.cohort, *smoothed_layers(adata), field, timed, n_genes=adata.n_vars)
    return fits, velocity, pace, clock


def _write_rates(cache: CellCache, sample: Sample, inputs: FlowInputs, fit: DirectionFit) -> None:
    adata = cache.adata
    with step("Fitting rates"):
        columns = partial(dense_columns, genes=inputs.genes)
        spliced, unspliced = (take_cells(layer, sample.sampled, columns) for layer in cache.counts)
        scale = count_scale(adata)[sample.sampled]
        rates = fit_rates(inputs, fit.flow.field, spliced, unspliced, scale, fit.verdict.p_value)
    found = {slots.KAPPA: rates.beta.value, slots.LAG_Q_VALUE: rates.lag_q_value, slots.FLOW_SUPPORT: fit.flow.support}
    for name, rate in ((slots.GAMMA, rates.gamma), (slots.BETA, rates.beta), (slots.ALPHA, rates.alpha)):
        found = {name: rate.value, slots.ERRORS[name]: rate.error} | found
    adata.var = adata.var.drop(columns=list(slots.CURVE_COLUMNS), errors="ignore").assign(
        **{name: inputs.for_all_genes(values, np.nan) for name, values in found.items()},
        **{slots.VELOCITY_GENES: True, slots.FLOW_GENES: inputs.genes},
    )


def fit_flow(
    adata: AnnData,
    *,
    lineage: Lineage | None = None,
    root: Selection | None = None,
    time_key: str | None = None,
    cluster_key: str | None = None,
    n_threads: int | None = None,
) -> None:
    """The default κ-velo: fit one flow that all genes share, and judge it.

    Parameters
    ----------
    adata
        Counts after the steps of `kv.pp`.
    lineage
        Known (parent, child) pairs of the clusters in `cluster_key`.
    root
        The cells that the process starts from: their names or positions, a mask, or a cluster's name.
    time_key
        The column of `obs` with the sampling times: numbers, or ordered labels. They guide the flow.
    cluster_key
        The column of `obs` with the clusters. Each then gets a verdict of its own.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `layers["velocity"]`; `velocity_length`, `velocity_defined`, `velocity_pace` and `velocity_confidence` in `obs`;
    the rates, their errors, `lag_q_value` and `flow_support` in `var`; and the verdict,
    `uns["kappavelo"]["direction"]`. Arrows, pseudotime and transitions of earlier velocities are made again, and
    their fates, cluster flow and ranked genes are removed. If numeric times give a clock, velocities and rates are per
    unit of those times, and there are `obs["velocity_time"]` and `uns["kappavelo"]["clock"]`.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.counts(n_cells=400, n_genes=150)
    >>> for step in (kv.pp.select_genes, kv.pp.normalize, kv.pp.pca, kv.pp.neighbors, kv.pp.smooth):
    ...     step(adata)
    >>> kv.tl.fit_flow(adata)
    >>> adata.uns["kappavelo"]["direction"]["supported"]
    True
    """
    prior = Prior.of(adata, cluster_key, lineage, root, time_key)
    with working_on(adata, "Shared flow", n_threads) as cache:
        fits, velocity, pace, clock = _fit_cohorts(cache, prior)
        store_velocities(cache, velocity, slots.KAPPA_VELO, "default")
        adata.obs[slots.PACE] = pace
        write_verdict(cache, fits, prior)
        write_clock(adata, clock, prior)
        slots.note_parameters(adata, time_key=time_key)
