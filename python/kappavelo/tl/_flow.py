"""The default κ-velo: velocities and rates from one flow that all genes share."""

from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData

from .. import checks, slots
from ..blocks import dense, new_layer, per_cell, take_cells, working
from ..cells import Cells, count_scale, smoothed_layers
from ..core.flow import CURVE_CELLS, VelocityModel, fit_rates
from ..core.pace import PaceModel, shrunken_pace
from ..core.types import Array
from ..core.witnesses import N_COMPONENTS
from ..progress import step
from ._direction import Finding, Knowledge, oriented_batches
from ._kinetics import write_rates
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


def write_flow(cells: Cells, knowledge: Knowledge) -> None:
    adata, scale = cells.adata, count_scale(cells.adata)
    field = np.zeros((adata.n_obs, N_COMPONENTS), np.float32)
    findings: list[Finding] = []
    pace_readers, velocity_makers = [], []
    for anchors, seen, finding in oriented_batches(cells, knowledge):
        flow = finding.flow
        if not findings:
            with step("Fitting rates"):
                adata.var[slots.FLOW_SUPPORT] = flow.support
                sample = anchors.anchors[:CURVE_CELLS]
                rates = fit_rates(seen, flow, *(take_cells(layer, sample) for layer in smoothed_layers(adata)))
        field[anchors.cells] = anchors.spread(flow.field)
        findings.append(finding)
        pace_readers.append(PaceModel.of(seen, flow, float(scale[anchors.anchors].mean())).readings)
        velocity_makers.append(partial(_velocity, model=VelocityModel.of(seen, flow)))
    with step("Velocities"):
        readings = per_cell(
            partial(_by_batch, methods=pace_readers), cells.batch, *checks.count_layers(adata), scale, field
        )
        adata.obs[slots.PACE] = pace = shrunken_pace(readings, field, scale, cells.neighbors)
        adata.layers[slots.VELOCITY] = new_layer(
            partial(_by_batch, methods=velocity_makers),
            cells.batch,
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
    write_verdict(cells, findings, knowledge)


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
        write_flow(Cells(adata), Knowledge.of(adata, cluster_key, lineage, root))
