"""The empty droplets in a layer of counts."""

from functools import partial

import numpy as np
from scipy import sparse

from ..core.base.counts import Totals, as_counts
from ..core.base.droplets import FEWEST, MOST_DEPTH, N_GENES, cell_depth, empty_droplets, may_have_droplets
from ..types import Array, Matrix, Sparse
from .blocks import map_cells


def _columns(block: Matrix, *, genes: Array) -> Sparse:
    return as_counts(block)[:, genes]


def find_droplets(spliced: Matrix, sums: Totals, depth: Array, samples: list[Array]) -> Array:
    """A mask. `sums` are those of `spliced`, `depth` counts both kinds, and `samples` holds the cells of each."""
    empty, suspect = np.zeros(len(depth), bool), [cells for cells in samples if may_have_droplets(depth[cells])]
    # Demultiplexing leaves the droplets a label of their own, without any cells to compare them with.
    typical = cell_depth(depth)
    shallow = [cells for cells in samples if len(cells) >= FEWEST and cell_depth(depth[cells]) < MOST_DEPTH * typical]
    if suspect or shallow:
        genes = np.flatnonzero(sums.per_gene >= np.sort(sums.per_gene)[-N_GENES:][0])
        counts = sparse.vstack(map_cells(partial(_columns, genes=genes), spliced), "csr")
        for cells in suspect:
            empty[cells] = empty_droplets(counts[cells], depth[cells])
        if shallow:
            cells = np.concatenate(shallow)
            empty[cells] |= empty_droplets(counts, depth)[cells]
    return empty
