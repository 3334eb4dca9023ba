"""Arithmetic on rows of vectors."""

import numpy as np
from scipy import sparse

from ...types import Array, Sparse


def reciprocal(values: Array) -> Array:
    """1 / values, and zero where they are zero or so near it that this would overflow."""
    result = np.zeros(np.shape(values), np.result_type(values, np.float32))
    np.divide(1, values, out=result, where=~(np.abs(values) < np.finfo(result.dtype).tiny))
    return result


def dots(left: Array, right: Array) -> Array:
    """Row by row."""
    return np.asarray(np.einsum("ij,ij->i", left, right))


def lengths(vectors: Array) -> Array:
    return np.asarray(np.sqrt(dots(vectors, vectors)))


def unit(vectors: Array) -> Array:
    """Rows of length one; zero rows stay zero."""
    return np.asarray(vectors * reciprocal(lengths(vectors))[:, None])


def membership(group: Array, n_groups: int) -> Sparse:
    """Rows × groups, and a row of zeros for -1. Times a table, it picks each row's group; transposed, it sums them."""
    rows = np.flatnonzero(group >= 0)
    return sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, group[rows])), (len(group), n_groups))


def members(group: Array) -> list[Array]:
    """The rows of each group that occurs, from the lowest."""
    order = np.argsort(group, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(group[order])) + 1)


def row_shares(weights: Sparse) -> Sparse:
    """Sparse rows that sum to 1."""
    shares = weights.copy()
    shares.data /= np.repeat(np.ravel(shares.sum(axis=1)), np.diff(shares.indptr))
    return shares
