"""A table of cells as a spreadsheet saved it, with every value as text."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

import pandas as pd

from ..data import slots
from ..errors import InputError
from .names.spelling import BARCODE

_DELIMITERS = "\t;, "
_LOOKED_AT = 200


def _rows(text: str, delimiter: str) -> list[list[str]]:
    lines = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    return [[field.strip() for field in line] for line in lines]


def _width(rows: list[list[str]]) -> int:
    """How many fields nearly all rows have; 0 if they differ."""
    width, n_rows = Counter(len(row) for row in rows if any(row)).most_common(1)[0]
    return width if n_rows >= 0.8 * sum(map(any, rows)) - 3 else 0


def _header_position(rows: list[list[str]]) -> int:
    """It names nearly every column, as a title does not. The cell below it has a digit or a barcode in its name."""
    filled = [sum(map(bool, row)) for row in rows]
    full = [number for number, n in enumerate(filled) if n >= max(filled) - 1]

    def is_above_a_cell(number: int) -> bool:
        below = next(filter(None, rows[number + 1])) if number + 1 < len(rows) else ""
        return bool(re.search(rf"\d|{BARCODE}", below))

    return next(filter(is_above_a_cell, full), full[0])


def text_table(path: Path) -> pd.DataFrame:
    """All as text, by line number, without titles or empty rows and columns."""
    from charset_normalizer import from_path

    # Spreadsheets save in one of these three.
    text = str(from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best() or "")
    if not text.strip() or "\0" in text:
        raise InputError("It is empty or no text table. Save it as CSV.")
    head = "\n".join(text.splitlines()[:_LOOKED_AT])
    delimiter = next((one for one in _DELIMITERS if _width(_rows(head, one)) > 1), None)
    if delimiter is None:
        raise InputError("It is no table with a column of cells and at least one more. Save it as CSV.")
    width, rows = _width(_rows(head, delimiter)), dict(enumerate(_rows(text, delimiter), 1))
    rows = {line: row for line, row in rows.items() if any(row)}
    lines = list(rows)
    first = _header_position([rows[line] for line in lines[:_LOOKED_AT]]) + 1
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
