"""Velocities on an embedding."""

from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from .. import checks, slots
from ..core.types import Array
from ..drawing import MOST_ARROWS, Picture, graph_edges
from ..errors import InputError
from ._canvas import axes, embedding_frame, scatter, verdict_note
from ._colors import INK, Groups, Shades, coloring

_TRUE_TO_DATA: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1, "units": "inches"}


def _backdrop(
    adata: AnnData, picture: Picture, color: Groups | Shades | None, ax: Axes | None, **style: Any
) -> tuple[Axes, float]:
    panel: Axes = axes(ax)
    scatter(panel, picture.points, color, **style)
    embedding_frame(panel, picture.basis)
    return panel, verdict_note(panel, adata)


def _quiver(ax: Axes, starts: Array, arrows: Array, width: float, alpha: float) -> None:
    if len(starts):
        ax.quiver(
            *starts.T,
            *arrows.T,
            width=width,
            headwidth=4.5,
            headlength=5,
            headaxislength=4.5,
            minlength=0.5,
            color=INK,
            alpha=alpha,
            **_TRUE_TO_DATA,
        )


def arrows(
    adata: AnnData,
    basis: str | None = None,
    *,
    color: str | None = None,
    n_arrows: int = MOST_ARROWS,
    ax: Axes | None = None,
) -> Axes:
    """One arrow a cell, at true relative lengths, for a sample of at most `n_arrows` cells.

    `basis` is the embedding, by default the best there is. `color` is a column of `obs` or a gene.
    """
    picture = Picture.of(adata, basis)
    ax, alpha = _backdrop(adata, picture, coloring(adata, color), ax, pale=0.3)
    _quiver(ax, *picture.cell_arrows(n_arrows), 0.006, 0.85 * alpha)
    return ax


def grid(
    adata: AnnData, basis: str | None = None, *, color: str | None = None, density: float = 1.0, ax: Axes | None = None
) -> Axes:
    """Mean arrows on a grid. Arguments as in `stream`."""
    picture = Picture.of(adata, basis)
    ax, alpha = _backdrop(adata, picture, coloring(adata, color), ax, size=1.6, alpha=0.8, pale=0.3)
    _quiver(ax, *picture.grid(density), 0.01, alpha)
    return ax


def _draw_streamlines(ax: Axes, lines: list[Array], alpha: float) -> None:
    if not lines:
        return
    segments = np.concatenate([np.stack([line[:-1, :2], line[1:, :2]], axis=1) for line in lines])
    widths = 0.3 + 0.8 * np.concatenate([line[1:, 2] for line in lines])
    ax.add_collection(
        LineCollection(
            list(segments), linewidths=widths, colors=INK, alpha=alpha, capstyle="round" if alpha == 1 else "butt"
        ),
        autolim=False,
    )
    tips = np.array([line[len(line) // 2 : len(line) // 2 + 2, :2] for line in lines])
    heading = (tips[:, 1] - tips[:, 0]) / np.linalg.norm(tips[:, 1] - tips[:, 0], axis=1, keepdims=True)
    head: dict[str, Any] = {"width": 0.011, "headwidth": 5, "headlength": 7, "headaxislength": 5.5, "scale": 1 / 0.077}
    ax.quiver(
        *tips[:, 0].T,
        *heading.T,
        angles="xy",
        units="inches",
        scale_units="inches",
        pivot="mid",
        color=INK,
        alpha=alpha,
        zorder=3,
        **head,
    )


def stream(
    adata: AnnData, basis: str | None = None, *, color: str | None = None, density: float = 1.0, ax: Axes | None = None
) -> Axes:
    """Streamlines, wider where cells move faster.

    `basis` is the embedding, by default the best there is. `color` is a column of `obs` or a gene.
    A higher `density` draws more lines.
    """
    picture = Picture.of(adata, basis)
    ax, alpha = _backdrop(adata, picture, coloring(adata, color), ax, size=2.2, alpha=0.8, pale=0.3)
    _draw_streamlines(ax, picture.streamlines(density), alpha)
    return ax


def confidence(adata: AnnData, basis: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Where held-out genes bear the arrows out: from 0.5 on, as strongly as the verdict demands."""
    values = checks.cell_column(adata, slots.CONFIDENCE).to_numpy(float)
    return _backdrop(adata, Picture.of(adata, basis), Shades("confidence", values, "cividis", (0, 1)), ax)[0]


def graph(adata: AnnData, *, color: str | None = None, ax: Any = None) -> Axes:
    """The VeloViz graph on its layout, in 2-D or 3-D. Large graphs show a sample of their edges."""
    points, edges = graph_edges(adata)
    solid = points.shape[1] == 3
    ax = axes(ax, projection="3d", computed_zorder=False) if solid else axes(ax)
    if solid != (ax.name == "3d"):
        raise InputError(
            f"The layout is {points.shape[1]}-D, and the axes are not. Leave out ax, or give axes that match."
        )
    # One path with breaks draws far faster than a collection of lines.
    path = np.concatenate([points[edges], np.full((len(edges), 1, points.shape[1]), np.nan)], axis=1).reshape(
        -1, points.shape[1]
    )
    ax.plot(*path.T, color=INK, alpha=0.25, linewidth=0.2, zorder=0, rasterized=True)
    scatter(ax, points, coloring(adata, color), size=0.6, alpha=0.9)
    embedding_frame(ax, "veloviz")
    if solid:
        ax.set_axis_on()
        ax.set(xticklabels=[], yticklabels=[], zticklabels=[])
    verdict_note(ax, adata)
    panel: Axes = ax
    return panel
