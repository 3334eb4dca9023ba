"""One step of a random walk over all cells, for other tools."""

import numpy as np

from ...runtime.threads import by_rows, in_threads, spans
from ...types import Array, Sparse
from ..base.neighbors import Neighbors
from ..base.vectors import reciprocal, row_shares, unit
from .walk import DRIFT


def transition_matrix(points: Array, velocity: Array, others: Neighbors, usable: Array) -> Sparse:
    """By the cosine between the velocity and the way to each neighbour, or to a cell whose neighbour this one is.

    With one-way links or a stronger drift, a walk never leaves the ends, and solvers fail on it.
    """
    heading, (there, back) = by_rows(unit, velocity), np.empty((2, *others.index.shape), np.float32)

    def weigh(cells: slice) -> None:
        near = others.index[cells]
        offsets = points.take(near, axis=0)
        offsets -= points[cells, None]
        per_length = DRIFT * reciprocal(np.sqrt(np.vecdot(offsets, offsets)))
        there[cells] = np.exp(per_length * np.matvec(offsets, heading[cells]))
        back[cells] = np.exp(-per_length * np.vecdot(offsets, heading.take(near, axis=0))) * usable[cells, None]

    in_threads(weigh, spans(len(points), 256))
    return others.both_ways(there, back, row_shares)
