"""Nyström projection of velocities onto any embedding (Eq 14 and 15), within each cell's neighbours."""

import numpy as np

from ...runtime.threads import in_threads, spans, summed_by_rows
from ...types import Array
from ..base.neighbors import Neighbors
from ..base.vectors import dots, lengths, reciprocal

PERPLEXITY = 30
_NEIGHBORS_PER_PERPLEXITY = 3
_NEWTON_STEPS = 4
_LEAST_EXPONENT = -40  # numbers next to zero are slow to reckon with


def neighbors_needed(perplexity: float, n_cells: int) -> int:
    """The kernel is cut off where it has next to no weight, and stays local in small data."""
    return max(min(round(_NEIGHBORS_PER_PERPLEXITY * perplexity), n_cells // 6), 6)


def _precision(gaps: Array) -> Array:
    """1 / 2σ² of each row's Gaussian, by Newton's method. `gaps` are the squared distances, less the least."""
    entropy = np.float32(np.log(gaps.shape[1] / _NEIGHBORS_PER_PERPLEXITY))
    precision = 3 / (gaps.mean(axis=1) + 1e-12)
    for _ in range(_NEWTON_STEPS):
        exponent = np.maximum(gaps * -precision[:, None], _LEAST_EXPONENT)
        weights = np.exp(exponent)
        total, weighted = weights.sum(axis=1), weights * exponent
        mean = weighted.sum(axis=1) / total
        variance = dots(weighted, exponent) / total - mean**2
        precision *= np.exp(np.clip((np.log(total) - mean - entropy) / np.maximum(variance, 1e-3), -0.8, 0.8))
    return np.asarray(precision[:, None])


def _shares(exponent: Array) -> Array:
    weights = np.exp(np.maximum(exponent - exponent.max(axis=1, keepdims=True), _LEAST_EXPONENT))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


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
        near, gaps = others.index[cells], np.square(others.distance[cells])
        gaps -= gaps[:, :1]
        offsets, precision = points.take(near, axis=0), _precision(gaps)
        offsets -= points[cells, None]
        ahead = 2 * step * np.matvec(offsets, velocity[cells])
        change = _shares(precision * (ahead - gaps)) - _shares(-precision * gaps)
        moved = np.vecmat(change, offsets)
        stretch = (np.einsum("ij,ij->i", moved, velocity[cells]) * reciprocal(lengths(moved) ** 2))[:, None]
        projected = (
            np.vecmat(change, embedding.take(near, axis=0))
            - change.sum(axis=1, dtype=float)[:, None] * embedding[cells]
        )
        return np.asarray(stretch * projected + (velocity[cells] - stretch * moved) @ linear)

    return np.concatenate(in_threads(arrows, spans(len(points), 128)))


def linear_map(points: Array, embedding: Array, known: Array) -> tuple[Array, float]:
    """The best linear map to the embedding, in the `known` cells (a mask), and the share of variance explained."""
    centre, n_axes = np.r_[points[known.argmax()], embedding[known.argmax()]].astype(np.float64), points.shape[1]

    def moments(counted: Array, *parts: Array) -> Array:
        table = np.column_stack([np.hstack(parts)[counted] - centre, np.ones(counted.sum())])
        return np.asarray(table.T @ table)

    sums = summed_by_rows(moments, known, points, embedding)
    scatter = sums[:-1, :-1] - np.outer(sums[-1, :-1], sums[-1, :-1]) / known.sum()
    covariance = scatter[:n_axes, n_axes:]
    mapping = np.linalg.lstsq(scatter[:n_axes, :n_axes], covariance, rcond=1e-10)[0]
    return mapping, float((mapping * covariance).sum() / max(np.trace(scatter[n_axes:, n_axes:]), 1e-300))
