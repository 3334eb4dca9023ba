"""Nearest neighbours, and the graphs and averages made from them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...runtime.compiling import kernel
from ...runtime.threads import in_threads, spans
from ...types import Array, Sparse
from .counts import fingerprints
from .vectors import dots, membership, reciprocal

# Above this many reference points an inverted-file index beats comparing all pairs.
EXACT_LIMIT = 30_000
QUERY_BLOCK, _REFERENCE_BLOCK = 256, 1024
_PROBED_LISTS, _HOME_LISTS = 24, 2
_TRAINING_POINTS, _ROUNDS = 40, 6  # to a list, and of k-means


@dataclass(frozen=True)
class Neighbors:
    """Queries × k, nearest first."""

    index: Array
    distance: Array

    def graph(self, weights: Array, n_columns: int | None = None) -> Sparse:
        """One weight for each neighbour, as a sparse matrix."""
        n_rows, k = self.index.shape
        parts = weights.ravel(), self.index.ravel(), np.arange(n_rows + 1) * k
        return sparse.csr_matrix(parts, (n_rows, n_columns or n_rows), copy=True)

    def nearest(self, k: int) -> Neighbors:
        return Neighbors(self.index[:, :k], self.distance[:, :k])

    def mean(self, values: Array, counted: Array | None = None) -> Array:
        """Each query's mean of `values` over its neighbours, or over those of them that are `counted`."""
        weights = np.ones(self.index.shape, np.float32) if counted is None else counted[self.index].astype(np.float32)
        return np.asarray(self.graph(weights * reciprocal(weights.sum(axis=1, keepdims=True)), len(values)) @ values)


@kernel
def _push(line: Array, offsets: Array, first: int, scores: Array, index: Array) -> None:
    """Push `line + offsets` through a max-heap of the best so far."""
    k, worst = len(scores), scores[0]
    for column in range(len(line)):
        score = line[column] + offsets[column]
        if score >= worst:
            continue
        slot, child = 0, 1
        while child < k:
            child += child + 1 < k and scores[child + 1] > scores[child]
            if scores[child] <= score:
                break
            scores[slot], index[slot] = scores[child], index[child]
            slot, child = child, 2 * child + 1
        scores[slot], index[slot] = score, first + column
        worst = scores[0]


@kernel
def _keep_smallest(products: Array, offsets: Array, first: int, heap_score: Array, heap_index: Array) -> None:
    for row in range(len(products)):
        _push(products[row], offsets, first, heap_score[row], heap_index[row])


@kernel
def _search_lists(
    queries: Array, probed: Array, starts: Array, doubled: Array, norms: Array, heap_score: Array, heap_index: Array
) -> None:
    """Each list is compared at once with all the queries that probe it. Their nearest lists come first."""
    for lists in (probed[:, :_HOME_LISTS].copy().ravel(), probed[:, _HOME_LISTS:].copy().ravel()):
        order, begin = np.argsort(lists), 0
        rows = order // (len(lists) // len(queries))
        for end in range(1, len(lists) + 1):
            if end == len(lists) or lists[order[end]] != lists[order[begin]]:
                first, last = starts[lists[order[begin]]], starts[lists[order[begin]] + 1]
                products = queries[rows[begin:end]] @ doubled[first:last].T
                for line, row in enumerate(rows[begin:end]):
                    _push(products[line], norms[first:last], first, heap_score[row], heap_index[row])
                begin = end


def _empty_heaps(n_rows: int, k: int) -> tuple[Array, Array]:
    return np.full((n_rows, k), np.inf, np.float32), np.zeros((n_rows, k), np.int32)


def _in_order(score: Array, index: Array) -> tuple[Array, Array]:
    order = np.argsort(score, axis=1)
    return np.take_along_axis(score, order, 1), np.take_along_axis(index, order, 1)


def smallest(n_rows: int, offsets: Array, k: int, scores_for: Callable[[slice], Array]) -> tuple[Array, Array]:
    """Each row's `k` smallest scores plus `offsets`, in order, and their columns. Scores come in blocks of columns."""
    score, index = _empty_heaps(n_rows, k)
    for columns in spans(len(offsets), _REFERENCE_BLOCK):
        _keep_smallest(scores_for(columns), offsets[columns], columns.start, score, index)
    return _in_order(score, index)


def _exact_search(reference: Array, k: int) -> Callable[[Array], tuple[Array, Array]]:
    norms, doubled = np.einsum("ij,ij->i", reference, reference), -2 * reference

    def search(queries: Array) -> tuple[Array, Array]:
        score, index = smallest(len(queries), norms, k, lambda columns: queries @ doubled[columns].T)
        return score + np.einsum("ij,ij->i", queries, queries)[:, None], index

    return search


def _closest(points: Array, centres: Array) -> Array:
    search = _exact_search(centres, 1)
    return np.concatenate(in_threads(lambda rows: search(points[rows])[1][:, 0], spans(len(points), QUERY_BLOCK)))


class _InvertedFile:
    """Points in lists around k-means centres. faiss does the same, but its OpenMP can abort beside another one."""

    def __init__(self, reference: Array, k: int) -> None:
        n_lists = int(np.sqrt(len(reference)))
        training = reference[: _TRAINING_POINTS * n_lists]
        self.centres = training[:n_lists]
        for _ in range(_ROUNDS):
            lists = membership(np.unique(_closest(training, self.centres), return_inverse=True)[1], n_lists)
            sizes = np.ravel(lists.sum(axis=0))
            self.centres = (lists.T @ training)[sizes > 0] / sizes[sizes > 0, None]
        home = _closest(reference, self.centres)
        self.order = np.argsort(home, kind="stable").astype(np.int32)
        self.starts = np.searchsorted(home[self.order], np.arange(len(self.centres) + 1))
        self.doubled, self.norms = -2 * reference[self.order], dots(reference, reference)[self.order]
        self.probe = _exact_search(self.centres, min(max(_PROBED_LISTS, 4 * k // n_lists), len(self.centres)))
        self.exact, self.k = _exact_search(reference, k), k

    def search(self, queries: Array) -> tuple[Array, Array]:
        heaps = _empty_heaps(len(queries), self.k)
        _search_lists(queries, self.probe(queries)[1], self.starts, self.doubled, self.norms, *heaps)
        score, index = _in_order(*heaps)
        squared, found = score + dots(queries, queries)[:, None], self.order[index]
        if (short := np.isinf(score[:, -1])).any():
            squared[short], found[short] = self.exact(queries[short])
        return squared, found


def nearest(queries: Array, reference: Array, k: int) -> Neighbors:
    """The `k` reference points nearest to each query, or all of them if there are fewer."""
    k = min(k, len(reference))
    # An order set by content breaks ties, and trains the index, alike for any order of the input.
    order = np.argsort(fingerprints(reference), kind="stable").astype(np.int32)
    reference = np.asarray(reference, np.float64)[order]
    centre = reference.mean(axis=0)  # single precision needs small coordinates
    reference, queries = (np.ascontiguousarray(points - centre, np.float32) for points in (reference, queries))
    if len(reference) <= EXACT_LIMIT:
        search, turn = _exact_search(reference, k), np.arange(len(queries))
    else:
        lists = _InvertedFile(reference, k)
        # Queries of one block then probe the same few lists.
        search, turn = lists.search, np.lexsort((fingerprints(queries), _closest(queries, lists.centres)))
    found = Neighbors(np.empty((len(queries), k), np.int32), np.empty((len(queries), k), np.float32))

    def fill(block: slice) -> None:
        squared, index = search(queries[rows := turn[block]])
        found.index[rows], found.distance[rows] = order[index], np.sqrt(np.maximum(squared, 0))

    in_threads(fill, spans(len(queries), QUERY_BLOCK))
    return found


def nearest_cells(points: Array, k: int, usable: Array | None = None, cohort: Array | None = None) -> Neighbors:
    """Each cell followed by its `k - 1` nearest usable cells, within its cohort if cohorts are given."""
    usable = np.ones(len(points), bool) if usable is None else usable
    cohort = np.zeros(len(points), np.intp) if cohort is None else cohort
    k = min(k, int(np.bincount(cohort[usable])[np.unique(cohort)].min()))
    found = Neighbors(np.empty((len(points), k), np.int32), np.empty((len(points), k), np.float32))
    for label in np.unique(cohort):
        cells, candidates = np.flatnonzero(cohort == label), np.flatnonzero((cohort == label) & usable)
        part = nearest(points[cells], points[candidates], k)
        found.index[cells], found.distance[cells] = candidates.astype(np.int32)[part.index], part.distance
    # A twin can come before the cell itself, and an unusable cell does not find itself at all.
    misplaced = np.flatnonzero(found.index[:, 0] != np.arange(len(points)))
    for cells in np.array_split(misplaced, 1 + len(misplaced) // 50_000):
        others = np.argsort(found.index[cells] == cells[:, None], axis=1, kind="stable")[:, :-1]
        for table in (found.index, found.distance):
            table[cells, 1:] = np.take_along_axis(table[cells], others, 1)
    found.index[:, 0], found.distance[:, 0] = np.arange(len(points)), 0
    return found


def scanpy_graphs(found: Neighbors) -> tuple[Sparse, Sparse]:
    """Distances without the cell itself, and symmetric connectivities with a local Gaussian kernel."""
    # Sparse matrices lose zeros, and with them the link between twins.
    others = Neighbors(found.index[:, 1:], np.maximum(found.distance[:, 1:], 1e-6))
    weights = others.graph(np.exp(-((others.distance / others.distance[:, -1:]) ** 2)))
    return others.graph(others.distance), weights.maximum(weights.T).tocsr()


@kernel
def _add_rows(indptr: Array, genes: Array, values: Array, members: Array, scale: Array, pooled: Array) -> None:
    for row in range(len(members)):
        target = pooled[row]
        for cell in members[row]:
            weight = scale[cell]
            for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
                target[np.uint32(genes[entry])] += weight * values[entry]


def pool(counts: Sparse, scale: Array, members: Array) -> Array:
    """For each row of `members`, the mean of those cells' counts, each times its `scale`.

    A row whose first member has no scale, and so no counts, stays zero.
    """
    pooled = np.zeros((len(members), counts.shape[1]), np.float32)
    _add_rows(counts.indptr, counts.indices, counts.data, np.ascontiguousarray(members), scale, pooled)
    pooled *= (np.float32(1 / members.shape[1]) * (scale[members[:, 0]] > 0))[:, None]
    return pooled
