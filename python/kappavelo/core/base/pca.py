"""Principal components of a dense sample of cells, to be applied to any block."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from ...runtime.compiling import kernel
from ...runtime.threads import by_rows, in_place, product, summed_by_rows, transposed_product
from ...types import Array, Matrix
from .counts import is_sparse
from .sparse_rows import padded, times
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
        if not is_sparse(block):
            return np.asarray(block @ self.loadings, np.float32)
        # Sparse rows are summed in double precision, so that the order of genes leaves no trace.
        return times(block.tocsr(), padded(self.loadings.astype(np.float64)))[:, : len(self.offset)].astype(np.float32)

    def place(self, block: Matrix) -> Array:
        """States, in component space."""
        return np.asarray(self.displace(block) - self.offset)


def are_coordinates(states: Array) -> bool:
    """States with negative values are no counts. Their scales mean something, so they are not scaled or logged."""
    return not by_rows(lambda rows: rows.min(axis=1), states).min() >= 0


@kernel
def _add_powers(values: Array, origin: Array, sums: Array) -> None:
    first, second = sums[0], sums[1]
    for cell in range(len(values)):
        row = values[cell]
        for gene in range(len(row)):
            value = np.float64(row[gene]) - origin[gene]
            first[gene] += value
            second[gene] += value * value


def mean_and_spread(values: Array) -> tuple[Array, Array]:
    """Of each column, in one pass. What is constant but for rounding has no spread."""
    origin = values[0].astype(np.float64)

    def powers(rows: Array) -> Array:
        _add_powers(np.ascontiguousarray(rows, np.float32), origin, sums := np.zeros((2, len(origin))))
        return sums

    shift, square = summed_by_rows(powers, values) / len(values)
    mean, spread = origin + shift, np.sqrt(np.maximum(square - shift**2, 0))
    return mean.astype(values.dtype), np.where(spread > 1e-5 * np.abs(mean), spread, 0).astype(values.dtype)


def _there_and_back(basis: Array, rows: Array) -> Array:
    return np.asarray((rows @ basis).T @ rows)


def fit_pca(
    sample: Array,
    n_components: int,
    *,
    unit_variance: bool = False,
    weight: Array | None = None,
    overwrite: bool = False,
) -> Components:
    """Randomised subspace iteration. Genes are centred (in place, with `overwrite`), and may be scaled and weighted."""
    mean, spread = mean_and_spread(sample)
    in_place(lambda rows: np.subtract(rows, mean, out=rows), sample := sample if overwrite else sample.copy())
    scale = (reciprocal(spread) if unit_variance else np.sign(spread)) * (1 if weight is None else weight)
    scale = scale[:, None].astype(sample.dtype)
    n_components = min(n_components, *sample.shape)
    n_vectors = min(n_components + _EXTRA_VECTORS, *sample.shape)

    def basis_of(spanned: Array) -> Array:
        return np.asarray(scale * linalg.qr(scale * spanned.T, mode="economic", check_finite=False)[0])

    # A start on the cells' side makes the result independent of the order of genes.
    start = np.random.default_rng(0).standard_normal((len(sample), n_vectors), np.float32)
    basis = basis_of(transposed_product(start, sample))
    for _ in range(_POWER_STEPS):
        basis = basis_of(summed_by_rows(partial(_there_and_back, basis), sample))
    precise = product(sample, basis).astype(np.float64)
    rotation = linalg.eigh(precise.T @ precise)[1][:, ::-1][:, :n_components]
    rotation *= np.where(np.einsum("ij,ij,ij->j", *[precise @ rotation] * 3) < 0, -1, 1)
    loadings = (basis @ rotation).astype(np.float32)
    return Components(loadings, (mean.astype(np.float64) @ loadings).astype(np.float32))
