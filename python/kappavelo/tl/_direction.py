"""The direction that the counts show, what the user knows of it, and the verdict."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import checks, slots
from ..blocks import finite, take_cells, working
from ..cells import Anchors, Cells, count_scale, smoothed_layers, state_and_velocity
from ..core import guide
from ..core.counts import reciprocal
from ..core.direction import evidence_by_half, orient
from ..core.hodge import unit
from ..core.threads import in_threads
from ..core.types import Array
from ..core.verdict import THRESHOLD, Verdict, judge
from ..core.witnesses import Witnesses, gather_witnesses
from ..progress import log, step


@dataclass(frozen=True)
class Knowledge:
    """Masks of cells: (parent, child) pairs by their names, and root cells."""

    pairs: dict[tuple[str, str], tuple[Array, Array]] = field(default_factory=dict)
    root: Array | None = None

    @classmethod
    def of(cls, adata: AnnData, lineage: Any, root: Any, cluster_key: str | None) -> "Knowledge":
        return cls(checks.lineage_masks(adata, lineage, cluster_key), checks.root_mask(adata, root, cluster_key))

    def on_edges(self, seen: Witnesses, anchors: Anchors) -> dict[str, tuple[Array, Array]]:
        """Each statement as edge values, with the anchors that it concerns."""
        guides = {}
        for (parent_name, child_name), masks in self.pairs.items():
            parent, child = (mask[anchors.anchors] for mask in masks)
            guides[f"{parent_name} -> {child_name}"] = guide.between(seen.graph, parent, child), parent | child
        if self.root is not None and self.root[anchors.cells].any():
            roots = np.zeros(len(anchors.anchors), bool)
            roots[anchors.nearby.index[self.root[anchors.cells], 0]] = True
            guides["root"] = seen.graph.away_from(roots), np.ones(len(roots), bool)
        return guides


@dataclass(frozen=True)
class Finding:
    """For one batch's anchors. The verdict and `agreement` rest on the counts alone."""

    direction: Array
    verdict: Verdict
    agreement: dict[str, float]


def _find_direction(seen: Witnesses, guides: dict[str, tuple[Array, Array]]) -> Finding:
    first, second = evidence_by_half(seen)
    *by_half, direction = in_threads(lambda evidence: orient(seen.graph, evidence), [first, second, first + second])
    verdict = judge(seen, by_half)
    if not guides:
        return Finding(direction, verdict, {})
    agreement = {name: guide.agreement(seen.graph, values, direction) for name, (values, _) in guides.items()}
    guided = orient(
        seen.graph, first + second + guide.guide_evidence(seen.graph, list(guides.values()), first + second)
    )
    # The counts vouch for a guided arrow only as far as it follows theirs.
    confidence = verdict.confidence * np.maximum((guided * direction).sum(axis=1), 0)
    return Finding(guided, Verdict(verdict.statistic, confidence), agreement)


def oriented_batches(cells: Cells, knowledge: Knowledge) -> Iterator[tuple[Anchors, Witnesses, Finding]]:
    scale = count_scale(cells.adata)
    with step("Finding the direction"):
        everyone = np.concatenate([anchors.anchors for anchors in cells.anchors])
        ends = np.cumsum([len(anchors.anchors) for anchors in cells.anchors])[:-1]
        samples = [np.split(take_cells(layer, everyone), ends) for layer in smoothed_layers(cells.adata)]
    averaged = slots.parameters(cells.adata).get("smooth", True)
    for anchors in cells.anchors:
        with step("Finding the direction"):
            ms, mu = (sample.pop(0) for sample in samples)
            if not averaged:
                ms, mu = anchors.neighbors.mean(ms), anchors.neighbors.mean(mu)
            noise = float(scale[anchors.anchors].mean()) / anchors.neighbors.index.shape[1]
            seen = gather_witnesses(ms, mu, anchors.neighbors, noise)
            del ms, mu
            finding = _find_direction(seen, knowledge.on_edges(seen, anchors))
        yield anchors, seen, finding


def write_direction(cells: Cells, findings: list[Finding]) -> None:
    confidence = np.zeros(cells.adata.n_obs, np.float32)
    for anchors, finding in zip(cells.anchors, findings, strict=True):
        confidence[anchors.cells] = anchors.spread(finding.verdict.confidence)
    cells.adata.obs[slots.CONFIDENCE] = confidence * cells.has_arrow
    # Batches share their genes, so their statistics are averaged, not added.
    sizes = [len(anchors.cells) for anchors in cells.anchors]
    statistic = float(np.average([finding.verdict.statistic for finding in findings], weights=sizes))
    direction: dict[str, Any] = {"supported": statistic > THRESHOLD, "statistic": statistic, "threshold": THRESHOLD}
    if not direction["supported"]:
        log.warning(
            "%s (Held-out genes give z = %.1f; a direction needs over %g.)", slots.NO_DIRECTION, statistic, THRESHOLD
        )
    agreement = pd.DataFrame([finding.agreement for finding in findings]).mean()
    if len(agreement):
        direction["guides"] = pd.DataFrame({"agreement": agreement, "contradicted": agreement < 0})
        if (agreement < 0).any():
            log.warning("The counts contradict what was given for %s.", slots.listing(agreement.index[agreement < 0]))
        if agreement.isna().any():
            log.warning(
                "No neighbours join the clusters of %s, so that guided nothing.",
                slots.listing(agreement.index[agreement.isna()]),
            )
    slots.record(cells.adata)["direction"] = direction


def judge_velocities(cells: Cells, batches: Iterable[tuple[Anchors, Witnesses, Finding]]) -> None:
    """The verdict for velocities that another method made: the counts vouch for them as far as they follow the flow."""
    findings, velocity = [], state_and_velocity(cells.adata)[1]
    for anchors, seen, finding in batches:
        theirs = take_cells(velocity, anchors.anchors, finite) @ (seen.projection * reciprocal(seen.s.spread)[:, None])
        confidence = finding.verdict.confidence * np.maximum((unit(theirs) * finding.direction).sum(axis=1), 0)
        findings.append(Finding(finding.direction, Verdict(finding.verdict.statistic, confidence), finding.agreement))
    write_direction(cells, findings)


def direction(adata: AnnData, *, n_threads: int | None = None) -> None:
    """Judge whether the counts show a direction, and how far each cell's velocity follows it.

    Writes `uns["kappavelo"]["direction"]` and `obs["velocity_confidence"]`.
    """
    with working("Verdict", n_threads):
        cells = Cells(adata)
        judge_velocities(cells, oriented_batches(cells, Knowledge()))
