"""Sums, gene variability and column selection on blocks of sparse counts."""

from dataclasses import dataclass
from typing import TypeGuard

import numpy as np
from scipy import sparse

from ...runtime.compiling import kernel
from ...types import Array, Matrix, Sparse
from .sparse_rows import csr, in_order, with_values

type Real = float | np.float32

OVERDISPERSION = 100.0
BURSTING = 0.1  # a cell's variance beyond Poisson, relative to the squared mean
_DEPTH_BINS = 128


def is_sparse(values: object) -> TypeGuard[Sparse]:
    return bool(sparse.issparse(values))


def as_counts(block: Matrix) -> Sparse:
    """A block of any matrix class as float32 CSR with each entry stored once."""
    counts: Sparse = block if sparse.isspmatrix_csr(block) else sparse.csr_matrix(block, dtype=np.float32)
    if not counts.has_canonical_format:
        counts = with_values(counts, counts.data.astype(np.float32)).copy()
        counts.sum_duplicates()
    return counts if counts.dtype == np.float32 else in_order(with_values(counts, counts.data.astype(np.float32)))


@kernel
def _keep_entries(
    indptr: Array, genes: Array, values: Array, place: Array, starts: Array, at: Array, kept: Array
) -> None:
    n_kept = np.uint64(0)
    for cell in range(len(indptr) - 1):
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            # Written in any case, and overwritten if it is not wanted: a branch would cost more.
            at[n_kept] = gene = place[np.uint32(genes[entry])]
            kept[n_kept] = values[entry]
            n_kept += np.uint64(gene >= 0)
        starts[cell + 1] = n_kept


def only_genes(block: Matrix, genes: Array) -> Sparse:
    """The counts of `genes`, which is a mask. With all of them, it may be the block itself."""
    counts = as_counts(block)
    if genes.all():
        return counts
    place = np.where(genes, np.cumsum(genes) - 1, -1).astype(np.int32)
    starts, at, kept = np.zeros_like(counts.indptr), np.empty_like(counts.indices), np.empty_like(counts.data)
    _keep_entries(counts.indptr, counts.indices, counts.data, place, starts, at, kept)
    for entries in (at, kept):
        entries.resize(starts[-1], refcheck=False)
    return in_order(csr(kept, at, starts, int(genes.sum())))


def cell_totals(block: Matrix) -> Array:
    return np.asarray(_moments_of(as_counts(block), None)[0])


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
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            gene, value = np.uint32(genes[entry]), values[entry]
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
def _residual(count: Real, expected: Real, clip: Real) -> Real:
    spread = np.sqrt(expected + expected * expected * np.float32(1 / OVERDISPERSION))
    return min(max((count - expected) * (np.float32(1) / spread), -clip), clip)


@kernel
def _add_nonzero_residuals(
    indptr: Array, genes: Array, values: Array, depth: Array, share: Array, clip: Real, sums: Array, scratch: Array
) -> None:
    """Three loops, so that the middle one, with its roots and divisions, runs on vectors."""
    first, second, nothing = scratch[0], scratch[1], np.float32(0)
    for cell in range(len(depth)):
        own, counts = genes[indptr[cell] : indptr[cell + 1]], values[indptr[cell] : indptr[cell + 1]]
        for entry in range(len(own)):
            first[entry] = depth[cell] * share[np.uint32(own[entry])]
        for entry in range(len(own)):
            expected = first[entry]
            seen, zero = _residual(counts[entry], expected, clip), _residual(nothing, expected, clip)
            first[entry] = seen - zero if expected > 0 else nothing
            second[entry] = seen * seen - zero * zero if expected > 0 else nothing
        for entry in range(len(own)):
            sums[np.uint32(own[entry]), 0] += first[entry]
            sums[np.uint32(own[entry]), 1] += second[entry]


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
        scratch, clip = np.empty((2, len(sums)), np.float32), np.float32(self.clip)
        _add_nonzero_residuals(counts.indptr, counts.indices, counts.data, depth, self.share, clip, sums, scratch)
        return sums

    def variance(self, corrections: list[Array], depth: Array) -> Array:
        depth = depth[depth > 0]
        n_cells, edges = np.histogram(np.log(depth), _DEPTH_BINS)
        level = np.histogram(np.log(depth), edges, weights=depth)[0][n_cells > 0] / n_cells[n_cells > 0]
        sums = np.sum(corrections, axis=0)
        _add_zero_residuals(level, n_cells[n_cells > 0], self.share, self.clip, sums)
        mean, mean_square = sums.T / len(depth)
        return np.asarray(mean_square - mean**2)


@kernel
def _add_moments(indptr: Array, values: Array, sums: Array) -> None:
    for cell in range(len(indptr) - 1):
        own, total, squares = values[indptr[cell] : indptr[cell + 1]], 0.0, 0.0
        for entry in range(len(own)):
            total += own[entry]
            squares += own[entry] * own[entry]
        sums[0, cell], sums[1, cell] = total, squares


def _moments_of(block: Matrix, genes: Array | None) -> Array:
    """Each row's sum, and its sum of squares."""
    if is_sparse(block):
        counts = as_counts(block) if genes is None else only_genes(block, genes)
        indptr, values = counts.indptr, counts.data
    else:
        rows = np.asarray(block, np.float32)
        rows = rows if genes is None else rows.compress(genes, axis=1)
        indptr, values = np.arange(len(rows) + 1) * rows.shape[1], rows.ravel()
    sums = np.empty((2, len(indptr) - 1))
    _add_moments(indptr, values, sums)
    return sums


def fingerprints(block: Matrix, genes: Array | None = None) -> Array:
    """A pseudo-random number for each row that depends on its values but not on their order.

    Only `genes` (a mask) count. Sampling by it makes results independent of the order and the names of cells and genes.
    """
    mixed = np.zeros(block.shape[0], np.uint64)
    for sums in _moments_of(block, genes):
        mixed = (mixed ^ sums.astype(np.float32).view(np.uint32)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed * np.uint64(0xBF58476D1CE4E5B9)


def tie_breakers(block: Matrix, *, gene_totals: Array) -> Array:
    """Unlike a fingerprint, it tells which gene has which count. A gene is known by its total, wherever it stands."""
    bits = gene_totals.astype(np.float32).view(np.uint32) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(as_counts(block) @ (bits >> np.uint64(40)).astype(np.float64))


def scaled_rows(block: Matrix, scale: Array) -> Sparse:
    """The counts, with each cell multiplied by its `scale`. They share their indices with the block."""
    counts = as_counts(block)
    values = np.repeat(scale.astype(np.float32), np.diff(counts.indptr))
    return in_order(with_values(counts, np.multiply(values, counts.data, out=values)))
