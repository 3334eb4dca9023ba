"""Passes over blocks of cells or genes: on threads, or through Dask when a layer is a Dask array."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from operator import getitem
from typing import Any

import numpy as np

from ..core.base.counts import Totals, as_counts, fingerprints, is_sparse, only_genes, tie_breakers, totals
from ..core.base.pooling import PackedCounts, pack
from ..core.base.sparse_rows import from_blocks, row_span, stacked
from ..runtime.progress import step
from ..runtime.threads import by_rows, in_threads, spans, using_threads
from ..types import Array, Matrix, Sparse

_GENE_BLOCK = 32
# Gene-wise fits gain nothing from more cells than this.
GENE_FIT_CELLS = 50_000


@contextmanager
def working(name: str, n_threads: int | None) -> Iterator[None]:
    """The frame of a public step: its threads, its progress bars and its log line."""
    with using_threads(n_threads), step(name):
        yield


def is_lazy(array: object) -> bool:
    return "dask.array" in sys.modules and isinstance(array, sys.modules["dask.array"].Array)


def cell_spans(n_cells: int) -> list[slice]:
    return spans(n_cells, int(np.clip(n_cells // 256, 512, 4096)))


def block_of(array: Matrix, cells: slice) -> Matrix:
    return row_span(array, cells) if is_sparse(array) and array.format == "csr" else array[cells]


def map_cells[Result](function: Callable[..., Result], *arrays: Matrix) -> list[Result]:
    """`function` of each block of rows of the arrays."""
    if any(map(is_lazy, arrays)):
        from . import lazy

        return lazy.compute(lazy.by_cells(function, arrays))
    return in_threads(lambda cells: function(*(block_of(one, cells) for one in arrays)), cell_spans(arrays[0].shape[0]))


def per_cell(function: Callable[..., Array], *arrays: Matrix) -> Array:
    """Small results for each cell, gathered in memory."""
    return np.concatenate(map_cells(function, *arrays))


def new_layer(function: Callable[..., Array], *arrays: Matrix, n_genes: int) -> Matrix:
    """A dense float32 layer, block by block. It is lazy if one of the arrays is."""
    if any(map(is_lazy, arrays)):
        from . import lazy

        return lazy.stack(function, arrays, np.empty((0, n_genes), np.float32))
    layer = np.empty((arrays[0].shape[0], n_genes), np.float32)
    map_cells(lambda target, *blocks: np.copyto(target, function(*blocks)), layer, *arrays)
    return layer


def new_sparse_layer(function: Callable[..., Sparse], layer: Matrix, genes: Array, *arrays: Array) -> Sparse:
    """Float32 CSR in memory, from a `function` of the counts of `genes` (a mask) that keeps their entries."""
    if not is_sparse(layer):
        return stacked(map_cells(lambda block, *rest: function(only_genes(block, genes), *rest), layer, *arrays))
    layer, blocks = layer.tocsr(), cell_spans(layer.shape[0])

    def size(block: Sparse) -> int:
        entries = (block if block.has_canonical_format else as_counts(block)).indices
        return len(entries) if genes.all() else int(np.count_nonzero(genes.take(entries, mode="clip")))

    def block(number: int) -> Sparse:
        counts, *rest = (block_of(array, blocks[number]) for array in (layer, *arrays))
        return function(only_genes(counts, genes), *rest)

    # With the sizes known, each block goes straight to its place, and no second copy is held.
    return from_blocks(block, map_cells(size, layer), int(genes.sum()))


def keep_columns(layer: Matrix, genes: Array, lazily: bool = False) -> Matrix:
    """A copy of some `genes` (a mask) of a layer of counts, as CSR. `lazily`, it is held packed."""
    if is_lazy(layer) or lazily:
        from . import lazy

        if not is_lazy(layer):
            return lazy.from_source(packed(layer, genes), layer.shape[0])
        return lazy.stack(partial(only_genes, genes=genes), [layer], as_counts(np.empty((0, genes.sum()))))
    return new_sparse_layer(as_counts, layer, genes)


def packed(layer: Matrix, genes: Array | None = None) -> PackedCounts:
    """Some `genes` (a mask) of a layer of counts, in this process's memory."""
    genes = np.ones(layer.shape[1], bool) if genes is None else genes
    halves = PackedCounts.room_for(layer.shape[0], int(genes.sum()))

    def rest(block: Matrix, cells: Array) -> Sparse:
        return pack(only_genes(block, genes), halves[cells[0] : cells[-1] + 1])

    layer = layer.tocsr() if is_sparse(layer) else layer
    return PackedCounts(halves, stacked(map_cells(rest, layer, np.arange(len(halves)))))


def dense(block: Matrix) -> Array:
    with np.errstate(invalid="ignore"):  # R's NA is a NaN that signals
        return np.asarray(block.toarray() if is_sparse(block) else block, np.float32)


def dense_columns(block: Matrix, *, genes: Array) -> Array:
    """`genes` is a mask."""
    if is_sparse(block):
        return dense(only_genes(block, genes))
    return dense(block) if genes.all() else dense(block).compress(genes, axis=1)


def finite(block: Matrix) -> Array:
    """Dense, with zero for NaN: other tools mark genes without a velocity that way."""
    values = dense(block)
    return values if np.isfinite(values).all() else np.nan_to_num(values, posinf=0, neginf=0)


def filled_rows(block: Matrix) -> Array | slice:
    """Among empty droplets, most rows of a sparse block are not worth making dense."""
    return np.flatnonzero(np.diff(block.indptr)) if is_sparse(block) and block.format == "csr" else slice(None)


def _row_reader(layer: Matrix) -> Callable[[Array], Matrix] | None:
    """If any rows can be had without a pass over all."""
    if is_lazy(layer):
        from . import lazy

        return getattr(lazy.source_of(layer), "rows", None)
    if is_sparse(layer):
        return partial(getitem, layer.tocsr())
    return partial(getitem, layer) if isinstance(layer, np.ndarray) else None


def take_cells(layer: Matrix, cells: Array, transform: Callable[..., Matrix] = dense, *per_cell_arrays: Array) -> Array:
    """Some rows of a layer in the order given, as a dense array, after `transform(rows, *their values)`."""
    if (read := _row_reader(layer)) is not None:
        return by_rows(lambda some: dense(transform(read(some), *(values[some] for values in per_cell_arrays))), cells)
    wanted = np.zeros(layer.shape[0], bool)
    wanted[cells] = True

    def pick(block: Matrix, mask: Array, *values: Array) -> Array:
        return dense(transform(block[mask], *(value[mask] for value in values)))

    return np.asarray(per_cell(pick, layer, wanted, *per_cell_arrays)[np.argsort(np.argsort(cells))])


def shuffled_cells(layer: Matrix, usable: Array, genes: Array | None = None) -> Array:
    """The usable cells in a pseudo-random order that depends on their values alone, in `genes` (a mask)."""
    cells = np.flatnonzero(usable)
    keys = [per_cell(partial(fingerprints, genes=genes), layer)[cells]]
    if len(np.unique(keys[0])) < len(cells):
        gene_totals = Totals.join(map_cells(totals, layer)).per_gene * (1 if genes is None else genes)
        keys.insert(0, per_cell(partial(tie_breakers, gene_totals=gene_totals), layer)[cells])
    return cells[np.lexsort(keys)]


def map_genes[Result](
    function: Callable[..., Result], layers: list[Matrix], cells: Array, *per_gene: Any
) -> list[Result]:
    """`function` of each block of columns of the layers' `cells`, and of the matching per-gene values."""
    blocks = spans(layers[0].shape[1], _GENE_BLOCK)
    if any(map(is_lazy, layers)):
        from . import lazy

        return lazy.compute(lazy.by_genes(function, layers, cells, per_gene, blocks))
    layers = [layer.tocsc() if is_sparse(layer) else layer for layer in layers]
    return in_threads(
        lambda genes: function(
            *(dense(layer[:, genes][cells]) for layer in layers), *(values[genes] for values in per_gene)
        ),
        blocks,
    )
