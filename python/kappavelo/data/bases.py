"""The embeddings of an AnnData, by their basis: the name after `X_`."""

from anndata import AnnData

from ..errors import InputError
from . import slots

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
