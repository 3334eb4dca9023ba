"""Where the cells start and end, and how likely each is to reach each end."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from ..core.fates import priming
from ..core.fates.walk import fate_probabilities, shares, state_cells
from ..data import checks, slots, verdicts
from ..data.blocks import dense, per_cell, take_cells
from ..data.cache import CellCache, working_on
from ..data.counts import COUNT_LAYERS
from ..data.host import adds_to_result
from ..data.lookup import count_scale, given_clusters
from ..data.prior import cluster_mask
from ..errors import InputError
from ..runtime.progress import log
from ..types import Array, Ends, Matrix
from .current import judged


def _given_ends(adata: AnnData, terminal: Ends, cluster_key: str | None) -> pd.Categorical:
    if isinstance(terminal, Mapping):
        masks = {str(name): checks.name_mask(adata.obs_names, cells, "end cells") for name, cells in terminal.items()}
    elif cluster_key is None:
        raise InputError("Ends given by name need cluster_key, the column of cell annotation that holds those names.")
    else:
        masks = {str(name): cluster_mask(adata, cluster_key, name) for name in checks.as_vector(terminal)}
    table = np.array(list(masks.values())) & CellCache.of(adata).usable if masks else np.zeros((1, 1), bool)
    if not table.any(axis=1).all() or table.sum(axis=0).max() > 1:
        raise InputError("Each end needs some cells with counts, and no cell can be in two ends.")
    names = make_index_unique(pd.Index(list(map(slots.state_name, masks))), "_")
    return pd.Categorical.from_codes(np.where(table.any(axis=0), table.argmax(axis=0), -1), names)


def _named(state: Array, clusters: pd.Categorical | None, kind: str) -> pd.Categorical:
    """After each state's commonest cluster. Names that would repeat are numbered."""
    found = pd.Series([kind] * (state.max() + 1), dtype=str)
    for number in found.index:
        if clusters is not None and len(commonest := pd.Series(clusters[state == number]).mode()):
            found[number] = slots.state_name(commonest[0])
    repeats = found.duplicated(keep=False)
    found[repeats] += "_" + (found.groupby(found).cumcount() + 1).astype(str)[repeats]
    named = pd.Categorical.from_codes(state, make_index_unique(pd.Index(found), "_"))
    return named.reorder_categories(named.categories.sort_values())


def _in_sample(cache: CellCache, ends: pd.Categorical) -> Array:
    """An end that missed the sample is stood in for by the sampled cells nearest to it."""
    sample, codes = cache.joint_sample, np.asarray(ends.codes, np.intp)
    end = codes[sample.sampled]
    missed = np.isin(codes[sample.cells], np.setdiff1d(np.arange(len(ends.categories)), end))
    end[sample.nearby.index[missed, 0]] = codes[sample.cells][missed]
    return end


def _scores(block: Matrix, scale: Array, stage: Array, *, signatures: Array) -> Array:
    return priming.signature_scores(priming.levels(dense(block), scale), stage, signatures)


def _primed(cache: CellCache, probability: Array) -> Array:
    """`probability` is zero in cells without a fate."""
    adata, sample, fated = cache.adata, cache.joint_sample, np.asarray(probability.any(axis=1))
    time, scale = np.zeros(adata.n_obs), count_scale(adata)
    time[sample.cells] = sample.spread(cache.skeleton.time)
    stage, teachers = np.zeros(adata.n_obs, np.intp), sample.sampled[fated[sample.sampled]]
    stage[fated] = priming.stages(time[fated], len(teachers))
    scores = np.zeros(probability.shape)
    for layer in cache.counts:
        values = priming.levels(take_cells(layer, teachers), scale[teachers])
        signatures = priming.signatures(values, probability[teachers], stage[teachers], stage.max() + 1)
        scores += per_cell(partial(_scores, signatures=signatures), layer, scale, stage)
    probability[fated] = priming.primed(probability[fated], scores[fated], stage[fated])
    return probability


def _probabilities(cache: CellCache, starts: pd.Categorical, ends: pd.Categorical) -> pd.DataFrame:
    adata, sample = cache.adata, cache.joint_sample
    probability = np.zeros((adata.n_obs, len(ends.categories)))
    if probability.size:
        n_cells = np.bincount(sample.nearby.index[:, 0], minlength=len(sample.sampled))
        start = np.asarray(starts.codes, np.intp)[sample.sampled]
        found = fate_probabilities(cache.skeleton, start, _in_sample(cache, ends), n_cells)
        probability[sample.cells, : found.shape[1]] = shares(sample.spread(found))
        probability[ends.codes >= 0] = np.eye(len(ends.categories))[ends.codes[ends.codes >= 0]]
    if len(ends.categories) > 1 and slots.SIZE_FACTOR in adata.obs and {*COUNT_LAYERS} <= {*adata.layers}:
        probability = _primed(cache, probability)
    probability[~probability.any(axis=1)] = np.nan
    return pd.DataFrame(probability, adata.obs_names, ends.categories)


def _states(cache: CellCache, clusters: pd.Categorical | None) -> list[pd.Categorical]:
    skeleton, sample, found = cache.skeleton, cache.joint_sample, []
    for kind, tips in (("start", skeleton.starts), ("end", skeleton.ends)):
        state, in_sample = np.full(cache.adata.n_obs, -1), state_cells(skeleton.graph, tips)
        state[sample.cells] = in_sample[sample.nearby.index[:, 0]]
        state[sample.sampled] = in_sample
        found.append(_named(state, clusters, kind))
    return found


@adds_to_result
def fates(
    adata: AnnData, cluster_key: str | None = None, terminal: Ends | None = None, *, n_threads: int | None = None
) -> None:
    """Find where the flow starts and ends, and how likely each cell is to reach each end.

    It needs neither labels nor a number of states. A cycle has no end, and a tissue without a direction has no fates.

    Parameters
    ----------
    adata
        A result of `kv.kappa_velo` or `kv.eco_velo`.
    cluster_key
        The column of `obs` with the clusters, which only name the states. By default those that the fit was given.
    terminal
        Your own ends, in place of those found: names of clusters, or a dict from a name to its cells.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `initial_state` and `terminal_state` in `obs`, missing in all other cells; `obsm["fate_probabilities"]`, with a
    column for each end and NaN in populations that have none; and the table of states, `uns["kappavelo"]["fates"]`.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> kv.tl.fates(vel, "clusters")
    >>> list(vel.obsm["fate_probabilities"])
    ['stage 5A', 'stage 5B']
    """
    slots.check_room_for_fates(adata)
    cluster_key = given_clusters(adata) if cluster_key is None else cluster_key
    clusters = None if cluster_key is None else checks.cell_groups(adata, cluster_key)
    given = None if terminal is None else _given_ends(adata, terminal, cluster_key)
    with working_on(adata, "Fates", n_threads) as own, CellCache.shared(current := judged(adata)):
        starts, ends = _states(cache := CellCache.of(current), clusters)
        if given is not None and cache.skeleton.moving.any():
            ends = given
        probabilities = _probabilities(cache, starts, ends)
        slots.forget_fates(adata)
        adata.obs[slots.INITIAL_STATE], adata.obs[slots.TERMINAL_STATE] = starts, ends
        adata.obsm[slots.FATES] = probabilities
        own.note(slots.FATES)
    states = [("start", name, n, False) for name, n in starts.value_counts().items()]
    states += [("end", name, n, ends is given) for name, n in ends.value_counts().items()]
    types = {"kind": "category", "state": "category", "n_cells": int, "given": bool}
    slots.record(adata)["fates"] = pd.DataFrame(states, columns=list(types)).astype(types)
    if probabilities.empty:
        log.warning("There are no fates. %s", verdicts.why_no_fates(current))
