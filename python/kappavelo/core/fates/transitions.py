"""One step of a random walk over all cells, for other tools."""

import numpy as np

from ...runtime.threads import in_threads, spans
from ...types import Array, Sparse
from ..base.neighbors import Neighbors
from ..base.vectors import reciprocal, row_shares, unit
from .walk import DRIFT


def transition_matrix(points: Array, velocity: Array, others: Neighbors, usable: Array) -> Sparse:
    """By the cosine between the velocity and the way to each neighbour, or to a cell whose neighbour this one is.

    With one-way links or a stronger drift, a walk never leaves the ends, and solvers fail on it.
    """
    heading = unit(velocity)

    def weights(cells: slice) -> Array:
        offsets = points[others.index[cells]] - points[cells, None]
        along = (offsets @ heading[cells, :, None])[..., 0]
        back = -np.einsum("ijk,ijk->ij", offsets, heading[others.index[cells]])
        cosines = np.stack([along, back]) * reciprocal(np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets)))
        return np.asarray(np.exp(DRIFT * cosines))

    there, back = np.concatenate(in_threads(weights, spans(len(points), 1024)), axis=1)
    links = others.graph(there).maximum(others.graph(back * usable[:, None]).T)
    links.sort_indices()
    return row_shares(links)
