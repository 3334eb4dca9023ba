"""Arrows on embeddings."""

from typing import Literal, get_args

import numpy as np
from anndata import AnnData

from ..core.base.neighbors import Neighbors, nearest_cells
from ..core.eco import displacement
from ..core.embedding import nystrom
from ..data import checks, slots
from ..data.bases import basis_of, default_basis, drawable_bases, points_key
from ..data.cache import CellCache, working_on
from ..data.host import adds_to_result
from ..runtime.progress import step
from ..types import Array

type Projection = Literal["auto", "nystrom", "linear"]

_LINEAR_FIT = 0.9999


def kernel_neighbors(cache: CellCache, perplexity: float, placed: Array) -> Neighbors:
    """Each cell's neighbours in the space of its velocity, without itself."""
    candidates = cache.usable & placed
    cohort = cache.cohort if len(np.unique(cache.cohort[candidates])) > cache.cohort.max() else None
    k = nystrom.neighbors_needed(perplexity, candidates.sum() // (cache.cohort.max() + 1))
    found = nearest_cells(cache.space.points, k + 1, candidates, cohort)
    return Neighbors(found.index[:, 1:], found.distance[:, 1:])


def where_defined(cache: CellCache, arrows: Array) -> Array:
    return np.where(cache.has_arrow[:, None], arrows, np.nan).astype(np.float32)


def arrows_on(
    cache: CellCache,
    bases: list[str],
    method: Projection = "auto",
    perplexity: float = nystrom.PERPLEXITY,
    smooth: bool | None = None,
) -> dict[str, Array]:
    adata, arrows, kernels = cache.adata, {}, {}
    partners = cache.partners if method == "auto" else None
    if smooth is None:
        smooth = partners is not None and slots.parameters(adata)["smooth_arrows"]
    for basis in bases:
        embedding = checks.coordinates(adata, points_key(adata, basis))
        placed = np.asarray(np.isfinite(embedding).all(axis=1))
        known, embedding = placed & cache.usable, np.where(placed[:, None], embedding, 0)
        if known.sum() < 2:
            found = np.full(embedding.shape, np.nan)
        elif partners is not None:
            found = displacement(partners.multiply(placed).tocsr(), embedding, embedding)
        else:
            space = cache.space
            mapping, explained = nystrom.linear_map(space.points, embedding, known)
            if method == "linear" or (method == "auto" and explained > _LINEAR_FIT):
                found = space.velocity @ mapping
            else:
                with step("Projecting arrows"):
                    if (key := placed.tobytes()) not in kernels:
                        kernels[key] = kernel_neighbors(cache, perplexity, placed)
                    found = nystrom.project(space.points, space.velocity, kernels[key], embedding, explained * mapping)
        if smooth:
            found = cache.neighbors.mean(found, placed & cache.has_arrow)
        arrows[basis] = where_defined(cache, np.where(placed[:, None], found, np.nan))
    return arrows


def write_arrows(cache: CellCache, arrows: dict[str, Array]) -> None:
    adata = cache.adata
    for basis, values in arrows.items():
        adata.obsm[slots.arrows_key(basis)] = values
        cache.note(slots.arrows_key(basis))
    # scVelo's plots would replace arrows that this list does not name.
    if "velocity_params" in adata.uns:
        listed = adata.uns["velocity_params"].get("embeddings", [])
        adata.uns["velocity_params"]["embeddings"] = list(dict.fromkeys([*listed, *arrows]))


@adds_to_result
def project(
    adata: AnnData,
    basis: str | None = None,
    *,
    method: Projection = "auto",
    perplexity: float = nystrom.PERPLEXITY,
    smooth: bool | None = None,
    n_threads: int | None = None,
) -> None:
    """Put the velocities on an embedding, as arrows.

    Parameters
    ----------
    adata
        A result, or any AnnData with the layers `Ms` and `velocity`.
    basis
        The embedding, such as `"umap"` for `obsm["X_umap"]`. By default every one of two or three dimensions.
    method
        `"auto"` is linear on a PCA of the velocity genes and Nyström on any other embedding. For eco-velo's
        velocities it leads to the cell's partners.
    perplexity
        How many neighbours the Nyström projection looks at.
    smooth
        Average each arrow over the cell's neighbours. By default only where eco-velo smoothed its velocities.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `obsm["velocity_<basis>"]`; NaN for a cell without an arrow.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> vel.obsm["X_mine"] = vel.obsm["kappavelo_pcs"][:, :2]
    >>> kv.tl.project(vel, "mine")
    >>> vel.obsm["velocity_mine"].shape
    (400, 2)
    """
    checks.check_choice("method", method, get_args(Projection.__value__))
    checks.check_number("perplexity", perplexity, 2, 300)
    bases = (drawable_bases(adata) or [default_basis(adata)]) if basis is None else [basis_of(adata, basis)]
    with working_on(adata, "Projection", n_threads) as cache:
        write_arrows(cache, arrows_on(cache, bases, method, perplexity, smooth))
