"""Storing new velocities, so that nothing of the earlier ones is left beside them."""

import numpy as np

from ..data import slots
from ..data.bases import all_bases
from ..data.cache import CellCache
from ..types import Matrix, PresetName, Sparse
from ._projection import arrows_on, write_arrows
from ._summaries import pseudotime, transitions


def store_velocities(
    cache: CellCache,
    velocity: Matrix,
    method: str,
    preset: PresetName,
    partners: Sparse | None = None,
    **parameters: int | None,
) -> None:
    """Arrows, pseudotime and transitions that the object had are made again. The verdict is the caller's to make.

    With `partners`, only the cells that have one get an arrow.
    """
    adata, record = cache.adata, slots.record(cache.adata)
    adata.uns.pop(slots.ADDED, None)  # the object is a result itself now
    slots.forget_fates(adata)
    for key in ("direction", "ranked_genes", "cluster_flow", "clock", "comparison"):
        record.pop(key, None)
    for key in ("n_candidates", "n_partners", "smooth_arrows", "time_key"):
        record.get("parameters", {}).pop(key, None)
    adata.obs = adata.obs.drop(columns=[slots.CONFIDENCE, slots.PACE, slots.TIME], errors="ignore")
    slots.note_parameters(adata, method=method, preset=preset, **parameters)
    adata.layers[slots.VELOCITY] = velocity
    cache.forget_velocities()
    adata.obs[slots.HAS_ARROW] = cache.usable if partners is None else np.diff(partners.indptr) > 0
    adata.obs[slots.LENGTH] = cache.space.length
    cache.note(slots.VELOCITY)
    if partners is not None:
        adata.obsp[slots.TRANSITIONS] = partners
    elif slots.TRANSITIONS in adata.obsp:
        transitions(adata)
    if slots.PSEUDOTIME in adata.obs:
        pseudotime(adata)
    drawn = [basis for basis in all_bases(adata) if slots.arrows_key(basis) in adata.obsm]
    write_arrows(cache, arrows_on(cache, drawn))
