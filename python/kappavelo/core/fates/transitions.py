"""One step of a random walk over all cells, for other tools."""

import numpy as np

from ...types import Array, Sparse
from ..base.neighbors import Neighbors
from ..base.sparse_rows import with_values
from ..base.vectors import dots, lengths, reciprocal, row_shares, unit
from .walk import DRIFT


def transition_matrix(points: Array, velocity: Array, others: Neighbors, usable: Array) -> Sparse:
    """By the cosine between the velocity and the way to each neighbour, or to a cell whose neighbour this one is.

    With one-way links or a stronger drift, a walk never leaves the ends, and solvers fail on it.
    """

    def weigh(links: Sparse, cells: slice) -> Sparse:
        n_links = np.diff(links.indptr)
        offsets = points.take(links.indices, axis=0)
        offsets -= points[cells].repeat(n_links, axis=0)
        cosines = dots(offsets, unit(velocity[cells]).repeat(n_links, axis=0)) * reciprocal(lengths(offsets))
        return row_shares(with_values(links, np.exp(DRIFT * cosines)))

    there, back = (np.broadcast_to(linked, others.index.shape) for linked in (True, usable[:, None]))
    return others.both_ways(there, back, weigh)
