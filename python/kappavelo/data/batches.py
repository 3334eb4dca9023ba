"""The cells' batches, what has been estimated of each, and the counts without those differences."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..core.base.counts import as_counts, is_sparse
from ..core.base.pooling import Weights
from ..core.base.vectors import membership
from ..core.batches.bulk import Bulk
from ..core.batches.capture import without_capture
from ..errors import InputError
from ..runtime.threads import in_threads
from ..types import Array, Matrix, Sparse
from . import checks, slots
from .blocks import is_lazy, map_cells
from .counts import count_layer, count_layers
from .lookup import count_scale

MOST_BATCHES = 2000
_FEWEST_TYPICAL_CELLS = 10


def numbered(column: pd.Series, usable: Array, kind: str = "batch") -> tuple[Array, pd.Index]:
    """Each cell's number, from the largest group, and the groups' names."""
    if n_missing := np.sum(column.isna() & usable):
        raise InputError(f"{n_missing} cells have no {kind} in {column.name!r}. Give each cell one.")
    # An empty droplet need not have one, and its own makes no difference.
    labels = pd.Series(checks.as_labels(column)).where(usable).ffill().bfill()
    codes, names = pd.factorize(labels.astype(str), sort=True)
    sizes = np.bincount(codes[usable], minlength=len(names))
    if len(names) > MOST_BATCHES or np.median(sizes[codes]) < _FEWEST_TYPICAL_CELLS:
        raise InputError(
            f"{column.name!r} has {len(names):,} different values in {len(column):,} cells, too many to name each "
            f"cell's {kind}. There can be {MOST_BATCHES:,}, and most need {_FEWEST_TYPICAL_CELLS} cells or more."
        )
    order = np.argsort(-sizes, kind="stable")
    return np.argsort(order)[codes], pd.Index(names[order], object)


def table(adata: AnnData) -> pd.DataFrame | None:
    """A row for each number in `obs["velocity_batch"]`. `None` without batches."""
    return adata.uns.get(slots.RECORD, {}).get("batches") if slots.BATCH in adata.obs else None


def batch_numbers(adata: AnnData) -> Array:
    return np.asarray(adata.obs[slots.BATCH].fillna(0), np.intp)


def cohort_numbers(adata: AnnData, usable: Array) -> Array:
    """From the largest. The batches of a cohort move alike, and cells have their neighbours within it."""
    if (found := table(adata)) is not None:
        cohorts = found["cohort"].to_numpy()[batch_numbers(adata)]
    elif (key := adata.uns.get(slots.NEIGHBORS, {}).get("params", {}).get("batch_key")) is not None:
        cohorts = checks.cell_column(adata, key).to_numpy()  # as format 1 has it
    else:
        return np.zeros(adata.n_obs, np.intp)
    cohort = numbered(pd.Series(cohorts, name=slots.BATCH), usable)[0]
    if cohort.any():
        checks.check_enough_cells(int(np.sum(cohort[usable] == cohort.max())), "Batches that were fitted apart have")
    return cohort


def forget(adata: AnnData) -> None:
    adata.obs = adata.obs.drop(columns=slots.BATCH, errors="ignore")
    for key in ("batches", "capture"):
        slots.record(adata).pop(key, None)
    slots.record(adata).get("parameters", {}).pop("batch_key", None)


def _capture(adata: AnnData, name: str) -> Array:
    """Batches × genes."""
    known: dict[str, Any] = adata.uns[slots.RECORD]["capture"]
    positions = pd.Index(np.atleast_1d(known["genes"])).get_indexer(adata.var_names)
    return np.ascontiguousarray(np.where(positions >= 0, known[name][:, positions], 1), np.float32)


def count_weights(adata: AnnData, name: str) -> Weights:
    """What normalises one layer of counts, and takes out each batch's capture."""
    if table(adata) is None:
        return Weights(count_scale(adata), np.zeros(adata.n_obs, np.intp), np.ones((1, adata.n_vars), np.float32))
    return Weights(count_scale(adata), batch_numbers(adata), 1 / _capture(adata, name))


def matched(adata: AnnData, name: str) -> Matrix:
    """One layer of counts, divided by each batch's capture of each gene."""
    layer = count_layer(adata, name)
    if table(adata) is None:
        return layer
    divide = partial(without_capture, capture=_capture(adata, name))
    if is_lazy(layer):
        from .lazy import stack

        return stack(divide, [layer, batch_numbers(adata)], as_counts(np.empty((0, adata.n_vars))))
    return divide(layer, batch_numbers(adata))


def _sums(block: Matrix, members: Sparse) -> Sparse:
    return members.T.tocsr() @ as_counts(block)


def summed(adata: AnnData, genes: Array, batch: Array, patch: Array) -> Bulk:
    """The raw counts of `genes` (a mask). Cells whose `patch` is -1 are left out."""
    shape = batch.max() + 1, patch.max() + 1
    members = membership(np.where(patch >= 0, batch * shape[1] + patch, -1), shape[0] * shape[1])

    def total(layer: Matrix) -> Array:
        sums = _sums(layer, members) if is_sparse(layer) else sum(map_cells(_sums, layer, members))
        return np.asarray(sparse.csr_matrix(sums)[:, genes].toarray().reshape(*shape, -1))

    size = np.asarray(adata.obs[slots.SIZE_FACTOR].fillna(0), np.float32)
    per_row = ((members.T @ values).reshape(shape) for values in (size, np.ones_like(size)))
    return Bulk(*in_threads(total, count_layers(adata)), *per_row)
