"""Smoothed counts of a sample of cells, reduced to what the shared flow needs."""

from dataclasses import dataclass

import numpy as np

from .counts import reciprocal
from .hodge import Graph
from .neighbors import Neighbors
from .pca import fit_pca
from .threads import in_threads, product
from .types import Array

N_COMPONENTS = 30


def column_products(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->j", left, right) / len(left))


@dataclass(frozen=True)
class Layer:
    """`values` are centred and, like `mean`, in units of each gene's `spread`."""

    values: Array
    mean: Array
    spread: Array

    @classmethod
    def of(cls, smoothed: Array) -> "Layer":
        mean = smoothed.mean(axis=0)
        values = smoothed - mean
        spread = np.sqrt(column_products(values, values))
        spread[spread <= 1e-5 * mean] = 0  # rounding error of a constant gene
        values *= reciprocal(spread)
        return cls(values, mean * reciprocal(spread), spread)

    def sampling_variance(self, noise: float) -> Array:
        return np.asarray(noise * self.mean * reciprocal(self.spread))


@dataclass(frozen=True)
class Share:
    """A cell's unspliced level over the level that its spliced counts predict, across all genes.

    A share that changes along a lineage would shift every gene's residual the same way.
    """

    found: Array
    expected: Array

    def of(self, s: Array, u: Array) -> Array:
        share = (u @ self.found) * reciprocal(s @ self.expected)
        return np.where(share > 0, share, 1)


@dataclass(frozen=True)
class Witnesses:
    """`u` is divided by the share. `coordinates` are `s` times `projection`, and the loadings
    (components × genes) regress each layer on them.
    """

    s: Layer
    u: Layer
    share: Share
    correlation: Array
    weight: Array
    half: Array
    projection: Array
    coordinates: Array
    s_loadings: Array
    u_loadings: Array
    graph: Graph


def gather_witnesses(ms: Array, mu: Array, neighbors: Neighbors, noise: float) -> Witnesses:
    """`noise` is the sampling variance of a smoothed value, per unit of that value."""
    s, u = in_threads(Layer.of, [ms, mu])
    # A gene counts as far as its layers vary beyond sampling noise, and together.
    s_signal, u_signal = (np.clip(1 - layer.sampling_variance(noise), 0.01, 1) for layer in (s, u))
    weight = s_signal * u_signal * np.maximum(column_products(s.values, u.values), 0) + 1e-6
    share = Share(weight * reciprocal(u.spread), weight * u.mean * reciprocal(s.mean * s.spread))
    u = Layer.of(mu / share.of(ms, mu)[:, None])
    projection = fit_pca(s.values, N_COMPONENTS, weight=np.sqrt(weight)).loadings
    projection = np.pad(projection, [(0, 0), (0, N_COMPONENTS - projection.shape[1])])
    coordinates = product(s.values, projection)
    variance = column_products(coordinates, coordinates)
    decoder = (coordinates / (len(ms) * (variance + 1e-6 * variance.max() + 1e-30))).T
    s_loadings, u_loadings = in_threads(lambda layer: decoder @ layer.values, [s, u])
    # Genes alternate by rank, so that both halves are equally informative.
    half = np.zeros(len(weight), bool)
    half[np.lexsort((s.mean, weight))[::2]] = True
    graph = Graph.of(neighbors.mean(coordinates), neighbors)
    correlation = column_products(s.values, u.values)
    return Witnesses(s, u, share, correlation, weight, half, projection, coordinates, s_loadings, u_loadings, graph)
