"""What the plots of fates draw, in Python and in R."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.colors import to_hex

from ..data import slots, verdicts
from ..data.lookup import given_clusters
from ..tl.current import judged
from ..tl.edges import cluster_edges, clusters_to_link
from ..tl.lineages import fate_probability, with_fates
from ..types import Array
from .colors import Groups, groups, palette
from .geometry import SEGMENT, centres, plane

_HEAD = 0.6  # of the way; at the end, a cluster's name would hide it


def _fate_colors(adata: AnnData, names: list[str]) -> list[str]:
    """Those of the clusters that the fates are named after, so that the plots match."""
    known = None if (key := given_clusters(adata)) is None else groups(adata, key)
    if known is not None and set(names) <= set(known.labels):
        return [to_hex(known.colors[known.labels.index(name)]) for name in names]
    return [to_hex(color) for color in palette(len(names))]


@dataclass(frozen=True)
class FateMap:
    """`cells` has x, y, the likeliest `fate` and its `certainty`, or else the `probability` of the fate asked for.

    The certainty is 0 where all fates are equally likely. `states` has x, y, `kind` and `label`.
    """

    basis: str
    cells: pd.DataFrame
    states: pd.DataFrame
    colors: list[str]
    note: str | None

    @classmethod
    def of(cls, adata: AnnData, fate: str | None, basis: str | None) -> "FateMap":
        (basis, points), adata = plane(adata, basis), with_fates(adata)
        table, cells = adata.obsm[slots.FATES], pd.DataFrame(points, columns=["x", "y"])
        if fate is None:
            values, even = np.nan_to_num(table.to_numpy(float)), 1 / max(table.shape[1], 1)
            likeliest = np.argmax(np.column_stack([np.zeros(len(values)), values]), axis=1) - 1
            cells["fate"] = pd.Categorical.from_codes(likeliest, table.columns)
            cells["certainty"] = np.clip((values.max(axis=1, initial=0) - even) / (1 - even), 0, 1) if even < 1 else 1.0
        else:
            cells["probability"] = fate_probability(adata, fate)
        states = []
        for kind, key in (("start", slots.INITIAL_STATE), ("end", slots.TERMINAL_STATE)):
            state = pd.Categorical(adata.obs[key])
            for code, centre in centres(points, state.codes).items():
                name = str(state.categories[code])
                states.append((*centre, kind, name if kind == "end" or name.startswith(kind) else f"start: {name}"))
        note = f"There are no fates.\n{verdicts.why_no_fates(adata)}" if table.empty else None
        marks = pd.DataFrame(states, columns=["x", "y", "kind", "label"]).astype({"x": float, "y": float})
        return cls(basis, cells, marks, _fate_colors(adata, list(table)), note)


@dataclass(frozen=True)
class ClusterGraph:
    """`nodes` has x, y, `label` and the cluster's `code`.

    `edges` is the table of `tl.cluster_flow`, with the places of each one's ends and of its arrowhead.
    """

    basis: str
    points: Array
    clusters: Groups
    nodes: pd.DataFrame
    edges: pd.DataFrame
    note: str | None

    @classmethod
    def of(cls, adata: AnnData, cluster_key: str | None, basis: str | None) -> "ClusterGraph":
        cluster_key, (basis, points), adata = clusters_to_link(adata, cluster_key), plane(adata, basis), judged(adata)
        edges, clusters = cluster_edges(adata, cluster_key), groups(adata, cluster_key)
        found = centres(points, clusters.codes)
        nodes = pd.DataFrame(found.values(), columns=["x", "y"]).assign(code=list(found))
        nodes["label"] = [clusters.labels[code] for code in found]
        places = nodes.set_index("label")[["x", "y"]]
        start, end = (places.reindex(edges[side].astype(str)).to_numpy() for side in ("parent", "child"))
        edges[[*SEGMENT, "xhead", "yhead"]] = np.hstack([start, end, start + _HEAD * (end - start)])
        return cls(basis, points, clusters, nodes, edges, verdicts.caution(adata))
