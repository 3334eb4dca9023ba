"""Sums, gene variability and column selection on blocks of sparse counts."""

from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np
from scipy import sparse

from ...runtime.compiling import kernel
from ...types import Array, Matrix, Sparse

OVERDISPERSION = 100.0
BURSTING = 0.1  # a cell's variance beyond Poisson, relative to the squared mean
_DEPTH_BINS = 128


def is_sparse(values: object) -> TypeGuard[Sparse]:
    return bool(sparse.issparse(values))


def as_counts(block: Matrix) -> Sparse:
    """A block of any matrix class as float32 CSR with each entry stored once."""
    counts = sparse.csr_matrix(block, dtype=np.float32)
    if not counts.has_canonical_format:
        counts = counts.copy()
        counts.sum_duplicates()
    return counts


@dataclass(frozen=True)
class Totals:
    """Sums of one layer. `lowest` is NaN if any value is."""

    per_cell: Array
    per_gene: Array
    gene_max: Array
    lowest: float

    @classmethod
    def join(cls, blocks: list[Totals]) -> Totals:
        return cls(
            np.concatenate([block.per_cell for block in blocks]),
            np.sum([block.per_gene for block in blocks], axis=0),
            np.max([block.gene_max for block in blocks], axis=0),
            float(np.min([block.lowest for block in blocks])),
        )


@kernel
def _add_totals(indptr: Array, genes: Array, values: Array, per_cell: Array, per_gene: Array, gene_max: Array) -> None:
    for cell in range(len(per_cell)):
        total = 0.0
        for entry in range(indptr[cell], indptr[cell + 1]):
            gene, value = genes[entry], values[entry]
            total += value
            per_gene[gene] += value
            gene_max[gene] = max(gene_max[gene], value)
        per_cell[cell] = total


def totals(block: Matrix, counted: Array | None = None) -> Totals:
    """Of the `counted` cells (a mask)."""
    counts = as_counts(block) if counted is None else scaled_rows(block, counted)
    n_cells, n_genes = counts.shape
    sums = np.zeros(n_cells), np.zeros(n_genes), np.zeros(n_genes, np.float32)
    _add_totals(counts.indptr, counts.indices, counts.data, *sums)
    return Totals(*sums, float(counts.data.min(initial=0)))


def looks_logged(block: Matrix) -> bool:
    """Small fractional values that repeat within a cell: whole counts, transformed.

    Counts that a quantifier shared out between genes are fractional too, but many stay whole.
    """
    counts = as_counts(block)
    values = counts.data[counts.data > 0]
    fractions = values[values != np.round(values)].astype(np.float64)
    if not len(fractions) or values.max() > 20:
        return False
    # In base 2, the commonest count stays whole. Rounding of the larger ones would hide what they were.
    for undone in (np.exp2(fractions), np.exp(fractions), 10**fractions):
        if len(small := undone[undone < 50]) and np.mean(np.abs(small - np.round(small)) < 0.03) > 0.99:
            return True
    if len(fractions) < 0.95 * len(values):
        return False
    distinct = sum(len(np.unique(cell)) for cell in np.split(counts.data, counts.indptr[1:-1]))
    return bool(distinct < 0.9 * counts.nnz)


@kernel
def _residual(count: float, expected: float, clip: float) -> float:
    return float(min(max((count - expected) / np.sqrt(expected + expected * expected / OVERDISPERSION), -clip), clip))


@kernel
def _add_nonzero_residuals(
    indptr: Array, genes: Array, values: Array, depth: Array, share: Array, clip: float, sums: Array
) -> None:
    for cell in range(len(depth)):
        for entry in range(indptr[cell], indptr[cell + 1]):
            gene = genes[entry]
            if values[entry] > 0 and depth[cell] > 0:
                expected = depth[cell] * share[gene]
                seen, zero = _residual(values[entry], expected, clip), _residual(0.0, expected, clip)
                sums[gene, 0] += seen - zero
                sums[gene, 1] += seen * seen - zero * zero


@kernel
def _add_zero_residuals(depth: Array, n_cells: Array, share: Array, clip: float, sums: Array) -> None:
    for gene in range(len(share)):
        for level in range(len(depth) if share[gene] > 0 else 0):
            zero = _residual(0.0, depth[level] * share[gene], clip)
            sums[gene, 0] += n_cells[level] * zero
            sums[gene, 1] += n_cells[level] * zero * zero


@dataclass(frozen=True)
class PearsonResiduals:
    """Variance of analytic Pearson residuals, without the residual matrix.

    Every entry first counts as a zero, which depends on the cell's depth alone and so is summed
    over a few depth bins. Blocks then correct for the entries that are not zero.
    """

    share: Array
    clip: float

    @classmethod
    def of(cls, sums: Totals) -> PearsonResiduals:
        return cls(sums.per_gene / sums.per_gene.sum(), float(np.sqrt(np.count_nonzero(sums.per_cell))))

    def correction(self, block: Matrix, depth: Array) -> Array:
        counts, sums = as_counts(block), np.zeros((len(self.share), 2))
        _add_nonzero_residuals(counts.indptr, counts.indices, counts.data, depth, self.share, self.clip, sums)
        return sums

    def variance(self, corrections: list[Array], depth: Array) -> Array:
        depth = depth[depth > 0]
        n_cells, edges = np.histogram(np.log(depth), _DEPTH_BINS)
        level = np.histogram(np.log(depth), edges, weights=depth)[0][n_cells > 0] / n_cells[n_cells > 0]
        sums = np.sum(corrections, axis=0)
        _add_zero_residuals(level, n_cells[n_cells > 0], self.share, self.clip, sums)
        mean, mean_square = sums.T / len(depth)
        return np.asarray(mean_square - mean**2)


def fingerprints(block: Matrix, genes: Array | None = None) -> Array:
    """A pseudo-random number for each row that depends on its values but not on their order.

    Only `genes` (a mask) count. Sampling by it makes results independent of the order and the names of cells and genes.
    """
    values: Any = as_counts(block) if sparse.issparse(block) else np.asarray(block, np.float32)
    counted = np.ones(values.shape[1], bool) if genes is None else genes
    squares = values.power(2) if sparse.issparse(values) else np.square(values)
    mixed = np.zeros(values.shape[0], np.uint64)
    for moment in (values, squares):
        sums = moment @ counted.astype(float) if sparse.issparse(moment) else moment.sum(1, np.float64, where=counted)
        mixed = (mixed ^ sums.astype(np.float32).view(np.uint32)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed * np.uint64(0xBF58476D1CE4E5B9)


def tie_breakers(block: Matrix, *, gene_totals: Array) -> Array:
    """Unlike a fingerprint, it tells which gene has which count. A gene is known by its total, wherever it stands."""
    bits = gene_totals.astype(np.float32).view(np.uint32) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(as_counts(block) @ (bits >> np.uint64(40)).astype(np.float64))


def scaled_rows(block: Matrix, scale: Array, genes: Array | None = None) -> Sparse:
    """The counts of `genes`, with each cell multiplied by its `scale`."""
    counts = as_counts(block)
    if genes is not None and len(genes) < counts.shape[1]:
        counts = counts[:, genes]
    values = counts.data * np.repeat(scale.astype(np.float32), np.diff(counts.indptr))
    return sparse.csr_matrix((values, counts.indices, counts.indptr), counts.shape)
