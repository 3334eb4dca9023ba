"""Stores that lazy layers are read from and written to, by this process or by a cluster's workers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import batched, chain
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import zarr
from scipy import sparse

from ..core.base.counts import is_sparse
from ..data.lazy import by_cells, cluster_client, compute
from ..errors import InputError
from ..types import Array
from ._chunks import CHUNK_COLUMNS, CHUNK_VALUES, Place, group_named

_BLOCKS_AT_ONCE = 8


def _listing(folder: Path) -> list[tuple[str, int]]:
    return sorted((str(path.relative_to(folder)), path.stat().st_size) for path in folder.rglob("*") if path.is_file())


def check_workers_see(folder: Path) -> None:
    """Zarr takes chunks that are not there for zeros, so a worker with another disk would go unnoticed."""
    if (client := cluster_client()) is not None:
        own = _listing(folder)
        if blind := [worker for worker, seen in client.run(_listing, folder).items() if seen != own]:
            raise InputError(
                f"{len(blind)} of the cluster's workers do not see the files that this process sees in {folder}. "
                "Keep the input and the output on a file system that all share, under the same path."
            )


def _blocks_in_turn(function: Callable[..., Any], layers: Sequence[Any]) -> Iterator[list[Any]]:
    for tasks in batched(by_cells(function, layers), _BLOCKS_AT_ONCE, strict=False):
        yield compute(list(tasks))


def _write_sparse(group: Any, name: str, layer: Any, options: Mapping[str, Any]) -> None:
    """Into a group of HDF5 or Zarr. The blocks pass here, a few at a time."""
    for number, blocks in enumerate(_blocks_in_turn(sparse.csr_matrix, [layer])):
        if number == 0:
            first = {"indptr_dtype": np.int64, "chunks": (CHUNK_VALUES,), **options}
            anndata.io.write_elem(group, name, sparse.vstack(blocks, "csr"), dataset_kwargs=first)
        else:
            anndata.io.sparse_dataset(group[name]).append(sparse.vstack(blocks, "csr"))


def _store_rows(rows: Array, *blocks: Array, targets: Sequence[Any]) -> None:
    for target, block in zip(targets, blocks, strict=True):
        target[rows[0] : rows[-1] + 1] = block


def _together(*blocks: Array) -> tuple[Array, ...]:
    return blocks


def _write_dense(root: Any, layers: Mapping[str, Any]) -> None:
    """Layers of one height, in one pass, so that what they share is made once. Workers write Zarr themselves."""
    height, n_rows = next((layer.chunks[0][0], layer.shape[0]) for layer in layers.values())
    arrays = [np.arange(n_rows), *(layer.rechunk({0: height}) for layer in layers.values())]
    if isinstance(root, zarr.Group):
        # Smoothed counts hardly compress, and trying takes longer than making them.
        settings: dict[str, Any] = {"compressors": None, "config": {"write_empty_chunks": True}}
        targets = [
            root.create_array(
                name, shape=one.shape, dtype=one.dtype, chunks=(height, min(one.shape[1], CHUNK_COLUMNS)), **settings
            )
            for name, one in layers.items()
        ]
        compute(by_cells(partial(_store_rows, targets=targets), arrays))
        # A worker may have joined since the check.
        if short := [target.basename for target in targets if target.nchunks_initialized < target.nchunks]:
            raise InputError(
                f"Some workers wrote their part of {short[0]!r} to another disk. Use a shared file system."
            )
    else:
        targets = [root.create_dataset(name, layer.shape, layer.dtype) for name, layer in layers.items()]
        for blocks in chain.from_iterable(_blocks_in_turn(_together, arrays)):
            _store_rows(*blocks, targets=targets)
    for target in targets:
        target.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})


def write_layers(root: Any, layers: Mapping[Place, Any], sparse_options: Mapping[str, Any]) -> None:
    dense = {}
    for (group, key), layer in layers.items():
        if is_sparse(layer._meta):
            _write_sparse(group_named(root, group), key, layer, sparse_options)
        else:
            dense[f"{group}/{key}".lstrip("/")] = layer
    for height in {len(layer) for layer in dense.values()}:
        _write_dense(root, {name: layer for name, layer in dense.items() if len(layer) == height})
