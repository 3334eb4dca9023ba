"""From counts to the smoothed layers `Ms` and `Mu`."""

from collections.abc import Callable
from functools import partial

import numpy as np
from anndata import AnnData

from ..core.base.counts import as_counts, cell_totals, only_genes, scaled_rows
from ..core.base.neighbors import nearest_cells, scanpy_graphs
from ..core.base.pca import SAMPLE_CELLS, Components, fit_pca
from ..core.base.vectors import reciprocal
from ..data import batches, checks, slots
from ..data.blocks import is_lazy, new_layer, packed, per_cell, shuffled_cells, take_cells, working
from ..data.cache import CellCache
from ..data.counts import COUNT_LAYERS, count_layers
from ..data.expression import fill_x
from ..data.genes import flow_genes
from ..data.lookup import count_scale, counted_cells, usable_cells
from ..data.presets import Preset, preset_named
from ..errors import InputError
from ..runtime.progress import log, step
from ..types import Array, Matrix, PresetName, Sparse
from ._batches import match_batches

MAX_NEIGHBORS = 500


def normalize(adata: AnnData, *, n_threads: int | None = None) -> None:
    """Find each cell's size factor: its spliced and unspliced total over that of the median cell.

    The counts stay as they are.

    Parameters
    ----------
    adata
        Raw counts in the layers `spliced` and `unspliced`.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `obs["velocity_size_factor"]`. A cell without spliced counts, or one that `select_genes` left out, gets 0 and
    takes no part in later steps.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.counts(n_cells=400, n_genes=150)
    >>> kv.pp.normalize(adata)
    >>> float(adata.obs["velocity_size_factor"].median().round(3))
    1.0
    """
    with working("Normalising", n_threads):
        spliced, unspliced = (per_cell(cell_totals, layer) for layer in count_layers(adata))
    counted = counted_cells(adata)
    total = np.where((spliced > 0) & counted, spliced + unspliced, 0)
    checks.check_enough_cells(int(np.count_nonzero(total)))
    adata.obs[slots.SIZE_FACTOR] = total / np.median(total[total > 0])
    if n_without := np.sum((spliced == 0) & counted):
        log.warning("Cells without spliced counts get no arrow: %d of %d.", n_without, adata.n_obs)


def expression(adata: AnnData, *, n_threads: int | None = None) -> None:
    """Fill an empty `X`, which scanpy, scVelo and CellRank need. No step of kappavelo reads it.

    Parameters
    ----------
    adata
        After `normalize`.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `X`: the spliced counts over each cell's size factor, not logged. An `X` that is there already stays, and with
    lazy layers it stays empty.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.counts(n_cells=400, n_genes=150)
    >>> kv.pp.normalize(adata)
    >>> kv.pp.expression(adata)
    >>> adata.X.shape
    (400, 150)
    """
    count_scale(adata)  # refuses counts that were not normalised
    with working("Filling X", n_threads):
        fill_x(adata)


def _stabilised(block: Matrix, scale: Array, *, genes: Array, settings: Preset) -> Sparse:
    if settings.scales_genes:
        return scaled_rows(only_genes(block, genes), scale)
    # Spliced depth alone, so that the unspliced share does not place cells. The root evens out counting noise.
    shares = scaled_rows(only_genes(block := as_counts(block), genes), reciprocal(cell_totals(block)))
    np.sqrt(shares.data, out=shares.data)
    return shares


def _place(
    block: Matrix, scale: Array, *, components: Components, transform: Callable[[Matrix, Array], Sparse]
) -> Array:
    return components.place(transform(block, scale))


def pca(
    adata: AnnData, *, preset: PresetName = "default", n_pcs: int | None = None, n_threads: int | None = None
) -> None:
    """Principal components of the variable genes' spliced counts, to find neighbours in.

    Parameters
    ----------
    adata
        After `normalize`.
    preset
        `"default"` takes the square roots of the counts. `"paper"` scales each gene to unit variance.
    n_pcs
        How many principal components: by default 30, or 15 with `preset="paper"`.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `obsm["kappavelo_pcs"]`.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.counts(n_cells=400, n_genes=150)
    >>> kv.pp.select_genes(adata)
    >>> kv.pp.normalize(adata)
    >>> kv.pp.pca(adata)
    >>> adata.obsm["kappavelo_pcs"].shape
    (400, 30)
    """
    checks.check_number("n_pcs", n_pcs, 1, 200, whole=True)
    settings = preset_named(preset)
    n_pcs, scale, raw = n_pcs or settings.n_pcs, count_scale(adata), count_layers(adata)[0]
    genes = np.asarray(adata.var.get(slots.VARIABLE, flow_genes(adata)), bool)
    transform = partial(_stabilised, genes=genes, settings=settings)
    with working("Principal components", n_threads):
        spliced, cells = batches.matched(adata, slots.SPLICED), shuffled_cells(raw, scale > 0)[:SAMPLE_CELLS]
        sample = take_cells(spliced, cells, transform, scale)
        components = fit_pca(sample, n_pcs, unit_variance=settings.scales_genes, overwrite=True)
        adata.obsm[slots.COUNT_PCS] = per_cell(
            partial(_place, components=components, transform=transform), spliced, scale
        )
    slots.note_parameters(adata, n_pcs=n_pcs, pca_preset=preset)


def _cohorts(adata: AnnData, batch_key: str | None, use_rep: str | None) -> Array:
    """Each cell's, after its batch has been matched with the others. Batches of an earlier call are forgotten."""
    usable = usable_cells(adata)
    numbered = None if batch_key is None else batches.numbered(checks.cell_column(adata, batch_key), usable)
    own, was_matched = slots.parameters(adata), batches.table(adata) is not None
    place_again = partial(pca, adata, preset=(preset := own.get("pca_preset", "default")), n_pcs=own.get("n_pcs"))
    batches.forget(adata)
    if was_matched and use_rep is None:
        place_again()
    if numbered is None:
        return np.zeros(adata.n_obs, np.intp)
    with step("Matching batches"):
        genes_differ = match_batches(adata, *numbered, use_rep or slots.COUNT_PCS)
        # Where size factors scale the components, a batch's unspliced capture moves its cells too.
        if use_rep is None and (genes_differ or preset_named(preset).scales_genes):
            place_again()
    return batches.cohort_numbers(adata, usable)


def neighbors(
    adata: AnnData,
    *,
    n_neighbors: int | None = None,
    use_rep: str | None = None,
    batch_key: str | None = None,
    n_threads: int | None = None,
) -> None:
    """Find each cell's nearest neighbours.

    Parameters
    ----------
    adata
        After `pca`, unless `use_rep` is given.
    n_neighbors
        Neighbours of each cell, itself included. By default 30, or the root of the number of cells if that is less.
    use_rep
        The entry of `obsm` to find neighbours in, such as an integrated embedding. By default our own components.
    batch_key
        A column of `obs`. Each batch's capture of each gene is then estimated, and taken out in all later steps. Cells
        find neighbours in all batches that move like their own.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    A graph in scanpy's form: `obsp["distances"]`, `obsp["connectivities"]` and `uns["neighbors"]`. With batches,
    also `obs["velocity_batch"]`, `batches` and `capture` in `uns["kappavelo"]`, and our components anew.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.counts(n_cells=400, n_genes=150)
    >>> kv.pp.normalize(adata)
    >>> kv.pp.pca(adata)
    >>> kv.pp.neighbors(adata, n_neighbors=10)
    >>> adata.obsp["distances"][0].nnz
    9
    """
    checks.check_number("n_neighbors", n_neighbors, 3, MAX_NEIGHBORS, whole=True)
    usable = usable_cells(adata)
    if use_rep is None:
        slots.require(adata, "obsm", slots.COUNT_PCS, "Run kv.pp.pca() first, or give use_rep.")
    key = use_rep or slots.COUNT_PCS
    if not np.isfinite(checks.coordinates(adata, key)[usable]).all():
        raise InputError(
            f"obsm[{use_rep!r}] holds NaN or infinite values. Remove those cells, or use another embedding."
        )
    with working("Finding neighbours", n_threads):
        cohort = _cohorts(adata, batch_key, use_rep)
        k = n_neighbors or int(min(30, np.sqrt(usable.sum() / (cohort.max() + 1))))
        found = nearest_cells(np.nan_to_num(checks.coordinates(adata, key)), k, usable, cohort)
    adata.obsp[slots.DISTANCES], adata.obsp[slots.CONNECTIVITIES] = scanpy_graphs(found)
    parameters = {
        "n_neighbors": found.index.shape[1],
        "method": "gauss",
        "metric": "euclidean",
        "use_rep": key,
    }
    adata.uns[slots.NEIGHBORS] = {
        "connectivities_key": slots.CONNECTIVITIES,
        "distances_key": slots.DISTANCES,
        "params": parameters,
    }
    slots.note_parameters(adata, n_neighbors=found.index.shape[1], use_rep=use_rep, batch_key=batch_key)
    if slots.MS in adata.layers:
        log.warning("'Ms' and 'Mu' were averaged over earlier neighbours. Run kv.pp.smooth() again.")


def smooth(adata: AnnData, *, average: bool = True, lazy: bool = False, n_threads: int | None = None) -> None:
    """Normalise the counts, and average them over neighbours.

    Parameters
    ----------
    adata
        After `neighbors`.
    average
        If false, only normalise.
    lazy
        Make the layers Dask arrays. Counts that are Dask arrays imply it.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `layers["Ms"]` from the spliced counts, and `layers["Mu"]` from the unspliced ones.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.counts(n_cells=400, n_genes=150)
    >>> kv.pp.normalize(adata)
    >>> kv.pp.pca(adata)
    >>> kv.pp.neighbors(adata)
    >>> kv.pp.smooth(adata)
    >>> adata.layers["Ms"].shape
    (400, 150)
    """
    weights = [batches.count_weights(adata, name) for name in COUNT_LAYERS]
    with working("Smoothing", n_threads):
        members = CellCache.of(adata).neighbors.index if average else np.arange(adata.n_obs, dtype=np.int32)[:, None]
        for name, counts, own in zip((slots.MS, slots.MU), count_layers(adata), weights, strict=True):
            if lazy or is_lazy(counts):
                from ..data.lazy import smoothed

                adata.layers[name] = smoothed(counts, own, members)
            else:
                adata.layers[name] = new_layer(partial(packed(counts).pool, own), members, n_genes=adata.n_vars)
    slots.note_parameters(adata, smooth=average)
    if slots.VELOCITY in adata.layers:
        log.warning("The velocities were made from an earlier 'Ms' and 'Mu'. Fit them again.")
