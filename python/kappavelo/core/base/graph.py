"""Calculus on a neighbour graph: vector fields at cells, their values on edges, and potentials."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from ...runtime.compiling import kernel
from ...types import Array, Sparse
from .laplacian import solve
from .neighbors import Neighbors
from .sparse_rows import padded, times, with_values
from .vectors import lengths, reciprocal

# A compiled sum takes this many values at once, and what is left over one by one.
_SUMMED = 32


@kernel
def _edge_products(tail: Array, head: Array, points: Array, field: Array, sign: np.float32, products: Array) -> None:
    """Each edge's step, times the field at its head plus `sign` times that at its tail."""
    for edge in range(len(tail)):
        i, j, total = np.uint32(tail[edge]), np.uint32(head[edge]), np.float32(0)
        for axis in range(points.shape[1]):
            total += (points[j, axis] - points[i, axis]) * (field[j, axis] + sign * field[i, axis])
        products[edge] = total


def _row_sums(weights: Sparse) -> Array:
    """No row is empty, since each cell is its own neighbour."""
    return np.asarray(np.add.reduceat(weights.data, weights.indptr[:-1]))


@dataclass(frozen=True)
class Graph:
    """Cells at `points`, joined by symmetric weights. Edge values follow the order of `weights.data`.

    Points and fields of vectors are in single precision, and single values at cells or edges in double.
    """

    points: Array
    weights: Sparse
    tail: Array
    degree: Array
    component: Array
    local_mean: Array
    local_variance: Array

    @classmethod
    def of(cls, points: Array, neighbors: Neighbors) -> Graph:
        points = np.ascontiguousarray(points, np.float64)
        links = neighbors.graph(np.ones(neighbors.index.shape))
        links.sum_duplicates()
        weights = (links + links.T).tocsr()
        tail = np.repeat(np.arange(len(points), dtype=np.int32), np.diff(weights.indptr))
        degree = _row_sums(weights)
        mean = times(weights, points) / degree[:, None]
        variance = weights @ lengths(points) ** 2 / degree - lengths(mean) ** 2
        variance = np.maximum(variance, 1e-6 * variance.mean() + 1e-30)
        component = connected_components(weights, directed=False)[1]
        return cls(points.astype(np.float32), weights, tail, degree, component, mean.astype(np.float32), variance)

    @property
    def head(self) -> Array:
        return np.asarray(self.weights.indices)

    def differences(self, values: Array) -> Array:
        return np.asarray(values.take(self.head, 0) - values.repeat(np.diff(self.weights.indptr), 0))

    @cached_property
    def _pairs(self) -> tuple[Array, Array, Array, Array]:
        """The edges that lead to a later cell, those that lead back, and the former's tails and heads."""
        forward = np.flatnonzero(self.tail < self.head)
        back = with_values(self.weights, np.arange(len(self.tail))).T.tocsr().data[forward]
        return forward, back, self.tail[forward], self.head[forward]

    def _products(self, points: Array, field: Array, sign: float) -> Array:
        (forward, back, tail, head), products = self._pairs, np.zeros(len(self.tail))
        points, field = (padded(np.asarray(table, np.float32), _SUMMED) for table in (points, field))
        found = np.empty(len(forward))
        _edge_products(tail, head, points, field, np.float32(sign), found)
        products[forward], products[back] = found, -sign * found
        return products

    def along_edges(self, field: Array) -> Array:
        """The field's integral along each edge."""
        return self._products(self.points, field, 1.0) / 2

    @cached_property
    def edge_lengths(self) -> Array:
        return self.edge_lengths_in(self.points)

    def edge_lengths_in(self, points: Array) -> Array:
        return np.sqrt(self._products(points, points, -1.0))

    def steps(self, cost: Array) -> Sparse:
        """For SciPy's path searches, which take a zero for no edge."""
        return with_values(self.weights, cost + 1e-12)

    def distance_from(self, sources: Array, cost: Array) -> Array:
        """Along the cheapest path from any of the `sources` (a mask); zero in components that hold none."""
        distance = dijkstra(self.steps(cost), indices=np.flatnonzero(sources), min_only=True)
        return np.asarray(np.nan_to_num(distance, posinf=0))

    def distance_to(self, cells: Array) -> Array:
        """To the nearest of `cells` (a mask)."""
        return self.distance_from(cells, self.edge_lengths)

    def above_lowest(self, values: Array) -> Array:
        """How far each value lies above the lowest of its component."""
        lowest = np.full(self.component.max() + 1, np.inf)
        np.minimum.at(lowest, self.component, values)
        return np.asarray(values - lowest[self.component])

    def lowest(self, values: Array, share: float) -> Array:
        """A mask of the cells in the lowest `share` of their component's range; at least one of each."""
        height = self.above_lowest(values)
        return np.asarray(height <= share * (height + self.above_lowest(-values)))

    def at_cells(self, edge_values: Array) -> Array:
        """The field that follows the edge values within the directions that the neighbours span."""
        weighted = self._reweighted(edge_values)
        covariance = times(weighted, self.points) - _row_sums(weighted)[:, None].astype(np.float32) * self.local_mean
        return np.asarray(covariance / (self.degree * self.local_variance)[:, None].astype(np.float32))

    def gradient(self, values: Array) -> Array:
        return self.at_cells(self.differences(values))

    def tangent(self, field: Array) -> Array:
        """What of a field lies along the cells' own trajectory."""
        return self.at_cells(self.along_edges(field))

    def diffuse(self, values: Array, steps: int = 1) -> Array:
        """Repeated means over neighbours."""
        shares = self._shares if values.ndim == 1 else self._single_shares
        values = np.asarray(values, shares.dtype)
        for _ in range(steps):
            values = times(shares, values)
        return values

    @cached_property
    def _shares(self) -> Sparse:
        return self._reweighted(1 / self.degree[self.tail])

    @cached_property
    def _single_shares(self) -> Sparse:
        return with_values(self.weights, self._shares.data.astype(np.float32))

    def component_mean(self, values: Array) -> Array:
        """For each cell, the mean over its connected component."""
        return np.asarray((self._component_shares @ values)[self.component])

    @cached_property
    def _component_shares(self) -> Sparse:
        share = self.degree / np.bincount(self.component, self.degree)[self.component]
        return sparse.csr_matrix((share, (self.component, np.arange(len(share)))))

    def potential(self, edge_values: Array, trust: Array | None = None) -> Array:
        """The values at cells whose differences best match the edge values."""
        weights = self.weights if trust is None else self._reweighted(trust)
        inflow = -_row_sums(with_values(weights, weights.data * edge_values))
        values = self._solve(weights, np.full(len(self.degree), 1e-7), inflow)
        return np.asarray(values - self.component_mean(values))

    def outflow(self, sources: Array) -> Array:
        """The potential of a current from the `sources` (a mask) to all other cells of their component."""
        sink = self.component_mean(sources.astype(float)) - sources
        # Rounding must not start a current in a component that is all source.
        sink[np.abs(sink) < 1e-9] = 0
        return self._solve(self.weights, np.full(len(sink), 1e-7), self.degree * sink)

    def frequency(self, potential: Array) -> Array:
        """The Rayleigh quotient of a potential, for each cell's component."""
        roughness = _row_sums(self._reweighted(self.differences(potential) ** 2)) / (2 * self.degree)
        return np.asarray(self.component_mean(roughness) * reciprocal(self.component_mean(potential**2)))

    def low_pass(self, potential: Array, frequency: Array) -> Array:
        """The potential without what varies faster than `frequency`."""
        return self._solve(self.weights, frequency + 1e-7, self.degree * frequency * potential)

    def without(self, edges: Array) -> Graph:
        """`edges` is a mask. They keep their places, with no weight."""
        weights = self._reweighted(np.where(edges, 1e-9, 1))
        return replace(self, weights=weights, degree=_row_sums(weights))

    def _reweighted(self, factor: Array) -> Sparse:
        return with_values(self.weights, self.weights.data * factor)

    def _solve(self, weights: Sparse, shift: Array, right: Array) -> Array:
        return solve(weights, _row_sums(weights) + shift * self.degree, right)
