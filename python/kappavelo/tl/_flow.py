"""The default κ-velo: velocities and rates from one flow that all genes share."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from anndata import AnnData

from ..core.flow.inputs import N_COMPONENTS, FlowInputs
from ..core.flow.pace import PaceModel, shrunken_pace
from ..core.flow.velocity import VelocityModel
from ..core.rates.fit import fit_rates
from ..data import checks, slots
from ..data.blocks import dense, dense_columns, new_layer, per_cell, take_cells
from ..data.cache import CellCache, working_on
from ..data.lookup import count_scale, smoothed_layers
from ..data.prior import Prior
from ..data.sample import Sample
from ..runtime.progress import step
from ..types import Array, Lineage, Matrix, Selection
from ._direction import DirectionFit, fit_directions
from ._velocities import store_velocities
from ._verdict import write_verdict


def _by_batch(batch: Array, *blocks: Matrix, methods: Sequence[Callable[..., Array]]) -> Array:
    """Each cell's row from its own batch's method."""
    labels = np.unique(batch)
    if len(labels) == 1:
        return np.asarray(methods[labels[0]](*blocks))
    rows = np.concatenate([methods[label](*(block[batch == label] for block in blocks)) for label in labels])
    return np.asarray(rows[np.argsort(np.argsort(batch, kind="stable"))])


def _velocity(ms: Matrix, mu: Matrix, field: Array, pace: Array, *, model: VelocityModel) -> Array:
    return model.velocity(dense(ms), dense(mu), field, pace)


def _fit_batches(cache: CellCache, prior: Prior) -> tuple[list[DirectionFit], Matrix, Array]:
    """Each batch's fit, and every cell's velocity and pace. The rates, which are the largest batch's, go to `var`."""
    adata, scale = cache.adata, count_scale(cache.adata)
    field = np.zeros((adata.n_obs, N_COMPONENTS), np.float32)
    fits: list[DirectionFit] = []
    pace_readers, velocity_makers = [], []
    for sample, inputs, fit in fit_directions(cache, prior):
        if not fits:
            _write_rates(adata, sample, inputs, fit)
        field[sample.cells] = sample.spread(fit.flow.field)
        fits.append(fit)
        pace_readers.append(PaceModel.of(inputs, fit.flow, float(scale[sample.sampled].mean())).readings)
        velocity_makers.append(partial(_velocity, model=VelocityModel.of(inputs, fit.flow)))
    with step("Velocities"):
        read_pace, make_velocity = (partial(_by_batch, methods=one) for one in (pace_readers, velocity_makers))
        readings = per_cell(read_pace, cache.batch, *checks.count_layers(adata), scale, field)
        pace = shrunken_pace(readings, field, scale, cache.neighbors)
        velocity = new_layer(make_velocity, cache.batch, *smoothed_layers(adata), field, pace, n_genes=adata.n_vars)
    return fits, velocity, pace


def _write_rates(adata: AnnData, sample: Sample, inputs: FlowInputs, fit: DirectionFit) -> None:
    with step("Fitting rates"):
        columns = partial(dense_columns, genes=inputs.genes)
        spliced, unspliced = (take_cells(layer, sample.sampled, columns) for layer in checks.count_layers(adata))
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
    cluster_key
        The column of `obs` with the clusters. Each then gets a verdict of its own.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `layers["velocity"]`; `velocity_length`, `velocity_defined`, `velocity_pace` and `velocity_confidence` in `obs`;
    the rates, their errors, `lag_q_value` and `flow_support` in `var`; and the verdict,
    `uns["kappavelo"]["direction"]`. Arrows, pseudotime and transitions of earlier velocities are made again, and
    their fates, cluster flow and ranked genes are removed.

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
    prior = Prior.of(adata, cluster_key, lineage, root)
    with working_on(adata, "Shared flow", n_threads) as cache:
        fits, velocity, pace = _fit_batches(cache, prior)
        store_velocities(cache, velocity, slots.KAPPA_VELO, "default")
        adata.obs[slots.PACE] = pace
        write_verdict(cache, fits, prior)
