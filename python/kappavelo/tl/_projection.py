"""Arrows on embeddings."""

import numpy as np
from anndata import AnnData

from .. import checks, slots
from ..blocks import working
from ..cells import Cells
from ..core import nystrom
from ..core.eco import displacement
from ..core.neighbors import Neighbors, nearest_cells
from ..core.types import Array
from ..errors import InputError
from ..progress import step

_LINEAR_FIT = 0.9999
_FAVOURITES = {"umap": 0, "tsne": 1, "veloviz": 2}


def drawable_bases(adata: AnnData) -> list[str]:
    """Each 2-D or 3-D `X_<basis>`."""
    return [key[2:] for key, value in adata.obsm.items() if key.startswith("X_") and value.shape[1:] in ((2,), (3,))]


def basis_of(adata: AnnData, name: str) -> str:
    """Users write "umap", "UMAP" and "X_umap"."""
    known = {spelling.lower(): key[2:] for key in adata.obsm if key.startswith("X_") for spelling in (key, key[2:])}
    return name if slots.embedding_key(name) in adata.obsm else known.get(name.lower(), name)


def default_basis(adata: AnnData) -> str:
    bases = drawable_bases(adata) or [key[2:] for key in adata.obsm if key.startswith("X_")]
    if not bases:
        raise InputError("There is no embedding in obsm. Make one with kv.tl.embed() or kv.tl.veloviz().")
    return min(bases, key=lambda basis: _FAVOURITES.get(basis.lower(), 3 + basis.lower().startswith("pca")))


def embedding_and_arrows(adata: AnnData, basis: str | None) -> tuple[str, Array, Array]:
    """The basis, its points and its arrows. Arrows that are not stored are projected, and not kept."""
    basis = default_basis(adata) if basis is None else basis_of(adata, basis)
    points = checks.coordinates(adata, slots.embedding_key(basis))
    if slots.arrows_key(basis) in adata.obsm:
        return basis, points, checks.coordinates(adata, slots.arrows_key(basis))
    with working("Projection", None):
        return basis, points, arrows_on(Cells(adata), [basis])[basis]


def kernel_neighbors(cells: Cells, perplexity: float, placed: Array) -> Neighbors:
    """Each cell's neighbours in the space of its velocity, without itself."""
    candidates = cells.usable & placed
    batch = cells.batch if len(np.unique(cells.batch[candidates])) > cells.batch.max() else None
    k = nystrom.neighbors_needed(perplexity, candidates.sum() // (cells.batch.max() + 1))
    found = nearest_cells(cells.space.points, k + 1, candidates, batch)
    return Neighbors(found.index[:, 1:], found.distance[:, 1:])


def where_defined(cells: Cells, arrows: Array) -> Array:
    return np.where(cells.has_arrow[:, None], arrows, np.nan).astype(np.float32)


def arrows_on(
    cells: Cells,
    bases: list[str],
    method: str = "auto",
    perplexity: float = nystrom.PERPLEXITY,
    smooth: bool | None = None,
) -> dict[str, Array]:
    adata, arrows, kernels = cells.adata, {}, {}
    parameters = slots.parameters(adata)
    to_partners = method == "auto" and "n_partners" in parameters and slots.TRANSITIONS in adata.obsp
    for basis in bases:
        embedding = checks.coordinates(adata, slots.embedding_key(basis))
        placed = np.asarray(np.isfinite(embedding).all(axis=1))
        known, embedding = placed & cells.usable, np.where(placed[:, None], embedding, 0)
        if known.sum() < 2:
            found = np.full(embedding.shape, np.nan)
        elif to_partners:
            found = displacement(adata.obsp[slots.TRANSITIONS].multiply(placed).tocsr(), embedding, embedding)
        else:
            space = cells.space
            mapping, explained = nystrom.linear_map(space.points[known], embedding[known])
            if method == "linear" or (method == "auto" and explained > _LINEAR_FIT):
                found = space.velocity @ mapping
            else:
                with step("Projecting arrows"):
                    if (key := placed.tobytes()) not in kernels:
                        kernels[key] = kernel_neighbors(cells, perplexity, placed)
                    found = nystrom.project(space.points, space.velocity, kernels[key], embedding, explained * mapping)
        if smooth or (smooth is None and to_partners and parameters["smooth_arrows"]):
            found = cells.neighbors.mean(found, placed & cells.has_arrow)
        arrows[basis] = where_defined(cells, np.where(placed[:, None], found, np.nan))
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
        write_arrows(adata, arrows_on(Cells(adata), bases, method, perplexity, smooth))
