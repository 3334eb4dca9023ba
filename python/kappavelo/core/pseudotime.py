"""Time along a velocity field."""

import numpy as np

from .hodge import Graph, lengths, unit
from .types import Array

_SLOWEST = 0.2  # of the mean speed, so that resting cells do not take for ever
_AGAINST_FLOW = 10.0


def pseudotime(graph: Graph, velocity: Array) -> Array:
    """The times whose differences best match the travel time along each edge.

    Each connected population starts at 0. No time rises all the way round a cycle, so a cycle is
    cut where the shortest paths from its earliest cell end.
    """
    field = graph.diffuse(velocity, 2)
    speed = lengths(field)
    if not speed.any():
        return np.zeros(len(speed))
    slowness = 1 / np.maximum(speed, _SLOWEST * speed.mean())
    travel = graph.along_edges(unit(field) * slowness[:, None])
    time = graph.potential(travel)
    cost = np.where(travel < 0, -_AGAINST_FLOW, 1) * travel + graph.edge_lengths * slowness[graph.tail]
    reached = graph.distance_from(graph.lowest(time, 0), cost)
    seam = np.abs(graph.differences(reached)) > graph.component_mean(reached)[graph.tail]
    if seam.any():
        time = graph.potential(travel, np.where(seam, 1e-6, 1))
    earliest = np.full(graph.component.max() + 1, np.inf)
    np.minimum.at(earliest, graph.component, time)
    return np.asarray(time - earliest[graph.component])
