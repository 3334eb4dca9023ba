"""The verdict on the whole, on each cluster and batch, and on each cell."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy.special import ndtr

from ..core.base.vectors import reciprocal
from ..core.flow.inputs import FlowInputs
from ..core.flow.verdict import THRESHOLD, as_z, confidence, keeps_moving
from ..data import batches, slots, verdicts
from ..data.blocks import finite, take_cells
from ..data.cache import CellCache, working_on
from ..data.genes import kept_genes
from ..data.host import adds_to_result
from ..data.lookup import state_and_velocity
from ..data.prior import Prior
from ..data.sample import Sample
from ..runtime.progress import log
from ..types import Array, Lineage
from ._direction import DirectionFit, fit_directions

_ARRESTED = 0.45  # a batch's pace


def _table(scores: Array, names: ArrayLike, whole_is_supported: bool) -> pd.DataFrame:
    """A part is supported only if the whole is, so that many parts give no more false alarms than one."""
    z = as_z(scores)
    columns = {"supported": (z > THRESHOLD) & whole_is_supported, "statistic": z, "p_value": ndtr(-z)}
    return pd.DataFrame(columns, pd.Index(names).astype(str).rename(None))


def _cluster_scores(cache: CellCache, fits: list[DirectionFit], clusters: pd.Categorical) -> Array:
    """The mean over the cohorts that hold enough of a cluster, each by its cells there."""
    scores, sizes = np.full((2, len(fits), len(clusters.categories)), np.nan)
    for cohort, (sample, fit) in enumerate(zip(cache.samples, fits, strict=True)):
        scores[cohort, : len(fit.verdict.by_cluster)] = fit.verdict.by_cluster
        sizes[cohort] = clusters[sample.cells].value_counts()
    return np.asarray(np.ma.filled(np.ma.average(np.ma.masked_invalid(scores), 0, sizes), np.nan))


def _guide_table(fits: list[DirectionFit]) -> pd.DataFrame:
    agreement = pd.DataFrame([fit.agreement for fit in fits]).mean()
    if (agreement < 0).any():
        log.warning("The counts contradict what was given for %s.", slots.listing(agreement.index[agreement < 0]))
    if agreement.isna().any():
        log.warning(
            "No neighbours join the cells of %s, or they are mixed throughout, so that guided nothing.",
            slots.listing(agreement.index[agreement.isna()]),
        )
    return pd.DataFrame({"agreement": agreement, "contradicted": agreement < 0})


def write_verdict(cache: CellCache, fits: list[DirectionFit], prior: Prior) -> None:
    adata, scores = cache.adata, np.array([fit.verdict.score for fit in fits])
    shares = np.array([len(sample.cells) for sample in cache.samples]) / len(cache.shuffled)
    believed = np.zeros(adata.n_obs, np.float32)
    for sample, fit, share in zip(cache.samples, fits, shares, strict=True):
        around = np.minimum(share * fit.verdict.by_cell, shares @ scores)
        shared = sample.spread(confidence(around, fit.verdict.local))
        believed[sample.cells] = np.minimum(
            shared, np.where(fit.own.pace < 1, keeps_moving(fit.own.pace, _ARRESTED), 1)
        )
    is_sound = not verdicts.is_swapped(adata)
    adata.obs[slots.CONFIDENCE] = believed * (cache.has_arrow & is_sound)
    cache.note(slots.CONFIDENCE)

    z = float(as_z(shares @ scores))
    supported = z > THRESHOLD and is_sound
    found: dict[str, object] = {
        "supported": supported,
        "p_value": float(ndtr(-z)),
        "statistic": z,
        "threshold": THRESHOLD,
    }
    found["n_cells"] = adata.n_obs
    if prior.clusters is not None:
        by_cluster = _cluster_scores(cache, fits, prior.clusters)
        found["by_cluster"] = _table(by_cluster, prior.clusters.categories, supported)
    if (known := batches.table(adata)) is not None:
        own = pd.Series({known.index[number]: score for fit in fits for number, score in fit.own.scores.items()})
        found["by_batch"] = _table(own.to_numpy(), own.index, supported).sort_index()
    if any(fit.agreement for fit in fits):
        found["guides"] = _guide_table(fits)
    slots.record(adata).update(direction=found, format_version=slots.FORMAT_VERSION)
    slots.note_parameters(adata, cluster_key=prior.cluster_key)
    if not supported and is_sound:  # a swap was named when the counts were checked
        log.warning("%s %s", verdicts.headline(adata), verdicts.details(adata))


def judge_velocities(
    cache: CellCache, cohorts: Iterable[tuple[Sample, FlowInputs, DirectionFit]], prior: Prior
) -> None:
    """The verdict for velocities that another method made. They are compared with the flow in their own genes."""
    fits, velocity, genes = [], state_and_velocity(cache.adata)[1], kept_genes(cache.adata)
    for sample, inputs, fit in cohorts:
        projection = inputs.projection * genes[inputs.genes, None]
        per_count = inputs.for_all_genes(projection * reciprocal(inputs.s.spread)[:, None])
        theirs = take_cells(velocity, sample.sampled, finite) @ per_count
        ours = fit.flow.field @ (inputs.s_loadings @ projection)
        fits.append(replace(fit, verdict=fit.verdict.vouching(ours, theirs)))
    write_verdict(cache, fits, prior)


@adds_to_result
def direction(
    adata: AnnData, *, cluster_key: str | None = None, lineage: Lineage | None = None, n_threads: int | None = None
) -> None:
    """Judge whether the counts show a direction, and how far each cell's velocity can be believed.

    Use it on a subset of a result, or after you or another tool have changed the velocities.

    Parameters
    ----------
    adata
        A result, or the steps of `kv.pp` and any `layers["velocity"]`.
    cluster_key
        The column of `obs` with the clusters. Each then gets a verdict of its own.
    lineage
        Known (parent, child) pairs of the clusters in `cluster_key`. The verdict then says where the counts
        contradict them.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `obs["velocity_confidence"]`, and the verdict, `uns["kappavelo"]["direction"]`.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.counts(n_cells=400, n_genes=150)
    >>> vel = kv.kappa_velo(adata, cluster_key="clusters")
    >>> early = vel[vel.obs["true_time"] < 10].copy()
    >>> kv.tl.direction(early)
    >>> early.uns["kappavelo"]["direction"]["n_cells"] == early.n_obs
    True
    """
    prior = Prior.of(adata, cluster_key, lineage)
    state_and_velocity(adata)  # refuses an object without velocities, before the work
    with working_on(adata, "Verdict", n_threads) as cache:
        judge_velocities(cache, fit_directions(cache, prior), prior)
