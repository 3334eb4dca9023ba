"""Tables of cells, with their embedding and clusters, as Loupe, Seurat and spreadsheets save them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from ..data import checks, slots
from ..data.spreading import spread_places
from ..errors import InputError
from ..types import FilePath
from ._files import naming
from ._text_table import text_table
from .matching import with_counts
from .names import CellNames, match_cells
from .names.spelling import BARCODE, by_barcode, readings, words

_LOOKED_AT = 200
_MISSING = ["", "NA", "NaN", "nan", "#N/A", "N/A", "n/a", "<NA>"]
_CELL_COLUMN = r"(?i)(cell)?[-_. ]?(barcodes?|ids?|names?|index)|cells?|well"
_SAMPLE_COLUMNS = (slots.SAMPLE, "orig.ident")
_CLUSTER_COLUMN = r"(?i)cluster|leiden|louvain|snn.res|ident|graph|k.?means"
_EMBEDDING = r".*(umap|tsne).*|pca?|harmony|mnn|phate|diffmap|dim|embedding|coord|layout|spatial|veloviz|fa|fr|dc|v"


def _samples(table: pd.DataFrame) -> pd.Series:
    key = next((key for key in _SAMPLE_COLUMNS if key in table), None)
    return pd.Series("", table.index) if key is None else table[key]


def _cell_position(table: pd.DataFrame, counted: CellNames) -> int:
    """The column whose values name the counted cells. Row numbers may stand before it, and indices after."""
    columns, keys = [table.iloc[:, number] for number in range(table.shape[1])], set(counted.key)

    def n_known(column: pd.Series) -> int:
        names = column[:: len(column) // _LOOKED_AT + 1]
        if names.str.fullmatch(r"-?\d*[.,]\d+").any() or (_samples(table) + column).duplicated().mean() > 0.5:
            return 0
        own = by_barcode(pd.Index(names))["key"]
        plain = (
            any(key in keys for _, key, _ in readings(name, {1, 2, 3, len(words(name))}))
            for name in names[(own == "").to_numpy()]
        )
        return int(own.isin(keys).sum()) + sum(plain)

    known = np.array([n_known(column) for column in columns])
    fitting = np.flatnonzero(2 * known >= known.max()).tolist()
    named = [number for number in fitting if re.fullmatch(_CELL_COLUMN, str(columns[number].name))]
    rivals = [columns[number] for number in named or fitting]
    if (
        known.any()
        and any(one.str.isdigit().all() and not one.equals(rivals[0]) for one in rivals[1:])
        and rivals[0].str.isdigit().all()
    ):
        raise InputError(
            f"Any of {slots.listing(one.name for one in rivals)} could name the cells. Call that one 'cell'."
        )
    return int(min(named or fitting, key=lambda number: (columns[number].str.isdigit().all(), number)))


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
        if re.fullmatch(_EMBEDDING, stem) and table[name].str.match(r"[-+−(]?[\d.]").any():
            found.setdefault({"pc": "pca"}.get(stem, stem), {})[axis] = name
    whole = {basis: own for basis, own in found.items() if 1 < len(own) == max(own) + (0 in own)}
    return {basis: [own[axis] for axis in sorted(own)] for basis, own in whole.items()}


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
    are_clusters = re.search(_CLUSTER_COLUMN, str(column.name))
    # Subclusters are named 1,0 or 1.10.
    are_labels = (are_clusters and (numbers.dropna() % 1).any()) or numbers.nunique() < given.nunique() < _LOOKED_AT
    if is_unclear or are_labels or numbers.count() < len(given):
        return column.astype("category")
    return pd.Series(checks.as_labels(numbers)) if are_clusters else numbers


def read_table(given: FilePath) -> tuple[Path, pd.DataFrame]:
    if not (path := Path(given).expanduser()).is_file():
        raise InputError(f"{path} does not exist.")
    with naming(path):
        return path, text_table(path)


def _cells(path: Path, table: pd.DataFrame, counted: CellNames) -> AnnData:
    """Without genes."""
    with naming(path):
        position = _cell_position(table, counted)
        if (barcoded := table.iloc[:, position].str.contains(BARCODE))[:-1].all() and len(table) > 1:
            table = table[barcoded]  # without a line of totals
        names = table.iloc[:, position]
        is_bare = names.duplicated().any() and _samples(table).any()
        cells = pd.Index((_samples(table) + ":" + names if is_bare else names).to_numpy(), dtype=object)
        if (wrong := cells.duplicated() | (names == "").to_numpy()).any():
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
    columns: pd.DataFrame = spread_places(other.obs, rows, cells.obs_names)
    for name in columns.columns.difference(cells.obs.columns, sort=False):
        cells.obs[name] = columns[name].array
    for key in other.obsm.keys() - cells.obsm.keys():
        cells.obsm[key] = spread_places(other.obsm[key], rows, cells.obs_names)


def annotated(counts: AnnData, tables: list[tuple[Path, pd.DataFrame]]) -> AnnData:
    """The cells of the first table, with their counts and with all that any table or the counts say of them."""
    if not tables:
        raise InputError("There is no table of cells to read.")
    counted = CellNames.of(counts.obs_names)
    cells, *others = (_cells(path, table, counted) for path, table in tables)
    for other in others:
        _add(cells, other)
    sample_key = next((key for key in _SAMPLE_COLUMNS if key in cells.obs), None)
    return with_counts(cells, counts, sample_key if slots.SAMPLE in counts.obs else None)
