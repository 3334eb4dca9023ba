"""Linear systems of a graph's Laplacian."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg, splu, spsolve

from ...runtime.compiling import kernel
from ...types import Array, Sparse

_MOST_ITERATIONS = 2000
_WEAK = 1e-3  # an edge that was cut


@kernel
def _find_clumps(indptr: Array, heads: Array, weights: Array, clump: Array) -> int:
    """A cell whose neighbours are all free starts a clump with them. Each other cell joins a neighbour's."""
    n_clumps = 0
    for cell in range(len(clump)):
        edges, is_free = range(indptr[cell], indptr[cell + 1]), clump[cell] < 0
        for edge in edges:
            is_free &= clump[heads[edge]] < 0 or weights[edge] < _WEAK
            if not is_free:
                break
        if is_free:
            clump[cell] = n_clumps
            for edge in edges:
                if weights[edge] >= _WEAK:
                    clump[heads[edge]] = n_clumps
            n_clumps += 1
    started = clump.copy()
    for cell in range(len(clump)):
        for edge in range(indptr[cell], indptr[cell + 1]):
            if clump[cell] < 0 and weights[edge] >= _WEAK:
                clump[cell] = started[heads[edge]]
    return n_clumps


def solve(weights: Sparse, diagonal: Array, right: Array) -> Array:
    """x in `(diag(diagonal) - weights) @ x = right`, by conjugate gradients.

    Alone, they pass news along a lineage by one edge a step. So each step also solves the system for clumps of cells.
    """
    clump = np.full(n_cells := len(diagonal), -1, np.int32)
    n_clumps = _find_clumps(weights.indptr, weights.indices, weights.data, clump)
    members = sparse.csr_matrix((np.ones(n_cells), clump, np.arange(n_cells + 1)), (n_cells, n_clumps))
    coarse = splu((sparse.diags(np.bincount(clump, diagonal)) - members.T.tocsr() @ weights @ members).tocsc())

    def system(values: Array) -> Array:
        return np.asarray(diagonal * values - weights @ values)

    def guess(residual: Array) -> Array:
        return np.asarray(residual / diagonal + coarse.solve(np.bincount(clump, residual))[clump])

    operator, preconditioner = (LinearOperator(weights.shape, one, dtype=float) for one in (system, guess))
    values, unfinished = cg(operator, right, rtol=1e-6, maxiter=_MOST_ITERATIONS, M=preconditioner)
    return np.asarray(spsolve((sparse.diags(diagonal) - weights).tocsc(), right) if unfinished else values)
