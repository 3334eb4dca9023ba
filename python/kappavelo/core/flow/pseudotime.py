"""Time along a velocity field."""

import numpy as np

from ...types import Array
from ..base.graph import Graph
from ..base.vectors import lengths, reciprocal, unit

_SLOWEST = 0.2  # of the mean speed, so that resting cells do not take for ever
_NUDGE = 1e-6


def _seam(graph: Graph, travel: Array, start: Array) -> Array:
    """A mask of the edges at which the two ways round a cycle meet, a whole turn apart."""
    # Nudging the edges' lengths by their travel times adds those times up along the shortest paths.
    nudge = _NUDGE * graph.edge_lengths.mean() / np.abs(travel).mean()
    plain, nudged = (graph.distance_from(start, np.abs(graph.edge_lengths + step * travel)) for step in (0, nudge))
    elapsed = (nudged - plain) / nudge
    half_turn = 2 * graph.component_mean(np.abs(elapsed - graph.component_mean(elapsed)))
    return np.asarray(np.abs(graph.differences(elapsed) - travel) > half_turn[graph.tail])


def pseudotime(graph: Graph, velocity: Array) -> Array:
    """The times whose differences best match the travel time along each edge.

    Each connected population starts at 0. No time rises all the way round a cycle, so a cycle is
    cut at one place.
    """
    field = graph.diffuse(velocity, 2)
    speed = lengths(field)
    slowness = reciprocal(np.maximum(speed, _SLOWEST * speed.mean()))
    travel = graph.along_edges(unit(field) * slowness[:, None])
    if not travel.any():
        return np.zeros(len(speed))
    time = graph.potential(travel)
    seam = _seam(graph, travel, graph.lowest(time, 0))
    if seam.any():
        time = graph.potential(travel, np.where(seam, 1e-6, 1))
    return graph.above_lowest(time)
