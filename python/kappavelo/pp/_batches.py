"""Putting batches on one scale, and finding which of them move alike."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from ..core.batches.areas import find_cohorts
from ..core.batches.bulk import find_patches, group_means, on_shared_axes
from ..core.batches.capture import Capture
from ..core.flow.verdict import FEWEST_CELLS
from ..data import batches, checks, slots
from ..data.blocks import shuffled_cells
from ..data.counts import count_layers
from ..data.genes import kept_genes
from ..data.lookup import usable_cells
from ..runtime.progress import log
from ..runtime.threads import in_threads
from ..types import Array

_MOST_PATCHES, _CELLS_PER_PATCH = 40, 30
# Of the logs of a batch's capture of spliced counts. Less than this does not move a cell among its neighbours.
_NOTICEABLE_VARIANCE = 0.04**2


def match_batches(adata: AnnData, batch: Array, names: pd.Index, key: str) -> bool:
    """Cells are compared in `obsm[key]`. Returns whether the batches capture spliced genes differently."""
    usable, genes = usable_cells(adata), kept_genes(adata)
    cells = shuffled_cells(count_layers(adata)[0], usable, genes)
    n_patches = int(np.clip(len(cells) // _CELLS_PER_PATCH, 2, _MOST_PATCHES))
    points = on_shared_axes(np.nan_to_num(checks.coordinates(adata, key)), batch, cells)
    patch = find_patches(points, n_patches, cells)
    bulk = batches.summed(adata, genes, batch, patch)
    s, u = in_threads(partial(Capture.of, bulk=bulk), [bulk.spliced, bulk.unspliced])
    (per_s, variance), (per_u, _) = s.technical(bulk), u.technical(bulk)
    matched = replace(bulk, spliced=bulk.spliced / per_s[:, None], unspliced=bulk.unspliced / per_u[:, None])
    cohort = find_cohorts(matched, group_means(points, patch, patch.max() + 1), checks.MIN_CELLS)
    n_cells = bulk.n_cells.sum(axis=1)
    table = pd.DataFrame({"n_cells": n_cells.astype(int), "cohort": cohort + 1}, names)
    # A batch that hardly meets another cannot be measured against one.
    met = np.where(bulk.n_cells @ bulk.mixing >= FEWEST_CELLS, 1, np.nan)
    adata.obs[slots.BATCH] = batch
    slots.record(adata).update(
        batches=table.assign(unspliced_capture=met * u.overall / s.overall, gene_spread=met * np.sqrt(variance)),
        capture={"genes": np.asarray(adata.var_names[genes], object), "spliced": per_s, "unspliced": per_u},
    )
    if cohort.any():
        log.warning(
            "These batches do not move as %r does, so they get their own neighbours and arrows: %s.",
            names[0],
            slots.listing(names[cohort > 0]),
        )
    return bool(np.average(variance, weights=n_cells) > _NOTICEABLE_VARIANCE)
