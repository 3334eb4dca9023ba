"""What each derived slot was made from.

Users and other tools change an object between our steps, and nothing tells us. So a step notes, in
`uns["kappavelo_checksums"]`, a checksum of each cell's part of the slot, alone and joined to that of each source.
They are compared as sets, which holds for any subset or order of the cells, and through R and files.
"""

import zlib
from enum import Enum
from functools import reduce

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from ..types import Array, Matrix
from . import slots
from .bases import points_key
from .blocks import filled_rows, finite

_PRIME, _FACTOR = 2**31 - 1, 1_000_003


class State(Enum):
    UNKNOWN = "another tool made it"
    CURRENT = "we made it, from what the object holds now"
    OUTDATED = "we made it, from something that has changed since"
    REPLACED = "we made one, and this is not it"


def row_checksums(block: Matrix) -> Array:
    """Of single-precision values, in any order. Zero and NaN add nothing, so genes without a velocity can go."""
    rows, checksums = filled_rows(block), np.zeros(block.shape[0], np.int64)
    bits = (finite(block[rows]) + np.float32(0)).view(np.uint32)  # the sum turns -0 into 0
    checksums[rows] = bits.sum(axis=1, dtype=np.int64) % _PRIME
    return checksums


def annotation_checksum(adata: AnnData) -> int:
    """Of the names of the user's own columns of `obs`."""
    names = sorted(str(name) for name in adata.obs if not slots.is_derived(adata, str(name)))
    return zlib.crc32(ascii(names).encode()) % _PRIME


def _joined(first: Array, second: Array) -> Array:
    n_cells = min(len(first), len(second))
    return np.asarray((first[:n_cells] * _FACTOR + second[:n_cells]) % _PRIME)


def _column_checksums(values: ArrayLike) -> Array:
    """Of a column of `obs` or an entry of `obsm`, whose axes must not change places."""
    axes = np.atleast_2d(np.asarray(values, np.float32).T)
    return reduce(_joined, (row_checksums(axis[:, None]) for axis in axes), np.zeros(axes.shape[1], np.int64))


def _checksums(adata: AnnData, key: str, velocity: Array | None) -> list[Array | None]:
    """Of the slot, then of each of its sources. `None` for one that is gone."""
    if key == slots.VELOCITY:
        return [velocity]
    values = [adata.obsm.get(key, adata.obs.get(key))]
    if key in adata.obsm and key.startswith(arrows := slots.arrows_key("")):
        values.append(adata.obsm.get(points_key(adata, key.removeprefix(arrows))))
    return [*(None if one is None else _column_checksums(one) for one in values), velocity]


def note(adata: AnnData, key: str, velocity: Array) -> None:
    """A step has just written `key`. `velocity` holds the `row_checksums` of the velocities."""
    own, *sources = (one for one in _checksums(adata, key, velocity) if one is not None)
    noted = np.array([own, *(_joined(own, source) for source in sources)], np.int32)
    adata.uns[slots.CHECKSUMS] = {**adata.uns.get(slots.CHECKSUMS, {}), key: noted}


def state(adata: AnnData, key: str, velocity: Array | None, cells: Array) -> State:
    """Of a slot that was noted, in some `cells` (a mask). `velocity` may cover the first cells only."""

    def is_known(found: Array, known: Array) -> bool:
        return bool(np.isin(found[cells[: len(found)]], known).all())

    noted = adata.uns[slots.CHECKSUMS][key]
    own, *sources = _checksums(adata, key, velocity)
    if own is None or not is_known(own, noted[0]):
        return State.REPLACED
    for source, known in zip(sources, noted[1:], strict=True):
        if source is not None and not is_known(_joined(own, source), known):
            return State.OUTDATED
    return State.CURRENT
