"""Whether cells cross from one cluster into its neighbour."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from ...types import Array
from ..base.graph import Graph
from ..flow.inputs import FlowInputs
from ..flow.verdict import FEWEST_CELLS, vote_z
from .skeleton import edge_cosines

_TOUCHING = 0.01  # of the smaller cluster's links
_TRICKLE = 0.5  # of the largest stream out of the parent, and of the largest into the child
_STEPS = 3  # of the way through each cluster


@dataclass(frozen=True)
class Crossing:
    """`flow` is the mean cosine between the velocities and the links from `parent` to `child`, from 0 to 1.

    It `is_route` if the parent's cells head for the child, and are no mere trickle. Those of a sister branch touch it
    and move away, and near the fork a few are mistaken for the other branch's.
    """

    parent: int
    child: int
    flow: float
    p_value: float
    is_route: bool


def _lead(inputs: FlowInputs, way: list[Array]) -> float:
    """The z-score of the area that the genes sweep along a `way` through groups of cells, and straight back."""
    places = np.array([inputs.clean.places[cells].mean(axis=0) for cells in way])
    s, u = ((places - places.mean(axis=0)) @ one for one in (inputs.clean.s_loadings, inputs.clean.u_loadings))
    return float(vote_z(np.sum(u * np.roll(s, -1, axis=0) - s * np.roll(u, -1, axis=0), axis=0), inputs.weight))


def crossings(graph: Graph, velocity: Array, inputs: FlowInputs, cluster: Array) -> Iterator[Crossing]:
    """For each pair that touches. `cluster` numbers each cell's, or is -1. Velocities have no say in the p-value."""
    cosine, size = edge_cosines(graph, velocity), np.bincount(cluster + 1)
    cluster = np.where(size[cluster + 1] >= FEWEST_CELLS, cluster, -1)
    pairs, shape = (cluster[graph.tail] + 1, cluster[graph.head] + 1), (len(size), len(size))
    links, along = (sparse.csr_matrix((graph.weights.data * one, pairs), shape) for one in (1, cosine))
    degree, links, along = np.ravel(links.sum(axis=1))[1:], links[1:, 1:], along[1:, 1:]
    streams = along - sparse.diags(along.diagonal())
    most_in, most_out = (np.ravel(streams.max(axis=axis).toarray()) for axis in (0, 1))
    distance = cache(lambda number: graph.distance_to(cluster == number))
    for first, second in np.transpose(sparse.triu(links, 1).nonzero()).tolist():
        if links[first, second] < _TOUCHING * min(degree[first], degree[second]):
            continue
        parent, child = (first, second) if along[first, second] >= 0 else (second, first)
        progress, way = distance(parent) - distance(child), []
        for cells in (np.flatnonzero(cluster == number) for number in (parent, child)):
            way += np.array_split(cells[np.argsort(progress[cells], kind="stable")], _STEPS)
        inside = pairs[0] == parent + 1
        approach = cosine[inside] @ (progress[graph.head[inside]] - progress[graph.tail[inside]])
        # Twice, since the same counts chose which of the two is the parent.
        p_value = min(2 * float(ndtr(-_lead(inputs, way))), 1)
        is_route = approach > 0 and along[parent, child] >= _TRICKLE * min(most_out[parent], most_in[child])
        yield Crossing(parent, child, along[parent, child] / links[parent, child], p_value, bool(is_route))
