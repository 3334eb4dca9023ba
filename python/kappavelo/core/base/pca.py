"""Principal components of a dense sample of cells, to be applied to any block."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from ...runtime.threads import product
from ...types import Array, Matrix
from .vectors import reciprocal

# Loadings are settled well before this many cells; the rest are only projected.
SAMPLE_CELLS = 10_000
_EXTRA_VECTORS = 10
_POWER_STEPS = 3


@dataclass(frozen=True)
class Components:
    """`loadings` (genes × components) include the gene weights."""

    loadings: Array
    offset: Array

    def among(self, genes: Array) -> Components:
        """For blocks with more genes, where `genes` (a mask) are these components' own."""
        loadings = np.zeros((len(genes), len(self.offset)), self.loadings.dtype)
        loadings[genes] = self.loadings
        return Components(loadings, self.offset)

    def displace(self, block: Matrix) -> Array:
        """Differences between states, in component space."""
        # Sparse rows are summed in double precision, so that the order of genes leaves no trace.
        loadings = self.loadings.astype(np.float64) if sparse.issparse(block) else self.loadings
        return np.asarray(block @ loadings, np.float32)

    def place(self, block: Matrix) -> Array:
        """States, in component space."""
        return np.asarray(self.displace(block) - self.offset)


def are_coordinates(states: Array) -> bool:
    """States with negative values are no counts. Their scales mean something, so they are not scaled or logged."""
    return not states.min() >= 0


def fit_pca(
    sample: Array, n_components: int, *, unit_variance: bool = False, weight: Array | None = None
) -> Components:
    """Randomised subspace iteration. Genes are centred, and optionally scaled and weighted."""
    mean = sample.mean(axis=0)
    centred = sample - mean
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(sample))
    spread[spread <= 1e-5 * np.abs(mean)] = 0  # rounding error of a constant gene
    scale = (reciprocal(spread) if unit_variance else np.ones_like(spread)) * (1 if weight is None else weight)
    centred *= scale
    n_components = min(n_components, *sample.shape)
    n_vectors = min(n_components + _EXTRA_VECTORS, *sample.shape)
    # A start on the cells' side makes the result independent of the order of genes.
    scores = np.random.default_rng(0).standard_normal((len(sample), n_vectors), np.float32)
    for _ in range(_POWER_STEPS + 1):
        basis = linalg.qr(product(centred.T, scores, 256), mode="economic", check_finite=False)[0]
        scores = product(centred, basis)
    precise = scores.astype(np.float64)
    rotation = linalg.eigh(precise.T @ precise)[1][:, ::-1][:, :n_components]
    rotation *= np.where(((precise @ rotation) ** 3).sum(axis=0) < 0, -1, 1)
    loadings = (basis @ rotation * scale[:, None]).astype(np.float32)
    return Components(loadings, (mean.astype(np.float64) @ loadings).astype(np.float32))
