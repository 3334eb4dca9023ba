"""The published κ-velo's velocities: the balance of splicing and decay in each gene."""

from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from ..data import slots, verdicts
from ..data.blocks import dense, new_layer
from ..data.cache import CellCache, working_on
from ..data.genes import check_genes_remain, kept_genes, read_curves
from ..data.lookup import given_clusters, smoothed_layers
from ..data.prior import lineage_masks
from ..types import Array, Lineage, Matrix
from ._kinetics import filter_likelihood, filter_lineage, fit_kappa, fit_kinetics
from ._velocities import store_velocities
from ._verdict import direction


def _velocity_rates(adata: AnnData) -> Array:
    """βm and γ of each gene, and zero for one that is no velocity gene."""
    curves, beta = read_curves(adata), adata.var[slots.BETA].to_numpy()
    return np.asarray(np.nan_to_num(np.stack([curves.u_scale, curves.gamma]) * beta * kept_genes(adata)), np.float32)


def _splicing_balance(ms: Matrix, mu: Matrix, cohort: Array, *, rates: Array) -> Array:
    chosen = rates[cohort] if len(rates) > 1 else rates
    return np.asarray(chosen[:, 0] * dense(mu) - chosen[:, 1] * dense(ms))


def _store_balance(cache: CellCache, rates: Array, cohort: Array) -> None:
    """From the `_velocity_rates` of each cohort. Velocities that had a verdict get a new one."""
    adata, balance = cache.adata, partial(_splicing_balance, rates=rates)
    was_judged = verdicts.verdict(adata) is not None
    layer = new_layer(balance, *smoothed_layers(adata), cohort, n_genes=adata.n_vars)
    store_velocities(cache, layer, slots.KAPPA_VELO, "paper")
    if was_judged:
        direction(adata, cluster_key=given_clusters(adata))


def velocity(adata: AnnData, *, n_threads: int | None = None) -> None:
    """The published κ-velo's velocities: splicing minus decay, β·m·Mu − γ·Ms.

    Parameters
    ----------
    adata
        After `fit_kappa`.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `layers["velocity"]`; `velocity_length` and `velocity_defined` in `obs`. Genes that are no velocity genes get
    zero. The verdict, arrows, pseudotime and transitions of earlier velocities are made again, and their ranked genes
    are removed.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.paper_kappa(n_cells=500, n_genes=20)
    >>> kv.tl.fit_kinetics(adata)
    >>> kv.tl.fit_kappa(adata)
    >>> kv.tl.velocity(adata)
    >>> bool(kv.metrics.cosine(adata, adata).mean() > 0.8)
    True
    """
    with working_on(adata, "Velocities", n_threads) as cache:
        _store_balance(cache, _velocity_rates(adata)[None], np.zeros(adata.n_obs, np.intp))


def _cohort_alone(adata: AnnData, members: Array) -> AnnData:
    layers = {name: layer[members] for name, layer in zip((slots.MS, slots.MU), smoothed_layers(adata), strict=True)}
    return AnnData(obs=adata.obs[members], var=adata.var.filter([slots.INCLUDED]), layers=layers)


def fit_per_gene(
    adata: AnnData,
    *,
    lineage: Lineage | None = None,
    cluster_key: str | None = None,
    min_likelihood: float | None = None,
    n_threads: int | None = None,
) -> None:
    """The published κ-velo: a curve, a time scale and a velocity for each gene alone.

    It runs `fit_kinetics`, `fit_kappa`, `filter_likelihood`, `filter_lineage` and `velocity`, on each cohort of batches
    that move alike.

    Parameters
    ----------
    adata
        Counts after the steps of `kv.pp`.
    lineage
        Known (parent, child) pairs of the clusters in `cluster_key`. Genes that disagree are left out.
    cluster_key
        The column of `obs` with the clusters.
    min_likelihood
        How well a gene's curve must fit. By default the paper's 0.4, or the median if that is lower.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    All that those steps write. `var` describes a gene by the largest cohort in which it passed.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.counts(n_cells=400, n_genes=150)
    >>> for step in (kv.pp.select_genes, kv.pp.normalize, kv.pp.pca, kv.pp.neighbors, kv.pp.smooth):
    ...     step(adata)
    >>> kv.tl.fit_per_gene(adata)
    >>> "velocity" in adata.layers
    True
    """
    known, fitted, rates = lineage_masks(adata, lineage, cluster_key), [], []
    with working_on(adata, "Gene by gene", n_threads) as cache:
        for label in range(cache.cohort.max() + 1):
            members = cache.cohort == label
            cohort = adata if members.all() else _cohort_alone(adata, members)
            fit_kinetics(cohort)
            fit_kappa(cohort)
            filter_likelihood(cohort, min_likelihood=min_likelihood)
            if pairs := [pair for pair, masks in known.items() if all(mask[members].any() for mask in masks)]:
                filter_lineage(cohort, pairs, cluster_key=str(cluster_key))
            fitted.append(cohort.var[[*slots.CURVE_COLUMNS, slots.VELOCITY_GENES, slots.LEFT_OUT_BECAUSE]])
            rates.append(_velocity_rates(cohort))
        # A gene is described by the largest cohort in which it passed.
        source = np.argmax([table[slots.VELOCITY_GENES] for table in fitted], axis=0)
        chosen = pd.concat(fitted).iloc[source * adata.n_vars + np.arange(adata.n_vars)]
        adata.var = adata.var.drop(columns=list(slots.FLOW_COLUMNS), errors="ignore")
        adata.var[chosen.columns] = chosen
        check_genes_remain(adata)
        _store_balance(cache, np.stack(rates), cache.cohort)
