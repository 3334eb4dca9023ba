"""The default κ-velo: velocities and rates from one flow that all genes share."""

from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData

from ..core.flow.inputs import N_COMPONENTS
from ..core.flow.pace import PaceModel, shrunken_pace
from ..core.flow.rates import CURVE_CELLS, fit_rates
from ..core.flow.velocity import VelocityModel
from ..data import checks, slots
from ..data.blocks import dense, new_layer, per_cell, take_cells, working
from ..data.cache import CellCache
from ..data.genes import write_rates
from ..data.lookup import count_scale, smoothed_layers
from ..data.prior import Prior
from ..runtime.progress import step
from ..types import Array
from ._direction import DirectionFit, fit_directions
from ._verdict import write_verdict


def _by_batch(batch: Array, *blocks: Any, methods: list[Any]) -> Array:
    """Each cell's row from its own batch's method."""
    labels = np.unique(batch)
    if len(labels) == 1:
        return np.asarray(methods[labels[0]](*blocks))
    rows = np.concatenate([methods[label](*(block[batch == label] for block in blocks)) for label in labels])
    return np.asarray(rows[np.argsort(np.argsort(batch, kind="stable"))])


def _velocity(ms: Any, mu: Any, field: Array, pace: Array, *, model: VelocityModel) -> Array:
    return model.velocity(dense(ms), dense(mu), field, pace)


def write_flow(cache: CellCache, prior: Prior) -> None:
    adata, scale = cache.adata, count_scale(cache.adata)
    field = np.zeros((adata.n_obs, N_COMPONENTS), np.float32)
    fits: list[DirectionFit] = []
    pace_readers, velocity_makers = [], []
    for sample, inputs, fit in fit_directions(cache, prior):
        flow = fit.flow
        if not fits:
            with step("Fitting rates"):
                adata.var[slots.FLOW_SUPPORT] = flow.support
                shown = sample.sampled[:CURVE_CELLS]
                rates = fit_rates(inputs, flow, *(take_cells(layer, shown) for layer in smoothed_layers(adata)))
        field[sample.cells] = sample.spread(flow.field)
        fits.append(fit)
        pace_readers.append(PaceModel.of(inputs, flow, float(scale[sample.sampled].mean())).readings)
        velocity_makers.append(partial(_velocity, model=VelocityModel.of(inputs, flow)))
    with step("Velocities"):
        readings = per_cell(
            partial(_by_batch, methods=pace_readers), cache.batch, *checks.count_layers(adata), scale, field
        )
        adata.obs[slots.PACE] = pace = shrunken_pace(readings, field, scale, cache.neighbors)
        adata.layers[slots.VELOCITY] = new_layer(
            partial(_by_batch, methods=velocity_makers),
            cache.batch,
            *smoothed_layers(adata),
            field,
            pace,
            n_genes=adata.n_vars,
        )
    write_rates(adata, rates.curves, rates.kappa)
    adata.var[slots.U_BASE], adata.var[slots.S_BASE], adata.var[slots.LIKELIHOOD] = (
        rates.u_base,
        rates.s_base,
        rates.likelihood,
    )
    adata.var[slots.VELOCITY_GENES] = True
    write_verdict(cache, fits, prior)


def fit_flow(
    adata: AnnData,
    *,
    lineage: Any = None,
    root: Any = None,
    cluster_key: str | None = None,
    n_threads: int | None = None,
) -> None:
    """Fit one flow to all genes' `Ms` and `Mu`. The arguments are those of `kv.kappa_velo`.

    Writes `layers["velocity"]`, the rates in `var`, `obs["velocity_pace", "velocity_confidence"]` and
    `uns["kappavelo"]["direction"]`.
    """
    with working("Shared flow", n_threads):
        write_flow(CellCache(adata), Prior.of(adata, cluster_key, lineage, root))
