"""What a heat map draws, in Python and in R."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from ..core.fates.course import smoothed
from ..data import verdicts
from ..data.cache import working_on
from ..data.genes import top_genes
from ..data.lookup import gene_position, state_and_velocity
from ..tl.lineages import along, course_to, ranked_drivers, with_fates
from ..types import Array

_GENES, _STRIP_CELLS = 40, 1000


@dataclass(frozen=True)
class Timeline:
    """`levels` is genes × steps, from 0 to 1 in each gene, and `strip` lists cells evenly along the steps.

    `commitment` and each gene's `onset` are shares of the way; NaN where there is none.
    """

    genes: list[str]
    levels: Array
    strip: Array
    commitment: float
    onset: Array
    label: str
    note: str | None

    @classmethod
    def of(cls, adata: AnnData, genes: Sequence[str] | None, fate: str | None) -> Timeline:
        state, velocity = state_and_velocity(adata)
        with working_on(adata, "Heat map", None):
            adata = adata if fate is None else with_fates(adata)
            if genes is None:
                genes = top_genes(adata, _GENES) if fate is None else list(ranked_drivers(adata, fate).index[:_GENES])
            names = np.atleast_1d(genes)
            positions, course = np.array([gene_position(adata, name) for name in names]), course_to(adata, fate)
            levels, n_steps = smoothed(along(course, state, positions)).T, len(course.time)
            commitment, onset = np.nan, np.full(len(names), np.nan)
            if course.commitment is not None:
                commitment, onset = course.commitment, course.onsets(along(course, velocity, positions)) + 0.5
        levels = (levels - levels.min(axis=1, keepdims=True)) / np.maximum(np.ptp(levels, axis=1, keepdims=True), 1e-12)
        peak = levels**4 @ np.arange(n_steps) / np.maximum((levels**4).sum(axis=1), 1e-12)
        order = np.lexsort((peak, onset))
        return cls(
            list(map(str, names[order])),
            levels[order],
            course.evenly(_STRIP_CELLS),
            commitment / n_steps,
            onset[order] / n_steps,
            "cells in order of pseudotime" if fate is None else f"cells on the way to {fate}, in order of pseudotime",
            verdicts.caution(adata),
        )
