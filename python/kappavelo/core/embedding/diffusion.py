"""A diffusion map of landmarks, and its Nyström extension to any point."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import cdist
from scipy.special import softmax

from ...runtime.threads import in_threads, spans
from ...types import Array
from ..base.vectors import lengths

LANDMARKS = 2000
_NEIGHBOR_SHARE = 0.03


@dataclass(frozen=True)
class DiffusionMap:
    landmarks: Array
    width: float
    log_weight: Array
    eigenvalues: Array
    eigenvectors: Array

    @classmethod
    def of(cls, landmarks: Array, n_components: int) -> DiffusionMap:
        """With one kernel width for all, so that lengths stay comparable, and without the effect of density."""
        squared = cdist(landmarks, landmarks, "sqeuclidean")
        rank = min(max(int(_NEIGHBOR_SHARE * len(landmarks)), 5), len(landmarks) - 1)
        variance = max(float(np.quantile(np.partition(squared, rank, axis=1)[:, rank], 0.9)), 1e-12)
        kernel = np.exp(-squared / (2 * variance))
        weight = 1 / kernel.sum(axis=1)
        root_degree = np.sqrt(weight * (kernel @ weight))
        scale = weight / root_degree
        start = np.random.default_rng(0).random(len(kernel))
        values, vectors = eigsh(kernel * scale * scale[:, None], n_components + 1, which="LA", v0=start)
        vectors = (vectors / root_degree[:, None])[:, -2::-1]
        vectors *= np.where((vectors**3).sum(axis=0) < 0, -1, 1) / vectors.std(axis=0)
        return cls(landmarks, np.sqrt(variance), np.log(weight), values[-2::-1], vectors)

    def extend(self, points: Array) -> Array:
        """The transition-weighted eigenvectors over their eigenvalues."""
        landmarks = self.landmarks.astype(np.float64) / self.width
        offset = self.log_weight - lengths(landmarks) ** 2 / 2

        def place(rows: slice) -> Array:
            return np.asarray(softmax(points[rows] @ landmarks.T / self.width + offset, axis=1) @ self.eigenvectors)

        return np.asarray(np.concatenate(in_threads(place, spans(len(points), 512))) / self.eigenvalues)

    def arrows(self, points: Array, velocity: Array) -> Array:
        step = 0.1 * self.width / (lengths(velocity).max() or 1)
        return np.asarray((self.extend(points + step * velocity.astype(np.float64)) - self.extend(points)) / step)
