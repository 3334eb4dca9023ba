"""`X`: scanpy, scVelo and CellRank need one, and no step of ours reads it."""

import numpy as np
from anndata import AnnData
from scipy import sparse

from ..core.base.counts import scaled_rows
from ..types import Sparse
from . import slots
from .blocks import is_lazy, new_sparse_layer
from .counts import count_layer
from .lookup import count_scale


def _normalised_counts(adata: AnnData) -> Sparse | None:
    """`None` if the object cannot give them, or keeps its layers out of memory."""
    if (
        slots.SPLICED not in adata.layers
        or slots.SIZE_FACTOR not in adata.obs
        or any(map(is_lazy, adata.layers.values()))
    ):
        return None
    # scanpy works on `X` in place, so it shares nothing with the layer.
    return new_sparse_layer(scaled_rows, count_layer(adata), np.ones(adata.n_vars, bool), count_scale(adata))


def fill_x(adata: AnnData) -> None:
    if adata.X is None and (counts := _normalised_counts(adata)) is not None:
        adata.X = counts


def x_is_users_own(adata: AnnData) -> bool:
    """Whether `X` holds something that `fill_x` would not give back."""
    if adata.X is None:
        return False
    counts = _normalised_counts(adata) if slots.RECORD in adata.uns and sparse.issparse(adata.X) else None
    return counts is None or bool((counts != adata.X).nnz)
