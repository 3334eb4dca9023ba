"""What the user knows about direction, as values on the graph's edges."""

import numpy as np

from .counts import reciprocal
from .direction import Evidence
from .hodge import Graph, unit
from .types import Array

# The guide's total over the counts' total, where it applies.
_STRENGTH = 2.0


def between(graph: Graph, parent: Array, child: Array) -> Array:
    """+1 on edges from `parent` cells to `child` cells (both masks), and -1 back."""
    tail, head = graph.tail, graph.head
    return np.asarray((parent[tail] & child[head]).astype(float) - (child[tail] & parent[head]))


def agreement(graph: Graph, guide: Array, direction: Array) -> float:
    """The mean cosine between a guide and a field, from -1 to 1. NaN if the guide has no edge."""
    cosine = graph.along_edges(unit(direction)) * reciprocal(graph.edge_lengths)
    return float(guide @ cosine / np.abs(guide).sum()) if guide.any() else np.nan


def guide_evidence(graph: Graph, guides: list[tuple[Array, Array]], counts: Evidence) -> Evidence:
    """Each guide, scaled to outweigh what the counts say among the cells (a mask) that it concerns."""
    said = np.abs(graph.differences(counts.potential) + graph.along_edges(counts.rotation))
    total = np.zeros(len(said))
    for guide, cells in guides:
        if guide.any():
            total += guide * (_STRENGTH * said[cells[graph.tail]].sum() / np.abs(guide).sum())
    return Evidence.of(graph, total)
