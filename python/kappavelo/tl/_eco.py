"""eco-velo's mutual neighbours, and the displacements to them."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from anndata import AnnData
from scipy import sparse

from ..core import eco
from ..core.base.neighbors import Neighbors
from ..core.base.vectors import unit
from ..core.flow.inputs import FlowInputs
from ..data import checks, slots
from ..data.blocks import dense, new_layer, per_cell, take_cells
from ..data.cache import CellCache, working_on
from ..data.lookup import smoothed_layers
from ..data.presets import Preset, preset_named
from ..data.prior import Prior
from ..data.sample import Sample
from ..types import Array, Matrix, PresetName, Sparse
from ._direction import DirectionFit, fit_directions
from ._velocities import store_velocities
from ._verdict import judge_velocities

# The published search compares all pairs of cells in all genes, so large data take it in random groups.
_PUBLISHED_GROUP = 10_000


def _states(
    cache: CellCache, settings: Preset, sample: Sample, inputs: FlowInputs, fit: DirectionFit
) -> Iterator[tuple[Array, ...]]:
    """Groups of one cohort's cells, where they are, and where their unspliced counts say that they will be."""
    if settings.matches_raw_counts:
        for group in np.array_split(sample.cells, -(-len(sample.cells) // _PUBLISHED_GROUP)):
            yield group, *(take_cells(layer, group, eco.as_published) for layer in cache.counts)
        return
    (ms, mu), space = smoothed_layers(cache.adata), eco.CommonSpace.of(inputs)
    placed = per_cell(
        lambda some, way: space.place(dense(ms[some]), dense(mu[some]), way),
        sample.cells,
        sample.spread(unit(fit.flow.field)),
    )
    yield sample.cells, placed[:, 0], placed[:, 1]


def _partners(
    cache: CellCache,
    cohorts: list[tuple[Sample, FlowInputs, DirectionFit]],
    settings: Preset,
    n_candidates: int | None,
    n_partners: int,
) -> Sparse:
    links = []
    for cohort in cohorts:
        for members, current, future in _states(cache, settings, *cohort):
            k = n_candidates or min(50, max(len(members) // 10, n_partners + 1))
            found = eco.partners(current, future, k, n_partners, published=settings.matches_raw_counts).tocoo()
            links.append((found.data, members[found.row], members[found.col]))
    weights, sources, targets = map(np.concatenate, zip(*links, strict=True))
    return sparse.csr_matrix((weights, (sources, targets)), (cache.adata.n_obs,) * 2)


def _mean_where_defined(members: Array, *, values: Array, defined: Array) -> Array:
    return Neighbors(members, members).mean(values, defined) * defined[members[:, :1]]


def _displacements(cache: CellCache, partners: Sparse, smooth: bool) -> Matrix:
    ms, n_genes = dense(smoothed_layers(cache.adata)[0]), cache.adata.n_vars
    velocity = new_layer(lambda rows, own: eco.displacement(rows, ms, own), partners, ms, n_genes=n_genes)
    if not smooth:
        return velocity
    average = partial(_mean_where_defined, values=velocity, defined=np.diff(partners.indptr) > 0)
    return new_layer(average, cache.neighbors.index, n_genes=n_genes)


def mutual_neighbors(
    adata: AnnData,
    *,
    preset: PresetName = "default",
    cluster_key: str | None = None,
    n_candidates: int | None = None,
    n_partners: int = eco.N_PARTNERS,
    smooth: bool | None = None,
    n_threads: int | None = None,
) -> None:
    """eco-velo: lead each cell to those whose spliced counts look like its unspliced ones, and judge that.

    Parameters
    ----------
    adata
        Counts after the steps of `kv.pp`.
    preset
        `"default"` compares smoothed counts, leans on the shared flow, and gives every cell an arrow. `"paper"`
        compares raw log counts, and gives none to a cell without a mutual neighbour.
    cluster_key
        The column of `obs` with the clusters. Each then gets a verdict of its own.
    n_candidates
        Two cells are mutual neighbours if each is among so many nearest of the other. By default 50, or fewer in
        small data.
    n_partners
        How many mutual neighbours an arrow averages.
    smooth
        Average velocities and arrows over neighbours. By default on, but off with `preset="paper"`.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `layers["velocity"]`; `velocity_length`, `velocity_defined` and `velocity_confidence` in `obs`; each cell's
    partners, `obsp["velocity_transitions"]`; and the verdict, `uns["kappavelo"]["direction"]`. Arrows and pseudotime
    of earlier velocities are made again, and their ranked genes are removed.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.counts(n_cells=400, n_genes=150)
    >>> for step in (kv.pp.select_genes, kv.pp.normalize, kv.pp.pca, kv.pp.neighbors, kv.pp.smooth):
    ...     step(adata)
    >>> kv.tl.mutual_neighbors(adata)
    >>> bool(adata.obs["velocity_defined"].all())
    True
    """
    checks.check_number("n_candidates", n_candidates, 2, 500, whole=True)
    checks.check_number("n_partners", n_partners, 1, whole=True)
    settings, prior = preset_named(preset), Prior.of(adata, cluster_key)
    smooth = settings.smooths_eco_arrows if smooth is None else smooth
    with working_on(adata, "Mutual neighbours", n_threads) as cache:
        cohorts = list(fit_directions(cache, prior))
        partners = _partners(cache, cohorts, settings, n_candidates, n_partners)
        used = {"n_candidates": n_candidates, "n_partners": n_partners, "smooth_arrows": smooth}
        store_velocities(cache, _displacements(cache, partners, smooth), slots.ECO_VELO, preset, partners, **used)
        judge_velocities(cache, cohorts, prior)
