"""Matching genes: by ID where both sides have one, and else by name, from the strictest reading to the loosest."""

from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd

from ...data import slots
from ...errors import InputError
from ...types import Array

_GENE_COLUMNS = r"(?i)^((gene|feature)[_. ]?)?(ids?|names?|symbols?|accession|ensembl.*|genes?|features?)$"
_ID = r"[A-Za-z]+\d{7,}(\.\d+)?|AT\wG\d{5}"
_FEWEST_MATCHED = 0.5  # of the side with fewer genes


def _text(values: pd.Series | pd.Index) -> pd.Series:
    return pd.Series([None if pd.isna(value) else str(value).strip() or None for value in values], dtype="string")


def _mostly(names: pd.Series, pattern: str) -> bool:
    return bool(2 * names[:: len(names) // 200 + 1].str.fullmatch(pattern).sum() > len(names[:: len(names) // 200 + 1]))


def _numbered(names: pd.Series, separator: str) -> pd.Series:
    """As R and anndata tell repeats apart."""
    number = names.groupby(names, dropna=False).cumcount()
    return names.where(number == 0, names + separator + number.astype(str))


def _in_order(names: pd.Series) -> pd.Series:
    """Bare repeats can only match in order, and only if both sides have equally many."""
    repeats = names.groupby(names, dropna=False)
    return names + " " + repeats.cumcount().astype(str) + " of " + repeats.transform("size").astype(str)


def _unversioned(names: pd.Series) -> pd.Series:
    return names.str.replace(r"(\d{7})\.\d+", r"\1", regex=True)


def _unpunctuated(names: pd.Series) -> pd.Series:
    """Seurat turns "_" into "-". R turns both into ".", and puts an X before a digit."""
    return _unversioned(names).str.replace(r"[\W_]+", "-", regex=True).str.replace(r"^[Xx](\d)", r"\1", regex=True)


def _caseless(names: pd.Series) -> pd.Series:
    return _unpunctuated(names).str.lower()


def _spellings(var: pd.DataFrame) -> tuple[list[pd.Series], list[pd.Series]]:
    """The columns of IDs, and those of other names."""
    columns = [_text(var.index), *(_text(column) for _, column in var.filter(regex=_GENE_COLUMNS).items())]
    # Row numbers name no gene, unless there is nothing else.
    columns = [one for one in columns if not _mostly(one, r"\d+")] or columns[:1]
    columns = [one for number, one in enumerate(columns) if not any(map(one.equals, columns[:number]))]
    are_ids = [_mostly(one, _ID) for one in columns]
    ids, symbols = (
        [one for one, kind in zip(columns, are_ids, strict=True) if kind is is_id] for is_id in (True, False)
    )
    return ids, symbols


def _positions(ours: pd.Series, theirs: pd.Series) -> Array:
    """Where a name occurs once on each side."""
    theirs = theirs.dropna().drop_duplicates(keep=False)
    found = np.append(theirs.index, -1)[pd.Index(theirs).get_indexer(ours)]
    return np.where(ours.duplicated(keep=False), -1, found)


def _readings(ours: list[pd.Series], theirs: list[pd.Series]) -> list[Callable[[pd.Series], pd.Series]]:
    """Some genes differ only in case, so names that were put in capitals must not be taken at their word."""
    in_one_case = [
        all(one.str.upper().equals(one) or one.str.lower().equals(one) for one in own) for own in (ours, theirs)
    ]
    return [_caseless] if in_one_case[0] != in_one_case[1] else [pd.Series.copy, _in_order, _unpunctuated, _caseless]


def match_genes(ours: pd.DataFrame, theirs: pd.DataFrame) -> Array:
    """From two tables like `var`: for each of our genes, its position among theirs, or -1."""
    if ours.index.is_unique and ours.index.equals(theirs.index) and ours.equals(theirs):
        return np.arange(len(ours))
    (our_ids, our_symbols), (their_ids, their_symbols) = _spellings(ours), _spellings(theirs)
    columns, is_open = np.full(len(ours), -1), np.ones(len(ours), bool)

    def take(found: Array) -> None:
        fresh = is_open & (found >= 0) & ~np.isin(found, columns)
        columns[fresh], is_open[fresh] = found[fresh], False

    enough = _FEWEST_MATCHED * min(len(ours), len(theirs))
    for reading, own, other in product((pd.Series.copy, _unversioned), our_ids, their_ids):
        take(_positions(reading(own), reading(other)))
    if np.sum(~is_open) >= enough and our_ids:
        # A gene with another ID is another gene, whatever its symbol.
        is_open &= ~(our_ids[0].str.fullmatch(_ID).fillna(False) & ~our_ids[0].duplicated(keep=False)).to_numpy(bool)
    # As tools would have rewritten their names: repeats numbered, or told apart by their IDs.
    spelt = [*their_symbols, *their_ids]
    spelt += [_numbered(one, mark) for one in their_symbols if one.duplicated().any() for mark in ".-"]
    spelt += [a + "_" + b for pair in product(their_symbols, their_ids) for a, b in (pair, pair[::-1])]
    for reading in _readings(our_symbols, their_symbols):
        if is_open.any():
            for own, other in product(map(reading, [*our_symbols, *our_ids]), map(reading, spelt)):
                take(_positions(own, other))
    if (n_matched := np.sum(columns >= 0)) < max(enough, 1):
        raise InputError(
            f"{f'Only {n_matched:,} genes match' if n_matched else 'No gene matches'}: some are named like "
            f"{slots.listing(ours.index[columns < 0][:3])}, and those of the counts like "
            f"{slots.listing(np.delete(theirs.index, columns[columns >= 0])[:3])}. Use one species and annotation."
        )
    return columns
