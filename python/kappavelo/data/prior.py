"""What the user knows of the cells: their clusters, the order of those, a root, and sampling times."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from anndata import AnnData

from ..core.base.graph import Graph
from ..core.flow.guide import Guide
from ..core.flow.times import time_guides
from ..errors import InputError
from ..types import Array, Lineage, Selection
from . import checks, slots
from .sample import Sample
from .times import Times


@dataclass(frozen=True)
class Prior:
    """The cells' clusters, and masks of cells: (parent, child) pairs by their names, and root cells."""

    cluster_key: str | None
    clusters: pd.Categorical | None
    pairs: dict[tuple[str, str], tuple[Array, Array]]
    root: Array | None
    times: Times | None

    @classmethod
    def of(
        cls,
        adata: AnnData,
        cluster_key: str | None,
        lineage: Lineage | None = None,
        root: Selection | None = None,
        time_key: str | None = None,
    ) -> Prior:
        return cls(
            cluster_key,
            None if cluster_key is None else checks.cell_groups(adata, cluster_key),
            lineage_masks(adata, lineage, cluster_key),
            root_mask(adata, root, cluster_key),
            None if time_key is None else Times.of(adata, time_key),
        )

    def cluster_of(self, cells: Array) -> Array:
        """Numbers of clusters, and -1 for a cell in none."""
        return np.full(len(cells), -1) if self.clusters is None else self.clusters.codes[cells].astype(np.intp)

    def guides(self, graph: Graph, sample: Sample) -> dict[str, Guide]:
        guides = {
            f"{parent} -> {child}": Guide.between(graph, *(mask[sample.sampled] for mask in masks))
            for (parent, child), masks in self.pairs.items()
        }
        if self.root is not None and self.root[sample.cells].any():
            roots = self.root[sample.sampled]
            # A few root cells may all have missed the sample.
            roots[sample.nearby.index[self.root[sample.cells], 0]] |= not roots.any()
            guides["root"] = Guide.from_root(graph, roots)
        if self.times is not None:
            found = time_guides(graph, self.times.stage[sample.sampled], len(self.times.names))
            for (earlier, later), guide in zip(pairwise(self.times.names), found, strict=True):
                guides[f"time {earlier} -> {later}"] = guide
        return guides


def cluster_mask(adata: AnnData, key: str, name: object) -> Array:
    labels = checks.cell_column(adata, key).astype(str)
    mask = (labels == str(name)).to_numpy()
    if not mask.any():
        raise InputError(f"Unknown cluster {name!r}. Use the names in {key!r}: {slots.listing(labels.unique(), 30)}.")
    return np.asarray(mask)


def lineage_masks(
    adata: AnnData, lineage: Lineage | None, cluster_key: str | None
) -> dict[tuple[str, str], tuple[Array, Array]]:
    """Each known (parent, child) pair with the two clusters' cells."""
    if lineage is None or not len(lineage):
        return {}
    if cluster_key is None:
        raise InputError("A lineage needs cluster_key, the column of cell annotation that holds its cluster names.")
    if any(isinstance(pair, str) or len(pair) != 2 or pair[0] == pair[1] for pair in lineage):
        raise InputError("A lineage is a list of (parent, child) pairs of different clusters, such as [('A', 'B')].")
    return {
        (str(parent), str(child)): (cluster_mask(adata, cluster_key, parent), cluster_mask(adata, cluster_key, child))
        for parent, child in lineage
    }


def root_mask(adata: AnnData, root: Selection | None, cluster_key: str | None) -> Array | None:
    """Root cells, given as a cluster's name or as cells."""
    if root is None:
        return None
    is_cluster = cluster_key is not None and isinstance(root, str) and root not in adata.obs_names
    mask = (
        cluster_mask(adata, str(cluster_key), root)
        if is_cluster
        else checks.name_mask(adata.obs_names, root, "root cells")
    )
    if mask.all() or not mask.any():
        raise InputError("The root must be some of the cells, not none or all of them.")
    return mask
