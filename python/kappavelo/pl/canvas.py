"""Axes, cells and labels, drawn the same way in every plot.

Every text from the data is set with `parse_math=False`, or a "$" in a name would start a formula.
"""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.text import Text
from matplotlib.transforms import IdentityTransform

from ..types import Array
from .colors import ALERT, FAINT, GREY, INK, Groups, Shades
from .geometry import centres

HALO: list[Any] = [withStroke(linewidth=3, foreground="white", alpha=0.9)]
ARROWHEAD = {"arrowstyle": "-|>", "color": INK, "linewidth": 0, "shrinkA": 0, "shrinkB": 0}
_MOST_LABELS_ON_CELLS, _MOST_LEGEND_ROWS, _MOST_LEGEND_ENTRIES = 20, 18, 54
_LONGEST_LABEL = 32


def axes(ax: Any, size: tuple[float, float] = (6.4, 4.8), n_panels: int = 1, **options: Any) -> Any:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(1, n_panels, figsize=size, dpi=150, layout="constrained", subplot_kw=options)[1]
    for panel in np.atleast_1d(ax):
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=8)
    return ax


def shortened(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "…"


class Labels(Artist):
    """Names at points of the data, or `raised` above them by some points of type.

    They step aside from each other when drawn, whatever size the axes then have.
    """

    def __init__(self, ax: Axes, points: Array, names: list[str], raised: float = 0, **style: Any) -> None:
        super().__init__()
        self.points, self.raised = points, raised
        style = {"fontsize": 9, "color": INK, "path_effects": HALO, "ha": "center", "va": "center", **style}
        self.texts = [
            Text(text=shortened(name), parse_math=False, transform=IdentityTransform(), **style) for name in names
        ]
        for text in self.texts:
            text.set_figure(ax.figure)
        self.set_zorder(10)
        self.set_in_layout(False)
        ax.add_artist(self)

    def get_children(self) -> list[Artist]:
        return list(self.texts)

    def draw(self, renderer: Any) -> None:
        ax: Any = self.axes
        steps = np.stack(np.meshgrid(np.arange(-12, 13), np.arange(-24, 25)), axis=2).reshape(-1, 2) * [1, 0.5]
        steps = steps[np.argsort(np.hypot(*steps.T), kind="stable")]
        taken = np.empty((0, 4))
        anchors = ax.transData.transform(self.points) + np.array([0, renderer.points_to_pixels(self.raised)])
        for text, anchor in zip(self.texts, anchors, strict=True):
            half = np.array(text.get_window_extent(renderer).size) / 2 + renderer.points_to_pixels(1)
            places = np.clip(anchor + steps * 2 * half[1], ax.bbox.min + half, ax.bbox.max - half)
            overlaps = (np.abs(places[:, None] - taken[:, :2]) < half + taken[:, 2:]).all(axis=2).sum(axis=1)
            place = places[np.argmin(overlaps)]
            taken = np.vstack([taken, [*place, *half]])
            text.set_position(tuple(place))
            text.draw(renderer)


def legend(ax: Axes, color: Groups) -> None:
    shown = np.unique(color.codes[color.codes >= 0])
    if len(shown) > _MOST_LEGEND_ENTRIES:
        return
    handles = [Line2D([], [], marker="o", linestyle="", color=tuple(color.colors[code])) for code in shown]
    columns = 1 + (len(shown) - 1) // _MOST_LEGEND_ROWS if len(shown) else 1
    box = ax.legend(
        handles,
        ["x"] * len(shown),
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        fontsize=8,
        ncols=columns,
        handletextpad=0.1,
    )
    # Set afterwards: legend() would hide a name that starts with "_".
    for text, code in zip(box.get_texts(), shown, strict=True):
        text.set(text=shortened(color.labels[code]), parse_math=False)


def _name_groups(ax: Axes, points: Array, color: Groups) -> None:
    """On the cells where groups lie apart, and otherwise in a legend."""
    placed = np.isfinite(points).all(axis=1)
    shown = np.unique(color.codes[placed & (color.codes >= 0)])
    if not 0 < len(shown) <= _MOST_LABELS_ON_CELLS or points.shape[1] > 2:
        return legend(ax, color)
    members = [points[placed & (color.codes == code)] for code in shown]
    within = sum(own.var(axis=0).sum() * len(own) for own in members) / placed.sum()
    if within > 0.5 * points[placed].var(axis=0).sum():
        return legend(ax, color)
    Labels(
        ax,
        np.array([*centres(points, color.codes).values()]),
        [color.labels[code] for code in shown],
        fontweight="bold",
    )
    return None


def scatter(
    ax: Any,
    points: Array,
    color: Groups | Shades | None,
    *,
    size: float = 1.0,
    alpha: float = 0.8,
    pale: float = 0.0,
    names: bool = True,
) -> None:
    """Rasterised, so that vector files stay small, and shuffled, so that no group hides the others."""
    order = np.random.default_rng(0).permutation(len(points))
    style = {
        "s": size * float(np.clip(60_000 / len(points), 1.2, 45)),
        "linewidths": 0,
        "alpha": alpha,
        "rasterized": True,
    }
    if isinstance(color, Shades):
        low, high = color.range
        cells = ax.scatter(
            *points[order].T,
            c=color.values[order],
            cmap=colormaps[color.colormap].with_extremes(bad=FAINT),
            plotnonfinite=True,
            vmin=low,
            vmax=high,
            **style,
        )
        bar = ax.figure.colorbar(cells, ax=ax, shrink=0.55, aspect=18, pad=0.01)
        bar.set_label(shortened(color.name), fontsize=9, parse_math=False)
        bar.solids.set_alpha(1)
        bar.outline.set_visible(False)
        bar.ax.tick_params(labelsize=8)
    else:
        ax.scatter(
            *points[order].T,
            color=FAINT if color is None else pale + (1 - pale) * color.colors[color.codes[order]],
            **style,
        )
        if color is not None and names:
            _name_groups(ax, points, color)


def embedding_frame(ax: Any, basis: str) -> None:
    ax.set_axis_off()
    ax.margins(0.03)
    write = getattr(ax, "text2D", ax.text)
    write(0, -0.005, basis, transform=ax.transAxes, fontsize=8, color=GREY, va="top", parse_math=False)


def note(ax: Any, text: str | None) -> None:
    """Within the axes, where the user's title does not replace it."""
    if text:
        low, high = ax.get_ylim()
        ax.set_ylim(low, high + 0.05 * len(text.splitlines()) * (high - low))
        style = {"ha": "center", "va": "top", "color": ALERT, "fontsize": 9, "zorder": 11}
        box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85}
        getattr(ax, "text2D", ax.text)(0.5, 0.99, text, transform=ax.transAxes, bbox=box, **style)


def gene_title(ax: Axes, gene: str) -> None:
    ax.set_title(shortened(gene), fontstyle="italic", fontsize=11, parse_math=False)
