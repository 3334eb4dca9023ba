"""Arrows on embeddings."""

import numpy as np
from anndata import AnnData

from ..core.base.neighbors import Neighbors, nearest_cells
from ..core.eco import displacement
from ..core.embedding import nystrom
from ..data import checks, slots
from ..data.bases import basis_of, default_basis, drawable_bases
from ..data.blocks import working
from ..data.cache import CellCache
from ..runtime.progress import step
from ..types import Array

_LINEAR_FIT = 0.9999


def kernel_neighbors(cache: CellCache, perplexity: float, placed: Array) -> Neighbors:
    """Each cell's neighbours in the space of its velocity, without itself."""
    candidates = cache.usable & placed
    batch = cache.batch if len(np.unique(cache.batch[candidates])) > cache.batch.max() else None
    k = nystrom.neighbors_needed(perplexity, candidates.sum() // (cache.batch.max() + 1))
    found = nearest_cells(cache.space.points, k + 1, candidates, batch)
    return Neighbors(found.index[:, 1:], found.distance[:, 1:])


def where_defined(cache: CellCache, arrows: Array) -> Array:
    return np.where(cache.has_arrow[:, None], arrows, np.nan).astype(np.float32)


def arrows_on(
    cache: CellCache,
    bases: list[str],
    method: str = "auto",
    perplexity: float = nystrom.PERPLEXITY,
    smooth: bool | None = None,
) -> dict[str, Array]:
    adata, arrows, kernels = cache.adata, {}, {}
    parameters = slots.parameters(adata)
    to_partners = method == "auto" and "n_partners" in parameters and slots.TRANSITIONS in adata.obsp
    for basis in bases:
        embedding = checks.coordinates(adata, slots.embedding_key(basis))
        placed = np.asarray(np.isfinite(embedding).all(axis=1))
        known, embedding = placed & cache.usable, np.where(placed[:, None], embedding, 0)
        if known.sum() < 2:
            found = np.full(embedding.shape, np.nan)
        elif to_partners:
            found = displacement(adata.obsp[slots.TRANSITIONS].multiply(placed).tocsr(), embedding, embedding)
        else:
            space = cache.space
            mapping, explained = nystrom.linear_map(space.points[known], embedding[known])
            if method == "linear" or (method == "auto" and explained > _LINEAR_FIT):
                found = space.velocity @ mapping
            else:
                with step("Projecting arrows"):
                    if (key := placed.tobytes()) not in kernels:
                        kernels[key] = kernel_neighbors(cache, perplexity, placed)
                    found = nystrom.project(space.points, space.velocity, kernels[key], embedding, explained * mapping)
        if smooth or (smooth is None and to_partners and parameters["smooth_arrows"]):
            found = cache.neighbors.mean(found, placed & cache.has_arrow)
        arrows[basis] = where_defined(cache, np.where(placed[:, None], found, np.nan))
    return arrows


def write_arrows(adata: AnnData, arrows: dict[str, Array]) -> None:
    adata.obsm.update({slots.arrows_key(basis): values for basis, values in arrows.items()})
    # scVelo's plots would replace arrows that this list does not name.
    if "velocity_params" in adata.uns:
        listed = adata.uns["velocity_params"].get("embeddings", [])
        adata.uns["velocity_params"]["embeddings"] = list(dict.fromkeys([*listed, *arrows]))


def project(
    adata: AnnData,
    basis: str | None = None,
    *,
    method: str = "auto",
    perplexity: float = nystrom.PERPLEXITY,
    smooth: bool | None = None,
    n_threads: int | None = None,
) -> None:
    """Write `obsm["velocity_<basis>"]`: the velocities as arrows on `obsm["X_<basis>"]`.

    Parameters
    ----------
    basis
        By default, every 2-D or 3-D embedding.
    method
        `"nystrom"`, `"linear"`, or `"auto"`: linear on a PCA of the velocity genes, otherwise Nyström,
        and for eco-velo to the mean position of the cell's mutual neighbours.
    perplexity
        How many neighbours the Nyström kernel spans.
    smooth
        Average each arrow over the cell's neighbours. By default only where eco-velo smoothed its velocities.
    """
    checks.check_choice("method", method, ("auto", "nystrom", "linear"))
    checks.check_number("perplexity", perplexity, 2, 300)
    bases = (drawable_bases(adata) or [default_basis(adata)]) if basis is None else [basis_of(adata, basis)]
    with working("Projection", n_threads):
        write_arrows(adata, arrows_on(CellCache(adata), bases, method, perplexity, smooth))
