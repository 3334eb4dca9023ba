"""What the user knows of the cells: their clusters, the order of those, a root, and sampling times."""

from collections.abc import Iterable, Sequence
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


def _label(name: object) -> str:
    return str(int(name) if isinstance(name, float) and name.is_integer() else name)


def cluster_mask(adata: AnnData, key: str, name: object) -> Array:
    clusters = checks.cell_groups(adata, key)
    labels = clusters.categories.astype(str)
    mask = np.isin(clusters.codes, np.flatnonzero(labels.isin([str(name), _label(name)])))
    if not mask.any():
        raise InputError(f"Unknown cluster {name!r}. Use the names in {key!r}: {slots.listing(labels, 30)}.")
    return mask


def as_pairs(lineage: Lineage) -> list[tuple[str | int, ...]]:
    given = lineage.to_numpy() if isinstance(lineage, pd.DataFrame) else lineage
    items = list(given) if isinstance(given, Iterable) else [given]
    pairs = [
        tuple(pair) if isinstance(pair, Sequence | np.ndarray) and not isinstance(pair, str) else () for pair in items
    ]
    if any(len(pair) != 2 or pair[0] == pair[1] or np.ndim(pair[0]) or np.ndim(pair[1]) for pair in pairs):
        raise InputError("A lineage is a list of (parent, child) pairs of different clusters, such as [('A', 'B')].")
    return pairs


def lineage_masks(
    adata: AnnData, lineage: Lineage | None, cluster_key: str | None
) -> dict[tuple[str, str], tuple[Array, Array]]:
    """Each known (parent, child) pair with the two clusters' cells."""
    if lineage is None or not (pairs := as_pairs(lineage)):
        return {}
    if cluster_key is None:
        raise InputError("A lineage needs cluster_key, the column of cell annotation that holds its cluster names.")
    masks = {name: cluster_mask(adata, cluster_key, name) for pair in pairs for name in pair}
    return {(str(parent), str(child)): (masks[parent], masks[child]) for parent, child in pairs}


def _means_clusters(adata: AnnData, root: Array, cluster_key: str) -> bool:
    labels, are_numbers = checks.cell_groups(adata, cluster_key).categories, root.dtype.kind in "iuf"
    could_be_cells = root.dtype.kind in "iu" or pd.Index(root).isin(adata.obs_names).all()
    if not pd.Index(list(map(_label, root.tolist()))).isin(labels.astype(str)).all():
        return len(root) == 1 and not could_be_cells
    if could_be_cells and not (are_numbers and len(root) == 1 and labels.dtype.kind in "iu"):
        raise InputError(
            f"The root {slots.listing(root)} could mean clusters of {cluster_key!r} or cells. Give a mask of the root "
            f"cells, such as adata.obs[{cluster_key!r}].astype(str) == {_label(root.tolist()[0])!r}."
        )
    return True


def root_mask(adata: AnnData, root: Selection | None, cluster_key: str | None) -> Array | None:
    """Root cells, given as the names of clusters or as cells."""
    if root is None:
        return None
    chosen = checks.as_vector(root)
    if cluster_key is not None and chosen.dtype != bool and len(chosen) and _means_clusters(adata, chosen, cluster_key):
        mask = np.any([cluster_mask(adata, cluster_key, name) for name in chosen.tolist()], axis=0)
    else:
        mask = checks.name_mask(adata.obs_names, chosen, "root cells")
    if mask.all() or not mask.any():
        raise InputError("The root must be some of the cells, not none or all of them.")
    return np.asarray(mask)
