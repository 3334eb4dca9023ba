"""The empty droplets in a layer of counts."""

from functools import partial

import numpy as np

from ..core.base.counts import Totals, only_genes
from ..core.base.droplets import FEWEST, MOST_DEPTH, N_GENES, cell_depth, empty_droplets, may_have_droplets
from ..core.base.sparse_rows import stacked
from ..types import Array, Matrix
from .blocks import map_cells


def find_droplets(spliced: Matrix, sums: Totals, depth: Array, samples: list[Array]) -> Array:
    """A mask. `sums` are those of `spliced`, `depth` counts both kinds, and `samples` holds the cells of each."""
    empty, suspect = np.zeros(len(depth), bool), [cells for cells in samples if may_have_droplets(depth[cells])]
    # Demultiplexing leaves the droplets a label of their own, without any cells to compare them with.
    typical = cell_depth(depth)
    shallow = [cells for cells in samples if len(cells) >= FEWEST and cell_depth(depth[cells]) < MOST_DEPTH * typical]
    if suspect or shallow:
        genes = sums.per_gene >= np.sort(sums.per_gene)[-N_GENES:][0]
        counts = stacked(map_cells(partial(only_genes, genes=genes), spliced))
        for cells in suspect:
            empty[cells] = empty_droplets(counts[cells], depth[cells])
        if shallow:
            cells = np.concatenate(shallow)
            empty[cells] |= empty_droplets(counts, depth)[cells]
    return empty
