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
from ..data.blocks import dense, new_layer, per_cell, take_cells, working
from ..data.cache import CellCache, Sample
from ..data.lookup import smoothed_layers
from ..data.presets import settings
from ..data.prior import Prior
from ..runtime.progress import step
from ..types import Array
from ._direction import DirectionFit, fit_directions
from ._verdict import judge_velocities

# The published search compares all pairs of cells in all genes, so large data take it in random groups.
_PUBLISHED_GROUP = 10_000


def _states(
    adata: AnnData, preset: str, sample: Sample, inputs: FlowInputs, fit: DirectionFit
) -> Iterator[tuple[Array, ...]]:
    """Groups of one batch's cells, where they are, and where their unspliced counts say that they will be."""
    if preset == "paper":
        for group in np.array_split(sample.cells, -(-len(sample.cells) // _PUBLISHED_GROUP)):
            yield group, *(take_cells(layer, group, eco.as_published) for layer in checks.count_layers(adata))
        return
    (ms, mu), space = smoothed_layers(adata), eco.CommonSpace.of(inputs)
    placed = per_cell(
        lambda some, way: space.place(dense(ms[some]), dense(mu[some]), way),
        sample.cells,
        sample.spread(unit(fit.flow.field)),
    )
    yield sample.cells, placed[:, 0], placed[:, 1]


def write_displacement(
    cache: CellCache, prior: Prior, preset: str, n_candidates: int | None, n_partners: int, smooth: bool | None
) -> None:
    checks.check_number("n_candidates", n_candidates, 2, 500, whole=True)
    checks.check_number("n_partners", n_partners, 1, whole=True)
    adata, published = cache.adata, preset == "paper"
    smooth = not published if smooth is None else smooth
    links, batches = [], list(fit_directions(cache, prior))
    with step("Mutual neighbours"):
        for batch in batches:
            for members, current, future in _states(adata, preset, *batch):
                k = n_candidates or min(50, max(len(members) // 10, n_partners + 1))
                found = eco.partners(current, future, k, n_partners, published=published).tocoo()
                links.append((found.data, members[found.row], members[found.col]))
    weights, sources, targets = map(np.concatenate, zip(*links, strict=True))
    transitions = sparse.csr_matrix((weights, (sources, targets)), (adata.n_obs, adata.n_obs))
    has_arrow, ms = np.diff(transitions.indptr) > 0, dense(smoothed_layers(adata)[0])
    with step("Displacements"):
        velocity = new_layer(lambda rows, own: eco.displacement(rows, ms, own), transitions, ms, n_genes=adata.n_vars)
        if smooth:
            average = partial(_mean_where_defined, values=velocity, defined=has_arrow)
            velocity = new_layer(average, cache.neighbors.index, n_genes=adata.n_vars)
    adata.layers[slots.VELOCITY], adata.obsp[slots.TRANSITIONS], adata.obs[slots.HAS_ARROW] = (
        velocity,
        transitions,
        has_arrow,
    )
    slots.note_parameters(adata, n_candidates=n_candidates, n_partners=n_partners, smooth_arrows=smooth)
    judge_velocities(cache, batches, prior)


def _mean_where_defined(members: Array, *, values: Array, defined: Array) -> Array:
    return Neighbors(members, members).mean(values, defined) * defined[members[:, :1]]


def mutual_neighbors(
    adata: AnnData,
    *,
    preset: str = "default",
    cluster_key: str | None = None,
    n_candidates: int | None = None,
    n_partners: int = 5,
    smooth: bool | None = None,
    n_threads: int | None = None,
) -> None:
    """eco-velo on processed data. The arguments are those of `kv.eco_velo`.

    Writes `layers["velocity"]`, `obsp["velocity_transitions"]`, `obs["velocity_defined"]` and the verdict.
    """
    settings(preset)
    with working("eco-velo", n_threads):
        write_displacement(CellCache(adata), Prior.of(adata, cluster_key), preset, n_candidates, n_partners, smooth)
