"""The starts and ends of a flow, and the paths that join them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial.distance import cdist

from ...types import Array, Sparse
from ..base.graph import Graph
from ..base.vectors import lengths, reciprocal, row_shares, unit
from ..flow.pseudotime import pseudotime
from .peaks import prominent_peaks

_AMONG_BELIEVED = 0.1  # the share of its surroundings, which reaches the tips where cells slow down
# Of a population's time. A false start would split every lineage, so starts need more.
_END_PROMINENCE, _START_PROMINENCE = 0.08, 0.25
_CLIMBING = 0.7
_AGAINST_THE_FLOW = 4.0
_CONVERGED = 1 / 3
# A side branch: how far it reaches, relative to the longest lineage, and how well its cells lie to one side of its tip.
_SIDE_REACH, _POINTED = 0.55, 0.75
_EARLIEST_SIDE = 0.4  # of the latest end's time
_MOST_SIDE_TRIALS = 12
_PATH_BLUR, _LEAST_BLUR = 0.04, 0.7  # of a path's steps, and in steps


@dataclass(frozen=True)
class Skeleton:
    """Each of `starts` and `ends` lists its tips: one cell, or one for each of the lineages that meet there.

    A path is a row of cells from a start to an end, or once round a cycle.
    `moving` marks the cells that these describe. `cosine` is that of each edge to the flow.
    """

    graph: Graph
    cosine: Array
    moving: Array
    time: Array
    starts: list[Array]
    ends: list[Array]
    paths: list[Array]

    @cached_property
    def path_weights(self) -> list[Sparse]:
        """For each path, its steps × cells. Times a gene's values, this is the gene's course along the path."""
        if not self.paths:
            return []
        steps, cells = np.unique(np.concatenate(self.paths)), np.flatnonzero(self.moving)
        edges = self.graph.steps(self.graph.edge_lengths)
        nearest = dijkstra(edges, indices=steps, min_only=True, return_predecessors=True)[2]
        cells = np.union1d(cells[nearest[cells] >= 0], steps)
        members = sparse.csr_matrix((np.ones(len(cells)), (nearest[cells], cells)), edges.shape)
        weights = []
        for path in self.paths:
            is_loop, blur = not any(path[-1] in tips for tips in self.ends), max(_PATH_BLUR * len(path), _LEAST_BLUR)
            blurred = gaussian_filter1d(np.eye(len(path)), blur, axis=0, mode="wrap" if is_loop else "nearest")
            blurred = sparse.csr_matrix(np.vstack([blurred, blurred[:1]]) if is_loop else blurred)
            weights.append(row_shares(blurred @ members[path]))
        return weights


def _comes_to_rest(graph: Graph, progress: Array, peak: int) -> bool:
    """Around a true end the flow climbs in time. At the latest cell of a cycle it falls back to the earliest."""
    around = graph.diffuse(np.eye(1, len(graph.degree), peak)[0], 2)[graph.tail]
    return bool(around @ progress > _CLIMBING * (around @ np.abs(progress)))


def _traced(before: Array, cell: int) -> Array:
    path = [cell]
    while before[path[-1]] >= 0:
        path.append(before[path[-1]])
    return np.array(path[::-1])


def _side_ends(places: Array, open_cells: Array, paths: list[Array], before: Array) -> list[int]:
    """Tips far from every path. A small fate can lie so close to a later one that time has no peak in it."""
    longest = max(lengths(places[path] - places[path[0]]).max() for path in paths)
    away, ends = cdist(places, places[np.concatenate(paths)]).min(axis=1) * open_cells, []
    for _ in range(_MOST_SIDE_TRIALS):
        if (reach := away[tip := int(np.argmax(away))]) < _SIDE_REACH * longest:
            break
        offsets = places - places[tip]
        around = offsets[np.abs(lengths(offsets) / reach - 0.5) < 0.3]
        if np.linalg.norm(unit(around).sum(axis=0)) > _POINTED * len(around):
            ends.append(tip)
        away = np.minimum(away, cdist(places, places[_traced(before, tip)]).min(axis=1))
    return ends


def _joined(tips: Array, far_ends: Array, places: Array) -> list[Array]:
    """Tips are one state if their paths come much closer there than they are at their `far_ends`."""
    close = cdist(places[tips], places[tips]) <= _CONVERGED * cdist(places[far_ends], places[far_ends])
    n_states, state = connected_components(sparse.csr_matrix(close))
    return [tips[state == one] for one in range(n_states)]


def edge_cosines(graph: Graph, velocity: Array) -> Array:
    return np.asarray(graph.along_edges(unit(graph.diffuse(velocity, 2))) * reciprocal(graph.edge_lengths))


def find_skeleton(graph: Graph, velocity: Array, believed: Array, places: Array) -> Skeleton:
    """Starts and ends are the valleys and peaks of pseudotime. `places` show how distinct the cells' states are."""
    time, moving = pseudotime(graph, velocity), graph.diffuse(believed.astype(float), 3) > _AMONG_BELIEVED
    cosine = edge_cosines(graph, velocity)
    starts = prominent_peaks(graph, -time, moving, _START_PROMINENCE)
    if not len(starts):
        return Skeleton(graph, cosine, moving, time, [], [], [])
    rise, apart = graph.differences(time), graph.edge_lengths_in(places)
    # Short steps keep a path among the cells. The term in time keeps it from cutting a cycle short, and that in
    # places from passing through a rare fate.
    cost = sum((step / step.mean()) ** 2 for step in (graph.edge_lengths, np.abs(rise), apart))
    forward = graph.steps(cost * np.exp(-_AGAINST_THE_FLOW * cosine))
    _, before, origin = dijkstra(forward, indices=starts, min_only=True, return_predecessors=True)
    peaks = [peak for peak in prominent_peaks(graph, time, moving, _END_PROMINENCE).tolist() if origin[peak] >= 0]
    ends = [peak for peak in peaks if _comes_to_rest(graph, cosine * rise, peak)]
    paths = [_traced(before, peak) for peak in peaks]
    if not ends:
        return Skeleton(graph, cosine, moving, time, [], [], paths)
    _, after, goal = dijkstra(forward.T, indices=ends, min_only=True, return_predecessors=True)
    starts = starts[goal[starts] >= 0]
    paths += [_traced(after, start)[::-1] for start in np.setdiff1d(starts, origin[ends])]
    late = moving & np.isin(origin, starts) & (time > _EARLIEST_SIDE * time[ends].max())
    side = [tip for tip in _side_ends(places, late, paths, before) if _comes_to_rest(graph, cosine * rise, tip)]
    paths += [_traced(before, tip) for tip in side]
    tips = np.array(ends + side)
    return Skeleton(
        graph, cosine, moving, time, _joined(starts, goal[starts], places), _joined(tips, origin[tips], places), paths
    )
