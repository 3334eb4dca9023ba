"""Matching cells within their sample. A cell gets its own counts or none, or the call stops."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...core.base.vectors import members, membership
from ...data import slots
from ...errors import InputError
from ...types import Array
from .spelling import by_barcode, by_known_keys, by_what_varies, words

# Unrelated samples share a few barcodes by chance, and never this share of them.
_SAME_SAMPLE = 0.3
_STRAYS = 0.05
# Shorter barcodes come in small sets, and every plate has the same.
_RANDOM_BARCODE = r"(?:[ACGTN]_?){12,}"
_SHALLOW = 0.2  # of the depth of the other cells that match the same file


@dataclass(frozen=True)
class CellNames:
    """Each cell's `key`, and its `group`: the cells of one sample that are decorated alike."""

    key: Array
    group: Array
    # A row for each group: its `sample`, and what stands `before` and `after` the key.
    groups: pd.DataFrame

    @classmethod
    def of(cls, names: pd.Index, samples: pd.Series | None = None, like: CellNames | None = None) -> CellNames:
        """Of counted cells or, `like` those, of the user's."""
        table = by_barcode(names)
        table["sample"] = "" if samples is None else np.asarray(samples.astype(object).fillna(""), str)
        if (plain := (table["key"] == "").to_numpy()).any():
            own = list(map(str, names[plain])), table["sample"][plain].tolist()
            parts = by_what_varies(*own) if like is None else by_known_keys(*own, set(like.key))
            table.loc[plain, ["before", "key", "after"]] = np.array(parts, object)
        groups = table.drop(columns="key")
        number = groups.groupby(list(groups), sort=False).ngroup().to_numpy()
        return cls(table["key"].to_numpy(), number, groups.drop_duplicates().reset_index(drop=True))

    @cached_property
    def labels(self) -> list[set[str]]:
        """For each group, the sample names that it may bear. A bare number in a cell's name is none."""

        def label(text: str) -> str:
            return "_".join(words(text)).lower()

        def own(sample: str, before: str, after: str) -> set[str]:
            affixes = map(label, (*before.split(":"), re.sub(r"^(x$|[-_.]?\d+\b)", "", after.replace("_", "-"))))
            return {*map(label, sample.split("\n")), *(one for one in affixes if re.search(r"[^\d_x]", one))} - {""}

        return [own(group.sample, group.before, group.after) for group in self.groups.itertuples()]

    @cached_property
    def are_random(self) -> bool:
        """Whether to share many keys is to be the same sample."""
        return bool(pd.Series(self.key[:1000], dtype=object).str.fullmatch(_RANDOM_BARCODE).mean() > 0.5)

    def spelling(self, group: int) -> str:
        sample, before, after = self.groups.loc[group, ["sample", "before", "after"]]
        return " ".join([*sample.split("\n"), f"{before}…{after}"]).strip()


def _parts_of(label: str) -> set[str]:
    own = label.split("_")[:8]
    parts = ("_".join(own[i:j]) for j in range(len(own) + 1) for i in range(j))
    return {part for part in parts if not part.replace("_", "").isdigit()}


def _namesakes(cells: CellNames, counted: CellNames) -> list[set[int]]:
    """For each of the user's groups, the counted ones with its name; or else with a part of it, or the reverse."""
    whole: dict[str, set[int]] = {}
    partial: dict[str, set[int]] = {}
    for source, labels in enumerate(counted.labels):
        for label in labels:
            whole.setdefault(label, set()).add(source)
            for part in _parts_of(label):
                partial.setdefault(part, set()).add(source)

    def among(table: dict[str, set[int]], labels: set[str]) -> set[int]:
        return set().union(*(table.get(label, ()) for label in labels))

    def best(labels: set[str]) -> set[int]:
        # A label that every file bears, such as that of the run, must not hide one that tells them apart.
        sizes = {label: len(whole[label]) for label in labels if label in whole}
        exact = {label for label, size in sizes.items() if size == min(sizes.values())}
        return among(whole, exact) or among(whole, set().union(*map(_parts_of, labels))) or among(partial, labels)

    return list(map(best, cells.labels))


def _are_other_samples(cells: CellNames, group: int, counted: CellNames, source: int) -> bool:
    """Of two groups that are no namesakes: both were named by the user, or they are numbered apart, as p1 and p2."""
    stems = [{re.sub(r"\d+", "#", label) for label in own} for own in (cells.labels[group], counted.labels[source])]
    return bool(stems[0] & stems[1] or (cells.groups["sample"][group] and counted.groups["sample"][source]))


@dataclass(frozen=True)
class _Candidates:
    """The counted rows that have the key of one of a group's `cells`, an entry for each pair."""

    cells: Array
    rows: Array
    sources: Array
    hold_a_cell: Array

    def where(self, kept: Array) -> _Candidates:
        return _Candidates(self.cells[kept], self.rows[kept], self.sources[kept], self.hold_a_cell[kept])

    def overlap(self) -> pd.Series:
        """With each source, from the largest. An unfiltered file lists other samples' barcodes too, but empty."""
        return pd.Series(self.sources[self.hold_a_cell]).value_counts()


def _unnamed(found: _Candidates, overlap: pd.Series, likely: pd.Series, size: int) -> _Candidates:
    """The pairs of a group that has no namesake, so that keys alone must tell its sample."""
    # A group may mix samples, and then a small one need not stand out.
    if len(np.unique(found.cells[found.hold_a_cell])) - overlap.iloc[0] > _STRAYS * size:
        return found.where(found.hold_a_cell)
    found = found.where(np.isin(found.sources, likely.index[likely >= _SAME_SAMPLE * likely.iloc[0]]))
    return found.where(found.hold_a_cell) if np.sum(~found.hold_a_cell) > _STRAYS * size else found


def _swapped(cells: CellNames, group: int, counted: CellNames, named: int, likely: int) -> InputError:
    return InputError(
        f"Cells spelt {cells.spelling(group)!r} are named after {counted.spelling(named)!r}, but have the barcodes of "
        f"{counted.spelling(likely)!r}. Check which file is which sample."
    )


def _check_unique(side: Array, keys: Array, other_group: Array, other: CellNames) -> None:
    """`side` has one end of each pair, and `other_group` the group of its other end."""
    if (repeated := pd.Index(side).duplicated(keep=False)).any():
        first = side == side[repeated][0]
        raise InputError(
            f"{len(set(keys[repeated])):,} barcodes are ambiguous: {keys[first][0]} occurs in "
            f"{slots.listing(map(other.spelling, other_group[first]))}. Name each file's sample (a dict in Python, a "
            "named vector in R), and give the column that holds the cells' samples."
        )


def match_cells(cells: CellNames, counted: CellNames, depth: Array, empty: Array) -> Array:
    """For each of the user's cells, its row among the counted ones, or -1. Those have a `depth`, and may be `empty`."""
    codes, keys = pd.factorize(counted.key)
    rows_by_key = membership(codes, len(keys)).T.tocsr()
    keys_by_cell = membership(pd.Index(keys).get_indexer(cells.key), len(keys))
    source_sizes = np.bincount(counted.group, ~empty)
    namesakes, rows = _namesakes(cells, counted), np.full(len(cells.key), -1)
    claimed, unnamed = set[int]().union(*namesakes), []
    for group, own in enumerate(members(cells.group)):
        pairs = (keys_by_cell[own] @ rows_by_key).tocoo()
        found = _Candidates(own[pairs.row], pairs.col, counted.group[pairs.col], ~empty[pairs.col])
        overlap = found.overlap()
        likely = overlap[overlap >= _SAME_SAMPLE * np.minimum(source_sizes[overlap.index], len(own))]
        if likely.empty:
            continue
        if named := namesakes[group]:
            if named.isdisjoint(likely.index):
                raise _swapped(cells, group, counted, min(named), likely.index[0])
            found = found.where(np.isin(found.sources, list(named.intersection(likely.index))))
        else:
            keys_tell = counted.are_random or len(likely) == 1 < len(source_sizes)
            if all(
                source in claimed or (not keys_tell and _are_other_samples(cells, group, counted, source))
                for source in likely.index
            ):
                continue
            found = _unnamed(found, overlap, likely, len(own))
            found = found if len(likely) > 1 else found.where(~np.isin(found.sources, list(claimed)))
            unnamed.append(found)
        _check_unique(found.cells, cells.key[found.cells], found.sources, counted)
        rows[found.cells] = found.rows
    # Where empty droplets are not plain, the sample that a file is of still has by far the most counts in it.
    depths = [(one.sources[0], np.median(depth[one.rows]), one.cells) for one in unnamed if len(set(one.sources)) == 1]
    deepest = pd.DataFrame(depths, columns=["source", "depth", "cells"]).groupby("source")["depth"].max()
    for source, typical, own in depths:
        if typical < _SHALLOW * deepest[source]:
            rows[own] = -1
    _check_unique(rows[rows >= 0], cells.key[rows >= 0], cells.group[rows >= 0], cells)
    return rows
