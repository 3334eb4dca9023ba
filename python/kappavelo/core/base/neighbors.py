"""Nearest neighbours, and the graphs and averages made from them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ...runtime.compiling import kernel
from ...runtime.threads import in_threads, spans
from ...types import Array, Sparse
from .counts import fingerprints
from .vectors import reciprocal

# Above this many reference points an inverted-file index beats comparing all pairs.
EXACT_LIMIT = 30_000
QUERY_BLOCK, _REFERENCE_BLOCK = 256, 1024
_PROBED_LISTS = 24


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
def _keep_smallest(products: Array, offsets: Array, first: int, heap_score: Array, heap_index: Array) -> None:
    """Push each row's `products + offsets` through its max-heap of the k best so far."""
    k = heap_score.shape[1]
    for row in range(len(products)):
        scores, index, line = heap_score[row], heap_index[row], products[row]
        worst = scores[0]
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


def smallest(n_rows: int, offsets: Array, k: int, scores_for: Callable[[slice], Array]) -> tuple[Array, Array]:
    """Each row's `k` smallest scores plus `offsets`, in order, and their columns. Scores come in blocks of columns."""
    score, index = np.full((n_rows, k), np.inf, np.float32), np.zeros((n_rows, k), np.int32)
    for columns in spans(len(offsets), _REFERENCE_BLOCK):
        _keep_smallest(scores_for(columns), offsets[columns], columns.start, score, index)
    order = np.argsort(score, axis=1)
    return np.take_along_axis(score, order, 1), np.take_along_axis(index, order, 1)


def _exact_search(reference: Array, k: int) -> Callable[[Array], tuple[Array, Array]]:
    norms, doubled = np.einsum("ij,ij->i", reference, reference), -2 * reference

    def search(queries: Array) -> tuple[Array, Array]:
        score, index = smallest(len(queries), norms, k, lambda columns: queries @ doubled[columns].T)
        return score + np.einsum("ij,ij->i", queries, queries)[:, None], index

    return search


def _approximate_search(reference: Array, k: int) -> Callable[[Array], tuple[Array, Array]]:
    import faiss

    # faiss's own OpenMP threads would not survive a fork.
    threads_before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    n_lists = int(np.sqrt(len(reference)))
    index: Any = faiss.index_factory(reference.shape[1], f"IVF{n_lists},Flat")
    index.cp.niter = 6
    index.train(reference[: 40 * n_lists])
    index.add(reference)
    index.nprobe = max(_PROBED_LISTS, 4 * k // n_lists)
    faiss.omp_set_num_threads(threads_before)
    exact = _exact_search(reference, k)

    def search(queries: Array) -> tuple[Array, Array]:
        before = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)
        squared, found = index.search(queries, k)
        faiss.omp_set_num_threads(before)
        short = found[:, -1] < 0
        if short.any():
            squared[short], found[short] = exact(queries[short])
        return squared, found

    return search


def nearest(queries: Array, reference: Array, k: int) -> Neighbors:
    """The `k` reference points nearest to each query, or all of them if there are fewer."""
    k = min(k, len(reference))
    # An order set by content breaks ties, and trains the index, alike for any order of the input.
    order = np.argsort(fingerprints(reference), kind="stable").astype(np.int32)
    reference = np.asarray(reference, np.float64)[order]
    centre = reference.mean(axis=0)  # single precision needs small coordinates
    make_search = _exact_search if len(reference) <= EXACT_LIMIT else _approximate_search
    search = make_search((reference - centre).astype(np.float32), k)
    found = Neighbors(np.empty((len(queries), k), np.int32), np.empty((len(queries), k), np.float32))

    def fill(rows: slice) -> None:
        squared, index = search((queries[rows] - centre).astype(np.float32))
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
