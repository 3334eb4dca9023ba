"""The embeddings of an AnnData, by their basis: the name after `X_`."""

from anndata import AnnData

from ..errors import InputError
from . import slots

_FAVOURITES = {"umap": 0, "tsne": 1, "veloviz": 2}


def all_bases(adata: AnnData) -> list[str]:
    return [key.removeprefix("X_") for key in adata.obsm if key.startswith("X_")]


def drawable_bases(adata: AnnData) -> list[str]:
    """Each 2-D or 3-D `X_<basis>`."""
    return [basis for basis in all_bases(adata) if adata.obsm[slots.embedding_key(basis)].shape[1:] in ((2,), (3,))]


def basis_of(adata: AnnData, name: str | None) -> str:
    """Users write "umap", "UMAP" and "X_umap", or leave the choice to us."""
    if name is None:
        return default_basis(adata)
    known = {spelling.lower(): basis for basis in all_bases(adata) for spelling in (slots.embedding_key(basis), basis)}
    return name if slots.embedding_key(name) in adata.obsm else known.get(name.lower(), name)


def default_basis(adata: AnnData) -> str:
    bases = drawable_bases(adata) or all_bases(adata)
    if not bases:
        raise InputError("There is no embedding in obsm. Make one with kv.tl.embed() or kv.tl.veloviz().")
    return min(bases, key=lambda basis: _FAVOURITES.get(basis.lower(), 3 + basis.lower().startswith("pca")))
