"""The published κ-velo: a curve for each gene, its time scale, two filters, and velocities."""

from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData

from ..core.kappa.gene_fit import Curves, GeneFits, fit_curves
from ..core.kappa.hierarchy import phase_match
from ..core.kappa.time_scale import Source, kappa_lines
from ..data import checks, slots
from ..data.blocks import GENE_FIT_CELLS, dense, map_genes, new_layer, working
from ..data.cache import CellCache
from ..data.genes import kept_genes, leave_out, read_curves, write_rates
from ..data.lookup import smoothed_layers, usable_cells
from ..data.prior import lineage_masks
from ..errors import InputError
from ..types import Array

_PAPER_LIKELIHOOD = 0.4


def fitted_cells(adata: AnnData) -> Array:
    return CellCache(adata).shuffled[:GENE_FIT_CELLS]


def _fit_finite(ms: Array, mu: Array) -> GeneFits:
    if not all(np.isfinite(layer).all() and layer.min() >= 0 for layer in (ms, mu)):
        raise InputError("Layers 'Ms' and 'Mu' hold negative, NaN or infinite values. Make them with kv.pp.smooth().")
    return fit_curves(mu, ms)


def fit_kinetics(adata: AnnData, *, n_threads: int | None = None) -> None:
    """Fit Eq 8 to each gene's `Mu` and `Ms`, with β = 1.

    Writes `var["alpha", "beta", "gamma", "kappa", "u_scale", "u_switch", "likelihood"]`. A gene that
    fails gets NaN, `var["velocity_genes"]` false, and the reason in `var["left_out_because"]`.
    """
    layers = smoothed_layers(adata)
    checks.check_enough_cells(usable_cells(adata).sum())
    with working("Fitting kinetics", n_threads):
        fits = map_genes(_fit_finite, layers, fitted_cells(adata))
    failure = np.concatenate([fit.failure for fit in fits])
    curves = Curves(*(np.concatenate([getattr(fit.curves, name) for fit in fits]) for name in vars(fits[0].curves)))
    write_rates(adata, curves, np.where(failure == "", 1.0, np.nan))
    adata.var[slots.U_BASE] = adata.var[slots.S_BASE] = 0.0
    adata.var[slots.LIKELIHOOD] = np.concatenate([fit.likelihood for fit in fits])
    adata.var[slots.VELOCITY_GENES], adata.var[slots.LEFT_OUT_BECAUSE] = True, ""
    for reason in sorted(set(failure) - {""}):
        leave_out(adata, failure == reason, reason)


def _kappas(ms: Array, mu: Array, curves: Curves, *, source: Source, time: Array | None) -> list[float]:
    return [line.kappa for line in kappa_lines(mu, ms, curves, source=source, time=time)]


def cell_times(adata: AnnData, time: Any) -> Array:
    values = np.asarray(checks.cell_column(adata, time) if isinstance(time, str) else time)
    if (
        values.shape != (adata.n_obs,)
        or values.dtype.kind not in "iuf"
        or not np.isfinite(values[usable_cells(adata)]).all()
    ):
        raise InputError(
            f"The time must be one finite number for each of the {adata.n_obs} cells, or a column of such numbers."
        )
    return values.astype(float)


def fit_kappa(adata: AnnData, *, source: Source = "unspliced", time: Any = None, n_threads: int | None = None) -> None:
    """Find each gene's time scale κ, and multiply its rates by it.

    Parameters
    ----------
    source
        The counts whose decay is measured: `"unspliced"` (Eq 10) or `"spliced"`.
    time
        Each cell's time, or the column of `obs` that holds it. Without it, the share of cells
        between two states stands for the time between them.

    Rewrites `var["alpha", "beta", "gamma", "kappa"]`, with NaN where too few cells are in transit.
    """
    checks.check_choice("source", source, ("unspliced", "spliced"))
    curves = read_curves(adata)
    with working("Fitting time scales", n_threads):
        cells = fitted_cells(adata)
        measure = partial(_kappas, source=source, time=None if time is None else cell_times(adata, time)[cells])
        kappa = np.concatenate(map_genes(measure, smoothed_layers(adata), cells, curves))
    write_rates(adata, curves, kappa)
    leave_out(adata, np.isnan(kappa), "too few cells in transit")
    slots.note_parameters(adata, kappa_source=source)


def filter_likelihood(adata: AnnData, *, min_likelihood: float | None = None) -> None:
    """Mark genes that their curve fits poorly: under 0.4 as in the paper, or under the median if that is lower."""
    checks.check_number("min_likelihood", min_likelihood, 0)
    likelihood = slots.require(adata, "var", slots.LIKELIHOOD, "Run kv.tl.fit_kinetics() first.").to_numpy()
    if min_likelihood is None:
        fitted = likelihood[kept_genes(adata)]
        min_likelihood = min(_PAPER_LIKELIHOOD, float(np.median(fitted))) if len(fitted) else _PAPER_LIKELIHOOD
    leave_out(adata, ~(likelihood >= min_likelihood), "low likelihood")
    slots.note_parameters(adata, min_likelihood=min_likelihood)


def _match(ms: Array, mu: Array, slope: Array, *, pairs: list[tuple[Array, Array]]) -> Array:
    return phase_match(mu, ms, slope, pairs=pairs)


def filter_lineage(
    adata: AnnData, lineage: Any, *, cluster_key: str, min_match: float = 0.6, n_threads: int | None = None
) -> None:
    """Mark genes whose fitted phases disagree with known (parent, child) pairs of clusters."""
    checks.check_number("min_match", min_match, 0, 1)
    masks, curves = lineage_masks(adata, lineage, cluster_key), read_curves(adata)
    with working("Checking phases", n_threads):
        cells = fitted_cells(adata)
        pairs = [
            (parent[cells], child[cells])
            for parent, child in masks.values()
            if parent[cells].any() and child[cells].any()
        ]
        match = np.concatenate(
            map_genes(partial(_match, pairs=pairs), smoothed_layers(adata), cells, curves.gamma / curves.u_scale)
        )
    leave_out(adata, np.isnan(match), "no clear change along the lineage")
    leave_out(adata, match < min_match, "phases disagree with the lineage")


def velocity_rates(adata: AnnData) -> Array:
    """βm and γ of each gene, and zero for one that is no velocity gene."""
    curves, beta = read_curves(adata), adata.var[slots.BETA].to_numpy()
    return np.asarray(np.nan_to_num(np.stack([curves.u_scale, curves.gamma]) * beta * kept_genes(adata)), np.float32)


def _splicing_balance(ms: Any, mu: Any, batch: Array, *, rates: Array) -> Array:
    chosen = rates[batch] if len(rates) > 1 else rates
    return np.asarray(chosen[:, 0] * dense(mu) - chosen[:, 1] * dense(ms))


def write_velocity(adata: AnnData, rates: Array, batch: Array) -> None:
    """From the `velocity_rates` of each batch."""
    balance = partial(_splicing_balance, rates=rates)
    adata.layers[slots.VELOCITY] = new_layer(balance, *smoothed_layers(adata), batch, n_genes=adata.n_vars)


def velocity(adata: AnnData, *, n_threads: int | None = None) -> None:
    """Write `layers["velocity"]` as β·m·Mu − γ·Ms, and zero for genes that are no velocity genes."""
    with working("Velocities", n_threads):
        write_velocity(adata, velocity_rates(adata)[None], np.zeros(adata.n_obs, np.intp))
