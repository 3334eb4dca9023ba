"""Where a random walk that drifts with the flow ends up."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import bicgstab, spsolve

from ...runtime.threads import in_threads
from ...types import Array, Sparse
from ..base.graph import Graph
from ..base.vectors import reciprocal, row_shares
from .skeleton import Skeleton

_STATE_CELLS, _STATE_SHARE = 30, 0.05  # whichever is less
DRIFT = 2.0  # more would let the largest fate drain its neighbours
_MOST_ITERATIONS = 1000
_BALANCING_ROUNDS, _MOST_WEIGHT = 50, 100


def _nearest_state(graph: Graph, tips: list[Array]) -> tuple[Array, Array]:
    """Each cell's nearest state and the way there; -1 in a population without one."""
    state = np.full(len(graph.degree) + 1, -1)
    for number, cells in enumerate(tips):
        state[cells] = number
    if not tips:
        return state[:-1], np.zeros(len(graph.degree))
    edges = graph.steps(graph.edge_lengths)
    distance, _, tip = dijkstra(edges, indices=np.concatenate(tips), min_only=True, return_predecessors=True)
    return state[np.maximum(tip, -1)], distance


def state_cells(graph: Graph, tips: list[Array]) -> Array:
    """The number of the state that each cell belongs to, or -1. A state is the cells nearest to its tips."""
    (nearest, distance), state = _nearest_state(graph, tips), np.full(len(graph.degree), -1)
    order, size = np.argsort(distance, kind="stable"), max(min(_STATE_CELLS, int(_STATE_SHARE * len(state))), 1)
    for number, cells in enumerate(tips):
        state[order[nearest[order] == number][: size * len(cells)]] = number
    return state


def absorbed(steps: Sparse, end: Array) -> Array:
    """Cells × ends: how likely a walk is to reach each end first. `end` numbers the cells that stop it, or is -1."""
    free = end < 0
    system = sparse.csr_matrix(sparse.eye(free.sum()) - steps[free][:, free])
    probability = (end[:, None] == np.arange(end.max() + 1)).astype(float)

    def solve(arrivals: Array) -> Array:
        values, unfinished = bicgstab(system, arrivals, arrivals, rtol=1e-7, maxiter=_MOST_ITERATIONS)
        # The iterations stall on long, thin graphs, which are the ones that factorise cheaply.
        return np.asarray(spsolve(system.tocsc(), arrivals) if unfinished else values)

    if free.any():
        probability[free] = np.transpose(in_threads(solve, list((steps[free] @ probability).T)))
    return np.asarray(np.maximum(probability, 0))


def shares(values: Array) -> Array:
    """Rows that sum to 1."""
    return np.asarray(values * reciprocal(values.sum(axis=1, keepdims=True)))


def _balanced(probability: Array, everywhere: Array, at_start: Array) -> Array:
    """Weigh the ends until each one's probability at the start is its share of all cells.

    The plain walk would follow the width of the graph at the fork, which is mostly chance.
    """
    weight = np.ones(probability.shape[1])
    for _ in range(_BALANCING_ROUNDS):
        found, expected = np.stack([everywhere, at_start]) @ shares(probability * weight)
        weight = np.clip(weight * (found + 1e-9) / (expected + 1e-9), 1 / _MOST_WEIGHT, _MOST_WEIGHT)
    return shares(probability * weight)


def fate_probabilities(skeleton: Skeleton, start: Array, end: Array, n_cells: Array) -> Array:
    """Cells × ends; zero in a population without one. Each cell stands for `n_cells` of the data."""
    graph, moving = skeleton.graph, skeleton.moving
    steps = row_shares(graph.steps(graph.weights.data * np.exp(DRIFT * skeleton.cosine * moving[graph.tail])))
    ending = np.isin(graph.component, graph.component[end >= 0])
    probability = np.zeros((len(end), end.max() + 1))
    probability[ending] = absorbed(steps[ending][:, ending], end[ending])
    origin = _nearest_state(graph, skeleton.starts)[0]
    counted = n_cells * moving * (origin >= 0)
    per_start = np.bincount(origin + 1, counted) * reciprocal(np.bincount(start + 1, minlength=origin.max() + 2))
    return _balanced(probability, counted, per_start[start + 1])
