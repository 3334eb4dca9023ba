"""How conditions differ."""

from typing import Any

import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from ..data import slots
from ..errors import InputError
from ..tl.comparison import Comparison
from .canvas import Labels, axes, shortened
from .colors import GREY, INK
from .comparison_geometry import Kind, comparison_marks

_ABOVE_LABELS = 11


def _draw_tiles(ax: Axes | None, tiles: pd.DataFrame) -> Axes:
    columns, rows = (tiles[name].unique() for name in ("column", "row"))
    panel: Axes = axes(ax, (2.4 + 0.8 * len(columns), 1.3 + 0.3 * len(rows)))
    panel.bar(tiles["x"], 0.92, 0.96, tiles["y"] - 0.46, color=list(tiles["shade"]))
    for tile in tiles.itertuples():
        style = {"color": INK if tile.found else GREY, "fontweight": "bold" if tile.found else "normal"}
        panel.text(tile.x, tile.y, tile.label, style, ha="center", va="center", fontsize=8)
    slant: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if len(columns) > 2 else {}
    panel.set_xticks(range(len(columns)), list(map(shortened, columns)), parse_math=False, **slant)
    panel.set_yticks(range(len(rows)), list(map(shortened, rows)), parse_math=False)
    panel.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    panel.spines[:].set_visible(False)
    panel.tick_params(length=0)
    return panel


def _draw_volcano(ax: Axes | None, dots: pd.DataFrame) -> Axes:
    panel: Axes = axes(ax, (5, 4))
    panel.axvline(0, color=GREY, linewidth=0.5)
    panel.scatter(dots["x"], dots["y"], 12, list(dots["shade"]), linewidths=0, zorder=_ABOVE_LABELS)
    panel.margins(0.1)
    named = dots[dots["label"] != ""]
    Labels(panel, named[["x", "y"]].to_numpy(), list(named["label"]), raised=7, fontsize=8, fontstyle="italic")
    return panel


def compare(
    comparison: Comparison | AnnData, kind: Kind = "clusters", *, condition: str | None = None, ax: Axes | None = None
) -> Axes:
    """The effects of `kv.tl.compare`: a tile for each cluster and measure, or a dot for each gene.

    Parameters
    ----------
    comparison
        What `kv.tl.compare` returned, or the result that it was run on.
    kind
        Which of its two tables to draw.
    condition
        The one to show against the reference; by default the first.
    ax
        Where to draw; by default a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.experiment(n_cells=300, n_genes=300, speed=0.5)
    >>> vel = kv.kappa_velo(adata, batch_key="sample", cluster_key="clusters")
    >>> found = kv.tl.compare(vel, "condition", "sample")
    >>> ax = kv.pl.compare(found)
    >>> ax = kv.pl.compare(found, "genes")
    """
    if isinstance(comparison, AnnData):
        if (stored := comparison.uns.get(slots.RECORD, {}).get("comparison")) is None:
            raise InputError("There is no comparison. Run kv.tl.compare() first.")
        comparison = Comparison(stored["clusters"], stored["genes"], stored["reference"])
    marks, words = comparison_marks(comparison, kind, condition)
    panel = (_draw_tiles if kind == "clusters" else _draw_volcano)(ax, marks)
    panel.set_title(words["title"], loc="left", fontsize=10, parse_math=False)
    panel.annotate(words["key"], (1, 1.02), xycoords="axes fraction", ha="right", fontsize=8, color=GREY)
    panel.set(xlabel=words["x"], ylabel=words["y"])
    return panel
