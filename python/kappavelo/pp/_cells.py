"""Barcodes that take no part: empty droplets, and cells whose unspliced reads were not counted."""

import numpy as np
import pandas as pd
from anndata import AnnData

from ..core.base.counts import Totals
from ..core.base.vectors import members
from ..data import slots
from ..data.droplets import find_droplets
from ..runtime.progress import log
from ..types import Array, Matrix

_EMPTY, _UNCOUNTED = "empty droplet", "no unspliced counts"
# Where a cell should have so many unspliced counts, having none is no chance.
_EXPECTED_UNSPLICED = 20


def _samples(adata: AnnData) -> list[Array]:
    """The cells of each. Samples have their own depth and their own ambient RNA."""
    key = slots.parameters(adata).get("batch_key", slots.SAMPLE)
    labels = pd.factorize(adata.obs[key])[0] if key in adata.obs else np.zeros(adata.n_obs)
    return members(labels)


def _uncounted(samples: list[Array], spliced: Array, unspliced: Array) -> Array:
    ratio = np.median(unspliced[unspliced > 0]) / np.median(spliced[spliced > 0])
    lacking = (unspliced == 0) & (ratio * spliced >= _EXPECTED_UNSPLICED)
    for cells in samples:
        lacking[cells] |= not unspliced[cells].any() and ratio * spliced[cells].sum() >= _EXPECTED_UNSPLICED
    return np.asarray(lacking & (spliced > 0))


def mark_left_out(adata: AnnData, spliced_layer: Matrix, spliced: Totals, unspliced: Totals) -> Array:
    """Returns a mask of the barcodes that take no part, and says why."""
    samples, s, u = _samples(adata), spliced.per_cell, unspliced.per_cell
    empty = find_droplets(spliced_layer, spliced, s + u, samples)
    uncounted = ~empty & _uncounted(samples, s * ~empty, u * ~empty)
    adata.obs = adata.obs.drop(columns=slots.LEFT_OUT, errors="ignore")
    if (empty | uncounted).any():
        adata.obs[slots.LEFT_OUT] = pd.Categorical.from_codes(empty + 2 * uncounted - 1, [_EMPTY, _UNCOUNTED])
    if empty.any():
        log.warning("%s of %s barcodes are empty droplets, and get no arrow.", f"{empty.sum():,}", f"{len(empty):,}")
    if uncounted.any():
        log.warning(
            "%s cells have no unspliced counts at all, and get no arrow. Check that their introns were counted.",
            f"{uncounted.sum():,}",
        )
    return np.asarray(empty | uncounted)
