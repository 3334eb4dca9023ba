"""Which way cells move, from the lag between unspliced and spliced counts.

The splicing equation says u = slope · s + lag · ds/dt. With ds/dt taken along a flow that all
genes share, each gene is a witness to that flow. docs/shared-flow.md has the reasoning.
"""

from dataclasses import dataclass

import numpy as np

from .counts import reciprocal
from .hodge import Graph, lengths, unit
from .threads import in_threads
from .types import Array
from .witnesses import Witnesses

_LOCAL_STEPS = 3
_REGION_STEPS = 40
_EARLIEST_SHARE = 0.05
_PATH_WEIGHT = 4.0
# The rotation, relative to the descent, at which the two count equally.
_ROTATION_PARITY = 0.22
_SHARPNESS = 8


@dataclass(frozen=True)
class Evidence:
    """A field split into a part that follows a potential and a part that circulates."""

    potential: Array
    rotation: Array

    @classmethod
    def of(cls, graph: Graph, edge_values: Array) -> "Evidence":
        potential = graph.potential(edge_values)
        circulating = graph.diffuse(graph.at_cells(edge_values - graph.differences(potential)), _LOCAL_STEPS)
        return cls(potential, graph.at_cells(graph.along_edges(circulating)))

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(self.potential + other.potential, self.rotation + other.rotation)


def lag_on_edges(seen: Witnesses, genes: Array) -> Array:
    """How well the unspliced excess of `genes` (a mask) agrees with their change along each edge."""
    votes = (seen.s_loadings * (genes * seen.weight / np.sqrt(np.maximum(1 - seen.correlation**2, 0.01)))).T
    return seen.graph.along_edges(seen.u.values @ votes - seen.s.values @ (votes * seen.correlation[:, None]))


def evidence_by_half(seen: Witnesses) -> list[Evidence]:
    """Of the genes in `seen.half`, and of the rest. The two add up to that of all genes."""
    return in_threads(lambda genes: Evidence.of(seen.graph, lag_on_edges(seen, genes)), [seen.half, ~seen.half])


def _along_potential(graph: Graph, potential: Array) -> Array:
    """Unit directions from the potential's slowest variation.

    A wrong steady-state slope adds a gradient that reverses the ends of a lineage; the low pass
    removes it. Its current favours large fates, so where it agrees with the shortest paths from
    the earliest cells, which favour none, those are followed.
    """
    smooth = graph.low_pass(potential, graph.frequency(potential))
    current = unit(graph.at_cells(graph.differences(smooth)))
    outward = unit(graph.at_cells(graph.away_from(graph.lowest(smooth, _EARLIEST_SHARE))))
    agreement = np.maximum(graph.diffuse((current * outward).sum(axis=1), _LOCAL_STEPS), 0)
    return unit(current + _PATH_WEIGHT * agreement[:, None] * outward)


def orient(graph: Graph, evidence: Evidence) -> Array:
    """Unit directions. No wrong slope can make a field circulate, so rotation wins before it is the larger part."""
    gradient = graph.at_cells(graph.differences(evidence.potential))
    descent, rotation = (graph.diffuse(lengths(field), _REGION_STEPS) for field in (gradient, evidence.rotation))
    odds = (rotation * reciprocal(_ROTATION_PARITY * descent)) ** _SHARPNESS
    direction = _along_potential(graph, evidence.potential) + odds[:, None] * unit(evidence.rotation)
    return unit(graph.diffuse(direction / (1 + odds[:, None]))).astype(np.float32)
