"""Peaks of a height on a graph, and how far each stands out."""

import numpy as np

from ...runtime.compiling import kernel
from ...types import Array
from ..base.graph import Graph

FEWEST_CELLS = 10


@kernel
def _flood(indptr: Array, head: Array, height: Array, order: Array) -> tuple[Array, Array, Array]:
    """Add cells from the highest down. Where two hills meet, the lower one's `top` becomes the higher one.

    Each hill's `foot` is the height at which that happens, or its lowest cell's, and `size` its cells until then.
    """
    top, foot, size = np.full(len(height), -1), height.copy(), np.zeros(len(height), np.int64)
    for cell in order:
        top[cell], size[cell], own = cell, 1, cell
        for other in head[indptr[cell] : indptr[cell + 1]]:
            if top[other] < 0:
                continue
            while top[other] != other:
                top[other] = top[top[other]]
                other = top[other]
            if other != own:
                lower, own = (own, other) if height[own] <= height[other] else (other, own)
                top[lower], foot[lower], foot[own] = own, height[cell], height[cell]
                size[own] += size[lower]
    return top, foot, size


def prominent_peaks(graph: Graph, height: Array, cells: Array, least: float) -> Array:
    """Among `cells` (a mask), highest first: those that rise by `least` of their population's range above a saddle."""
    order = np.flatnonzero(cells)[np.argsort(-height[cells], kind="stable")]
    top, foot, size = _flood(graph.weights.indptr, graph.head, height, order)
    extent = np.zeros(graph.component.max() + 1)
    np.maximum.at(extent, graph.component, np.where(top == np.arange(len(top)), height - foot, 0))
    return order[((height - foot > least * extent[graph.component]) & (size >= FEWEST_CELLS))[order]]
