"""The current and future states that VeloViz compares, and their common components."""

import numpy as np
from anndata import AnnData

from ..core.base.pca import SAMPLE_CELLS
from ..core.embedding.veloviz import CommonComponents, overdispersed
from ..data import batches, checks, slots
from ..data.blocks import dense, finite, take_cells
from ..data.cache import CellCache
from ..data.genes import flow_genes, kept_genes
from ..data.lookup import count_scale, state_and_velocity
from ..errors import InputError
from ..types import Array, Matrix


def observed_states(adata: AnnData) -> tuple[Matrix, Array, Matrix]:
    """The current states, what to multiply each cell's by, and the velocities.

    The paper starts from observed counts. Smoothed ones would put a cell's nearest links in its
    own neighbourhood and none across a gap, so they serve only where counts cannot be scaled to match.
    """
    state, velocity = state_and_velocity(adata)
    if slots.SPLICED in adata.layers and slots.SIZE_FACTOR in adata.obs:
        return batches.matched(adata, slots.SPLICED), count_scale(adata), velocity
    return state, np.ones(adata.n_obs, np.float32), velocity


def scaled_states(state: Matrix, scale: Array) -> Array:
    return np.asarray(dense(state) * scale[:, None])


def common_components(
    cache: CellCache, n_pcs: int = 20, select_genes: bool = True, step: float | None = None
) -> CommonComponents:
    checks.check_number("n_pcs", n_pcs, 2, 200, whole=True)
    checks.check_number("step", step, 1e-12)
    (state, scale, velocity), sample = observed_states(cache.adata), cache.shuffled[:SAMPLE_CELLS]
    state, velocity = take_cells(state, sample, scaled_states, scale), take_cells(velocity, sample)
    if not np.isfinite(state).all():
        raise InputError(
            "The states that velocities start from hold NaN or infinite values. Remove those cells or genes."
        )
    genes = np.flatnonzero(kept_genes(cache.adata) & flow_genes(cache.adata) & np.isfinite(velocity).any(axis=0))
    if select_genes and len(genes):
        genes = genes[overdispersed(state[:, genes])]
    if not len(genes):
        raise InputError("No gene both varies and has a velocity: all are NaN, constant or no velocity genes.")
    step = step or slots.parameters(cache.adata).get("veloviz_step")
    return CommonComponents.of(state, finite(velocity), genes, n_pcs, step)
