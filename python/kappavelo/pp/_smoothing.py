"""From counts to the smoothed layers `Ms` and `Mu`."""

from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData

from ..core.base.counts import as_counts, scaled_rows, totals
from ..core.base.neighbors import nearest_cells, pool, scanpy_graphs
from ..core.base.pca import SAMPLE_CELLS, Components, fit_pca
from ..core.base.vectors import reciprocal
from ..data import checks, slots
from ..data.blocks import is_lazy, new_layer, per_cell, shuffled_cells, take_cells, working
from ..data.lookup import count_scale, stored_neighbors, usable_cells
from ..data.presets import settings
from ..errors import InputError
from ..types import Array, Sparse

MAX_NEIGHBORS = 500


def normalize(adata: AnnData, *, n_threads: int | None = None) -> None:
    """Write `obs["velocity_size_factor"]`: each cell's spliced and unspliced total over the median one.

    A cell without spliced counts gets 0, and takes no part in later steps.
    """
    with working("Normalising", n_threads):
        spliced, unspliced = (sums.per_cell for sums in checks.count_totals(adata))
    checks.check_enough_cells(int(np.count_nonzero(spliced)))
    total = np.where(spliced > 0, spliced + unspliced, 0)
    adata.obs[slots.SIZE_FACTOR] = total / np.median(total[total > 0])


def _stabilised(block: Any, scale: Array, *, genes: Array, preset: str) -> Sparse:
    if preset == "paper":
        return scaled_rows(block, scale, genes)
    # Spliced depth alone, so that the unspliced share does not place cells. The root evens out counting noise.
    return scaled_rows(block, reciprocal(totals(block).per_cell), genes).sqrt()


def _place(block: Any, scale: Array, *, components: Components, transform: Any) -> Array:
    return components.place(transform(block, scale))


def pca(adata: AnnData, *, preset: str = "default", n_pcs: int | None = None, n_threads: int | None = None) -> None:
    """Write `obsm["kappavelo_pcs"]`: principal components of the variable genes' spliced counts.

    By default 30 of their square roots; with `preset="paper"`, 15 of the counts at unit variance.
    """
    checks.check_number("n_pcs", n_pcs, 1, 200, whole=True)
    n_pcs, scale, spliced = n_pcs or settings(preset).n_pcs, count_scale(adata), checks.count_layers(adata)[0]
    genes = np.flatnonzero(np.broadcast_to(adata.var.get(slots.VARIABLE, True), adata.n_vars))
    transform = partial(_stabilised, genes=genes, preset=preset)
    with working("Principal components", n_threads):
        sample = take_cells(spliced, shuffled_cells(spliced, scale > 0)[:SAMPLE_CELLS], transform, scale)
        components = fit_pca(sample, n_pcs, unit_variance=preset == "paper")
        adata.obsm[slots.COUNT_PCS] = per_cell(
            partial(_place, components=components, transform=transform), spliced, scale
        )
    slots.note_parameters(adata, n_pcs=n_pcs)


def neighbors(
    adata: AnnData,
    *,
    n_neighbors: int | None = None,
    use_rep: str | None = None,
    batch_key: str | None = None,
    n_threads: int | None = None,
) -> None:
    """Write a neighbour graph in scanpy's form: `obsp["distances", "connectivities"]`, `uns["neighbors"]`.

    Parameters
    ----------
    n_neighbors
        The cell itself included. By default 30, or the root of the number of cells if that is less.
    use_rep
        The entry of `obsm` to search in, such as an integrated embedding. By default that of `pca`.
    batch_key
        A column of `obs`. Cells then have neighbours in their own batch only.
    """
    checks.check_number("n_neighbors", n_neighbors, 3, MAX_NEIGHBORS, whole=True)
    usable = usable_cells(adata)
    batch = checks.batch_codes(adata, batch_key, usable)
    if use_rep is None:
        slots.require(adata, "obsm", slots.COUNT_PCS, "Run kv.pp.pca() first, or give use_rep.")
    points = checks.coordinates(adata, use_rep or slots.COUNT_PCS)
    if not np.isfinite(points[usable]).all():
        raise InputError(
            f"obsm[{use_rep!r}] holds NaN or infinite values. Remove those cells, or use another embedding."
        )
    k = n_neighbors or int(min(30, np.sqrt(usable.sum() / (batch.max() + 1))))
    with working("Finding neighbours", n_threads):
        found = nearest_cells(np.nan_to_num(points), k, usable, batch)
    adata.obsp[slots.DISTANCES], adata.obsp[slots.CONNECTIVITIES] = scanpy_graphs(found)
    parameters = {
        "n_neighbors": found.index.shape[1],
        "method": "gauss",
        "metric": "euclidean",
        "use_rep": use_rep or slots.COUNT_PCS,
    }
    adata.uns[slots.NEIGHBORS] = {
        "connectivities_key": slots.CONNECTIVITIES,
        "distances_key": slots.DISTANCES,
        "params": parameters | ({} if batch_key is None else {"batch_key": batch_key}),
    }
    slots.note_parameters(adata, n_neighbors=found.index.shape[1], use_rep=use_rep, batch_key=batch_key)


def smooth(adata: AnnData, *, average: bool = True, lazy: bool = False, n_threads: int | None = None) -> None:
    """Write `layers["Ms", "Mu"]`: normalised counts, averaged over neighbours unless `average=False`.

    With `lazy=True`, or counts that are Dask arrays, the layers are Dask arrays.
    """
    scale = count_scale(adata)
    members = stored_neighbors(adata).index if average else np.arange(adata.n_obs, dtype=np.int32)[:, None]
    with working("Smoothing", n_threads):
        for name, counts in zip((slots.MS, slots.MU), checks.count_layers(adata), strict=True):
            if lazy or is_lazy(counts):
                from ..data.lazy import smoothed

                adata.layers[name] = smoothed(counts, scale, members)
            else:
                adata.layers[name] = new_layer(partial(pool, as_counts(counts), scale), members, n_genes=adata.n_vars)
    slots.note_parameters(adata, smooth=average)
