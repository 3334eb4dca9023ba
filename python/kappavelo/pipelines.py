"""From raw counts to arrows in one call."""

from copy import deepcopy
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from . import pp, tl
from .data import checks, memory, slots
from .data.bases import drawable_bases
from .data.blocks import is_lazy, working
from .data.cache import CellCache
from .data.genes import check_genes_remain, kept_genes
from .data.lookup import smoothed_layers
from .data.presets import settings
from .data.prior import Prior
from .errors import InputError
from .io.layers import as_anndata, named_counts
from .runtime.progress import log
from .tl._direction import fit_directions
from .tl._eco import write_displacement
from .tl._embed import laid_out
from .tl._flow import write_flow
from .tl._kinetics import velocity_rates, write_velocity
from .tl._projection import arrows_on, write_arrows
from .tl._summaries import write_pseudotime, write_transitions
from .tl._verdict import judge_velocities

# Graphs, components and their temporaries.
_BYTES_PER_CELL = 3500


def _start(data: Any, method: str, preset: str, **columns: str | None) -> AnnData:
    """A new object with the input's annotation. It borrows the counts until genes are filtered."""
    settings(preset)
    adata = as_anndata(data)
    layers = {name: layer.tocsr() if sparse.issparse(layer) else layer for name, layer in named_counts(adata).items()}
    vel = AnnData(
        obs=adata.obs.drop(columns=list(slots.OWN_CELL_COLUMNS), errors="ignore"),
        var=adata.var.drop(columns=[*slots.RATE_COLUMNS, slots.FLOW_SUPPORT], errors="ignore"),
        layers=layers,
        shape=adata.shape,
    )
    vel.var_names_make_unique()
    vel.obsm = {key: value.copy() for key, value in adata.obsm.items() if not key.startswith(slots.arrows_key(""))}
    vel.uns = {
        key: deepcopy(value) for key, value in adata.uns.items() if key.endswith("_colors") or key == slots.DIMRED_NAMES
    }
    for key in filter(None, columns.values()):
        checks.cell_column(vel, key)
    setattr(vel, slots.SOURCES, getattr(adata, slots.SOURCES, []))
    slots.note_parameters(vel, method=method, preset=preset, **columns)
    return vel


def _check_memory(vel: AnnData, n_dense_layers: int, way_out: str) -> None:
    genes = kept_genes(vel)
    stored = sum(
        0 if is_lazy(layer) else getattr(layer, "nnz", vel.n_obs * vel.n_vars // 3) for layer in vel.layers.values()
    )
    needed = (
        vel.n_obs * (memory.value_bytes.get() * n_dense_layers * genes.sum() + _BYTES_PER_CELL)
        + 8 * stored * genes.mean()
    )
    memory.check_fits(needed, f"Velocity of {vel.n_obs:,} cells × {genes.sum():,} genes", way_out)


def _process(
    vel: AnnData, preset: str, n_pcs: int | None, n_neighbors: int | None, use_rep: str | None, batch_key: str | None
) -> None:
    """From selected genes to the neighbour graph."""
    # The paper scales and places cells by the velocity genes alone.
    if preset == "paper":
        pp.filter_genes(vel)
    pp.normalize(vel)
    if use_rep is None:
        pp.pca(vel, preset=preset, n_pcs=n_pcs)
    if preset != "paper":
        pp.filter_genes(vel)
    pp.neighbors(vel, n_neighbors=n_neighbors, use_rep=use_rep, batch_key=batch_key)
    vel.obs[slots.HAS_ARROW] = usable = vel.obs[slots.SIZE_FACTOR] > 0
    if not usable.all():
        log.warning("Cells without spliced counts get no arrow: %d of %d.", (~usable).sum(), vel.n_obs)
    if (share := slots.record(vel)["input"]["unspliced_share"]) > slots.NUCLEAR_SHARE:
        log.warning("%.0f%% of the counts are unspliced. %s", 100 * share, slots.NUCLEAR_NOTE)


def _finish(cache: CellCache, cluster_key: str | None) -> None:
    vel = cache.adata
    vel.obs[slots.LENGTH] = cache.space.length
    write_pseudotime(cache)
    if slots.TRANSITIONS not in vel.obsp:
        write_transitions(cache)
    if not drawable_bases(vel):
        vel.obsm[slots.embedding_key("force")] = laid_out(cache, "force")
    write_arrows(vel, arrows_on(cache, drawable_bases(vel)))
    if cluster_key is not None:
        tl.rank_genes(vel, cluster_key)
    slots.show_expression(vel)


def _fit_as_published(cache: CellCache, prior: Prior, cluster_key: str | None, min_likelihood: float | None) -> None:
    """Each batch on its own. `var` describes a gene by the largest batch in which it passed."""
    vel, fitted, rates = cache.adata, [], []
    for label in range(len(cache.batches)):
        batch, members = vel, cache.batch == label
        if len(cache.batches) > 1:
            layers = {
                name: layer[members] for name, layer in zip((slots.MS, slots.MU), smoothed_layers(vel), strict=True)
            }
            batch = AnnData(obs=vel.obs[members], var=vel.var[[]], layers=layers)
        tl.fit_kinetics(batch)
        tl.fit_kappa(batch)
        tl.filter_likelihood(batch, min_likelihood=min_likelihood)
        if pairs := [pair for pair, masks in prior.pairs.items() if all(mask[members].any() for mask in masks)]:
            tl.filter_lineage(batch, pairs, cluster_key=str(cluster_key))
        fitted.append(batch.var[[*slots.RATE_COLUMNS, slots.VELOCITY_GENES, slots.LEFT_OUT_BECAUSE]])
        rates.append(velocity_rates(batch))
    source = np.argmax([table[slots.VELOCITY_GENES] for table in fitted], axis=0)
    chosen = pd.concat(fitted).iloc[source * vel.n_vars + np.arange(vel.n_vars)]
    vel.var[chosen.columns] = chosen
    check_genes_remain(vel)
    write_velocity(vel, np.stack(rates), cache.batch)


def kappa_velo(
    adata: Any,
    *,
    preset: str = "default",
    lineage: Any = None,
    root: Any = None,
    cluster_key: str | None = None,
    batch_key: str | None = None,
    use_rep: str | None = None,
    n_top_genes: int | None = None,
    min_counts: float | None = None,
    exclude_genes: Any = None,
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
        An AnnData, or an rpy2 SingleCellExperiment, with raw `spliced` and `unspliced` counts.
    preset
        `"default"`: one flow shared by all genes. `"paper"`: the published gene-by-gene method.
    lineage
        Known (parent, child) pairs of clusters. They guide the default, and filter the paper's genes.
    root
        Cells that the process starts from: names, positions, a mask, or a cluster's name.
    cluster_key
        The column of `obs` with the clusters. Each then gets a verdict of its own, and ranked genes.
    batch_key
        A column of `obs`. Each batch then gets its own neighbours and fit, on shared embeddings.
    use_rep
        The entry of `obsm` to find neighbours in, such as an integrated embedding.
    n_top_genes, min_counts, exclude_genes
        As in `kv.pp.select_genes`.
    n_pcs, n_neighbors
        As in `kv.pp.pca` and `kv.pp.neighbors`.
    smooth
        Average counts over neighbours.
    min_likelihood
        With `preset="paper"`, as in `kv.tl.filter_likelihood`.
    lazy
        Return `Ms`, `Mu` and `velocity` as Dask arrays, for data whose dense layers would not fit in
        memory; `kv.write(vel, "x.zarr")` then saves them block by block. Counts that are Dask arrays imply it.
    n_threads
        By default, all cores. The result does not depend on it.

    Returns
    -------
    A new AnnData with every cell, in order, and the velocity genes. docs/outputs.md lists its slots.
    """
    vel = _start(adata, "kappa-velo", preset, cluster_key=cluster_key, batch_key=batch_key)
    prior = Prior.of(vel, cluster_key, lineage, root)
    if preset == "paper" and root is not None:
        raise InputError("The published method takes no root. Give a lineage, or use the default preset.")
    if preset != "paper" and min_likelihood is not None:
        raise InputError(
            "min_likelihood belongs to preset='paper'. The default weighs genes and filters none by their fit."
        )
    if lazy and not find_spec("dask"):
        raise InputError("lazy=True needs the dask extra: pip install '.[dask]' in kappavelo's folder.")
    with working("κ-velo", n_threads):
        pp.select_genes(vel, preset=preset, n_top_genes=n_top_genes, min_counts=min_counts, exclude_genes=exclude_genes)
        lazy = lazy or any(map(is_lazy, vel.layers.values()))
        _check_memory(
            vel,
            0 if lazy else 3,
            "Keep the layers out of memory with lazy=True and kv.write(vel, 'x.zarr'), or -o x.zarr; "
            "or lower n_top_genes.",
        )
        _process(vel, preset, n_pcs, n_neighbors, use_rep, batch_key)
        pp.smooth(vel, average=smooth, lazy=lazy)
        cache = CellCache(vel)
        if preset == "paper":
            _fit_as_published(cache, prior, cluster_key, min_likelihood)
            # On all genes: those that were kept for matching a lineage would seem to confirm it.
            judge_velocities(cache, fit_directions(cache, prior), prior)
            pp.filter_genes(vel)
        else:
            write_flow(cache, prior)
        _finish(cache, cluster_key)
    return vel


def eco_velo(
    adata: Any,
    *,
    preset: str = "default",
    cluster_key: str | None = None,
    batch_key: str | None = None,
    use_rep: str | None = None,
    n_top_genes: int | None = None,
    min_counts: float | None = None,
    exclude_genes: Any = None,
    n_pcs: int | None = None,
    n_neighbors: int | None = None,
    n_candidates: int | None = None,
    n_partners: int = 5,
    smooth: bool | None = None,
    n_threads: int | None = None,
) -> AnnData:
    """eco-velo: each cell's arrow goes to the cells whose spliced counts look like its unspliced ones.

    Parameters
    ----------
    preset
        `"default"` compares smoothed, scaled counts, leans on the shared flow, and gives every cell an arrow.
        `"paper"` compares raw log counts, and gives none to a cell without a mutual neighbour.
    n_candidates
        Two cells are mutual neighbours if each is among the other's so many nearest: 50, or fewer in small data.
    n_partners
        How many mutual neighbours an arrow averages.
    smooth
        Average displacements and arrows over neighbours. On by default, off in the paper.

    The other parameters and the result are those of `kappa_velo`, without rates. `layers["velocity"]`
    is the displacement over one mRNA lifetime.
    """
    vel = _start(adata, "eco-velo", preset, cluster_key=cluster_key, batch_key=batch_key)
    if any(map(is_lazy, vel.layers.values())):
        raise InputError("eco-velo works in memory. Load the counts with adata.to_memory(), or use kv.kappa_velo().")
    with working("eco-velo", n_threads):
        if preset == "paper" and min_counts is None:
            min_counts = 3
        pp.select_genes(vel, preset=preset, n_top_genes=n_top_genes, min_counts=min_counts, exclude_genes=exclude_genes)
        _check_memory(vel, 4, "Use kv.kappa_velo() with lazy=True, or lower n_top_genes.")
        _process(vel, preset, n_pcs, n_neighbors, use_rep, batch_key)
        pp.smooth(vel, average=preset != "paper")
        cache = CellCache(vel)
        write_displacement(cache, Prior.of(vel, cluster_key), preset, n_candidates, n_partners, smooth)
        _finish(cache, cluster_key)
    return vel
