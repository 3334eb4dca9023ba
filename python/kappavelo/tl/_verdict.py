"""The verdict on the whole, on each cluster and batch, and on each cell."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import ndtr

from .. import slots, verdicts
from ..blocks import finite, take_cells, working
from ..cells import Anchors, Cells, state_and_velocity
from ..core.counts import reciprocal
from ..core.types import Array
from ..core.verdict import THRESHOLD, as_z, confidence
from ..core.witnesses import Witnesses
from ..pp._genes import kept_genes
from ..progress import log
from ._direction import Finding, Knowledge, oriented_batches


def _table(scores: Array, names: Any, whole_is_supported: bool) -> pd.DataFrame:
    """A part is supported only if the whole is, so that many parts give no more false alarms than one."""
    z = as_z(scores)
    columns = {"supported": (z > THRESHOLD) & whole_is_supported, "statistic": z, "p_value": ndtr(-z)}
    return pd.DataFrame(columns, pd.Index(names).astype(str).rename(None))


def _cluster_scores(cells: Cells, findings: list[Finding], clusters: pd.Categorical) -> Array:
    """The mean over the batches that hold enough of a cluster, each by its cells there."""
    scores, sizes = np.full((2, len(findings), len(clusters.categories)), np.nan)
    for batch, (anchors, finding) in enumerate(zip(cells.anchors, findings, strict=True)):
        scores[batch, : len(finding.verdict.by_cluster)] = finding.verdict.by_cluster
        sizes[batch] = clusters[anchors.cells].value_counts()
    return np.asarray(np.ma.filled(np.ma.average(np.ma.masked_invalid(scores), 0, sizes), np.nan))


def _guide_table(findings: list[Finding]) -> pd.DataFrame:
    agreement = pd.DataFrame([finding.agreement for finding in findings]).mean()
    if (agreement < 0).any():
        log.warning("The counts contradict what was given for %s.", slots.listing(agreement.index[agreement < 0]))
    if agreement.isna().any():
        log.warning(
            "No neighbours join the cells of %s, so that guided nothing.",
            slots.listing(agreement.index[agreement.isna()]),
        )
    return pd.DataFrame({"agreement": agreement, "contradicted": agreement < 0})


def write_verdict(cells: Cells, findings: list[Finding], knowledge: Knowledge) -> None:
    adata, scores = cells.adata, np.array([finding.verdict.score for finding in findings])
    shares = np.array([len(anchors.cells) for anchors in cells.anchors]) / len(cells.shuffled)
    believed = np.zeros(adata.n_obs, np.float32)
    for anchors, finding, share in zip(cells.anchors, findings, shares, strict=True):
        around = np.minimum(share * finding.verdict.by_cell, shares @ scores)
        believed[anchors.cells] = anchors.spread(confidence(around, finding.verdict.local))
    adata.obs[slots.CONFIDENCE] = believed * cells.has_arrow

    z = float(as_z(shares @ scores))
    supported = z > THRESHOLD
    found: dict[str, Any] = {"supported": supported, "p_value": float(ndtr(-z)), "statistic": z, "threshold": THRESHOLD}
    if knowledge.clusters is not None:
        by_cluster = _cluster_scores(cells, findings, knowledge.clusters)
        found["by_cluster"] = _table(by_cluster, knowledge.clusters.categories, supported)
    if cells.batch_key is not None:
        names = adata.obs[cells.batch_key].iloc[[anchors.cells[0] for anchors in cells.anchors]]
        found["by_batch"] = _table(scores, names, supported).iloc[names.argsort().to_numpy()]
    if any(finding.agreement for finding in findings):
        found["guides"] = _guide_table(findings)
    slots.record(adata).update(direction=found, format_version=slots.FORMAT_VERSION)
    if not supported:
        log.warning("%s %s", verdicts.headline(adata), verdicts.details(adata))


def judge_velocities(cells: Cells, batches: Iterable[tuple[Anchors, Witnesses, Finding]], knowledge: Knowledge) -> None:
    """The verdict for velocities that another method made. They are compared with the flow in their own genes."""
    findings, velocity, genes = [], state_and_velocity(cells.adata)[1], kept_genes(cells.adata)
    for anchors, seen, finding in batches:
        projection = seen.projection * genes[:, None]
        theirs = take_cells(velocity, anchors.anchors, finite) @ (projection * reciprocal(seen.s.spread)[:, None])
        ours = finding.flow.field @ (seen.s_loadings @ projection)
        findings.append(replace(finding, verdict=finding.verdict.vouching(ours, theirs)))
    write_verdict(cells, findings, knowledge)


def direction(adata: AnnData, *, cluster_key: str | None = None, n_threads: int | None = None) -> None:
    """Judge whether the counts show a direction, in each cluster too, and how far each cell's velocity follows it.

    Writes `uns["kappavelo"]["direction"]` and `obs["velocity_confidence"]`.
    """
    with working("Verdict", n_threads):
        cells, knowledge = Cells(adata), Knowledge.of(adata, cluster_key)
        judge_velocities(cells, oriented_batches(cells, knowledge), knowledge)
