"""Parting a cell's name into its key, which every tool keeps, and the decoration that tools put around it."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile

import numpy as np
import pandas as pd

from ...data import slots
from ...errors import InputError

BARCODE = r"[ACGTN]{8,}(?:[-_+.][ACGTN]{6,})*"
_DECORATED = re.compile(rf"(.*?)({BARCODE})(.*)", re.DOTALL)
_SEQUENCER_ENDING = r"_S\d+_L\d{3}(_R\d_\d{3})?"  # bcl2fastq numbers each cell's files
_MOST_WORDS = 24

type Words = tuple[str, ...]


def words(text: str) -> Words:
    """Tools exchange separators, spreadsheets drop leading zeros, and R puts an X before a digit."""
    plain = re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(_SEQUENCER_ENDING, "", text))
    return tuple(re.findall(r"^X(?=\d)|[^\W_]+", plain))


def by_barcode(names: pd.Index) -> pd.DataFrame:
    """The columns `before`, `key` and `after`. A name without a nucleotide barcode has an empty key."""
    found = map(_DECORATED.fullmatch, map(str, names))
    parts = [match.groups() if match else ("", "", "") for match in found]
    table = pd.DataFrame(parts, columns=["before", "key", "after"], dtype=object)
    table["key"] = [key if key.isalpha() else "_".join(words(key)) for key in table["key"]]
    return table


def _n_shared(names: Iterable[Iterable[str]]) -> int:
    return len(list(takewhile(lambda column: len(set(column)) == 1, zip(*names, strict=False))))


def _shared_ends(names: list[Words]) -> tuple[int, int]:
    """How many words all have in common at the start and at the end. One word at least is left."""
    room = max(min(map(len, names)) - 1, 0) if len(names) > 1 else 0
    at_end = min(_n_shared(map(reversed, names)), room)
    return min(_n_shared(names), room - at_end), at_end


def by_what_varies(names: list[str], samples: list[str]) -> list[tuple[str, str, str]]:
    """For counted cells without a barcode, such as velocyto's `plate:A1_Aligned.out.bam`."""
    runs = [name.rpartition(":")[::2] for name in names]
    # Some tools join the parts of a name with colons, and then the last part alone names no cell.
    if len({run for run, _ in runs}) > len(runs) / 2 > 1:
        runs = [("", name) for name in names]
    groups: dict[tuple[str, str], list[Words]] = {}
    spelt = [words(name.removesuffix(".bam")) for _, name in runs]
    for sample, (run, _), own in zip(samples, runs, spelt, strict=True):
        groups.setdefault((sample, run), []).append(own)
    ends = {group: _shared_ends(own) for group, own in groups.items()}
    parts = []
    for sample, (run, _), own in zip(samples, runs, spelt, strict=True):
        first, last = ends[sample, run][0], len(own) - ends[sample, run][1]
        parts.append((f"{run}:{'_'.join(own[:first])}", "_".join(own[first:last]), "_".join(own[last:])))
    return parts


def readings(name: str, lengths: set[int]) -> list[tuple[str, str, str]]:
    """Each way to part a name so that its key has one of these numbers of words."""
    own = words(name)
    ends = [(0, len(own))] if len(own) > _MOST_WORDS else [(i, i + n) for n in lengths for i in range(len(own) - n + 1)]
    return [("_".join(own[:i]), "_".join(own[i:j]), "_".join(own[j:])) for i, j in ends] or [("", name, "")]


def by_known_keys(names: list[str], samples: list[str], keys: set[str]) -> list[tuple[str, str, str]]:
    """For the user's cells without a barcode. `7_2` is cell 7 if many more names end in `_2` than start in `7_`."""
    lengths = {key.count("_") + 1 for key in keys}
    options = [readings(name, lengths) for name in names]
    support = Counter(
        (sample, before, after)
        for sample, own in zip(samples, options, strict=True)
        for before, key, after in own
        if key in keys
    )
    parts, unclear = [], []
    for name, sample, own in zip(names, samples, options, strict=True):
        votes = np.array([support[sample, before, after] for before, _, after in own])
        best = own[max(range(len(own)), key=lambda number: (votes[number], len(own[number][1])))]
        # Part of the best key is no rival to it.
        rivals = [key for (_, key, _), n in zip(own, votes, strict=True) if 2 * n > votes.max() and key in keys]
        if any(f"_{key}_" not in f"_{best[1]}_" for key in rivals):
            unclear.append(name)
        parts.append(best)
    if unclear:
        raise InputError(
            f"{len(unclear):,} cell names are ambiguous, such as {slots.listing(unclear[:2])}: either part could name "
            "the cell. Name the cells as the counts do, and give the column that holds their samples."
        )
    return parts
