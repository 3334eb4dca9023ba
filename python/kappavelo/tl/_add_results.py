"""Putting a result into the user's full object."""

from copy import deepcopy
from functools import partial

import numpy as np
from anndata import AnnData

from ..core.base.counts import is_sparse
from ..core.base.vectors import membership
from ..data import host, slots
from ..data.bases import all_bases, drawable_bases, points_key
from ..data.blocks import is_lazy
from ..data.cache import working_on
from ..data.counts import settled_layers
from ..data.spreading import spread_columns, spread_graphs, spread_places
from ..errors import InputError
from ..runtime.progress import log
from ..types import Array
from ._projection import arrows_on, write_arrows


def _positions(adata: AnnData, vel: AnnData) -> Array:
    """Of each of the user's cells in the result, or -1."""
    if adata.obs_names.equals(vel.obs_names):
        return np.arange(adata.n_obs)
    if not (adata.obs_names.is_unique and vel.obs_names.is_unique):
        raise InputError(
            "Cell names repeat, so the cells cannot be matched. Run obs_names_make_unique() before the fit."
        )
    if any(map(is_lazy, vel.layers.values())):
        raise InputError("A lazy result can only join the same cells, in the same order. Load it with to_memory().")
    if (positions := vel.obs_names.get_indexer(adata.obs_names)).max() < 0:
        raise InputError(
            f"No cell matches: yours are named like {slots.listing(adata.obs_names[:2])}, and those of the result like "
            f"{slots.listing(vel.obs_names[:2])}."
        )
    return np.asarray(positions)


def _on_cells_of(adata: AnnData, vel: AnnData) -> AnnData:
    """The result's own slots, for the user's cells and embeddings."""
    rows = _positions(adata, vel)
    same, picker = np.array_equal(rows, np.arange(vel.n_obs)), membership(rows, vel.n_obs)
    layers = settled_layers(vel) if slots.UNSPLICED in vel.layers else slots.named_layers(vel)
    places = partial(spread_places, rows=rows, cells=adata.obs_names)
    obsm = {key: places(vel.obsm[key]) for key in vel.obsm if key in slots.own_cell_slots(vel)}
    for basis in all_bases(vel):
        key, arrows = points_key(vel, basis), slots.arrows_key(basis)
        if arrows in vel.obsm and not is_sparse(vel.obsm[key]):
            ours, theirs = places(vel.obsm[key]), adata.obsm.get(key)
            if theirs is None or (basis == "veloviz" and slots.VELOVIZ_GRAPH in vel.obsp):
                obsm[key] = theirs = ours
            if np.array_equal(np.asarray(ours)[rows >= 0], np.asarray(theirs)[rows >= 0], equal_nan=True):
                obsm[arrows] = places(vel.obsm[arrows])
    return AnnData(
        obs=spread_columns(vel, rows, adata.obs_names),
        var=vel.var,
        layers={name: layer if same else picker @ layer for name, layer in layers.items()},
        obsm={key: adata.obsm[key] for key in adata.obsm if key not in host.HIDDEN and not slots.is_derived(adata, key)}
        | obsm,
        obsp=spread_graphs(vel, rows),
        uns={key: deepcopy(vel.uns[key]) for key in (slots.RECORD, slots.CHECKSUMS, slots.NEIGHBORS) if key in vel.uns},
    )


def add_results(adata: AnnData, vel: AnnData, *, n_threads: int | None = None) -> None:
    """Put a result into your full object, where every plot then works and can be coloured by any gene.

    Cells are matched by name; those that the result lacks get no arrow. Your `X`, layers, neighbours and embeddings
    stay as they are.

    Parameters
    ----------
    adata
        Your data, with all genes.
    vel
        A result of `kv.kappa_velo` or `kv.eco_velo`.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    Into `adata`: the result's columns of `obs` and `var`, arrows on every embedding, `obsp["velocity_transitions"]`,
    any fates and `uns["kappavelo"]`. The result's layers lie in `obsm`, as `kappavelo_velocity` and the like,
    and are not copied.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.counts(n_cells=400, n_genes=150)
    >>> kv.add_results(adata, kv.kappa_velo(adata, exclude_genes=["gene7"]))
    >>> ax = kv.pl.stream(adata, color="gene7")
    """
    vel = host.result_in(vel) if host.is_host(vel) else vel
    if (
        not isinstance(adata, AnnData)
        or not isinstance(vel, AnnData)
        or slots.VELOCITY not in vel.layers
        or slots.RECORD not in vel.uns
    ):
        raise InputError("Give your AnnData first, and then a result of kv.kappa_velo() or kv.eco_velo().")
    if slots.RECORD in adata.uns and slots.VELOCITY in adata.layers and not host.is_host(adata):
        raise InputError("The first object is a result itself. Give your full data first, and then the result.")
    if slots.has_fates(vel):
        slots.check_room_for_fates(adata)
    added = _on_cells_of(adata, vel)
    with working_on(added, "Adding results", n_threads) as cache:
        bare = [basis for basis in drawable_bases(added) if slots.arrows_key(basis) not in added.obsm]
        write_arrows(cache, arrows_on(cache, bare))
    if host.is_host(adata):
        host.forget_derived(adata)
    elif replaced := [
        key for key in (*added.obs, *added.obsm) if slots.is_derived(added, key) and key in (*adata.obs, *adata.obsm)
    ]:
        log.warning("The result replaces %s.", slots.listing(replaced))
    if taken := list(
        adata.var.columns.intersection(vel.var.filter(slots.OWN_GENE_COLUMNS).columns).difference(
            host.own_gene_columns(adata)
        )
    ):
        log.warning("Your own %s stay in var. Ours are in uns[%r]['var'].", slots.listing(taken), slots.ADDED)
    host.store(adata, added)
