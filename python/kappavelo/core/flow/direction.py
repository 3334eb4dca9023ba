"""Which way cells move, from the lag between unspliced and spliced counts.

The splicing equation says u = slope · s + lag · ds/dt, so a gene's phase portrait sweeps a positive
area, u·ds − s·du, whatever its slope. docs/shared-flow.md has the reasoning.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ...runtime.threads import in_threads, together
from ...types import Array
from ..base.graph import Graph
from ..base.vectors import dots, lengths, reciprocal, unit
from .inputs import FlowInputs

THROUGH_ORIGIN = 0.3  # from 0 (a free intercept) to 1 (none, as in the splicing equation)
# Means over neighbours: for a cell's surroundings, and for the region that a cycle fills.
_LOCAL_STEPS, _NEARBY_STEPS, _REGION_STEPS = 2, 6, 20
_CUT_OFF = 25  # of the potential's low pass, in units of its own frequency
_END_SHARE = 0.2  # of the potential's range: the earliest cells, and the latest
_PATH_WEIGHT = 4.0
_FAINTEST_CYCLE = 0.125  # rotation over gradient
_SMALLEST_AXIS = 0.15  # of a cycle's variance


@dataclass(frozen=True)
class Evidence:
    """The area that some genes sweep, split into the rise of a potential and a part that circulates."""

    potential: Array
    rotation: Array

    @classmethod
    def of(cls, inputs: FlowInputs, genes: Array) -> Evidence:
        graph = inputs.graph
        s_votes, u_votes = ((loadings * genes * inputs.weight).T for loadings in (inputs.s_loadings, inputs.u_loadings))
        # The area is swept about the population's mean, moved part of the way to zero counts.
        places = inputs.coordinates - (1 - THROUGH_ORIGIN) * graph.component_mean(inputs.coordinates)
        field = places @ (inputs.u_loadings @ s_votes - inputs.s_loadings @ u_votes)
        area = graph.along_edges(field + THROUGH_ORIGIN * (inputs.u.mean @ s_votes - inputs.s.mean @ u_votes))
        potential, reach = graph.potential(area), graph.local_variance[:, None]
        # Averaged as a flux, so that what cancels across a lineage stays cancelled.
        flux = graph.diffuse(graph.at_cells(area - graph.differences(potential)) * reach, _LOCAL_STEPS)
        return cls(potential, graph.tangent(flux / graph.diffuse(graph.local_variance, _LOCAL_STEPS)[:, None]))


@dataclass(frozen=True)
class Directions:
    """The two ways in which a cell can move at once: along a lineage and round a cycle.

    Each vector's length, from 0 to 1, is how far that way is open to the cell.
    """

    descent: Array
    rotation: Array


@dataclass(frozen=True)
class Orientation:
    """The directions from all genes, and from each half alone: those in `FlowInputs.half`, then the rest."""

    ways: Directions
    by_half: list[Directions]

    def field_of(self, half: int) -> Array:
        """One half's two directions, each as far as it is open."""
        descending, turning = (lengths(way)[:, None] for way in (self.ways.descent, self.ways.rotation))
        return np.asarray(descending * self.by_half[half].descent + turning * unit(self.by_half[half].rotation))


def _along_potential(graph: Graph, potential: Array) -> Array:
    """Unit directions. The gradient favours large fates, so where it agrees with the shortest paths from the
    earliest cells, which favour none, those are followed.
    """
    gradient = unit(graph.gradient(potential))
    outward = unit(graph.gradient(graph.distance_to(graph.lowest(potential, _END_SHARE))))
    agreement = np.maximum(graph.diffuse(dots(gradient, outward), _LOCAL_STEPS), 0)
    # Paths know no end: they would lead on from one fate into a neighbouring one that lies further out.
    ahead, behind = graph.above_lowest(-potential), graph.above_lowest(potential)
    agreement *= np.minimum(ahead * reciprocal(_END_SHARE * (ahead + behind)), 1)
    return unit(graph.diffuse(unit(gradient + _PATH_WEIGHT * agreement[:, None] * outward)))


def _cycling(graph: Graph, first: Evidence, second: Evidence) -> Array:
    """From 0 to 1: both halves of the genes circulate alike around the cell, and not faintly."""
    agreement = np.maximum(graph.diffuse(dots(unit(first.rotation), unit(second.rotation)), _NEARBY_STEPS), 0)
    fields = first.rotation + second.rotation, graph.gradient(first.potential + second.potential)
    rotation, gradient = (graph.diffuse(lengths(field), _NEARBY_STEPS) for field in fields)
    support, doubt = (agreement**2 * rotation) ** 4, (_FAINTEST_CYCLE * gradient) ** 4
    return np.asarray(support * reciprocal(support + doubt))


def _cycle_plane(rotation: Array) -> Array:
    """A matrix that keeps of a vector what lies in the few directions that the rotation takes."""
    variance, axes = np.linalg.eigh((rotation.T @ rotation).astype(np.float64))
    kept = variance**2 * reciprocal(variance**2 + (_SMALLEST_AXIS * variance.sum()) ** 2)
    return np.asarray(axes * kept @ axes.T)


def _round_the_loop(graph: Graph, rotation: Array, plane: Array, weight: Array) -> Array:
    """Unit directions of the one turn in the plane that best fits the rotation, which leaves out its eddies."""
    centre = graph.component_mean(weight * graph.points) * reciprocal(graph.component_mean(weight))
    places = (graph.points - centre) @ plane
    gram = places.T @ (weight * places)
    ridge = (_SMALLEST_AXIS**2 * np.trace(gram) + 1e-30) * np.eye(len(gram))
    return unit(graph.diffuse(graph.tangent(places @ np.linalg.solve(gram + ridge, places.T @ (weight * rotation)))))


def _cycle(graph: Graph, first: Evidence, second: Evidence) -> tuple[Array, Array, Array]:
    """The cells' rotation, how far each is among cycling cells, and the cycle's plane."""
    rotation, cycling = first.rotation + second.rotation, _cycling(graph, first, second)[:, None]
    plane = _cycle_plane(rotation * cycling)
    # What turns outside the plane would only hold back the cells that leave the cycle.
    turning = lengths(rotation @ plane)
    on_loop = cycling * np.minimum(turning * reciprocal(graph.diffuse(turning, _REGION_STEPS)), 1)[:, None]
    return on_loop * _round_the_loop(graph, rotation, plane, on_loop), cycling, plane


def orient(inputs: FlowInputs) -> Orientation:
    graph = inputs.graph
    halves = first, second = in_threads(lambda genes: Evidence.of(inputs, genes), [inputs.half, ~inputs.half])
    frequency = _CUT_OFF * graph.frequency(first.potential + second.potential)

    def descend(half: Evidence) -> tuple[Array, Directions]:
        potential = graph.low_pass(half.potential, frequency)
        return potential, Directions(unit(graph.diffuse(graph.gradient(potential))), half.rotation)

    potentials, by_half = zip(*in_threads(descend, halves), strict=True)
    descent, (rotation, cycling, plane) = together(
        partial(_along_potential, graph, np.add(*potentials)), partial(_cycle, graph, *halves)
    )
    # A cycle and a lineage use different genes. In the cycle's plane, a descent only runs against one side of the loop.
    descent -= cycling * (descent @ plane)
    return Orientation(Directions(descent.astype(np.float32), rotation.astype(np.float32)), list(by_half))
