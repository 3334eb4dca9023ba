"""The published κ-velo: a curve for each gene, its time scale, and two filters."""

from functools import partial

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from ..core.kappa.gene_fit import Curves, GeneFits, fit_curves
from ..core.kappa.hierarchy import phase_match
from ..core.kappa.time_scale import Source, kappa_lines
from ..data import checks, slots
from ..data.blocks import GENE_FIT_CELLS, map_genes, working
from ..data.cache import CellCache
from ..data.genes import leave_out, passing_genes, read_curves, write_rates
from ..data.lookup import smoothed_layers, usable_cells
from ..data.prior import lineage_masks
from ..errors import InputError
from ..types import Array, Lineage

_PAPER_LIKELIHOOD = 0.4


def fitted_cells(adata: AnnData) -> Array:
    return CellCache.of(adata).shuffled[:GENE_FIT_CELLS]


def _fit_finite(ms: Array, mu: Array) -> GeneFits:
    if not all(np.isfinite(layer).all() and layer.min() >= 0 for layer in (ms, mu)):
        raise InputError("Layers 'Ms' and 'Mu' hold negative, NaN or infinite values. Make them with kv.pp.smooth().")
    return fit_curves(mu, ms)


def fit_kinetics(adata: AnnData, *, n_threads: int | None = None) -> None:
    """Fit the paper's curve (Eq 8) to each gene's phase portrait, with a splicing rate of 1.

    Parameters
    ----------
    adata
        With the layers `Ms` and `Mu`.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `alpha`, `beta`, `gamma`, `kappa`, `u_scale`, `u_switch`, `u_base`, `s_base` and `likelihood` in `var`, NaN where
    the fit fails. `var["velocity_genes"]` is false for the genes that fail, and `var["left_out_because"]` says why.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.paper_kappa(n_cells=500, n_genes=20)
    >>> kv.tl.fit_kinetics(adata)
    >>> adata.var["beta"].dropna().unique().tolist()
    [1.0]
    """
    layers = smoothed_layers(adata)
    checks.check_enough_cells(usable_cells(adata).sum())
    with working("Fitting kinetics", n_threads):
        fits = map_genes(_fit_finite, layers, fitted_cells(adata))
    failure = np.concatenate([fit.failure for fit in fits])
    curves = Curves(*(np.concatenate([getattr(fit.curves, name) for fit in fits]) for name in vars(fits[0].curves)))
    adata.var = adata.var.drop(columns=list(slots.FLOW_COLUMNS), errors="ignore")
    write_rates(adata, curves, np.where(failure == "", 1.0, np.nan))
    adata.var[slots.U_BASE] = adata.var[slots.S_BASE] = 0.0
    adata.var[slots.LIKELIHOOD] = np.concatenate([fit.likelihood for fit in fits])
    adata.var[slots.VELOCITY_GENES], adata.var[slots.LEFT_OUT_BECAUSE] = True, ""
    for reason in sorted(set(failure) - {""}):
        leave_out(adata, failure == reason, reason)


def _kappas(ms: Array, mu: Array, curves: Curves, *, source: Source, time: Array | None) -> list[float]:
    return [line.kappa for line in kappa_lines(mu, ms, curves, source=source, time=time)]


def cell_times(adata: AnnData, time: str | ArrayLike) -> Array:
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


def fit_kappa(
    adata: AnnData, *, source: Source = "unspliced", time: str | ArrayLike | None = None, n_threads: int | None = None
) -> None:
    """Find each gene's time scale κ, which makes its rates comparable with those of other genes.

    Parameters
    ----------
    adata
        After `fit_kinetics`.
    source
        The counts whose change is measured. The paper's Eq 10 takes the unspliced ones.
    time
        Each cell's time, or the column of `obs` that holds it. Without it, the share of cells between two states
        stands for the time between them.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `kappa` in `var`, and `alpha`, `beta` and `gamma` multiplied by it; NaN where too few cells are in transit.
    `var["velocity_genes"]` is false for the genes that fail, and `var["left_out_because"]` says why.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.paper_kappa(n_genes=20)
    >>> kv.tl.fit_kinetics(adata)
    >>> kv.tl.fit_kappa(adata)
    >>> bool(adata.var["beta"].corr(adata.var["true_beta"]) > 0.8)
    True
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
    """Mark the genes that their curve fits poorly.

    Parameters
    ----------
    adata
        After `fit_kinetics`.
    min_likelihood
        How well a gene's curve must fit. By default the paper's 0.4, or the median if that is lower.

    Writes
    ------
    `var["velocity_genes"]` is false for the genes that fail, and `var["left_out_because"]` says why.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.paper_kappa(n_cells=500, n_genes=20)
    >>> kv.tl.fit_kinetics(adata)
    >>> kv.tl.filter_likelihood(adata, min_likelihood=1e9)
    >>> adata.var["left_out_because"].iloc[0]
    'low likelihood'
    """
    checks.check_number("min_likelihood", min_likelihood, 0)
    likelihood = slots.require(adata, "var", slots.LIKELIHOOD, "Run kv.tl.fit_kinetics() first.").to_numpy()
    if min_likelihood is None:
        fitted = likelihood[passing_genes(adata)]
        min_likelihood = min(_PAPER_LIKELIHOOD, float(np.median(fitted))) if len(fitted) else _PAPER_LIKELIHOOD
    leave_out(adata, ~(likelihood >= min_likelihood), "low likelihood")
    slots.note_parameters(adata, min_likelihood=min_likelihood)


def _match(ms: Array, mu: Array, slope: Array, *, pairs: list[tuple[Array, Array]]) -> Array:
    return phase_match(mu, ms, slope, pairs=pairs)


def filter_lineage(
    adata: AnnData, lineage: Lineage, *, cluster_key: str, min_match: float = 0.6, n_threads: int | None = None
) -> None:
    """Mark the genes whose curve says that they rise where a known lineage says that they fall, or the reverse.

    Parameters
    ----------
    adata
        After `fit_kinetics`.
    lineage
        Known (parent, child) pairs of the clusters in `cluster_key`.
    cluster_key
        The column of `obs` with the clusters.
    min_match
        The share of cells that must be in the phase, rising or falling, that the lineage leads one to expect.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `var["velocity_genes"]` is false for the genes that fail, and `var["left_out_because"]` says why.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.counts(n_cells=400, n_genes=150)
    >>> for step in (kv.pp.select_genes, kv.pp.normalize, kv.pp.pca, kv.pp.neighbors, kv.pp.smooth):
    ...     step(adata)
    >>> kv.tl.fit_kinetics(adata)
    >>> kv.tl.filter_lineage(adata, [("stage 1", "stage 2")], cluster_key="clusters")
    >>> bool(adata.var["velocity_genes"].all())
    False
    """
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
