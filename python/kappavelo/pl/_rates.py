"""The rates of all genes, and what sets one gene's."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from ..core.kappa.time_scale import kappa_lines
from ..data import slots, verdicts
from ..data.genes import read_curves, top_genes
from ..data.host import reads_result
from ..data.lookup import gene_position, gene_values, usable_cells
from ..errors import InputError
from .canvas import Labels, axes, gene_title, note, scatter
from .colors import FAINT, FALLING, INK, RISING

_FEWEST_SPLICING_RATES = 10
_NINETY_PERCENT = 1.645


@reads_result
def rates(adata: AnnData, *, n_labels: int = 4, ax: Axes | None = None) -> Axes:
    """Decay against splicing rates, or against transcription rates if the counts determine too few of those.

    Among the genes with the clearest evidence, those that decay fastest and slowest are named.

    Parameters
    ----------
    adata
        A result of `kv.kappa_velo`.
    n_labels
        How many fast genes to name, and how many slow ones.
    ax
        Where to draw; by default a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> ax = kv.pl.rates(vel)
    """
    slots.require(adata, "var", slots.GAMMA, "Run kv.kappa_velo() first.")
    timed = adata.var[slots.BETA].count() >= min(_FEWEST_SPLICING_RATES, adata.n_vars)
    other, label = (slots.BETA, "splicing rate β") if timed else (slots.ALPHA, "transcription rate α")
    table = adata.var.dropna(subset=[other, slots.GAMMA])
    panel: Axes = axes(ax, (5.2, 4.2))
    panel.set(xlabel=label, ylabel="decay rate γ")
    if table.empty:
        panel.set(xticks=[], yticks=[])
        note(panel, f"{verdicts.caution(adata) or ''}\nThe counts determine no rates.".strip())
        return panel
    points = table[[other, slots.GAMMA]].to_numpy(float)
    panel.scatter(points[:, 0], points[:, 1], s=9, color=FAINT, linewidths=0, rasterized=True)
    best = table.index.get_indexer(pd.Index(top_genes(adata, adata.n_vars)))
    good = best[best >= 0][: max(len(table) // 10, 2 * n_labels)]
    ranked, n_named = good[np.argsort(points[good, 1])], min(n_labels, len(good) // 2)
    slow, fast = ranked[:n_named], ranked[::-1][:n_named]
    errors = table.reindex(columns=[slots.ERRORS[other], slots.ERRORS[slots.GAMMA]]).fillna(0).to_numpy(float)
    for genes, name, color in ((fast, "fast decay", FALLING), (slow, "slow decay", RISING)):
        reach = np.abs(points[genes] * np.expm1(_NINETY_PERCENT * np.stack([-errors[genes], errors[genes]])))
        x, y = points[genes].T
        panel.errorbar(x, y, reach[..., 1], reach[..., 0], "none", ecolor=color, elinewidth=0.6)
        panel.scatter(x, y, s=22, color=color, linewidths=0, label=name)
    panel.set(xscale="log", yscale="log")
    panel.margins(0.1)
    for axis in (panel.xaxis, panel.yaxis):
        axis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter="{x:g}", minor_formatter=NullFormatter())
    named = np.r_[fast, slow]
    Labels(panel, points[named], list(table.index[named]), fontsize=8, fontstyle="italic", va="bottom")
    intervals = "; bars are 90% intervals" if errors.any() else ""
    panel.set_title(f"{len(table):,} genes with both rates{intervals}", fontsize=10)
    panel.legend(frameon=False, fontsize=8)
    return panel


@reads_result
def kappa(adata: AnnData, gene: str, *, ax: Axes | None = None) -> Axes:
    """What sets a gene's time scale.

    For the published method, it shows the gene's progress (Eq 10) against the share of cells between two states, and
    the slope is κ. For the shared flow, it shows the gene's velocity against what its own unspliced counts would give,
    and the slope is γ.

    Parameters
    ----------
    adata
        A result of `kv.kappa_velo`.
    gene
        A velocity gene's name.
    ax
        Where to draw; by default a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> ax = kv.pl.kappa(vel, vel.var["lag_q_value"].idxmin())
    """
    position, cells = gene_position(adata, gene), usable_cells(adata)
    ms, mu = (gene_values(adata, gene, layer)[cells] for layer in (slots.MS, slots.MU))
    if slots.FLOW_SUPPORT in adata.var:
        name, slope = "γ", adata.var[slots.GAMMA].iloc[position]
        if not np.isfinite(slope):
            raise InputError(f"Gene {gene!r} has no rates: its counts do not determine them.")
        velocity = gene_values(adata, gene, slots.VELOCITY)[cells]
        steady = mu * (ms.mean() + velocity.mean() / slope) / mu.mean()
        points = np.column_stack([steady - ms, velocity])
        panel: Axes = axes(ax, (4.8, 3.6))
        scatter(panel, points, None, size=0.5)
        panel.set(xlabel="the gene's own unspliced excess", ylabel="velocity along the shared flow")
    else:
        source = slots.parameters(adata).get("kappa_source", "unspliced")
        line = kappa_lines(mu[:, None], ms[:, None], read_curves(adata)[[position]], source=source, time=None)[0]
        name, slope = "κ", line.kappa
        if not np.isfinite(slope):
            raise InputError(f"Gene {gene!r} has no κ: too few of its cells are in transit.")
        points = np.column_stack([line.elapsed, line.progress])
        panel = axes(ax, (4.8, 3.6))
        panel.scatter(line.elapsed, line.progress, color=RISING)
        panel.set(xlabel="share of all cells between two states, d", ylabel="f (Eq 10)")
    panel.axline(tuple(points.mean(axis=0)), slope=slope, color=INK, linewidth=1.2, label=f"{name} = {slope:.3g}")
    panel.legend(frameon=False, fontsize=9, loc="upper left")
    gene_title(panel, gene)
    return panel
