"""Velocities on an embedding."""

from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from ..core.base.vectors import unit
from ..data import checks, slots, verdicts
from ..data.host import reads_result
from ..errors import InputError
from ..tl.current import judged
from ..types import Array
from .canvas import axes, embedding_frame, note, scatter
from .colors import INK, Groups, Shades, coloring
from .geometry import MOST_ARROWS, Picture, graph_edges, ink

_TRUE_TO_DATA: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1, "units": "inches"}


def _backdrop(picture: Picture, color: Groups | Shades | None, ax: Axes | None, **style: Any) -> Axes:
    panel: Axes = axes(ax)
    scatter(panel, picture.points, color, **style)
    embedding_frame(panel, picture.basis)
    return panel


def _inks(confidence: Array) -> Array:
    return np.column_stack([np.tile(to_rgb(INK), (len(confidence), 1)), ink(confidence)])


def _explain_ink(ax: Axes, picture: Picture, n_drawn: int) -> None:
    note(ax, picture.note(n_drawn))
    if not n_drawn or not len(picture.key):
        return
    handles = [Line2D([], [], linestyle=""), *(Line2D([], [], color=tuple(color)) for color in _inks(picture.key))]
    labels = ["confidence", *(f"{level:g}" for level in picture.key)]
    style: dict[str, Any] = {"handlelength": 1.4, "handletextpad": 0.4, "columnspacing": 0.8, "borderpad": 0}
    # An artist of its own, so that the clusters' legend, or the user's, does not replace it.
    key = Legend(
        ax, handles, labels, loc="upper right", bbox_to_anchor=(1, 0.01), ncols=4, frameon=False, fontsize=7, **style
    )
    ax.add_artist(key).set_clip_on(False)


def _quiver(ax: Axes, picture: Picture, marks: tuple[Array, Array, Array], width: float) -> None:
    starts, arrows, confidence = marks
    if len(starts):
        head: dict[str, Any] = {"headwidth": 4.5, "headlength": 5, "headaxislength": 4.5, "minlength": 0.5}
        ax.quiver(*starts.T, *arrows.T, width=width, color=_inks(confidence), **head, **_TRUE_TO_DATA)
    _explain_ink(ax, picture, len(starts))


@reads_result
def arrows(
    adata: AnnData,
    basis: str | None = None,
    *,
    color: str | None = None,
    n_arrows: int = MOST_ARROWS,
    show_all: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """One arrow a cell, at true relative lengths, darker where the confidence is higher.

    Parameters
    ----------
    adata
        A result, or any AnnData with the layers `Ms` and `velocity`.
    basis
        The embedding, such as `"umap"` for `obsm["X_umap"]`. By default a UMAP, t-SNE or VeloViz, in that order, or
        any other.
    color
        A column of `obs`, or a gene. By default the clusters that the fit was given.
    n_arrows
        How many cells get an arrow at most.
    show_all
        Also draw, faintly, the arrows whose confidence is under 0.5.
    ax
        Where to draw; by default a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> ax = kv.pl.arrows(vel, n_arrows=100)
    """
    picture = Picture.of(adata, basis, show_all)
    ax = _backdrop(picture, coloring(adata, color), ax, pale=0.3)
    _quiver(ax, picture, picture.cell_arrows(n_arrows), 0.006)
    return ax


@reads_result
def grid(
    adata: AnnData,
    basis: str | None = None,
    *,
    color: str | None = None,
    density: float = 1.0,
    show_all: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Mean arrows on a grid, darker where the confidence is higher.

    Parameters
    ----------
    adata
        A result, or any AnnData with the layers `Ms` and `velocity`.
    basis
        The embedding, such as `"umap"` for `obsm["X_umap"]`. By default a UMAP, t-SNE or VeloViz, in that order, or
        any other.
    color
        A column of `obs`, or a gene. By default the clusters that the fit was given.
    density
        From 0.1 to 3; a higher one draws more arrows.
    show_all
        Also draw, faintly, the arrows whose confidence is under 0.5.
    ax
        Where to draw; by default a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> ax = kv.pl.grid(vel, color="clusters", density=0.5)
    """
    picture = Picture.of(adata, basis, show_all)
    ax = _backdrop(picture, coloring(adata, color), ax, size=1.6, alpha=0.8, pale=0.3)
    _quiver(ax, picture, picture.grid(density), 0.01)
    return ax


def _draw_streamlines(ax: Axes, lines: list[Array]) -> None:
    if not lines:
        return
    segments = np.concatenate([np.stack([line[:-1, :2], line[1:, :2]], axis=1) for line in lines])
    speed, confidence = np.concatenate([line[1:, 2:] for line in lines]).T
    strokes = LineCollection(list(segments), linewidths=0.3 + 0.8 * speed, colors=_inks(confidence), capstyle="butt")
    ax.add_collection(strokes, autolim=False)
    tips, ahead = (np.array([line[len(line) // 2 + step] for line in lines]) for step in (0, 1))
    head: dict[str, Any] = {"width": 0.011, "headwidth": 5, "headlength": 7, "headaxislength": 5.5, "scale": 1 / 0.077}
    ax.quiver(
        *tips[:, :2].T,
        *unit(ahead[:, :2] - tips[:, :2]).T,
        angles="xy",
        units="inches",
        scale_units="inches",
        pivot="mid",
        color=_inks(tips[:, 3]),
        zorder=3,
        **head,
    )


@reads_result
def stream(
    adata: AnnData,
    basis: str | None = None,
    *,
    color: str | None = None,
    density: float = 1.0,
    show_all: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Streamlines, wider where cells move faster and darker where their confidence is higher.

    Parameters
    ----------
    adata
        A result, or any AnnData with the layers `Ms` and `velocity`.
    basis
        The embedding, such as `"umap"` for `obsm["X_umap"]`. By default a UMAP, t-SNE or VeloViz, in that order, or
        any other.
    color
        A column of `obs`, or a gene. By default the clusters that the fit was given.
    density
        From 0.1 to 3; a higher one draws more lines.
    show_all
        Also draw, faintly, the arrows whose confidence is under 0.5.
    ax
        Where to draw; by default a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> ax = kv.pl.stream(vel, color="clusters")
    """
    picture = Picture.of(adata, basis, show_all)
    ax = _backdrop(picture, coloring(adata, color), ax, size=2.2, alpha=0.8, pale=0.3)
    _draw_streamlines(ax, lines := picture.streamlines(density))
    _explain_ink(ax, picture, len(lines))
    return ax


@reads_result
def confidence(adata: AnnData, basis: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each cell's confidence on the embedding. From 0.5 on, its arrow can be believed.

    Parameters
    ----------
    adata
        A result of `kv.kappa_velo` or `kv.eco_velo`.
    basis
        The embedding, such as `"umap"` for `obsm["X_umap"]`. By default a UMAP, t-SNE or VeloViz, in that order, or
        any other.
    ax
        Where to draw; by default a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> ax = kv.pl.confidence(vel)
    """
    adata = judged(adata)
    values = checks.cell_column(adata, slots.CONFIDENCE).to_numpy(float)
    ax = _backdrop(Picture.of(adata, basis), Shades("confidence", values, "cividis", (0, 1)), ax)
    note(ax, verdicts.caution(adata))
    return ax


@reads_result
def graph(adata: AnnData, *, color: str | None = None, ax: Axes | None = None) -> Axes:
    """The VeloViz graph on its layout, in 2-D or 3-D. Large graphs show a sample of their edges.

    Parameters
    ----------
    adata
        After `kv.tl.veloviz`.
    color
        A column of `obs`, or a gene. By default the clusters that the fit was given.
    ax
        Where to draw; by default a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> kv.tl.veloviz(vel)
    >>> ax = kv.pl.graph(vel, color="clusters")
    """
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
    note(ax, verdicts.caution(adata))
    panel: Axes = ax
    return panel
