"""The folders of Matrix Market files that STARsolo, kb-python and alevin-fry write."""

import csv
import gzip
from collections.abc import Callable, Iterable
from functools import partial
from io import BytesIO, StringIO
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import io, sparse

from ..core.base.vectors import membership
from ..data import memory, slots
from ..errors import InputError
from ..runtime.threads import in_threads
from ..types import Sparse
from ._files import GENE_ID, GENE_NAME, counts_table, naming

_KINDS = (slots.SPLICED, slots.UNSPLICED, slots.AMBIGUOUS)
_BYTES_PER_ENTRY = 50  # while coordinates become rows, and smaller files are read alongside
_LOOKED_AT, _LONGEST_LINE = 100_000, 64  # characters
_BLOCK_BYTES = 2**24


def _find(folder: Path, name: str) -> Path | None:
    return next((path for path in (folder / name, folder / f"{name}.gz") if path.is_file()), None)


def _need(folder: Path, *names: str) -> Path:
    for name in names:
        if path := _find(folder, name):
            return path
    raise InputError(f"{folder} lacks {names[0]}. Keep the tool's output files together.")


def _bytes(path: Path, most: int) -> bytes:
    """No more than `most`, whatever a packed file unfolds to."""
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        blocks = iter(partial(file.read, min(most, _BLOCK_BYTES)), b"")
        text = b"".join(islice(blocks, -(-most // _BLOCK_BYTES)))
    # An interrupted copy leaves these, and they crash SciPy's parser.
    if b"\0" in text:
        raise InputError("It holds zero bytes, so it is damaged or no UTF-8 text.")
    return text


def _table(path: Path) -> pd.DataFrame:
    """Tabs part the columns, or else what a spreadsheet has put in their place."""
    with naming(path):
        text = _bytes(path, _LOOKED_AT + _LONGEST_LINE * memory.MAX_CELLS).decode("utf-8-sig")
        lines = [line for line in text[:_LOOKED_AT].splitlines()[: -1 if text[_LOOKED_AT:] else None] if line.strip()]
        delimiter = next((one for one in "\t;," if all(one in line for line in lines[:-1] or lines)), "\t")
        # A stray quote inside a name is part of it.
        quoting = csv.QUOTE_MINIMAL if all(line.count('"') % 2 == 0 for line in lines) else csv.QUOTE_NONE
        table = pd.read_csv(StringIO(text), sep=delimiter, header=None, dtype=str, na_filter=False, quoting=quoting)
        table = table.apply(lambda column: column.str.strip()).loc[lambda rows: (rows != "").any(axis=1)]
        # A list that ends within its last line shows only there.
        sizes = table.iloc[:, -1].str.len()
        if not text.endswith("\n") and (sizes.iloc[-1] < sizes.iloc[:-1].min() == sizes.max() or not sizes.iloc[-1]):
            raise InputError("Its last line is cut short: the file is truncated.")
        return table.reset_index(drop=True)


def _names(path: Path) -> pd.Index[str]:
    return pd.Index(_table(path)[0].to_numpy())


def _nearby(folder: Path, name: str) -> Path | None:
    """In the folder, or in one of the two above it."""
    places = [folder, *folder.absolute().parents[:2]]
    return next((path for place in places if (path := _find(place, name))), None)


def _symbols(ids: pd.Index[str], known_ids: Iterable[str], symbols: Iterable[str]) -> pd.DataFrame:
    return pd.DataFrame({GENE_ID: ids, GENE_NAME: ids.map(dict(zip(known_ids, symbols, strict=True))).fillna("")})


def _checked_text(path: Path, n_rows: int, n_columns: int) -> tuple[BytesIO, int]:
    """A Matrix Market file, and how many entries it declares."""
    *declared, n_entries, layout, field, symmetry = io.mminfo(BytesIO(_bytes(path, _LOOKED_AT)))
    if layout != "coordinate" or field not in ("integer", "real") or symmetry != "general":
        raise InputError(f"Its header declares a {layout} {field} {symmetry} matrix, which counts are not.")
    if declared != [n_rows, n_columns]:
        raise InputError(
            f"Its header declares {declared[0]:,} × {declared[1]:,} values, but the lists of barcodes and genes "
            f"beside it make {n_rows:,} × {n_columns:,}. The files are damaged or from different runs."
        )
    if n_entries > n_rows * n_columns or (path.suffix != ".gz" and n_entries > path.stat().st_size):
        raise InputError(
            f"Its header declares {n_entries:,} entries, more than it can hold. It is truncated or damaged."
        )
    memory.check_fits(_BYTES_PER_ENTRY * n_entries, "Reading it", "Use the filtered matrix, or a larger machine.")
    text = _bytes(path, _LOOKED_AT + _LONGEST_LINE * n_entries)
    if not text[-1:].isspace():
        raise InputError("Its last line has no line end, so its last count may be cut short: the file is truncated.")
    return BytesIO(text), int(n_entries)


def _matrix(path: Path, n_cells: int, n_genes: int, *, genes_in_rows: bool = False) -> Sparse:
    with naming(path):
        shape = (n_genes, n_cells) if genes_in_rows else (n_cells, n_genes)
        entries = sparse.coo_matrix(io.mmread(_checked_text(path, *shape)[0], spmatrix=False))
    entries.data = entries.data.astype(np.float32)
    return (entries.T if genes_in_rows else entries).tocsr()


def _layers(paths: list[Path], n_cells: int, n_genes: int, *, genes_in_rows: bool = False) -> dict[str, Sparse]:
    """From a file for each kind of count, in the order of `_KINDS`."""
    matrices = in_threads(lambda path: _matrix(path, n_cells, n_genes, genes_in_rows=genes_in_rows), paths)
    return dict(zip(_KINDS, matrices, strict=False))


def _five_columns(path: Path, n_cells: int, n_genes: int) -> dict[str, Sparse]:
    """STARsolo before 2.7.8a: gene, cell, and the three kinds of count on each line."""
    with naming(path):
        text, n_entries = _checked_text(path, n_genes, n_cells)
        table = pd.read_csv(text, sep=" ", comment="%", header=None, names=range(5), dtype=np.float64)[1:].to_numpy()
        if len(table) != n_entries or np.isnan(table).any():
            raise InputError(
                f"It does not hold {n_entries:,} whole lines of five columns. It is truncated, or no Velocyto output."
            )
        where = table[:, 1].astype(np.int32) - 1, table[:, 0].astype(np.int32) - 1
        layers = {
            kind: sparse.csr_matrix((table[:, 2 + i], where), (n_cells, n_genes), np.float32)
            for i, kind in enumerate(_KINDS)
        }
    for layer in layers.values():
        layer.eliminate_zeros()
    return layers


def _read_starsolo(folder: Path) -> AnnData:
    cells, genes = _names(_need(folder, "barcodes.tsv")), _table(_need(folder, "features.tsv", "genes.tsv"))
    if _find(folder, "spliced.mtx"):
        kinds = [kind for kind in _KINDS if kind != slots.AMBIGUOUS or _find(folder, f"{kind}.mtx")]
        layers = _layers([_need(folder, f"{kind}.mtx") for kind in kinds], len(cells), len(genes), genes_in_rows=True)
    else:
        layers = _five_columns(_need(folder, "matrix.mtx"), len(cells), len(genes))
    return counts_table(layers, cells, genes.iloc[:, :2].rename(columns={0: GENE_ID, 1: GENE_NAME}))


def _kb_genes(folder: Path, prefix: str) -> pd.DataFrame:
    """Filtered counts have their symbols only beside the unfiltered ones."""
    ids = _names(_need(folder, f"{prefix}.genes.txt"))
    for place in (folder, folder.absolute().with_name("counts_unfiltered")):
        paths = [_find(place, f"{prefix}.genes.{name}") for name in ("txt", "names.txt")]
        if paths[0] and paths[1]:
            if len(known := _names(paths[0])) != len(symbols := _names(paths[1])):
                raise InputError(
                    f"{paths[1]} has {len(symbols):,} names for {len(known):,} genes. It is truncated or damaged."
                )
            return _symbols(ids, known, symbols)
    return pd.DataFrame({GENE_ID: ids})


def _kb_cells(folder: Path, prefix: str) -> pd.Index[str]:
    """With `--batch-barcodes`, barcodes repeat and a second list tells the samples. Then cells are `sample:barcode`."""
    cells = _names(_need(folder, f"{prefix}.barcodes.txt"))
    if (path := _find(folder, f"{prefix}.barcodes.prefix.txt")) is None:
        return cells
    if len(samples := _names(path)) != len(cells):
        raise InputError(f"{path} has {len(samples):,} lines for {len(cells):,} barcodes. It is truncated or damaged.")
    codes, names = (_nearby(folder, f"matrix.{name}") for name in ("sample.barcodes", "cells"))
    if codes and names:
        known = dict(zip(_names(codes), _names(names), strict=True))
        samples = samples.map(lambda code: known.get(code, code))
    return samples + ":" + cells


def _kb_table(layers: dict[str, Sparse], cells: pd.Index[str], genes: pd.DataFrame) -> AnnData:
    samples = pd.Categorical([name.rpartition(":")[0] for name in cells]) if cells.str.contains(":").all() else None
    return counts_table(layers, cells, genes, None if samples is None else {slots.SAMPLE: samples})


def _read_kb_lamanno(folder: Path) -> AnnData:
    """Each matrix lists only the barcodes that have such counts, so the other's cells get zeros."""
    genes, layers = _kb_genes(folder, slots.SPLICED), {}
    barcodes = {kind: _kb_cells(folder, kind) for kind in _KINDS[:2]}
    if not genes[GENE_ID].equals(_kb_genes(folder, slots.UNSPLICED)[GENE_ID]):
        raise InputError(
            f"{folder}: spliced.genes.txt and unspliced.genes.txt differ. The files are from different runs."
        )
    cells = barcodes[slots.SPLICED].union(barcodes[slots.UNSPLICED])
    for kind, own in barcodes.items():
        placing = membership(cells.get_indexer(own), len(cells)).T.tocsr()
        counts = _matrix(_need(folder, f"{kind}.mtx"), len(own), len(genes))
        layers[kind] = counts if own.equals(cells) else placing @ counts
    return _kb_table(layers, cells, genes)


def _read_kb_nac(folder: Path) -> AnnData:
    cells, genes = _kb_cells(folder, "cells_x_genes"), _kb_genes(folder, "cells_x_genes")
    files = [_need(folder, f"cells_x_genes.{name}.mtx") for name in ("mature", "nascent", "ambiguous")]
    return _kb_table(_layers(files, len(cells), len(genes)), cells, genes)


def _read_alevin_fry(folder: Path) -> AnnData:
    cells, columns = (_names(_need(folder, f"quants_mat_{side}.txt")) for side in ("rows", "cols"))
    ids = columns[: len(columns) // 3]
    if not columns.equals(ids.append([ids + "-U", ids + "-A"])):
        raise InputError(
            f"{folder} is not in USA mode: its columns are not each gene's S, U and A. Quantify with a splici index."
        )
    counts = _matrix(_need(folder, "quants_mat.mtx"), len(cells), len(columns))
    layers = {kind: counts[:, i * len(ids) : (i + 1) * len(ids)] for i, kind in enumerate(_KINDS)}
    if path := _nearby(folder, "gene_id_to_name.tsv"):  # simpleaf's
        known = _table(path)
        return counts_table(layers, cells, _symbols(ids, known[0], known[1]))
    return counts_table(layers, cells, pd.DataFrame({GENE_ID: ids}))


def reader_of(folder: Path) -> Callable[[Path], AnnData] | None:
    """The reader for the files that lie directly in `folder`, if they are velocity counts."""
    if _find(folder, "quants_mat.mtx"):
        return _read_alevin_fry
    if _find(folder, "cells_x_genes.nascent.mtx") or _find(folder, "cells_x_genes.mature.mtx"):
        return _read_kb_nac
    if _find(folder, "spliced.mtx") or _find(folder, "unspliced.mtx"):
        return _read_kb_lamanno if any(folder.glob("*spliced.*.txt*")) else _read_starsolo
    if path := _find(folder, "matrix.mtx"):
        with naming(path):
            head = pd.read_csv(path, sep="\t", comment="%", header=None, nrows=2, dtype=str)
        return _read_starsolo if len(head.iat[-1, 0].split()) == 5 else None
    return None
