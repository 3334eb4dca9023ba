"""Means of counts over neighbours, from a form of the counts that is small and quick to add up."""

from dataclasses import dataclass

import numpy as np

from ...runtime.compiling import kernel, ordered_kernel
from ...types import Array, Matrix, Sparse
from .counts import as_counts
from .sparse_rows import csr

_LARGEST = 15  # that half a byte holds


@kernel
def _pack(indptr: Array, genes: Array, values: Array, halves: Array, starts: Array, at: Array, rest: Array) -> None:
    width, n_rest = halves.shape[1], np.uint64(0)
    counts = np.zeros(2 * width, np.uint8)
    low, high = counts[:width], counts[width:]
    for cell in range(len(halves)):
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            gene, value = genes[entry], values[entry]
            small = np.int32(value) & _LARGEST
            fits = np.float32(small) == value
            counts[np.uint32(gene)] = small * fits
            at[n_rest], rest[n_rest] = gene, value
            n_rest += np.uint64(not fits)
        starts[cell + 1], row = n_rest, halves[cell]
        for gene in range(width):
            row[gene], low[gene], high[gene] = low[gene] | high[gene] << 4, 0, 0


def pack(block: Matrix, halves: Array) -> Sparse:
    """Fills the block's rows of `PackedCounts.halves`, and returns its `rest`."""
    counts = as_counts(block)
    starts, at, rest = np.zeros_like(counts.indptr), np.empty_like(counts.indices), np.empty_like(counts.data)
    _pack(counts.indptr, counts.indices, counts.data, halves, starts, at, rest)
    return csr(rest[: starts[-1]].copy(), at[: starts[-1]].copy(), starts, counts.shape[1])


@ordered_kernel
def _add_halves(halves: Array, members: Array, scale: Array, pooled: Array) -> None:
    width, k, bits = halves.shape[1], members.shape[1], np.uint8(_LARGEST)
    sums = np.zeros(2 * width, np.float32)
    low, high = sums[:width], sums[width:]
    for row in range(len(members)):
        # Three members at a time, which spares two of three trips to the sums.
        for first in range(0, k, 3):
            i, j, h = members[row, first], members[row, min(first + 1, k - 1)], members[row, min(first + 2, k - 1)]
            x, y, z = scale[i], scale[j] * np.float32(first + 1 < k), scale[h] * np.float32(first + 2 < k)
            a, b, c = halves[i], halves[j], halves[h]
            for gene in range(width):
                p, q, r = a[gene], b[gene], c[gene]
                # One term after the other, so that a gene's sum does not depend on where the gene stands.
                low[gene] = low[gene] + x * np.float32(p & bits) + y * np.float32(q & bits) + z * np.float32(r & bits)
                high[gene] = high[gene] + x * np.float32(p >> 4) + y * np.float32(q >> 4) + z * np.float32(r >> 4)
        target = pooled[row]
        for gene in range(len(target)):
            target[gene], sums[gene] = sums[gene], 0


@ordered_kernel
def _add_gained_halves(halves: Array, members: Array, scale: Array, batch: Array, gain: Array, pooled: Array) -> None:
    width, bits = halves.shape[1], np.uint8(_LARGEST)
    for row in range(len(members)):
        low, high = pooled[row, :width], pooled[row, width:]
        for cell in members[row]:
            weight, both = scale[cell], halves[cell]
            of_low, of_high = gain[batch[cell], :width], gain[batch[cell], width:]
            for gene in range(len(low)):
                low[gene] += weight * of_low[gene] * np.float32(both[gene] & bits)
            for gene in range(len(high)):
                high[gene] += weight * of_high[gene] * np.float32(both[gene] >> 4)


@ordered_kernel
def _add_rest(
    indptr: Array, genes: Array, values: Array, members: Array, scale: Array, batch: Array, gain: Array, pooled: Array
) -> None:
    for row in range(len(members)):
        target = pooled[row]
        for cell in members[row]:
            weight, gains = scale[cell], gain[batch[cell]]
            for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
                gene = np.uint32(genes[entry])
                target[gene] += weight * gains[gene] * values[entry]


@kernel
def _unpack(halves: Array, indptr: Array, genes: Array, values: Array, starts: Array, at: Array, found: Array) -> None:
    width, n_found = halves.shape[1], np.uint64(0)
    counts = np.empty(2 * width, np.float32)
    low, high = counts[:width], counts[width:]
    for cell in range(len(halves)):
        row = halves[cell]
        for gene in range(width):
            low[gene], high[gene] = row[gene] & _LARGEST, row[gene] >> 4
        for entry in range(indptr[cell], indptr[cell + 1]):
            counts[genes[entry]] = values[entry]
        for gene in range(len(counts)):
            at[n_found], found[n_found] = gene, counts[gene]
            n_found += np.uint64(counts[gene] != 0)
        starts[cell + 1] = n_found


@dataclass(frozen=True)
class Weights:
    """What counts are multiplied by: each cell's `scale`, and the `gain` (batches × genes) of its `batch`."""

    scale: Array
    batch: Array
    gain: Array

    def of_genes(self, genes: slice) -> Weights:
        return Weights(self.scale, self.batch, np.ascontiguousarray(self.gain[:, genes]))


@dataclass(frozen=True)
class PackedCounts:
    """Nearly all counts are whole and small. Those take half a byte each, zeros too; the `rest` are sparse.

    A byte of `halves` holds a gene of the first half in its low bits, and one of the second in its high bits.
    """

    halves: Array
    rest: Sparse

    @staticmethod
    def room_for(n_cells: int, n_genes: int) -> Array:
        return np.empty((n_cells, (n_genes + 1) // 2), np.uint8)

    @classmethod
    def of(cls, block: Matrix) -> PackedCounts:
        return cls(halves := cls.room_for(*block.shape), pack(block, halves))

    def rows(self, cells: Array) -> Sparse:
        """Their counts, unpacked."""
        halves, rest = self.halves[cells], self.rest[cells]
        room = 2 * np.count_nonzero(halves) + rest.nnz + 1
        starts, at, found = np.zeros(len(cells) + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
        _unpack(halves, rest.indptr, rest.indices, rest.data, starts, at, found)
        return csr(found[: starts[-1]], at[: starts[-1]], starts, rest.shape[1])

    def of_gene(self, gene: int) -> PackedCounts:
        is_high, byte = divmod(gene, self.halves.shape[1])
        return PackedCounts(self.halves[:, [byte]] >> 4 * int(is_high) & _LARGEST, self.rest[:, [gene]])

    def column(self, gene: int) -> Sparse:
        return self.of_gene(gene).rows(np.arange(len(self.halves)))

    def pool(self, weights: Weights, members: Array) -> Array:
        """For each row of `members`, the mean of those cells' weighted counts.

        A row whose first member has no scale, and so no counts, stays zero.
        """
        pooled, members = np.zeros((len(members), self.rest.shape[1]), np.float32), np.ascontiguousarray(members)
        scale, batch, gain = weights.scale, weights.batch, weights.gain
        if (gain == 1).all():
            _add_halves(self.halves, members, scale, pooled)
        else:
            _add_gained_halves(self.halves, members, scale, batch, gain, pooled)
        _add_rest(self.rest.indptr, self.rest.indices, self.rest.data, members, scale, batch, gain, pooled)
        pooled *= (np.float32(1 / members.shape[1]) * (scale[members[:, 0]] > 0))[:, None]
        return pooled
