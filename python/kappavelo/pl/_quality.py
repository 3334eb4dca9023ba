"""Quality of the input and of the arrows, cluster by cluster."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ..core.flow.verdict import BELIEVED
from ..data import checks, slots, verdicts
from ..data.blocks import working
from ..data.counts import count_layers
from ..data.host import reads_result
from ..data.lookup import given_clusters
from ..tl.current import judged
from ..types import Array
from .canvas import axes, note, shortened
from .colors import INK, Groups, groups, palette

_MOST_BARS = 60


def _bars(adata: AnnData, values: Array, groupby: str | None, ax: Axes | None) -> Axes:
    """Each cluster's median as a bar, with a line between its quartiles; the largest clusters if there are many."""
    groupby = groupby or given_clusters(adata)
    color = groups(adata, groupby) if groupby else Groups("", np.zeros(adata.n_obs, int), ["all cells"], palette(1))
    shown = np.sort(pd.Series(color.codes[color.codes >= 0]).value_counts().index[:_MOST_BARS])
    low, median, high = (
        pd.Series(values).groupby(color.codes).quantile(np.array([0.25, 0.5, 0.75])).unstack().loc[shown].to_numpy().T
    )
    panel: Axes = axes(ax, (5.2, 1 + 0.26 * max(len(shown), 3)))
    rows: Any = np.arange(len(shown))
    panel.barh(rows, median, color=color.colors[shown], height=0.7)
    panel.hlines(rows, low, high, color=INK, linewidth=1)
    panel.set_yticks(
        rows, [shortened(color.labels[code]) for code in shown], parse_math=False, fontsize=8 if len(shown) < 25 else 6
    )
    panel.set_ylim(len(shown) - 0.4, -0.6)
    panel.tick_params(axis="y", length=0)
    return panel


@reads_result
def unspliced_share(adata: AnnData, groupby: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each cluster's unspliced share. 10% to 30% is usual in whole cells.

    Parameters
    ----------
    adata
        Raw counts, or a result.
    groupby
        A column of `obs`. By default the clusters that the fit was given.
    ax
        Where to draw; by default a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.counts(n_cells=400, n_genes=150)
    >>> ax = kv.pl.unspliced_share(adata, "clusters")
    """
    if slots.UNSPLICED_SHARE in adata.obs:
        share = adata.obs[slots.UNSPLICED_SHARE].to_numpy()
    else:
        with working("Unspliced share", None):
            share = checks.unspliced_share(*checks.count_totals(count_layers(adata)))
    panel = _bars(adata, share, groupby, ax)
    panel.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    panel.set_xlabel("unspliced share of a cell's counts")
    return panel


@reads_result
def confidence_by_cluster(adata: AnnData, groupby: str | None = None, *, ax: Axes | None = None) -> Axes:
    """How far each cluster's arrows can be believed: the median confidence and its quartiles.

    Parameters
    ----------
    adata
        A result of `kv.kappa_velo` or `kv.eco_velo`.
    groupby
        A column of `obs`. By default the clusters that the fit was given.
    ax
        Where to draw; by default a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import kappavelo as kv
    >>> adata = kv.simulate.counts(n_cells=400, n_genes=150)
    >>> vel = kv.kappa_velo(adata, cluster_key="clusters")
    >>> ax = kv.pl.confidence_by_cluster(vel)
    """
    adata = judged(adata)
    panel = _bars(adata, checks.cell_column(adata, slots.CONFIDENCE).to_numpy(), groupby, ax)
    panel.axvline(BELIEVED, color=INK, linewidth=0.7, linestyle=":")
    panel.set(xlim=(0, 1), xlabel="confidence")
    note(panel, verdicts.caution(adata))
    return panel
