"""VeloViz: an embedding that knows where cells are going."""

from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from ..core.embedding import layout as layouts
from ..core.embedding.veloviz import CommonComponents, composite_graph
from ..data import checks, slots
from ..data.blocks import finite, per_cell, working
from ..data.cache import working_on
from ..data.host import adds_to_result
from ..data.lookup import counted_cells
from ..data.spreading import rows_among, spread_graph, spread_places
from ..errors import InputError
from ..types import Array, Matrix, Sparse
from ._projection import arrows_on, write_arrows
from .veloviz_space import common_components, observed_states, scaled_states

MAX_K = 1000
_LAYOUTS = {"force": layouts.force_layout, "umap": layouts.umap_layout}


def _checked_states(current: ArrayLike, future: ArrayLike) -> tuple[Array, Array]:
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
    current: ArrayLike,
    future: ArrayLike,
    *,
    k: int = 5,
    distance_weight: float = 1.0,
    similarity_threshold: float = 0.25,
    distance_quantile: float = 0.5,
    weighted: bool = True,
    n_threads: int | None = None,
) -> Sparse:
    """The directed VeloViz graph alone, with the paper's defaults.

    Parameters
    ----------
    current
        Cells × principal components, as they are now.
    future
        The same cells a little later.
    k
        Edges from each cell, before any are dropped.
    distance_weight
        The paper's ω: how much nearness to the cell's future counts beside the angle to its velocity.
    similarity_threshold
        Drop edges whose cosine to the velocity is lower.
    distance_quantile
        Drop edges that end further from the cell's future than this quantile of all pairs of cells.
    weighted
        Give edges that fit the velocity better more weight; otherwise all weigh 1.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Returns
    -------
    A sparse matrix of edges from row to column. A cell whose velocity is zero or NaN has no edge of its own.

    Examples
    --------
    >>> import kappavelo as kv
    >>> import numpy as np
    >>> angle = np.linspace(0, 6.2, 100)
    >>> current, future = (np.column_stack([np.cos(at), np.sin(at)]) for at in (angle, angle + 0.1))
    >>> kv.veloviz_graph(current, future, k=1)[10].indices.tolist()
    [12]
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


def from_states(current: ArrayLike, future: ArrayLike) -> AnnData:
    """Make the input of `kv.tl.veloviz` and the plots from two matrices.

    Parameters
    ----------
    current
        Cells × genes or components, as they are now. A data frame's names are kept.
    future
        The same cells a little later.

    Returns
    -------
    An AnnData with the layers `Ms`, the current states, and `velocity`, the way to the future ones.

    Examples
    --------
    >>> import kappavelo as kv
    >>> import numpy as np
    >>> angle = np.linspace(0, 6.2, 100)
    >>> current, future = (np.column_stack([np.cos(at), np.sin(at)]) for at in (angle, angle + 0.1))
    >>> kv.tl.veloviz(states := kv.from_states(current, future))
    >>> states.obsm["X_veloviz"].shape
    (100, 2)
    """
    now, later = _checked_states(current, future)
    adata = AnnData(
        layers={slots.MS: now.astype(np.float32), slots.VELOCITY: (later - now).astype(np.float32)}, shape=now.shape
    )
    if isinstance(current, pd.DataFrame):
        adata.obs_names, adata.var_names = current.index.astype(str), current.columns.astype(str)
    slots.note_parameters(adata, veloviz_step=1.0)
    return adata


def _place(state: Matrix, scale: Array, velocity: Matrix, *, components: CommonComponents) -> Array:
    return components.place(scaled_states(state, scale), finite(velocity))


@adds_to_result
def veloviz(
    adata: AnnData,
    *,
    n_components: Literal[2, 3] = 2,
    layout: Literal["force", "umap"] = "force",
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
    """Lay out cells by where their velocities point.

    Two defaults differ from the paper's. The lower `distance_quantile` keeps the end of a lineage from linking to its
    start. And with weights the edges across a gap, which are the weakest, would hold little.

    Parameters
    ----------
    adata
        A result, or any AnnData with the layers `Ms` and `velocity`.
    n_components
        The embedding's dimensions.
    layout
        `"force"` (Fruchterman-Reingold) or `"umap"`.
    k
        Edges from each cell, before any are dropped.
    distance_weight
        The paper's ω: how much nearness to the cell's future counts beside the angle to its velocity.
    similarity_threshold
        Drop edges whose cosine to the velocity is lower.
    distance_quantile
        Drop edges that end further from the cell's future than this quantile of all pairs of cells.
    weighted
        Give edges that fit the velocity better more weight; otherwise all weigh 1.
    n_pcs
        How many principal components of the scaled log counts the graph is found in.
    select_genes
        Use only the genes that vary more than their mean explains.
    step
        How far ahead the future lies, in the velocities' unit of time. By default a typical cell moves a quarter of
        its distance from the centre of all cells.
    random_state
        The seed of the random numbers.
    n_threads
        How many cores to use; by default all. The result does not depend on it.

    Writes
    ------
    `obsm["X_veloviz"]`, its arrows `obsm["velocity_veloviz"]`, and `obsp["veloviz_graph"]`.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> kv.tl.veloviz(vel)
    >>> ax = kv.pl.stream(vel, "veloviz")
    """
    checks.check_choice("n_components", n_components, (2, 3))
    checks.check_choice("layout", layout, _LAYOUTS)
    with working_on(adata, "VeloViz", n_threads) as cache:
        components = common_components(cache, n_pcs, select_genes, step)
        taken = counted_cells(adata)
        states = observed_states(adata) if taken.all() else [values[taken] for values in observed_states(adata)]
        placed = per_cell(partial(_place, components=components), *states)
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
        if not taken.all():
            rows = rows_among(taken)
            graph, positions = spread_graph(graph, rows), spread_places(positions, rows, adata.obs_names)
        adata.obsp[slots.VELOVIZ_GRAPH], adata.obsm[slots.embedding_key("veloviz")] = graph, positions
        cache.note(slots.embedding_key("veloviz"))
        write_arrows(cache, arrows_on(cache, ["veloviz"]))
