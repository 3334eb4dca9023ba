"""The Dask side of `blocks`: the same functions of blocks, as tasks on the user's cluster.

Without a cluster nothing is held: a lazy layer's blocks are made again each time they are read,
which is faster than reading them back from disk.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol
from uuid import uuid4
from weakref import WeakValueDictionary

import dask
import dask.array as da
import numpy as np
from dask.delayed import delayed
from dask.optimization import cull
from scipy import sparse

from ..core.base.counts import as_counts
from ..core.base.pooling import PackedCounts, Weights
from ..runtime.threads import in_threads, spans
from ..types import Array, Matrix, Sparse
from .blocks import block_of, packed

_TILE_VALUES = 4_000_000  # of a dense block
_COLUMN_VALUES = 50_000_000  # of a block of genes, were it dense


def cluster_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def compute(tasks: list[Any]) -> list[Any]:
    if cluster_client() is not None:
        return list(dask.compute(*tasks))
    # Our own pool keeps the thread limit, the progress bar and Ctrl-C.
    graph, keys = dict(dask.optimize(*tasks)[0].dask), [task.key for task in tasks]
    return in_threads(lambda key: dask.get(cull(graph, [key])[0], key), keys)


def _held(array: Any) -> Any:
    return array if cluster_client() is None else array.persist()


def _call(function: Callable[..., Any], *blocks: Any) -> Any:
    return function(*blocks)


def _as_task(value: Any) -> Any:
    """One node of the graph, however many tasks use it."""
    return delayed(value, traverse=False, pure=False)


def _side_by_side(tiles: list[Any]) -> Any:
    return sparse.hstack(tiles, "csr") if sparse.issparse(tiles[0]) else np.hstack(tiles)


def _row_spans(array: Any) -> list[slice]:
    return [slice(*ends) for ends in pairwise(np.cumsum([0, *array.chunks[0]]).tolist())]


def _row_blocks(array: Any, rows: list[slice]) -> list[Any]:
    if not isinstance(array, da.Array):
        return [_as_task(block_of(array, cells)) for cells in rows]
    tiles = array.rechunk({0: tuple(cells.stop - cells.start for cells in rows)}).to_delayed(optimize_graph=False)
    return [row[0] if len(row) == 1 else delayed(_side_by_side)(list(row)) for row in tiles]


def by_cells(function: Callable[..., Any], arrays: Sequence[Any]) -> list[Any]:
    rows = _row_spans(next(array for array in arrays if isinstance(array, da.Array)))
    shared = _as_task(function)
    return [
        delayed(_call)(shared, *blocks) for blocks in zip(*(_row_blocks(array, rows) for array in arrays), strict=True)
    ]


def stack(function: Callable[..., Any], arrays: Sequence[Any], meta: Any) -> Any:
    """A lazy layer whose blocks of rows `function` makes; `meta` has their class and width."""
    heights = next(array for array in arrays if isinstance(array, da.Array)).chunks[0]
    tasks = zip(by_cells(function, arrays), heights, strict=True)
    return _held(da.concatenate([da.from_delayed(task, (height, meta.shape[1]), meta=meta) for task, height in tasks]))


def by_genes(
    function: Callable[..., Any], layers: list[Any], cells: Array, per_gene: Sequence[Any], blocks: list[slice]
) -> list[Any]:
    rows = np.sort(cells)
    widths = tuple(genes.stop - genes.start for genes in blocks)
    samples = [da.asarray(layer)[rows].rechunk((-1, widths)).to_delayed(optimize_graph=False)[0] for layer in layers]
    order, shared = _as_task(np.searchsorted(rows, cells)), _as_task(function)
    return [
        delayed(_call)(shared, *(tile[order] for tile in tiles), *(_as_task(values[genes]) for values in per_gene))
        for genes, *tiles in zip(blocks, *samples, strict=True)
    ]


class RowSource(Protocol):
    def rows(self, cells: Array) -> Matrix: ...

    def column(self, gene: int) -> Matrix: ...


@dataclass(frozen=True)
class _Means:
    counts: PackedCounts
    weights: Weights
    members: Array

    def rows(self, cells: Array) -> Array:
        return self.counts.pool(self.weights, self.members[cells])

    def column(self, gene: int) -> Array:
        return self.counts.of_gene(gene).pool(self.weights.of_genes(slice(gene, gene + 1)), self.members)


# By the names of their lazy layers, which keep them alive. A layer that is changed gets a new name.
_sources: WeakValueDictionary[str, RowSource] = WeakValueDictionary()


def source_of(layer: Any) -> RowSource | None:
    """What can make any rows of the layer without their blocks."""
    return _sources.get(layer.name)


def column(layer: Any, gene: int) -> Matrix:
    """A source makes it without the other genes."""
    return layer[:, [gene]].compute() if (source := source_of(layer)) is None else source.column(gene)


def _block_height(n_genes: int) -> int:
    return max(_TILE_VALUES // n_genes, 1)


def _source_rows(cells: Array, source: RowSource) -> Matrix:
    return source.rows(cells)


def from_source(source: RowSource, n_cells: int) -> Any:
    meta = source.rows(np.arange(1))[:0]
    cells = da.arange(n_cells, chunks=_block_height(meta.shape[1]))
    chunks, name = (cells.chunks[0], meta.shape[1:]), f"rows-{uuid4().hex}"
    layer = _held(cells.map_blocks(_source_rows, _as_task(source), new_axis=1, chunks=chunks, meta=meta, name=name))
    _sources[layer.name] = source
    return layer


def _columns(block: Any, genes: slice) -> Sparse:
    return as_counts(block)[:, genes]


def _packed(blocks: list[Sparse]) -> PackedCounts:
    return PackedCounts.of(sparse.vstack(blocks, "csr"))


def smoothed(counts: Any, weights: Weights, members: Array) -> Any:
    """`PackedCounts.pool` as a lazy layer.

    A cell's neighbours can be in any block of cells, so on a cluster the counts are first regrouped into blocks of
    genes, each with every cell.
    """
    n_cells, n_genes = counts.shape
    if cluster_client() is None or not isinstance(counts, da.Array):
        known = source_of(counts) if isinstance(counts, da.Array) else None
        return from_source(
            _Means(known if isinstance(known, PackedCounts) else packed(counts), weights, members), n_cells
        )
    rows, genes = (
        spans(n_cells, _block_height(n_genes)),
        spans(n_genes, int(np.clip(_COLUMN_VALUES // n_cells, 1, 256))),
    )
    blocks = _row_blocks(counts, _row_spans(counts))
    columns = dask.persist(*(delayed(_packed)([delayed(_columns)(block, part) for block in blocks]) for part in genes))
    own_weights, meta = [_as_task(weights.of_genes(part)) for part in genes], np.empty((0, 0), np.float32)
    tiles = [
        [
            da.from_delayed(
                delayed(PackedCounts.pool)(column, own, group),
                (cells.stop - cells.start, part.stop - part.start),
                meta=meta,
            )
            for column, own, part in zip(columns, own_weights, genes, strict=True)
        ]
        for cells, group in zip(rows, _row_blocks(members, rows), strict=True)
    ]
    return _held(da.block(tiles))
