"""Nearest neighbours, and the graphs and averages made from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...runtime.threads import by_rows, in_threads, row_spans, spans
from ...types import Array, Sparse
from .counts import fingerprints
from .selection import smallest, smallest_in_lists
from .sparse_rows import csr, from_blocks, row_span, times
from .vectors import dots, membership, reciprocal

# Above this many pairs, and points to choose from, an inverted-file index beats comparing them all.
_EXACT_PAIRS, _FEWEST_INDEXED = 10_000**2, 4000
QUERY_BLOCK = 256
_PROBED_LISTS = 24
# Lists grow with the root of the number of points, up to this size. A query then costs the same in any larger data.
_LONGEST_LISTS, _MOST_LISTS = 320, 2**16 - 1
_TRAINING_POINTS, _ROUNDS = 40, 6  # to a list, and of k-means


@dataclass(frozen=True)
class Neighbors:
    """Queries × k, nearest first."""

    index: Array
    distance: Array

    def graph(self, weights: Array, n_columns: int | None = None) -> Sparse:
        """One weight for each neighbour, as a sparse matrix."""
        return _links(self.index.copy(), np.array(weights), n_columns or len(self.index))

    def nearest(self, k: int) -> Neighbors:
        return Neighbors(self.index[:, :k], self.distance[:, :k])

    def mean(self, values: Array, counted: Array | None = None) -> Array:
        """Each query's mean of `values` over its neighbours, or over those of them that are `counted`."""
        values = np.ascontiguousarray(values)

        def means(index: Array) -> Array:
            weights = np.ones(index.shape, np.float32) if counted is None else counted[index].astype(np.float32)
            return times(_links(index, weights * reciprocal(weights.sum(axis=1, keepdims=True)), len(values)), values)

        return by_rows(means, self.index)

    def both_ways(self, there: Array, back: Array, weigh: Callable[[Sparse, slice], Sparse] | None = None) -> Sparse:
        """Links to the neighbours and from them, with the larger weight where there are both.

        `weigh` gives the links of some cells other weights.
        """
        reverse, blocks = _links(self.index, back, len(back)).T.tocsr(), row_spans(len(there), 16 * there.shape[1])
        reverse.sum_duplicates()

        def links(cells: slice) -> Sparse:
            order = np.argsort(self.index[cells], axis=1)
            index, weights = (np.take_along_axis(table[cells], order, 1) for table in (self.index, there))
            return _links(index, weights, len(there)).maximum(row_span(reverse, cells))

        def block(number: int) -> Sparse:
            (found := links(blocks[number])).sort_indices()
            return found if weigh is None else weigh(found, blocks[number])

        return from_blocks(block, in_threads(lambda cells: links(cells).nnz, blocks), len(there))


def _links(index: Array, weights: Array, n_columns: int) -> Sparse:
    """It may share the arrays."""
    return csr(weights.ravel(), index.ravel(), np.arange(len(index) + 1) * index.shape[1], n_columns)


def _compare_all(queries: Array, doubled: Array, norms: Array, k: int) -> tuple[Array, Array]:
    return smallest(len(queries), norms, k, lambda columns: queries @ doubled[columns].T)


def _exact_search(reference: Array, k: int) -> Callable[[Array], tuple[Array, Array]]:
    norms, doubled = dots(reference, reference), -2 * reference

    def search(queries: Array) -> tuple[Array, Array]:
        score, index = _compare_all(queries, doubled, norms, k)
        return score + dots(queries, queries)[:, None], index

    return search


def _closest(points: Array, centres: Array) -> Array:
    if len(centres) >= _FEWEST_INDEXED:
        return nearest(points, centres, 1).index[:, 0]
    halves = (dots(centres, centres) / 2).astype(np.float32)
    table = np.ascontiguousarray(centres.T, np.float32)

    def closest(rows: slice) -> Array:
        products = points[rows] @ table
        return np.asarray(np.subtract(halves, products, out=products).argmin(axis=1), np.int32)

    return np.concatenate(in_threads(closest, row_spans(len(points), len(centres))))


class _InvertedFile:
    """Points in lists around k-means centres. faiss does the same, but its OpenMP can abort beside another one."""

    def __init__(self, reference: Array, k: int) -> None:
        n_lists = int(min(max(np.sqrt(len(reference)), len(reference) / _LONGEST_LISTS), _MOST_LISTS))
        training = reference[: _TRAINING_POINTS * n_lists]
        self.centres = training[:n_lists]
        for _ in range(_ROUNDS):
            lists = membership(np.unique(_closest(training, self.centres), return_inverse=True)[1], n_lists)
            sizes = np.ravel(lists.sum(axis=0))
            self.centres = (lists.T @ training)[sizes > 0] / sizes[sizes > 0, None]
        self.home = _closest(reference, self.centres)
        self.order = np.argsort(self.home.astype(np.uint16), kind="stable").astype(np.int32)
        self.starts = np.searchsorted(self.home[self.order], np.arange(len(self.centres) + 1))
        self.doubled = by_rows(lambda rows: -2 * reference[rows], self.order)
        self.norms = by_rows(lambda rows: dots(rows, rows) / 4, self.doubled)
        n_probed = min(max(_PROBED_LISTS, 4 * k * n_lists // len(reference)), len(self.centres))
        is_long = len(self.centres) >= _FEWEST_INDEXED
        self.probe = _InvertedFile(self.centres, n_probed).search if is_long else _exact_search(self.centres, n_probed)
        self.k = k

    def search(self, queries: Array) -> tuple[Array, Array]:
        probed = self.probe(queries)[1].astype(np.uint16)
        score, index = smallest_in_lists(queries, self.doubled, self.norms, self.k, self.starts, probed)
        if (short := np.isinf(score[:, -1])).any():
            score[short], index[short] = _compare_all(queries[short], self.doubled, self.norms, self.k)
        return score + dots(queries, queries)[:, None], self.order[index]


def _search(
    points: Array, queried: Array, pool: Array, candidates: Array, k: int, store: Callable[[Array, Neighbors], None]
) -> None:
    """For the `queried` rows of `points`, the nearest `candidates` among the rows of `pool`; by blocks, to `store`."""
    is_within = points is pool and np.array_equal(queried, candidates)
    # An order set by content breaks ties, and trains the index, alike for any order of the input.
    candidates = candidates[np.argsort(by_rows(fingerprints, pool)[candidates], kind="stable")].astype(np.int32)
    centre = pool[candidates[:_FEWEST_INDEXED]].mean(axis=0, dtype=np.float64)

    def centred(table: Array, rows: Array) -> Array:
        return np.asarray(table[rows] - centre, np.float32)  # single precision needs small coordinates

    reference = by_rows(partial(centred, pool), candidates)
    if len(queried) * len(reference) <= _EXACT_PAIRS or len(reference) < _FEWEST_INDEXED:
        search, n_at_once = _exact_search(reference, k), QUERY_BLOCK
    else:
        lists = _InvertedFile(reference, k)
        # Queries of one block then probe the same few lists.
        search, n_at_once = lists.search, 2 * QUERY_BLOCK
        del reference
        if is_within:
            queried = candidates[lists.order]
        else:
            home = _closest(by_rows(lambda rows: np.asarray(rows - centre, np.float32), points), lists.centres)
            queried = queried[np.lexsort((by_rows(fingerprints, points)[queried], home[queried].astype(np.uint16)))]

    def fill(block: slice) -> None:
        squared, index = search(centred(points, queried[block]))
        store(queried[block], Neighbors(candidates[index], np.sqrt(np.maximum(squared, 0))))

    in_threads(fill, spans(len(queried), n_at_once))


def _room_for(n_queries: int, k: int) -> Neighbors:
    return Neighbors(np.empty((n_queries, k), np.int32), np.empty((n_queries, k), np.float32))


def nearest(queries: Array, reference: Array, k: int) -> Neighbors:
    """The `k` reference points nearest to each query, or all of them if there are fewer."""
    found = _room_for(len(queries), k := min(k, len(reference)))

    def store(rows: Array, part: Neighbors) -> None:
        found.index[rows], found.distance[rows] = part.index, part.distance

    _search(queries, np.arange(len(queries)), reference, np.arange(len(reference)), k, store)
    return found


def nearest_cells(points: Array, k: int, usable: Array | None = None, cohort: Array | None = None) -> Neighbors:
    """Each cell followed by its `k - 1` nearest usable cells, within its cohort if cohorts are given."""
    usable = np.ones(len(points), bool) if usable is None else usable
    cohort = np.zeros(len(points), np.intp) if cohort is None else cohort
    labels = np.flatnonzero(np.bincount(cohort))
    found = _room_for(len(points), k := min(k, int(np.bincount(cohort[usable])[labels].min())))

    def store(cells: Array, part: Neighbors) -> None:
        # A twin can come before the cell itself, and an unusable cell does not find itself at all.
        is_past = np.logical_or.accumulate(part.index[:, :-1] == cells[:, None], axis=1)
        for table, own, first in ((found.index, part.index, cells), (found.distance, part.distance, 0)):
            table[cells, 0], table[cells, 1:] = first, np.where(is_past, own[:, 1:], own[:, :-1])

    for label in labels:
        _search(points, np.flatnonzero(cohort == label), points, np.flatnonzero((cohort == label) & usable), k, store)
    return found


def scanpy_graphs(found: Neighbors) -> tuple[Sparse, Sparse]:
    """Distances without the cell itself, and symmetric connectivities with a local Gaussian kernel."""
    # Sparse matrices lose zeros, and with them the link between twins.
    distance = by_rows(lambda rows: np.maximum(rows[:, 1:], 1e-6), found.distance)
    weights = by_rows(lambda rows: np.exp(-((rows / rows[:, -1:]) ** 2)), distance)
    others = Neighbors(by_rows(lambda rows: rows[:, 1:], found.index), distance)
    return _links(others.index, distance, len(distance)), others.both_ways(weights, weights)
