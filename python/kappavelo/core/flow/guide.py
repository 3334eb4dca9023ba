"""What the user knows about direction, and how it overrules the counts."""

from dataclasses import dataclass

import numpy as np

from ...types import Array
from ..base.graph import Graph
from ..base.vectors import dots, lengths, reciprocal, unit
from .direction import Directions

# Cosines between the counts' direction and a guide's: from the first on it is kept, and below the second a cycle goes.
_CLOSE_ENOUGH, _OPPOSED = 0.5, -0.1
_OPPOSED_TO_HINT = -0.3


@dataclass(frozen=True)
class Guide:
    """A unit direction for each cell that a statement concerns, zero elsewhere, and its values on the edges that
    decide whether the counts agree.

    A hint leaves believed arrows alone unless it contradicts them on the whole. A branch that ends early looks, by
    its times alone, like one that flows back.
    """

    heading: Array
    edges: Array
    is_hint: bool = False

    @classmethod
    def between(cls, graph: Graph, parent: Array, child: Array) -> Guide:
        """From `parent` cells to `child` cells (both masks), if neighbours join them."""
        edges = (parent[graph.tail] & child[graph.head]).astype(float) - (child[graph.tail] & parent[graph.head])
        joined = np.isin(graph.component, graph.component[graph.tail[edges != 0]])
        return cls(_heading(graph, _progress(graph, parent, child) * joined) * (parent | child)[:, None], edges)

    @classmethod
    def from_root(cls, graph: Graph, root: Array) -> Guide:
        """Out of the `root` cells (a mask) and away from them, in the populations that hold both kinds."""
        # Not shortest paths, which a few stray edges would lead backwards through a whole branch.
        progress = graph.outflow(root)
        return cls(_heading(graph, progress), graph.differences(progress))

    def agreement(self, graph: Graph, field: Array) -> float:
        """The mean cosine with a field, from -1 to 1. NaN if the guide has no edge."""
        cosine = graph.along_edges(unit(field)) * reciprocal(graph.edge_lengths)
        return float(self.edges @ cosine / np.abs(self.edges).sum()) if self.edges.any() else np.nan


def _progress(graph: Graph, before: Array, after: Array) -> Array:
    """Rises from the far side of the cells `before` to the far side of those `after`."""
    return np.asarray(graph.distance_to(before) - graph.distance_to(after))


def _heading(graph: Graph, progress: Array) -> Array:
    return unit(graph.diffuse(graph.gradient(progress)))


def guided(graph: Graph, ways: Directions, guides: list[Guide], agreement: list[float], believed: Array) -> Directions:
    """The descent is turned to the guides where it strays from them. A cycle stays, unless it runs against one."""
    heading = np.zeros(ways.descent.shape)
    opposed = np.zeros((len(heading), 1), bool)
    for guide, cosine in zip(guides, agreement, strict=True):
        is_opposed = cosine < (_OPPOSED_TO_HINT if guide.is_hint else _OPPOSED)
        heading += guide.heading * ~(believed & (guide.is_hint and not is_opposed))[:, None]
        opposed |= is_opposed & guide.heading.any(axis=1, keepdims=True)
    heading = unit(heading)
    strays = np.clip(1 - graph.diffuse(dots(unit(ways.descent), heading), 2) / _CLOSE_ENOUGH, 0, 1) * lengths(heading)
    descent = unit(unit(ways.descent) + strays[:, None] * (heading - unit(ways.descent)))
    descent *= np.where(opposed, 1, lengths(ways.descent)[:, None])
    return Directions(descent.astype(np.float32), ways.rotation * ~opposed)
