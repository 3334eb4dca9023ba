"""Single genes, and the rates of all."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter
from scipy import sparse
from scipy.ndimage import gaussian_filter1d

from ..core.kappa.time_scale import kappa_lines
from ..data import slots, verdicts
from ..data.blocks import dense, map_cells, working
from ..data.genes import read_curves, top_genes
from ..data.lookup import gene_position, gene_values, smoothed_layers, usable_cells
from ..errors import InputError
from ..tl.current import cell_pseudotime
from .canvas import Labels, axes, embedding_frame, legend, note, scatter, shortened
from .colors import FAINT, FALLING, INK, RISING, Groups, Shades, coloring
from .geometry import Picture, fitted_curve

_TIME_BINS = 100


def _title(ax: Axes, gene: str) -> None:
    ax.set_title(shortened(gene), fontstyle="italic", fontsize=11, parse_math=False)


def phase(adata: AnnData, gene: str, *, color: str | None = None, ax: Axes | None = None) -> Axes:
    """A gene's phase portrait, with the rise and the fall of its fitted curve and the steady-state line.

    Parameters
    ----------
    adata
        A result of `kv.kappa_velo` or `kv.eco_velo`.
    gene
        A velocity gene's name.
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
    >>> ax = kv.pl.phase(vel, vel.var_names[0], color="clusters")
    """
    points = np.column_stack([gene_values(adata, gene, layer) for layer in (slots.MS, slots.MU)])
    shading, curve = coloring(adata, color), fitted_curve(adata, gene)
    panel: Axes = axes(ax, (5, 3.6))
    scatter(panel, points, shading, size=0.55, alpha=0.7, names=False)
    if curve is not None:
        fit = read_curves(adata)[gene_position(adata, gene)]
        panel.set(
            xlim=panel.get_xlim(), ylim=(panel.get_ylim()[0], max(panel.get_ylim()[1], 1.05 * curve[..., 1].max()))
        )
        panel.axline(tuple(curve[0, 0]), slope=float(fit.gamma / fit.u_scale), color=INK, linewidth=0.7, linestyle=":")
        for side, name, dashes in zip(curve, ("induction", "repression"), ("-", "--"), strict=True):
            panel.plot(*side.T, color=INK, linewidth=1.5, linestyle=dashes, label=name)
        panel.add_artist(panel.legend(frameon=False, fontsize=7, loc="lower right"))
    if isinstance(shading, Groups) and ax is None:
        legend(panel, shading)
    panel.set(xlabel="spliced", ylabel="unspliced")
    _title(panel, gene)
    return panel


def gene(
    adata: AnnData, gene: str, basis: str | None = None, *, color: str | None = None, ax: Sequence[Axes] | None = None
) -> Sequence[Axes]:
    """A gene's phase portrait, and its expression and its velocity on the embedding.

    Parameters
    ----------
    adata
        A result of `kv.kappa_velo` or `kv.eco_velo`.
    gene
        A velocity gene's name.
    basis
        The embedding, such as `"umap"` for `obsm["X_umap"]`. By default a UMAP, t-SNE or VeloViz, in that order, or
        any other.
    color
        A column of `obs`, or a gene. By default the clusters that the fit was given.
    ax
        Three axes to draw on; by default a new figure.

    Returns
    -------
    The three axes.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> portrait, expression, velocity = kv.pl.gene(vel, vel.var_names[0])
    """
    picture, expression, velocity = (
        Picture.of(adata, basis),
        gene_values(adata, gene, slots.MS),
        gene_values(adata, gene, slots.VELOCITY),
    )
    if ax is not None and np.asarray(ax).size != 3:
        raise InputError("This plot needs three axes.")
    panels: Sequence[Axes] = axes(ax, (11, 3.3), 3)
    phase(adata, gene, color=color, ax=panels[0])
    reach = float(np.nanquantile(np.abs(velocity), 0.99)) or 1.0
    for panel, shades in zip(
        panels[1:],
        (Shades("expression", expression), Shades("velocity", velocity, "RdBu_r", (-reach, reach))),
        strict=True,
    ):
        scatter(panel, picture.points, shades, size=0.5, alpha=1)
        embedding_frame(panel, picture.basis)
    note(panels[2], verdicts.caution(adata))
    return panels


def rates(adata: AnnData, *, n_labels: int = 4, ax: Axes | None = None) -> Axes:
    """Splicing against degradation rates, with the fastest and slowest of the well-fitted genes named.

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
    read_curves(adata)
    table = adata.var[[slots.BETA, slots.GAMMA]].dropna()
    panel: Axes = axes(ax, (5.2, 4.2))
    points = table[[slots.BETA, slots.GAMMA]].to_numpy()
    panel.scatter(points[:, 0], points[:, 1], s=9, color=FAINT, linewidths=0, rasterized=True)
    good = np.flatnonzero(table.index.isin(top_genes(adata, max(len(table) // 10, 2 * n_labels))))
    ranked = good[np.argsort(points[good].prod(axis=1))]
    slow, fast = ranked[: min(n_labels, len(ranked) // 2)], ranked[::-1][: min(n_labels, len(ranked) // 2)]
    for genes, name, color in ((fast, "fast", FALLING), (slow, "slow", RISING)):
        panel.scatter(points[genes, 0], points[genes, 1], s=22, color=color, linewidths=0, label=name)
    panel.set(xscale="log", yscale="log", xlabel="splicing rate β", ylabel="degradation rate γ")
    panel.margins(0.1)
    for axis in (panel.xaxis, panel.yaxis):
        axis.set(major_locator=LogLocator(), minor_formatter=NullFormatter())
    named = np.r_[fast, slow]
    Labels(panel, points[named] * [1, 1.25], list(table.index[named]), fontsize=8, fontstyle="italic")
    low, high = np.quantile(points[:, 0], [0.05, 0.95])
    panel.set_title(f"Nine in ten splicing rates lie within a {high / low:.0f}-fold range", fontsize=10)
    panel.legend(frameon=False, fontsize=8)
    return panel


def kappa(adata: AnnData, gene: str, *, ax: Axes | None = None) -> Axes:
    """What sets a gene's time scale: the slope of the line is κ.

    For the published method, it shows the gene's progress (Eq 10) against the share of cells between two states. For
    the shared flow, it shows the gene's velocity against its excess of unspliced counts.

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
    >>> ax = kv.pl.kappa(vel, vel.var_names[0])
    """
    position, cells = gene_position(adata, gene), usable_cells(adata)
    curves, ms, mu = (
        read_curves(adata)[[position]],
        *(gene_values(adata, gene, layer)[cells] for layer in (slots.MS, slots.MU)),
    )
    panel: Axes = axes(ax, (4.8, 3.6))
    if slots.FLOW_SUPPORT in adata.var:
        s_base, u_base, slope = adata.var[[slots.S_BASE, slots.U_BASE, slots.KAPPA]].to_numpy(float)[position]
        points = np.column_stack(
            [
                curves.u_scale * (mu - u_base) - curves.gamma * (ms - s_base),
                gene_values(adata, gene, slots.VELOCITY)[cells],
            ]
        )
        scatter(panel, points, None, size=0.5)
        panel.set(xlabel="unspliced excess, m·u − (γ/β)·s", ylabel="velocity along the shared flow")
    else:
        line = kappa_lines(
            mu[:, None], ms[:, None], curves, source=slots.parameters(adata).get("kappa_source", "unspliced"), time=None
        )[0]
        if not np.isfinite(slope := line.kappa):
            raise InputError(f"Gene {gene!r} has no κ: too few of its cells are in transit.")
        points = np.column_stack([line.elapsed, line.progress])
        panel.scatter(*points.T, color=RISING)
        panel.set(xlabel="share of all cells between two states, d", ylabel="f (Eq 10)")
    panel.axline(tuple(points.mean(axis=0)), slope=slope, color=INK, linewidth=1.2, label=f"κ = {slope:.3g}")
    panel.legend(frameon=False, fontsize=9, loc="upper left")
    _title(panel, gene)
    return panel


def heatmap(
    adata: AnnData, genes: Sequence[str] | None = None, *, color: str | None = None, ax: Axes | None = None
) -> Axes:
    """Expression along pseudotime, with genes in the order of their peaks.

    Parameters
    ----------
    adata
        A result of `kv.kappa_velo` or `kv.eco_velo`.
    genes
        By default 40 that both vary much and fit well.
    color
        A column of `obs`, for the strip above. By default the clusters that the fit was given.
    ax
        Where to draw; by default a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import kappavelo as kv
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150))
    >>> ax = kv.pl.heatmap(vel, color="clusters")
    """
    genes = top_genes(adata, 40) if genes is None else list(np.atleast_1d(genes))
    positions, shading = [gene_position(adata, name) for name in genes], coloring(adata, color)
    time = cell_pseudotime(adata)
    cells = np.argsort(time, kind="stable")[: np.isfinite(time).sum()]
    n_bins = min(_TIME_BINS, len(cells))
    bins = np.arange(len(cells)) * n_bins // len(cells)
    means = sparse.csr_matrix((1 / np.bincount(bins)[bins], (cells, bins)), (adata.n_obs, n_bins))
    with working("Heat map", None):
        profile = np.sum(
            map_cells(lambda block, weights: weights.T @ dense(block[:, positions]), smoothed_layers(adata)[0], means),
            axis=0,
        )
    profile = gaussian_filter1d(profile.T, 1.5, mode="nearest")
    profile = (profile - profile.min(axis=1, keepdims=True)) / np.maximum(np.ptp(profile, axis=1, keepdims=True), 1e-12)
    order = np.argsort(profile**4 @ np.arange(n_bins) / np.maximum((profile**4).sum(axis=1), 1e-12))
    panel: Axes = axes(ax, (7, float(np.clip(1.2 + 0.125 * len(genes), 3, 10))))
    image = panel.imshow(
        profile[order], aspect="auto", cmap="viridis", interpolation="nearest", extent=(0, 1, len(genes) - 0.5, -0.5)
    )
    rows = np.arange(0, len(genes), 1 + len(genes) // 70)
    panel.set_yticks(
        rows, [shortened(str(genes[order[row]])) for row in rows], fontsize=7, fontstyle="italic", parse_math=False
    )
    panel.set(xticks=[], xlabel="cells in order of pseudotime →")
    panel.spines[:].set_visible(False)
    panel.tick_params(length=0)
    if isinstance(shading, Groups):
        strip = panel.inset_axes((0, 1.005, 1, 0.03))
        strip.imshow(
            shading.colors[shading.codes[cells[:: 1 + len(cells) // 1000]]][None],
            aspect="auto",
            interpolation="nearest",
        )
        strip.set_axis_off()
        legend(panel, shading)
    bar = panel.figure.colorbar(
        image, ax=panel, location="bottom", shrink=0.25, aspect=15, pad=0.01, fraction=0.03, ticks=[0, 1]
    )
    bar.ax.set_xticklabels(["lowest", "highest"], fontsize=7)
    note(panel, verdicts.caution(adata))
    return panel
