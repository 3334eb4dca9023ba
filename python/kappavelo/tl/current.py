"""What the plots and scores read of a result."""

from anndata import AnnData

from ..data import checks, slots
from ..data.bases import basis_of, default_basis
from ..data.blocks import working
from ..data.cache import CellCache
from ..types import Array
from ._projection import arrows_on


def embedding_and_arrows(adata: AnnData, basis: str | None) -> tuple[str, Array, Array]:
    """The basis, its points and its arrows. Arrows that are not stored are projected, and not kept."""
    basis = default_basis(adata) if basis is None else basis_of(adata, basis)
    points = checks.coordinates(adata, slots.embedding_key(basis))
    if slots.arrows_key(basis) in adata.obsm:
        return basis, points, checks.coordinates(adata, slots.arrows_key(basis))
    with working("Projection", None):
        return basis, points, arrows_on(CellCache(adata), [basis])[basis]
