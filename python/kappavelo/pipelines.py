"""From raw counts to arrows in one call."""

from copy import deepcopy
from importlib.util import find_spec
from typing import Any

from anndata import AnnData

from . import pp, tl
from .core.base.counts import is_sparse
from .core.eco import N_PARTNERS
from .data import checks, memory, slots
from .data.bases import drawable_bases
from .data.blocks import is_lazy, working
from .data.cache import CellCache
from .data.counts import named_counts
from .data.genes import kept_genes
from .data.host import HIDDEN
from .data.lookup import counted_cells
from .data.presets import preset_named
from .data.prior import Prior, as_pairs, root_mask
from .data.spreading import among_all_barcodes, rows_among
from .errors import InputError
from .io.objects import as_anndata
from .methods import Method, method_named
from .types import Array, Lineage, PresetName, Selection

# Graphs, components and their temporaries.
_BYTES_PER_CELL = 3500
_UNPACKED_SHARE = 0.25


def _start(data: AnnData, **columns: str | None) -> AnnData:
    """A new object with the input's annotation. It borrows the counts until genes are filtered."""
    adata = as_anndata(data)
    layers = {name: layer.tocsr() if is_sparse(layer) else layer for name, layer in named_counts(adata).items()}
    vel = AnnData(
        obs=adata.obs.drop(columns=list(slots.own_cell_slots(adata)), errors="ignore"),
        var=adata.var.drop(columns=list(slots.OWN_GENE_COLUMNS), errors="ignore"),
        layers=layers,
        shape=adata.shape,
    )
    vel.var_names_make_unique()
    vel.obsm = {
        key: value.copy()
        for key, value in adata.obsm.items()
        if key not in HIDDEN and (key == slots.COUNT_PCS or not slots.is_derived(adata, key))
    }
    vel.uns = {
        key: deepcopy(value)
        for key, value in adata.uns.items()
        if key.endswith("_colors") or key in (slots.DIMRED_NAMES, slots.AMBIGUOUS_RULE)
    }
    for key in (key for key in columns.values() if key is not None):
        checks.cell_column(vel, key)
    slots.note_parameters(vel, **columns)
    return vel


def _few_cells(vel: AnnData, method: Method, lazy: bool) -> Array | None:
    """A mask of the cells, if most barcodes are none. The work is then done on the cells alone, in memory."""
    is_cell = vel.obs[slots.UNSPLICED_SHARE].lt(1).to_numpy() & counted_cells(vel)
    if 2 * is_cell.sum() >= vel.n_obs or any(map(is_lazy, vel.layers.values())):
        return None
    # Dense for the cells, and then sparse for all.
    needed = memory.layer_bytes(*[method.n_dense_layers * is_cell.sum() * kept_genes(vel).sum()] * 2)
    return None if lazy and needed > memory.available_bytes() else is_cell


def _check_memory(vel: AnnData, method: Method, lazy: bool, with_x: bool) -> None:
    genes, counts = kept_genes(vel), [layer for layer in vel.layers.values() if not is_lazy(layer)]
    stored = [getattr(layer, "nnz", vel.n_obs * vel.n_vars // 3) * genes.mean() for layer in counts]
    if lazy:
        # Packed, a cell's two counts of a gene take one byte. Those that are large or fractional stay sparse.
        n_dense, n_sparse = bool(counts) * vel.n_obs * genes.sum() / 4, _UNPACKED_SHARE * sum(stored)
    else:
        n_dense = method.n_dense_layers * vel.n_obs * genes.sum()
        # Matched batches are a second copy of the counts.
        n_sparse = sum(stored) * (1 + ("batch_key" in slots.parameters(vel))) + with_x * stored[0]
    way_out = "Keep the layers out of memory" if method.can_be_lazy else "Use kv.kappa_velo()"
    memory.check_fits(
        memory.layer_bytes(n_dense, n_sparse) + vel.n_obs * _BYTES_PER_CELL,
        f"Velocity of {vel.n_obs:,} cells × {genes.sum():,} genes",
        f"{way_out} with lazy=True and kv.write(vel, 'x.zarr'), or -o x.zarr; or lower n_top_genes.",
    )


def run(
    adata: AnnData,
    method: Method,
    *,
    cluster_key: str | None = None,
    batch_key: str | None = None,
    use_rep: str | None = None,
    n_top_genes: int | None = None,
    min_counts: float | None = None,
    exclude_genes: Selection | None = None,
    include_genes: Selection | None = None,
    n_pcs: int | None = None,
    n_neighbors: int | None = None,
    smooth: bool | None = None,
    lazy: bool = False,
    with_x: bool = True,
    n_threads: int | None = None,
    **options: Any,
) -> AnnData:
    """The public steps in a row, for any method. `options` are the method's own."""
    vel, preset = _start(adata, cluster_key=cluster_key, batch_key=batch_key), method.preset
    # What can be refused is refused before the work.
    given = method.checked(options)
    readers = {"lineage": as_pairs, "root": lambda root: root_mask(vel, root, cluster_key)}
    given |= {name: read(given[name]) for name, read in readers.items() if name in given}
    Prior.of(vel, cluster_key, given.get("lineage"), given.get("root"), given.get("time_key"))
    lazy = lazy or any(map(is_lazy, vel.layers.values()))
    if lazy and not method.can_be_lazy:
        raise InputError(
            f"{method.name} works in memory. Load the counts with adata.to_memory(), or use kv.kappa_velo()."
        )
    if lazy and not find_spec("dask"):
        raise InputError("lazy=True needs the dask extra: pip install '.[dask]' in kappavelo's folder.")
    min_counts = method.min_counts if min_counts is None else min_counts
    filter_first = preset_named(preset).filters_genes_first

    with working(f"All of {method.name}", n_threads):
        pp.select_genes(
            vel,
            preset=preset,
            n_top_genes=n_top_genes,
            min_counts=min_counts,
            exclude_genes=exclude_genes,
            include_genes=include_genes,
        )
        whole, is_cell = vel, _few_cells(vel, method, lazy)
        if is_cell is not None:
            vel, lazy = slots.detached(whole[is_cell]), False
            given |= {"root": given["root"][is_cell]} if "root" in given else {}
        _check_memory(vel, method, lazy, with_x)
        if filter_first:
            pp.filter_genes(vel, lazy=lazy)
        pp.normalize(vel)
        if use_rep is None:
            pp.pca(vel, preset=preset, n_pcs=n_pcs)
        if not filter_first:
            pp.filter_genes(vel, lazy=lazy)
        pp.neighbors(vel, n_neighbors=n_neighbors, use_rep=use_rep, batch_key=batch_key)
        with CellCache.shared(vel):
            pp.smooth(vel, average=method.smooth if smooth is None else smooth, lazy=lazy)
            method.fit(vel, cluster_key=cluster_key, **given)
            tl.pseudotime(vel)
            if drawable_bases(vel):
                tl.project(vel)
            else:
                tl.embed(vel, "force")
            tl.transitions(vel)  # after the arrows, whose search takes the most memory
            if cluster_key is not None:
                tl.rank_genes(vel, cluster_key)
        if is_cell is not None:
            vel = among_all_barcodes(vel, whole, rows_among(is_cell))
        if with_x:
            pp.expression(vel)
    return vel


def kappa_velo(
    adata: AnnData,
    *,
    preset: PresetName = "default",
    lineage: Lineage | None = None,
    root: Selection | None = None,
    time_key: str | None = None,
    cluster_key: str | None = None,
    batch_key: str | None = None,
    use_rep: str | None = None,
    n_top_genes: int | None = None,
    min_counts: float | None = None,
    exclude_genes: Selection | None = None,
    include_genes: Selection | None = None,
    n_pcs: int | None = None,
    n_neighbors: int | None = None,
    smooth: bool = True,
    min_likelihood: float | None = None,
    lazy: bool = False,
    n_threads: int | None = None,
) -> AnnData:
    """κ-velo, from raw counts to arrows on every embedding. The input is not changed.

    Parameters
    ----------
    adata
        Raw counts in the layers `spliced` and `unspliced`. An rpy2 SingleCellExperiment will also do.
    preset
        `"default"` fits one flow that all genes share. `"paper"` is the published method, which fits each gene alone.
    lineage
        Known (parent, child) pairs of the clusters in `cluster_key`. They guide the default, and filter the genes of
        `preset="paper"`.
    root
        The cells that the process starts from: their names or positions, a mask, or the names of clusters. What could
        mean either cells or clusters is refused.
    time_key
        The column of `obs` with the sampling times: numbers, or ordered labels. They guide the default. Where numbers
        constrain it, velocities and rates are per unit of those times.
    cluster_key
        The column of `obs` with the clusters. Each then gets a verdict of its own, and ranked genes.
    batch_key
        The column of `obs` with the samples or batches. They get one fit, which allows for each one's depth and
        capture. Each has a verdict, and one that clearly moves otherwise keeps its own arrows.
    use_rep
        The entry of `obsm` to find neighbours in, such as an integrated embedding. By default our own components.
    n_top_genes
        How many of the most variable genes to take: by default 2,000, or 5,000 with `preset="paper"`.
    min_counts
        The counts that a gene needs in each layer. By default 20 in all, falling to 3 with under 1,000 cells. With
        `preset="paper"` it is the gene's largest count: 4, or less if that would leave under 200 genes.
    exclude_genes
        Names or a mask of genes to leave out. Names that are not in the data are passed over.
    include_genes
        Names or a mask of genes to keep whatever the filters say.
    n_pcs
        How many principal components: by default 30, or 15 with `preset="paper"`.
    n_neighbors
        Neighbours of each cell, itself included. By default 30, or the root of the number of cells if that is less.
    smooth
        Average counts over neighbours.
    min_likelihood
        For `preset="paper"`: how well a gene's curve must fit. By default 0.4, or the median if that is lower.
    lazy
        Return the layers as Dask arrays, for data whose dense layers would not fit in memory;
        `kv.write(vel, "x.zarr")` then saves them block by block. Counts that are Dask arrays imply it.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Returns
    -------
    A new AnnData with every cell, in order, and the velocity genes. It has the layers `Ms`, `Mu` and `velocity`,
    rates in `var`, the columns `velocity_confidence`, `velocity_length` and `velocity_pseudotime` in `obs`, arrows in
    `obsm["velocity_<basis>"]`, and the verdict, `uns["kappavelo"]["direction"]`. docs/outputs.md lists every slot.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.counts(n_cells=400, n_genes=150)
    >>> vel = kv.kappa_velo(adata, cluster_key="clusters")
    >>> vel.uns["kappavelo"]["direction"]["supported"]
    True
    """
    return run(
        adata,
        method_named(slots.KAPPA_VELO, preset),
        lineage=lineage,
        root=root,
        time_key=time_key,
        cluster_key=cluster_key,
        batch_key=batch_key,
        use_rep=use_rep,
        n_top_genes=n_top_genes,
        min_counts=min_counts,
        exclude_genes=exclude_genes,
        include_genes=include_genes,
        n_pcs=n_pcs,
        n_neighbors=n_neighbors,
        smooth=smooth,
        min_likelihood=min_likelihood,
        lazy=lazy,
        n_threads=n_threads,
    )


def eco_velo(
    adata: AnnData,
    *,
    preset: PresetName = "default",
    cluster_key: str | None = None,
    batch_key: str | None = None,
    use_rep: str | None = None,
    n_top_genes: int | None = None,
    min_counts: float | None = None,
    exclude_genes: Selection | None = None,
    include_genes: Selection | None = None,
    n_pcs: int | None = None,
    n_neighbors: int | None = None,
    n_candidates: int | None = None,
    n_partners: int = N_PARTNERS,
    smooth: bool | None = None,
    n_threads: int | None = None,
) -> AnnData:
    """eco-velo: each cell's arrow goes to the cells whose spliced counts look like its unspliced ones.

    The velocity is the change over one mRNA lifetime. The input is not changed.

    Parameters
    ----------
    adata
        Raw counts in the layers `spliced` and `unspliced`. An rpy2 SingleCellExperiment will also do.
    preset
        `"default"` compares smoothed counts, leans on the shared flow, and gives every cell an arrow. `"paper"`
        compares raw log counts, and gives none to a cell without a mutual neighbour.
    cluster_key
        The column of `obs` with the clusters. Each then gets a verdict of its own, and ranked genes.
    batch_key
        The column of `obs` with the samples or batches. They get one fit, which allows for each one's depth and
        capture. Each has a verdict, and one that clearly moves otherwise keeps its own arrows.
    use_rep
        The entry of `obsm` to find neighbours in, such as an integrated embedding. By default our own components.
    n_top_genes
        How many of the most variable genes to take: by default 2,000, or 5,000 with `preset="paper"`.
    min_counts
        The counts that a gene needs in each layer. By default 20 in all, falling to 3 with under 1,000 cells. With
        `preset="paper"` it is the gene's largest count, 3.
    exclude_genes
        Names or a mask of genes to leave out. Names that are not in the data are passed over.
    include_genes
        Names or a mask of genes to keep whatever the filters say.
    n_pcs
        How many principal components: by default 30, or 15 with `preset="paper"`.
    n_neighbors
        Neighbours of each cell, itself included. By default 30, or the root of the number of cells if that is less.
    n_candidates
        Two cells are mutual neighbours if each is among so many nearest of the other. By default 50, or fewer in
        small data.
    n_partners
        How many mutual neighbours an arrow averages.
    smooth
        Average velocities and arrows over neighbours. By default on, but off with `preset="paper"`.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Returns
    -------
    A new AnnData with every cell, in order, and the velocity genes. It has the layers `Ms`, `Mu` and `velocity`, the
    columns `velocity_confidence`, `velocity_length` and `velocity_pseudotime` in `obs`, arrows in
    `obsm["velocity_<basis>"]`, and the verdict, `uns["kappavelo"]["direction"]`. docs/outputs.md lists every slot.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.eco_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> vel.obsm["velocity_force"].shape
    (400, 2)
    """
    return run(
        adata,
        method_named(slots.ECO_VELO, preset),
        cluster_key=cluster_key,
        batch_key=batch_key,
        use_rep=use_rep,
        n_top_genes=n_top_genes,
        min_counts=min_counts,
        exclude_genes=exclude_genes,
        include_genes=include_genes,
        n_pcs=n_pcs,
        n_neighbors=n_neighbors,
        n_candidates=n_candidates,
        n_partners=n_partners,
        smooth_arrows=smooth,
        n_threads=n_threads,
    )
