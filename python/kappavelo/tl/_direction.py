"""The flow that the counts show in each batch, and what the user knows of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import checks, slots
from ..blocks import take_cells
from ..cells import Anchors, Cells, count_scale, smoothed_layers
from ..core.direction import orient
from ..core.flow import Flow, fit_speeds, measured_speed
from ..core.guide import Guide, guided
from ..core.hodge import Graph
from ..core.types import Array
from ..core.verdict import Verdict, judge
from ..core.witnesses import Witnesses, gather_witnesses
from ..progress import step


@dataclass(frozen=True)
class Knowledge:
    """The cells' clusters, and masks of cells: (parent, child) pairs by their names, and root cells."""

    clusters: pd.Categorical | None
    pairs: dict[tuple[str, str], tuple[Array, Array]]
    root: Array | None

    @classmethod
    def of(cls, adata: AnnData, cluster_key: str | None, lineage: Any = None, root: Any = None) -> "Knowledge":
        return cls(
            None if cluster_key is None else checks.cell_groups(adata, cluster_key),
            checks.lineage_masks(adata, lineage, cluster_key),
            checks.root_mask(adata, root, cluster_key),
        )

    def cluster_of(self, cells: Array) -> Array:
        """Numbers of clusters, and -1 for a cell in none."""
        return np.full(len(cells), -1) if self.clusters is None else self.clusters.codes[cells].astype(np.intp)

    def guides(self, graph: Graph, anchors: Anchors) -> dict[str, Guide]:
        guides = {
            f"{parent} -> {child}": Guide.between(graph, *(mask[anchors.anchors] for mask in masks))
            for (parent, child), masks in self.pairs.items()
        }
        if self.root is not None and self.root[anchors.cells].any():
            roots = self.root[anchors.anchors]
            # A few root cells may all have missed the sample.
            roots[anchors.nearby.index[self.root[anchors.cells], 0]] |= not roots.any()
            guides["root"] = Guide.from_root(graph, roots)
        return guides


@dataclass(frozen=True)
class Finding:
    """For one batch's anchors. The verdict and each guide's `agreement` rest on the counts alone."""

    flow: Flow
    verdict: Verdict
    agreement: dict[str, float]


def _find_flow(seen: Witnesses, guides: dict[str, Guide], clusters: Array) -> Finding:
    orientation = orient(seen)
    flow = fit_speeds(seen, orientation.ways)
    agreement = {name: guide.agreement(seen.graph, flow.field) for name, guide in guides.items()}
    finding = Finding(flow, judge(seen, orientation, measured_speed(seen, flow), clusters), agreement)
    if not guides:
        return finding
    flow = fit_speeds(seen, guided(seen.graph, orientation.ways, list(guides.values()), list(agreement.values())))
    return Finding(flow, finding.verdict.vouching(finding.flow.field, flow.field), agreement)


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
            finding = _find_flow(seen, knowledge.guides(seen.graph, anchors), knowledge.cluster_of(anchors.anchors))
        yield anchors, seen, finding
