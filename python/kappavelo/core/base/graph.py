"""Calculus on a neighbour graph: vector fields at cells, their values on edges, and potentials."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.sparse.linalg import cg, spsolve

from ...runtime.compiling import kernel
from ...types import Array, Sparse
from .neighbors import Neighbors
from .vectors import lengths, reciprocal

_MOST_ITERATIONS = 2000


@kernel
def _edge_products(tail: Array, head: Array, points: Array, field: Array) -> Array:
    products = np.empty(len(tail))
    for edge in range(len(tail)):
        i, j = tail[edge], head[edge]
        total = 0.0
        for axis in range(points.shape[1]):
            total += (points[j, axis] - points[i, axis]) * (field[i, axis] + field[j, axis])
        products[edge] = total
    return products


@kernel
def _edge_lengths(tail: Array, head: Array, points: Array) -> Array:
    squared = np.zeros(len(tail))
    for edge in range(len(tail)):
        for axis in range(points.shape[1]):
            squared[edge] += (points[head[edge], axis] - points[tail[edge], axis]) ** 2
    return np.sqrt(squared)


@dataclass(frozen=True)
class Graph:
    """Cells at `points`, joined by symmetric weights. Edge values follow the order of `weights.data`."""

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
        weights = (links + links.T).tocsr()
        tail = np.repeat(np.arange(len(points), dtype=np.int32), np.diff(weights.indptr))
        degree = np.bincount(tail, weights.data)
        mean = weights @ points / degree[:, None]
        variance = weights @ lengths(points) ** 2 / degree - lengths(mean) ** 2
        variance = np.maximum(variance, 1e-6 * variance.mean() + 1e-30)
        return cls(points, weights, tail, degree, connected_components(weights, directed=False)[1], mean, variance)

    @property
    def head(self) -> Array:
        return np.asarray(self.weights.indices)

    def differences(self, values: Array) -> Array:
        return np.asarray(values[self.head] - values[self.tail])

    def along_edges(self, field: Array) -> Array:
        """The field's integral along each edge."""
        return _edge_products(self.tail, self.head, self.points, np.ascontiguousarray(field, np.float64)) / 2

    @cached_property
    def edge_lengths(self) -> Array:
        return self.edge_lengths_in(self.points)

    def edge_lengths_in(self, points: Array) -> Array:
        return _edge_lengths(self.tail, self.head, np.ascontiguousarray(points, np.float64))

    def steps(self, cost: Array) -> Sparse:
        """For SciPy's path searches, which take a zero for no edge."""
        return sparse.csr_matrix((cost + 1e-12, self.head, self.weights.indptr), self.weights.shape)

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
        covariance = weighted @ self.points - np.bincount(self.tail, weighted.data)[:, None] * self.local_mean
        return np.asarray(covariance / (self.degree * self.local_variance)[:, None])

    def gradient(self, values: Array) -> Array:
        return self.at_cells(self.differences(values))

    def tangent(self, field: Array) -> Array:
        """What of a field lies along the cells' own trajectory."""
        return self.at_cells(self.along_edges(field))

    def diffuse(self, values: Array, steps: int = 1) -> Array:
        """Repeated means over neighbours."""
        share = 1 / self.degree.reshape(-1, *[1] * (values.ndim - 1))
        for _ in range(steps):
            values = self.weights @ values * share
        return values

    def component_mean(self, values: Array) -> Array:
        """For each cell, the mean over its connected component."""
        share = self.degree / np.bincount(self.component, self.degree)[self.component]
        return np.asarray(
            (sparse.csr_matrix((share, (self.component, np.arange(len(share))))) @ values)[self.component]
        )

    def potential(self, edge_values: Array, trust: Array | None = None) -> Array:
        """The values at cells whose differences best match the edge values."""
        weights = self.weights if trust is None else self._reweighted(trust)
        values = self._solve(
            weights, np.full(len(self.degree), 1e-7), -np.bincount(self.tail, weights.data * edge_values)
        )
        return np.asarray(values - self.component_mean(values))

    def outflow(self, sources: Array) -> Array:
        """The potential of a current from the `sources` (a mask) to all other cells of their component."""
        sink = self.component_mean(sources.astype(float)) - sources
        # Rounding must not start a current in a component that is all source.
        sink[np.abs(sink) < 1e-9] = 0
        return self._solve(self.weights, np.full(len(sink), 1e-7), self.degree * sink)

    def frequency(self, potential: Array) -> Array:
        """The Rayleigh quotient of a potential, for each cell's component."""
        roughness = np.bincount(self.tail, self.weights.data * self.differences(potential) ** 2) / (2 * self.degree)
        return np.asarray(self.component_mean(roughness) * reciprocal(self.component_mean(potential**2)))

    def low_pass(self, potential: Array, frequency: Array) -> Array:
        """The potential without what varies faster than `frequency`."""
        return self._solve(self.weights, frequency + 1e-7, self.degree * frequency * potential)

    def without(self, edges: Array) -> Graph:
        """`edges` is a mask. They keep their places, with no weight."""
        weights = self._reweighted(np.where(edges, 1e-9, 1))
        return replace(self, weights=weights, degree=np.bincount(self.tail, weights.data))

    def _reweighted(self, factor: Array) -> Sparse:
        return sparse.csr_matrix((self.weights.data * factor, self.head, self.weights.indptr), self.weights.shape)

    def _solve(self, weights: Sparse, shift: Array, right: Array) -> Array:
        diagonal = np.bincount(self.tail, weights.data) + shift * self.degree
        system = sparse.diags(diagonal) - weights
        values, unfinished = cg(system, right, rtol=1e-6, maxiter=_MOST_ITERATIONS, M=sparse.diags(1 / diagonal))
        # The iterations stall on long, thin graphs, which are the ones that factorise cheaply.
        return np.asarray(spsolve(system.tocsc(), right) if unfinished else values)
