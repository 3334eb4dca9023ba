"""Matching cells whose names spell the same sample and barcode in different ways."""

import re

import numpy as np
import pandas as pd

from ..data import slots
from ..errors import InputError
from ..types import Array

_NAME = r"^(?P<before>.*?)(?P<barcode>[ACGTN]{8,}(?:[-_+][ACGTN]{6,})*)(?P<after>.*)$"
# Unrelated samples share a few barcodes by chance, and never this share of them.
_SAME_SAMPLE = 0.3
_STRAYS = 0.05


def parse(names: pd.Index[str], samples: pd.Series[str] | None = None) -> pd.DataFrame:
    """Each cell's `barcode`, and the `group` made of its sample and whatever surrounds the barcode."""
    text = pd.Series(names.to_numpy(str), dtype=object)
    parts = text.str.extract(_NAME)
    # Plate-based data have no barcode; velocyto names such a cell "run:file.bam".
    plain = (
        text.str.extract(r"^(?P<before>.*:)?(?P<barcode>.*?)(?P<after>\.bam)?$")
        if parts["barcode"].isna().any()
        else parts
    )
    parts = parts.where(parts["barcode"].notna(), plain, axis=0).fillna("")
    group = parts["before"] + "…" + parts["after"]
    if samples is not None:
        group = pd.Series(np.asarray(samples, str), dtype=object) + " " + group
    return pd.DataFrame({"barcode": parts["barcode"], "group": group})


def _labels(group: str) -> set[str]:
    """The sample names that a group's spelling may hold. Numbered suffixes name no sample."""
    sample, _, affixes = group.rpartition(" ")
    parts = [sample, *re.split("[…:]", affixes)]
    return {
        label
        for part in parts
        if (label := re.sub(r"^(x$|-\d+)?[-_.]*|[-_.]+$", "", part).lower()) and (part is sample or not label.isdigit())
    }


def _sources_of(group: str, shared: pd.DataFrame, size: int, source_sizes: pd.Series[int]) -> list[str]:
    """Which groups of the counts one group of the user's cells comes from."""
    overlap = shared["source_group"].value_counts()
    overlap = overlap[overlap >= _SAME_SAMPLE * np.minimum(source_sizes[overlap.index], size)]
    named = [source for source in source_sizes.index if _labels(source) & _labels(group)]
    if len(overlap) and named and not overlap.index.isin(named).any():
        raise InputError(
            f"Cells spelt {group!r} are named after sample {named[0]!r}, "
            f"but have the barcodes of {overlap.index[0]!r}. Check which file is which sample."
        )
    if named:
        overlap = overlap[overlap.index.isin(named)]
    if (
        len(overlap) > 1
        and overlap.iloc[1] < overlap.iloc[0] / 2
        and shared["cell"].nunique() - overlap.iloc[0] <= _STRAYS * size
    ):
        return [overlap.index[0]]
    # A group may mix samples, and then a small one need not stand out.
    if len(overlap) and not named and shared["cell"].nunique() - overlap.iloc[0] > _STRAYS * size:
        return list(shared["source_group"].unique())
    return list(overlap.index)


def match_cells(cells: pd.DataFrame, counted: pd.DataFrame) -> Array:
    """For each of the user's parsed `cells`, its row among the `counted` ones, or -1."""
    sources = counted.rename(columns={"group": "source_group"}).reset_index(names="row")
    pairs = cells.reset_index(names="cell").merge(sources, on="barcode")
    sizes, source_sizes = cells["group"].value_counts(), counted["group"].value_counts()
    kept = [
        shared[shared["source_group"].isin(_sources_of(str(group), shared, sizes[group], source_sizes))]
        for group, shared in pairs.groupby("group")
    ]
    pairs = pd.concat(kept) if kept else pairs
    for side, other in (("cell", "source_group"), ("row", "group")):
        repeated = pairs[pairs[side].duplicated(keep=False)]
        if len(repeated):
            first = repeated[repeated[side] == repeated[side].iloc[0]]
            raise InputError(
                f"{repeated['barcode'].nunique():,} barcodes are ambiguous: {first['barcode'].iloc[0]} "
                f"occurs in {slots.listing(first[other])}. Name each file's sample (a dict in Python, a named "
                "vector in R), and give the column that holds the cells' samples."
            )
    rows = np.full(len(cells), -1)
    rows[pairs["cell"]] = pairs["row"]
    return rows
