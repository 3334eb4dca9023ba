"""What drivers, plots and the report read of the fates. Missing or outdated ones are found on a stand-in."""

import numpy as np
import pandas as pd
from anndata import AnnData

from ..core.base.vectors import reciprocal
from ..core.fates.course import Course, correlations
from ..data import slots, verdicts
from ..data.blocks import finite, map_cells
from ..data.cache import CellCache
from ..data.lookup import state_and_velocity
from ..data.provenance import State
from ..errors import InputError
from ..runtime.progress import log, quietly
from ..types import Array, Matrix
from ._fates import fates
from .current import cell_pseudotime, stand_in


def _are_whole(adata: AnnData) -> bool:
    has_slots = slots.has_fates(adata) and {*slots.FATE_SLOTS} <= {*adata.obs, *adata.obsm}
    return has_slots and isinstance(adata.obsm[slots.FATES], pd.DataFrame)


def has_current_fates(adata: AnnData) -> bool:
    return _are_whole(adata) and CellCache.of(adata).state(slots.FATES) is not State.OUTDATED


def renew_fates(adata: AnnData) -> None:
    """In a stand-in whose fates are missing or outdated. Ends that the user gave stay."""
    ends = None
    if _are_whole(adata):
        log.warning("The velocities have changed since the stored fates were found, so new ones are used.")
        if adata.uns[slots.RECORD]["fates"]["given"].any():
            state = adata.obs[slots.TERMINAL_STATE]
            ends = {name: (state == name).to_numpy() for name in state.dropna().unique().sort_values()}
    slots.drop_fate_slots(adata)
    with quietly():
        fates(adata, terminal=ends)


def with_fates(adata: AnnData) -> AnnData:
    """`adata`, or a stand-in for it that holds the fates of its velocities."""
    if not has_current_fates(adata):
        renew_fates(adata := stand_in(adata))
    return adata


def fate_probability(adata: AnnData, fate: str) -> Array:
    """Of an object `with_fates`."""
    table: pd.DataFrame = adata.obsm[slots.FATES]
    if table.empty:
        raise InputError(f"There are no fates. {verdicts.why_no_fates(adata)}")
    if (name := slots.state_name(fate)) not in table:
        raise InputError(f"Unknown fate {fate!r}. Choose one of {slots.listing(table)}.")
    if not (table[name] > 0).any():
        raise InputError(f"None of these cells can reach {fate!r}.")
    return np.asarray(table[name], float)


def course_to(adata: AnnData, fate: str | None) -> Course:
    """In an object `with_fates`, as far as the end's cells. Without a fate, through all cells."""
    time = cell_pseudotime(adata)
    if fate is None:
        return Course.of(time, np.ones(adata.n_obs))
    probability = fate_probability(adata, fate)
    at_end = time[adata.obs[slots.TERMINAL_STATE] == slots.state_name(fate)]
    # Later cells of other lineages are many, and would outweigh this one's however unlikely each is.
    elsewhere = (time > at_end.max(initial=0)) & (probability < 0.5) & bool(len(at_end))
    return Course.of(np.where(elsewhere, np.nan, time), probability)


def along(course: Course, layer: Matrix, genes: Array | slice = slice(None)) -> Array:
    """Steps × genes."""
    return np.asarray(sum(map_cells(lambda block, weights: weights.T @ finite(block[:, genes]), layer, course.weights)))


def _sums(state: Matrix, counted: Array, target: Array) -> Array:
    levels = np.sqrt(np.maximum(finite(state), 0))
    return np.array([counted @ levels, counted @ levels**2, target @ levels], np.float64)


def ranked_drivers(adata: AnnData, fate: str) -> pd.DataFrame:
    """Of an object `with_fates`."""
    state, velocity = state_and_velocity(adata)
    progress, course = fate_probability(adata, fate) * cell_pseudotime(adata), course_to(adata, fate)
    counted = np.isfinite(progress)
    target = np.nan_to_num((progress - np.nanmean(progress)) * reciprocal(np.nanstd(progress)))
    sums = np.sum(map_cells(_sums, state, counted.astype(np.float32), target.astype(np.float32)), axis=0)
    lead = course.leads(along(course, velocity))
    table = pd.DataFrame({"score": correlations(sums, counted.sum()), "lead": lead, "early": lead > 0}, adata.var_names)
    return table.sort_values("score", ascending=False, kind="stable").rename_axis("gene")
