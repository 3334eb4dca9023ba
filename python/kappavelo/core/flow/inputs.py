"""Smoothed counts of a sample of cells, reduced to what the shared flow needs."""

from dataclasses import dataclass

import numpy as np

from ...runtime.threads import in_threads, product
from ...types import Array
from ..base.graph import Graph
from ..base.neighbors import Neighbors
from ..base.pca import fit_pca
from ..base.vectors import reciprocal
from .share import STATE_COMPONENTS, Share, ShareArtefacts

N_COMPONENTS = 40


def column_products(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->j", left, right) / len(left))


@dataclass(frozen=True)
class Standardised:
    """`values` are centred and, like `mean`, in units of each gene's `spread`."""

    values: Array
    mean: Array
    spread: Array

    @classmethod
    def of(cls, smoothed: Array) -> Standardised:
        mean = smoothed.mean(axis=0)
        values = smoothed - mean
        spread = np.sqrt(column_products(values, values))
        spread[spread <= 1e-5 * mean] = 0  # rounding error of a constant gene
        values *= reciprocal(spread)
        return cls(values, mean * reciprocal(spread), spread)

    def sampling_variance(self, noise: float) -> Array:
        return np.asarray(noise * self.mean * reciprocal(self.spread))


@dataclass(frozen=True)
class Portraits:
    """The genes' phase portraits without the share's artefacts: s and u are `places` times their loadings."""

    places: Array
    s_loadings: Array
    u_loadings: Array


@dataclass(frozen=True)
class Followers:
    """Genes that move with the flow, and have no say in it."""

    spread: Array
    loadings: Array

    @classmethod
    def of(cls, smoothed: Array, decoder: Array) -> Followers:
        s = Standardised.of(smoothed)
        return cls(s.spread, decoder @ s.values)


@dataclass(frozen=True)
class FlowInputs:
    """Of the `genes` (a mask) that have a say in the flow. All others are `followers`.

    `u` is divided by each cell's share. `coordinates` are `s` times `projection`, and the loadings
    (components × genes) regress each layer on them. The verdict reads only the `clean` portraits.
    """

    genes: Array
    followers: Followers
    s: Standardised
    u: Standardised
    share: Share
    cell_share: Array
    correlation: Array
    weight: Array
    half: Array
    projection: Array
    coordinates: Array
    s_loadings: Array
    u_loadings: Array
    graph: Graph
    clean: Portraits

    def for_all_genes(self, values: Array, of_followers: Array | float = 0.0) -> Array:
        """A table with a row for each of `genes`, spread out to one for every gene."""
        table = np.empty((len(self.genes), *values.shape[1:]), values.dtype)
        table[self.genes], table[~self.genes] = values, of_followers
        return table


def _decoder(coordinates: Array) -> Array:
    """Components × cells: times a layer, it gives the loadings."""
    gram = coordinates.T.astype(np.float64) @ coordinates
    return np.asarray(np.linalg.inv(gram + (1e-6 * gram.max() + 1e-30) * np.eye(len(gram))) @ coordinates.T, np.float32)


def flow_inputs(ms: Array, mu: Array, genes: Array, neighbors: Neighbors, noise: float) -> FlowInputs:
    """`mu` holds only the `genes`. `noise` is the sampling variance of a smoothed value, per unit of that value."""
    ms, others = ms.compress(genes, axis=1), ms.compress(~genes, axis=1)
    s = Standardised.of(ms)
    share = Share.from_moments(s.mean * s.spread, s.spread, mu.mean(axis=0), noise)
    cell_share = share.of(ms, mu)
    u = Standardised.of(mu / cell_share[:, None])
    correlation = column_products(s.values, u.values)
    # A gene counts as far as its layers vary beyond sampling noise, and together.
    s_signal, u_signal = (np.clip(1 - layer.sampling_variance(noise), 0.01, 1) for layer in (s, u))
    weight = s_signal * u_signal * np.maximum(correlation, 0) + 1e-6
    projection = fit_pca(s.values, N_COMPONENTS, weight=np.sqrt(weight)).loadings
    projection = np.pad(projection, [(0, 0), (0, N_COMPONENTS - projection.shape[1])])
    coordinates, leading = product(s.values, projection), projection[:, :STATE_COMPONENTS]
    unspliced_state = (u.values @ leading + u.mean @ leading) * reciprocal(ms @ share.per_s)[:, None]
    artefacts = ShareArtefacts.of(cell_share, share.noise, unspliced_state)
    cleaned = artefacts.removed_from(coordinates)
    decoders = np.vstack([_decoder(coordinates), artefacts.removed_from(_decoder(cleaned).T).T])
    (s_loadings, s_clean), (u_loadings, u_clean) = in_threads(
        lambda layer: np.split(decoders @ layer.values, 2), [s, u]
    )
    # Genes alternate by rank, so that both halves are equally informative.
    half = np.zeros(len(weight), bool)
    half[np.lexsort((s.mean, weight))[::2]] = True
    graph = Graph.of(neighbors.mean(coordinates), neighbors)
    clean = Portraits(neighbors.mean(cleaned), s_clean, u_clean)
    followers = Followers.of(others, decoders[:N_COMPONENTS])
    return FlowInputs(
        genes,
        followers,
        s,
        u,
        share,
        cell_share,
        correlation,
        weight,
        half,
        projection,
        coordinates,
        s_loadings,
        u_loadings,
        graph,
        clean,
    )
