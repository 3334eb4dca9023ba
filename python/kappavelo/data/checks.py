"""Checks on counts and options. Every error names the cause and the cure."""

from collections.abc import Collection, Iterator
from collections.abc import Set as AbstractSet
from numbers import Integral, Real
from typing import get_args

import numpy as np
import pandas as pd
from anndata import AnnData

from ..core.base.counts import Totals, looks_logged, totals
from ..errors import InputError
from ..types import AmbiguousRule, Array, Matrix, Selection
from . import slots
from .blocks import map_cells, take_cells
from .counts import COUNT_LAYERS

MIN_CELLS = 30
MIN_DEPTH = 10


def count_totals(layers: list[Matrix]) -> list[Totals]:
    return [Totals.join(map_cells(totals, layer)) for layer in layers]


def unspliced_share(spliced: Totals, unspliced: Totals) -> Array:
    total = spliced.per_cell + unspliced.per_cell
    return np.asarray(unspliced.per_cell / np.where(total > 0, total, np.nan))


def check_enough_cells(n_cells: int, which: str = "The data have") -> None:
    if n_cells < MIN_CELLS:
        raise InputError(
            f"{which} only {n_cells} cells with counts, and velocity needs at least {MIN_CELLS}. "
            "Add cells, and check that the matrix is not transposed."
        )


def checked_totals(layers: list[Matrix]) -> list[Totals]:
    """Totals of the spliced and the unspliced layer, once they have proved to be usable raw counts."""
    check_enough_cells(layers[0].shape[0] if layers[0].shape[1] else 0)
    both = count_totals(layers)
    for name, layer, sums in zip(COUNT_LAYERS, layers, both, strict=True):
        if not np.isfinite(sums.per_cell).all():
            raise InputError(
                f"The {name!r} counts hold NaN or infinite values. Give raw counts, with 0 where there is none."
            )
        if sums.lowest < 0:
            raise InputError(
                f"The {name!r} counts hold negative values, as scaled or corrected data do. Give raw counts."
            )
        if not sums.per_cell.any():
            raise InputError(
                f"The {name!r} counts are all zero. Count the reads again with introns in the annotation "
                "(velocyto, STARsolo Velocyto, kb nac or alevin-fry USA), and check that the barcodes match."
            )
        if sums.gene_max.max() <= 20 and looks_logged(take_cells(layer, _deepest(sums.per_cell))):
            raise InputError(
                f"The {name!r} counts look log-transformed. Give raw counts: kappavelo normalises them itself."
            )
    return both


def _deepest(depth: Array) -> Array:
    return np.argsort(-depth)[:200]


def check_depth(depth: Array) -> None:
    """Of the cells that take part."""
    check_enough_cells(len(depth))
    if np.median(depth) < MIN_DEPTH:
        raise InputError(
            f"The counts are too shallow for velocity: the median cell has {np.median(depth):g} spliced counts. "
            "Keep all genes, and remove empty droplets."
        )


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise InputError(f"Unknown {name} {value!r}. Choose one of {slots.listing(choices)}.")


def check_ambiguous_rule(rule: str) -> None:
    check_choice("rule for ambiguous counts", rule, get_args(AmbiguousRule.__value__))


def check_number(name: str, value: object, low: float, high: float = np.inf, *, whole: bool = False) -> None:
    """`None` passes: it stands for a default."""
    if value is not None and not (isinstance(value, Integral if whole else Real) and low <= float(value) <= high):
        limits = f"of at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be a {'whole ' if whole else ''}number {limits}, not {value!r}.")


def cell_column(adata: AnnData, key: str) -> pd.Series:
    column: pd.Series = slots.require(adata, "obs", key, "Name one of these columns of cell annotation.")
    return column


def as_labels(values: pd.Series) -> pd.Categorical:
    """Whole numbers lose their ".0": R, and a missing value, turn numbered clusters into floats."""
    labels = pd.Categorical(values)
    is_whole = labels.categories.dtype.kind == "f" and all(map(float.is_integer, labels.categories.tolist()))
    return labels.rename_categories(int) if is_whole else labels


def cell_groups(adata: AnnData, key: str) -> pd.Categorical:
    return as_labels(cell_column(adata, key)).remove_unused_categories()


def as_vector(chosen: Selection) -> Array:
    is_unsized = isinstance(chosen, AbstractSet | Iterator)
    return np.atleast_1d(np.asarray(list(chosen) if is_unsized else chosen))  # type: ignore[arg-type]


def name_mask(names: pd.Index, chosen: Selection, what: str) -> Array:
    """A mask from a mask, from names or from positions."""
    chosen = as_vector(chosen)
    if chosen.dtype == bool:
        if len(chosen) != len(names):
            raise InputError(f"The mask of {what} has {len(chosen)} values, but there are {len(names)}.")
        return np.asarray(chosen)
    names = pd.RangeIndex(len(names)) if chosen.dtype.kind in "iu" else names
    unknown = chosen[~pd.Index(chosen).isin(names)]
    if len(unknown):
        raise InputError(
            f"Unknown {what}: {slots.listing(unknown)}. The data's names look like {slots.listing(names[:3])}."
        )
    return np.asarray(names.isin(chosen))


def coordinates(adata: AnnData, key: str) -> Array:
    """An entry of `obsm` as an array of numbers, in double precision."""
    found = slots.require(adata, "obsm", key, "Name one of these, or make an embedding with kv.tl.embed().")
    try:
        return np.asarray(found, np.float64).reshape(adata.n_obs, -1)
    except TypeError, ValueError:
        raise InputError(f"obsm[{key!r}] is not a dense matrix of numbers. Name an embedding.") from None
