"""Smoothed counts of a sample of cells, reduced to what the shared flow needs."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ...runtime.threads import by_rows, in_place, product, summed_by_rows, transposed_product
from ...types import Array
from ..base.graph import Graph
from ..base.neighbors import Neighbors
from ..base.pca import fit_pca, mean_and_spread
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
    def of(cls, smoothed: Array, moments: tuple[Array, Array] | None = None) -> Standardised:
        """It takes over the array. `moments` are its mean and spread, if those are known."""
        mean, spread = moments or mean_and_spread(smoothed)
        per_spread = reciprocal(spread)
        in_place(lambda rows: np.multiply(np.subtract(rows, mean, out=rows), per_spread, out=rows), smoothed)
        return cls(smoothed, mean * per_spread, spread)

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
        return cls(s.spread, transposed_product(decoder.T, s.values))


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
    """`mu` holds only the `genes`, and is taken over. `noise` is the sampling variance per unit of a smoothed value."""
    ms, others = (by_rows(partial(np.compress, kept, axis=1), ms) for kept in (genes, ~genes))
    share = Share.from_moments(*(moments := mean_and_spread(ms)), mean_and_spread(mu)[0], noise)
    cell_share, level = by_rows(share.of, ms, mu), product(ms, share.per_s)
    in_place(lambda rows, own: np.divide(rows, own, out=rows), mu, cell_share[:, None])
    s, u = Standardised.of(ms, moments), Standardised.of(mu)
    correlation = summed_by_rows(partial(np.einsum, "ij,ij->j"), s.values, u.values) / len(ms)
    # A gene counts as far as its layers vary beyond sampling noise, and together.
    s_signal, u_signal = (np.clip(1 - layer.sampling_variance(noise), 0.01, 1) for layer in (s, u))
    weight = s_signal * u_signal * np.maximum(correlation, 0) + 1e-6
    projection = fit_pca(s.values, N_COMPONENTS, weight=np.sqrt(weight), overwrite=True).loadings
    projection = np.pad(projection, [(0, 0), (0, N_COMPONENTS - projection.shape[1])])
    coordinates, leading = product(s.values, projection), projection[:, :STATE_COMPONENTS]
    unspliced_state = (product(u.values, leading) + u.mean @ leading) * reciprocal(level)[:, None]
    artefacts = ShareArtefacts.of(cell_share, share.noise, unspliced_state)
    cleaned = artefacts.removed_from(coordinates)
    decoders = np.vstack([_decoder(coordinates), artefacts.removed_from(_decoder(cleaned).T).T])
    (s_loadings, s_clean), (u_loadings, u_clean) = (
        np.split(transposed_product(decoders.T, one.values), 2) for one in (s, u)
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
