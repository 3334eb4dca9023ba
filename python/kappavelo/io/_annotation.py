"""Tables of cells, with their embedding and clusters, as Loupe, Seurat and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from charset_normalizer import from_path

from ..data import checks, slots
from ..errors import InputError
from ..types import FilePath
from ._files import naming
from .matching import with_counts
from .names import CellNames, match_cells
from .names.spelling import BARCODE

_DELIMITERS = "\t;, "
_LOOKED_AT = 200
_MISSING = ["", "NA", "NaN", "nan", "#N/A", "N/A", "n/a", "<NA>"]
_CELL_COLUMN = r"(?i)(cell)?[-_. ]?(barcodes?|ids?|names?)|cells?"
_CLUSTER_COLUMN = r"(?i)cluster|leiden|louvain|snn.res|ident|graph|k.?means"
_EMBEDDING = r"(?i)umap|sne|pc|harmony|mnn|phate|diff|dim|embed|coord|layout|veloviz|^(fa|fr|dc|v)$"


def _rows(text: str, delimiter: str) -> list[list[str]]:
    lines = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    return [[field.strip() for field in line] for line in lines]


def _width(rows: list[list[str]]) -> int:
    """How many fields nearly all rows have; 0 if they differ."""
    width, n_rows = Counter(len(row) for row in rows if any(row)).most_common(1)[0]
    return width if n_rows >= 0.8 * sum(map(any, rows)) - 3 else 0


def _text_table(path: Path) -> pd.DataFrame:
    """All as text, by line number, without titles or empty rows and columns."""
    # Spreadsheets save in one of these three.
    text = str(from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best() or "")
    if not text.strip() or "\0" in text:
        raise InputError("It is empty or no text table. Save it as CSV.")
    head = "\n".join(text.splitlines()[:_LOOKED_AT])
    delimiter = next((one for one in _DELIMITERS if _width(_rows(head, one)) > 1), None)
    if delimiter is None:
        raise InputError("It is no table with a column of cells and at least one more. Save it as CSV.")
    width, rows = _width(_rows(head, delimiter)), dict(enumerate(_rows(text, delimiter), 1))
    rows = {line: row for line, row in rows.items() if any(row) and not row[0].startswith("#")}
    # Cells' names and values have digits or barcodes, and the line above the first of them is the header.
    lines = list(rows)
    filled = np.median([sum(map(bool, rows[line])) for line in lines[:_LOOKED_AT]])
    are_cells = (
        sum(map(bool, rows[line])) >= max(2, filled - 1) and re.search(rf"\d|{BARCODE}", next(filter(None, rows[line])))
        for line in lines[1:_LOOKED_AT]
    )
    first = next((number for number, is_cell in enumerate(are_cells, 1) if is_cell), 1)
    header, body = rows[lines[first - 1]], {line: rows[line] for line in lines[first:]}
    if not body or any(re.fullmatch(rf".*{BARCODE}.*|-?\d+[.,]\d+", name) for name in header):
        raise InputError("It needs a line of column names, and then a line for each cell.")
    header = ["", *header] if len(header) == width - 1 else header  # R writes no name above its row names
    for line, row in body.items():
        if len(row) < len(header) - header[::-1].index(next(filter(None, header[::-1]))) or any(row[len(header) :]):
            raise InputError(
                f"Line {line} has {len(row)} fields, and the header {len(header)}. It is cut or misquoted."
            )
    table = pd.DataFrame([(row + [""] * len(header))[: len(header)] for row in body.values()], list(body), header)
    table = table.loc[:, (table != "").any()]
    if (repeated := table.columns[table.columns.duplicated() & (table.columns != "")]).size:
        raise InputError(f"The column {slots.listing(repeated)} occurs twice. Rename or remove one.")
    return table


def _cell_position(table: pd.DataFrame) -> int:
    """Row numbers may stand before the cells' names."""
    columns = [table.iloc[:, number] for number in range(table.shape[1])]
    barcoded = [column[:_LOOKED_AT].str.contains(BARCODE).mean() > 0.5 for column in columns]
    named = [bool(re.fullmatch(_CELL_COLUMN, str(column.name))) for column in columns]
    return max(range(len(columns)), key=lambda n: (columns[n].is_unique and barcoded[n], barcoded[n], named[n], -n))


def _numbers(column: pd.Series) -> pd.Series:
    """With a decimal point or comma. NaN for other text."""
    return pd.to_numeric(column.str.replace(",", ".").str.replace("−", "-"), errors="coerce")


def _axes(table: pd.DataFrame) -> dict[str, list[str]]:
    """The columns of each embedding, by its basis: `UMAP-1` and `UMAP-2`, or `X Coordinate` and `Y Coordinate`."""
    found: dict[str, dict[int, str]] = {}
    for name in table:
        plain = re.sub(r"[\W_]", "", name.removeprefix("X_")).lower()
        if numbered := re.fullmatch(r"(.+?)(\d+)", plain):
            stem, axis = numbered[1], int(numbered[2])
        elif lettered := re.fullmatch(r"([xyz])(|coord\w*)|(.+)([xyz])", plain):
            stem, axis = lettered[3] or "embedding", "xyz".index(lettered[1] or lettered[4]) + 1
        else:
            continue
        if re.search(_EMBEDDING, stem):
            found.setdefault({"pc": "pca"}.get(stem, stem), {})[axis] = name
    return {basis: [own[axis] for axis in sorted(own)] for basis, own in found.items() if len(own) > 1}


def _coordinates(table: pd.DataFrame) -> pd.DataFrame:
    numbers = table.apply(_numbers).astype(float)
    if (wrong := table.notna() & numbers.isna()).any(axis=None):
        line, name = wrong.stack().idxmax()
        raise InputError(f"Line {line} has {table.at[line, name]!r} as its {name!r}, which must be a number.")
    return numbers


def _thousands_mark(coordinates: pd.DataFrame) -> str | None:
    """The one that the coordinates do not use for decimals."""
    used = [mark for mark in ".," if mark in "".join(coordinates.fillna("").to_numpy().ravel())]
    return ".,".replace(used[0], "") if len(used) == 1 else None


def _typed(column: pd.Series, thousands: str | None) -> pd.Series:
    """Numbers if all are. Labels such as 01 stay text, and so does 1,234 where it has two readings."""
    given = column.dropna()
    is_grouped = given.str.fullmatch(rf"[1-9]\d{{0,2}}([{thousands or ','}]\d{{3}})*|0").all()
    numbers = _numbers(column.str.replace(thousands, "") if is_grouped and thousands else column)
    is_unclear = given.str.fullmatch(r"0\d+").any() or (is_grouped and not thousands and given.str.contains(",").any())
    if is_unclear or numbers.count() < len(given):
        return column.astype("category")
    return pd.Series(checks.as_labels(numbers)) if re.search(_CLUSTER_COLUMN, str(column.name)) else numbers


def read_annotation(given: FilePath) -> AnnData:
    """Cells without genes."""
    if not (path := Path(given).expanduser()).is_file():
        raise InputError(f"{path} does not exist.")
    with naming(path):
        table = _text_table(path)
        position = _cell_position(table)
        if (barcoded := table.iloc[:, position].str.contains(BARCODE))[:-1].all() and len(table) > 1:
            table = table[barcoded]  # without a line of totals
        cells = pd.Index(table.iloc[:, position].to_numpy(), dtype=object)
        if (wrong := cells.duplicated() | (cells == "")).any():
            raise InputError(
                f"Line {table.index[wrong][0]} names no cell, or one that is there already: {cells[wrong][0]!r}."
            )
        table = table.loc[:, (table.columns != "") & (np.arange(table.shape[1]) != position)]
        table = table.mask(table.isin(_MISSING))
        axes = _axes(table)
        obsm = {slots.embedding_key(basis): _coordinates(table[names]).to_numpy() for basis, names in axes.items()}
        placing = [name for names in axes.values() for name in names]
        others, thousands = table.drop(columns=placing), _thousands_mark(table[placing][:_LOOKED_AT])
        obs = pd.DataFrame({name: _typed(column, thousands).array for name, column in others.items()}, cells)
    return AnnData(obs=obs, obsm=obsm)


def _add(cells: AnnData, other: AnnData) -> None:
    """What `cells` has already stays."""
    theirs, nothing = CellNames.of(other.obs_names), np.zeros(other.n_obs)
    rows = match_cells(CellNames.of(cells.obs_names, like=theirs), theirs, nothing, nothing > 0)
    if (rows < 0).all():
        raise InputError(
            f"The tables share no cell: {slots.listing(cells.obs_names[:2])} against "
            f"{slots.listing(other.obs_names[:2])}."
        )
    for name in other.obs.columns.difference(cells.obs.columns, sort=False):
        cells.obs[name] = other.obs[name].reset_index(drop=True).reindex(rows).array
    for key in other.obsm.keys() - cells.obsm.keys():
        cells.obsm[key] = pd.DataFrame(other.obsm[key]).reindex(rows).to_numpy()


def annotated(counts: AnnData, tables: list[AnnData]) -> AnnData:
    """The cells of the first table, with their counts and with all that any table or the counts say of them."""
    if not tables:
        raise InputError("There is no table of cells to read.")
    cells, *others = tables
    for other in others:
        _add(cells, other)
    sample_key = next((key for key in (slots.SAMPLE, "orig.ident") if key in cells.obs), None)
    return with_counts(cells, counts, sample_key if slots.SAMPLE in counts.obs else None)
