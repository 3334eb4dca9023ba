"""CSR matrices by blocks of rows, without the copies that SciPy would make."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import lru_cache

import numpy as np
from scipy import sparse

from ...runtime.compiling import kernel
from ...runtime.threads import in_threads
from ...types import Array, Sparse

_VECTOR = 8  # values that the processor takes at once


@lru_cache(maxsize=32)
def _empty(n_rows: int, n_columns: int) -> Sparse:
    return sparse.csr_matrix((n_rows, n_columns))


def csr(values: Array, columns: Array, starts: Array, n_columns: int) -> Sparse:
    """Around the arrays as they are. SciPy's constructor is slow, and would copy a part of a larger array."""
    matrix = copy(_empty(len(starts) - 1, n_columns))
    kind = np.promote_types(columns.dtype, np.int32 if starts[-1] < 2**31 else np.int64)
    matrix.data, matrix.indices, matrix.indptr = values, *(one.astype(kind, copy=False) for one in (columns, starts))
    return matrix


def in_order(matrix: Sparse) -> Sparse:
    """Marks a matrix whose entries are sorted and stored once, which spares SciPy a look at each."""
    matrix.has_canonical_format = True
    return matrix


def with_values(matrix: Sparse, values: Array) -> Sparse:
    return csr(values, matrix.indices, matrix.indptr, matrix.shape[1])


def row_span(matrix: Sparse, rows: slice) -> Sparse:
    """A view, unless its entries are out of order: SciPy would sort those in place."""
    if not matrix.has_canonical_format:
        return matrix[rows]
    starts = matrix.indptr[rows.start : rows.stop + 1]
    entries = slice(starts[0], starts[-1])
    return in_order(csr(matrix.data[entries], matrix.indices[entries], starts - starts[0], matrix.shape[1]))


def from_blocks(block: Callable[[int], Sparse], sizes: Sequence[int], n_columns: int) -> Sparse:
    """One float32 matrix of the blocks of rows, which are in order and have `sizes` entries."""
    ends = np.cumsum(sizes, dtype=np.int64)
    values, columns = np.empty(ends[-1], np.float32), np.empty(ends[-1], sparse.get_index_dtype(maxval=ends[-1]))

    def fill(number: int) -> Array:
        rows, entries = block(number), slice(ends[number] - sizes[number], ends[number])
        values[entries], columns[entries] = rows.data, rows.indices
        return np.asarray(rows.indptr[1:] + entries.start)

    starts = np.concatenate([[0], *in_threads(fill, range(len(sizes)))])
    return in_order(csr(values, columns, starts, n_columns))


def stacked(blocks: Sequence[Sparse]) -> Sparse:
    return from_blocks(blocks.__getitem__, [block.nnz for block in blocks], blocks[0].shape[1])


@kernel
def _add_products(starts: Array, columns: Array, values: Array, table: Array, sums: Array) -> None:
    for row in range(len(sums)):
        total, at, by = sums[row], columns[starts[row] : starts[row + 1]], values[starts[row] : starts[row + 1]]
        # Four at a time, which spares three of four trips to `total`.
        for four in range(len(at) // 4):
            i = 4 * four
            a, b = table[np.uint32(at[i])], table[np.uint32(at[i + 1])]
            c, d = table[np.uint32(at[i + 2])], table[np.uint32(at[i + 3])]
            of_a, of_b, of_c, of_d = by[i], by[i + 1], by[i + 2], by[i + 3]
            for axis in range(len(total)):
                total[axis] += of_a * a[axis] + of_b * b[axis] + of_c * c[axis] + of_d * d[axis]
        for i in range(len(at) - len(at) % 4, len(at)):
            a, of_a = table[np.uint32(at[i])], by[i]
            for axis in range(len(total)):
                total[axis] += of_a * a[axis]


def times(matrix: Sparse, table: Array) -> Array:
    """`matrix @ table`, in the table's precision."""
    if table.ndim == 1:
        return np.asarray(matrix @ table)
    if 0 < table.shape[1] < _VECTOR // 2:
        return np.column_stack([matrix @ column for column in table.T])
    table = np.ascontiguousarray(table, np.result_type(table, np.float32))
    sums = np.zeros((matrix.shape[0], table.shape[1]), table.dtype)
    _add_products(matrix.indptr, matrix.indices, matrix.data.astype(table.dtype, copy=False), table, sums)
    return sums


def padded(table: Array, multiple: int = _VECTOR) -> Array:
    """With columns of zeros up to a `multiple`; by default the one that `times` is fastest on."""
    return np.ascontiguousarray(np.pad(table, [(0, 0), (0, -table.shape[1] % multiple)]))
