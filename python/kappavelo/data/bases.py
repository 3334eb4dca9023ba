"""The embeddings of an AnnData, by their basis: the key of `obsm`, without any `X_`."""

from typing import Any

import numpy as np
from anndata import AnnData

from ..errors import InputError
from . import slots

_FAVOURITES = {"umap": 0, "tsne": 1, "veloviz": 2}


def points_key(adata: AnnData, basis: str) -> str:
    """scanpy puts `X_` before an embedding's name, and converters from R often do not."""
    key = slots.embedding_key(basis)
    return basis if key not in adata.obsm and basis in adata.obsm else key


def all_bases(adata: AnnData) -> list[str]:
    keys = sorted(adata.obsm, key=lambda key: not key.startswith("X_"))
    own = (slots.arrows_key(""), slots.OWN_PREFIX, slots.FATES)
    return list(dict.fromkeys(key.removeprefix("X_") for key in keys if not key.startswith(own)))


def _is_drawable(points: Any) -> bool:
    if points.shape[1:] not in ((2,), (3,)):
        return False
    try:
        values = np.asarray(points, np.float64)
    except TypeError, ValueError:
        return False
    placed = values[np.isfinite(values).all(axis=1)]
    return bool((placed != placed[:1]).any())


def drawable_bases(adata: AnnData) -> list[str]:
    """Those of two or three columns of numbers that place the cells apart."""
    return [basis for basis in all_bases(adata) if _is_drawable(adata.obsm[points_key(adata, basis)])]


def basis_of(adata: AnnData, name: str | None) -> str:
    """Users write "umap", "UMAP" and "X_umap", or leave the choice to us."""
    if name is None:
        return default_basis(adata)
    bases = all_bases(adata)
    known = {spelling.lower(): basis for basis in bases[::-1] for spelling in (slots.embedding_key(basis), basis)}
    return name if name in bases else known.get(name.lower(), name)


def default_basis(adata: AnnData) -> str:
    bases = drawable_bases(adata) or [basis for basis in all_bases(adata) if slots.embedding_key(basis) in adata.obsm]
    if not bases:
        raise InputError("There is no embedding in obsm. Make one with kv.tl.embed() or kv.tl.veloviz().")
    return min(bases, key=lambda basis: _FAVOURITES.get(basis.lower(), 3 + basis.lower().startswith("pca")))
