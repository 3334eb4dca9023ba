"""Nyström projection of velocities onto any embedding (Eq 14 and 15), within each cell's neighbours."""

import numpy as np
from scipy.special import softmax

from ...runtime.threads import in_threads, spans
from ...types import Array
from ..base.neighbors import Neighbors
from ..base.vectors import lengths, reciprocal

PERPLEXITY = 30
_NEIGHBORS_PER_PERPLEXITY = 3


def neighbors_needed(perplexity: float, n_cells: int) -> int:
    """The kernel is cut off where it has next to no weight, and stays local in small data."""
    return max(min(round(_NEIGHBORS_PER_PERPLEXITY * perplexity), n_cells // 6), 6)


def _precision(squared: Array) -> Array:
    """1 / 2σ² of each row's Gaussian, by bisection on its perplexity."""
    entropy = np.log(squared.shape[1] / _NEIGHBORS_PER_PERPLEXITY)
    gaps = squared - squared.min(axis=1, keepdims=True)
    precision = 1 / (gaps.mean(axis=1, keepdims=True) + 1e-12)
    for halving in range(9):
        exponent = gaps * precision
        weights = np.exp(-exponent)
        total = weights.sum(axis=1)
        too_wide = np.log(total) + np.einsum("ij,ij->i", weights, exponent) / total > entropy
        precision *= np.exp(np.where(too_wide, 2, -2) / 2**halving).astype(np.float32)[:, None]
    return np.asarray(precision)


def project(points: Array, velocity: Array, others: Neighbors, embedding: Array, linear: Array) -> Array:
    """Arrows in units of the embedding per unit of time.

    An arrow runs from the projection of the cell to that of a point one step ahead. The kernel
    shortens any step, so it is also applied to `points` themselves, and the arrow is stretched
    by the factor that restores the velocity there. The part of a velocity that leads to no
    neighbour goes through the `linear` map, so that a linear embedding is projected exactly.
    """
    speed = lengths(velocity)
    if not speed.any():
        return np.zeros(embedding.shape)
    # One step for all cells, short enough that nearly all of them stay among their neighbours.
    reach = others.distance[:, others.distance.shape[1] // _NEIGHBORS_PER_PERPLEXITY]
    step = np.float32(np.median(reach) / np.quantile(speed[speed > 0], 0.95))

    def arrows(cells: slice) -> Array:
        offsets = points[others.index[cells]] - points[cells, None]
        squared = others.distance[cells] ** 2
        precision = _precision(squared)
        here = softmax(-precision * squared, axis=1)
        ahead = 2 * step * (offsets @ velocity[cells, :, None])[..., 0]
        change = (softmax(precision * (ahead - squared), axis=1) - here)[:, None]
        moved = (change @ offsets)[:, 0]
        stretch = (np.einsum("ij,ij->i", moved, velocity[cells]) * reciprocal(lengths(moved) ** 2))[:, None]
        projected = (change @ (embedding[others.index[cells]] - embedding[cells, None]))[:, 0]
        return np.asarray(stretch * projected + (velocity[cells] - stretch * moved) @ linear)

    return np.concatenate(in_threads(arrows, spans(len(points), 256)))


def linear_map(points: Array, embedding: Array) -> tuple[Array, float]:
    """The best linear map from `points` to the embedding, and the share of variance that it explains."""
    points, embedding = points - points.mean(axis=0, dtype=np.float64), embedding - embedding.mean(axis=0)
    covariance = points.T @ embedding
    mapping = np.linalg.lstsq(points.T @ points, covariance, rcond=1e-10)[0]
    return mapping, float((mapping * covariance).sum() / max((embedding**2).sum(), 1e-300))
