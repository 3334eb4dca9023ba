"""VeloViz: an embedding that knows where cells are going."""

from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData

from ..core.embedding import layout as layouts
from ..core.embedding.veloviz import CommonComponents, composite_graph
from ..data import checks, slots
from ..data.blocks import finite, per_cell, working
from ..data.cache import CellCache
from ..errors import InputError
from ..types import Array, Sparse
from ._projection import arrows_on, write_arrows
from .veloviz_space import common_components, observed_states, scaled_states

MAX_K = 1000
_LAYOUTS = {"force": layouts.force_layout, "umap": layouts.umap_layout}


def _checked_states(current: Any, future: Any) -> tuple[Array, Array]:
    current, future = (
        np.asarray(states.toarray() if hasattr(states, "toarray") else states, float) for states in (current, future)
    )
    if current.ndim != 2 or current.shape != future.shape or len(current) < 3:
        raise InputError(
            "Current and future states need the same shape, of 3 or more cells × features, "
            f"not {current.shape} and {future.shape}."
        )
    if not np.isfinite(current).all():
        raise InputError("The current states hold NaN or infinite values. Remove those cells or features.")
    return current, np.where(np.isfinite(future), future, current)


def veloviz_graph(
    current: Any,
    future: Any,
    *,
    k: int = 5,
    distance_weight: float = 1.0,
    similarity_threshold: float = 0.25,
    distance_quantile: float = 0.5,
    weighted: bool = True,
    n_threads: int | None = None,
) -> Sparse:
    """The directed VeloViz graph of two cells × PCs arrays, as a sparse matrix from row to column.

    Parameters
    ----------
    k
        Edges from each cell before pruning; all other cells, if there are fewer.
    distance_weight
        ω: how much nearness to the cell's future counts beside the angle to its velocity.
    similarity_threshold
        Drop edges whose cosine to the velocity is lower.
    distance_quantile
        Drop edges whose distance from the future is above this quantile of all pairs of cells.
    weighted
        Weigh edges by max(D) − D, or all as 1.

    A cell whose velocity is zero or NaN has no edge of its own.
    """
    current, future = _checked_states(current, future)
    checks.check_number("k", k, 1, whole=True)
    checks.check_number("k", min(k, len(current)), 1, MAX_K)
    checks.check_number("distance_weight", distance_weight, 0)
    checks.check_number("similarity_threshold", similarity_threshold, -1, 1)
    checks.check_number("distance_quantile", distance_quantile, 0, 1)
    with working("VeloViz graph", n_threads):
        graph = composite_graph(current, future, k, float(distance_weight), similarity_threshold, distance_quantile)
    return graph if weighted else graph.sign()


def from_states(current: Any, future: Any) -> AnnData:
    """An AnnData for `kv.tl.veloviz` and the plots, from cells × features of current and future states."""
    now, later = _checked_states(current, future)
    adata = AnnData(
        layers={slots.MS: now.astype(np.float32), slots.VELOCITY: (later - now).astype(np.float32)}, shape=now.shape
    )
    if hasattr(current, "columns"):
        adata.obs_names, adata.var_names = current.index.astype(str), current.columns.astype(str)
    slots.note_parameters(adata, veloviz_step=1.0)
    return adata


def _place(state: Any, scale: Array, velocity: Any, *, components: CommonComponents) -> Array:
    return components.place(scaled_states(state, scale), finite(velocity))


def veloviz(
    adata: AnnData,
    *,
    n_components: int = 2,
    layout: str = "force",
    k: int = 5,
    distance_weight: float = 1.0,
    similarity_threshold: float = 0.25,
    distance_quantile: float = 0.3,
    weighted: bool = False,
    n_pcs: int = 20,
    select_genes: bool = True,
    step: float | None = None,
    random_state: int = 0,
    n_threads: int | None = None,
) -> None:
    """Lay out cells by where their velocities point. Any AnnData with `Ms` and `velocity` will do.

    Parameters
    ----------
    n_components
        2 or 3.
    layout
        `"force"` (Fruchterman-Reingold) or `"umap"`.
    k, distance_weight, similarity_threshold, distance_quantile, weighted
        As in `kv.veloviz_graph`. Two defaults differ from the paper's 0.5 and weights: the lower
        quantile keeps the end of a lineage from linking to its start, and with weights the edges
        across a gap, which are the weakest, hold little.
    n_pcs, select_genes
        The space of the graph: PCs of the scaled log states, of overdispersed genes only or of all.
    step
        How far ahead the future lies, in the velocities' unit of time. By default a typical cell
        moves a quarter of the way from the centre of all cells to itself.

    Writes `obsm["X_veloviz", "velocity_veloviz"]` and `obsp["veloviz_graph"]`.
    """
    checks.check_choice("n_components", n_components, (2, 3))
    checks.check_choice("layout", layout, _LAYOUTS)
    with working("VeloViz", n_threads):
        cache = CellCache(adata)
        components = common_components(cache, n_pcs, select_genes, step)
        placed = per_cell(partial(_place, components=components), *observed_states(adata))
        current, future = placed[:, 0], placed[:, 1]
        graph = veloviz_graph(
            current,
            future,
            k=k,
            distance_weight=distance_weight,
            similarity_threshold=similarity_threshold,
            distance_quantile=distance_quantile,
            weighted=weighted,
        )
        if not graph.nnz:
            cause = (
                "Lower similarity_threshold or raise distance_quantile."
                if (current != future).any()
                else "All velocities are zero or NaN."
            )
            raise InputError(f"The VeloViz graph has no edge left. {cause}")
        positions = _LAYOUTS[layout](layouts.tethered(graph, current), current, n_components, random_state)
        adata.obsp[slots.VELOVIZ_GRAPH], adata.obsm[slots.embedding_key("veloviz")] = graph, positions
        write_arrows(adata, arrows_on(cache, ["veloviz"]))
