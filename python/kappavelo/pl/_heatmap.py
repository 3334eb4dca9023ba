"""Many genes along pseudotime."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from ..data.host import reads_result
from .canvas import axes, legend, note, shortened
from .colors import INK, Groups, coloring
from .timeline import Timeline

_MOST_NAMED = 70


@reads_result
def heatmap(
    adata: AnnData,
    genes: Sequence[str] | None = None,
    *,
    fate: str | None = None,
    color: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Expression along pseudotime, or along the lineage of one fate.

    With a fate, a dashed line shows where the cells commit to it, and a dot where each gene starts to rise. Genes
    are in the order of their dots, or else of their peaks.

    Parameters
    ----------
    adata
        A result of `kv.kappa_velo` or `kv.eco_velo`.
    genes
        By default the fate's first 40 drivers. Without a fate, the 40 whose own lag is clearest, or that both vary
        much and fit well.
    fate
        The name of an end, as `kv.tl.fates` finds them. Each cell counts by how likely it is to reach it.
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
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150), cluster_key="clusters")
    >>> ax = kv.pl.heatmap(vel, fate="stage 5A")
    """
    shading, drawn = coloring(adata, color), Timeline.of(adata, genes, fate)
    rows = np.arange(len(drawn.genes))
    panel: Axes = axes(ax, (7, float(np.clip(1.2 + 0.125 * len(rows), 3, 10))))
    image = panel.imshow(
        drawn.levels, aspect="auto", cmap="viridis", interpolation="nearest", extent=(0, 1, len(rows) - 0.5, -0.5)
    )
    if np.isfinite(drawn.commitment):
        panel.axvline(drawn.commitment, color="white", linewidth=1, linestyle="--")
        panel.scatter(drawn.onset, rows, s=9, color="white", edgecolors=INK, linewidths=0.4)
    named = rows[:: 1 + len(rows) // _MOST_NAMED]
    names = [shortened(drawn.genes[row]) for row in named]
    panel.set_yticks(named, names, fontsize=7, fontstyle="italic", parse_math=False)
    panel.set_xticks(*(([drawn.commitment], ["commitment"]) if np.isfinite(drawn.commitment) else ([],)))
    panel.set_xlabel(f"{drawn.label} →", parse_math=False)
    panel.spines[:].set_visible(False)
    panel.tick_params(length=0)
    if isinstance(shading, Groups):
        strip = panel.inset_axes((0, 1.005, 1, 0.03))
        strip.imshow(shading.colors[shading.codes[drawn.strip]][None], aspect="auto", interpolation="nearest")
        strip.set_axis_off()
        legend(panel, shading)
    bar = panel.figure.colorbar(
        image, ax=panel, location="bottom", shrink=0.25, aspect=15, pad=0.01, fraction=0.03, ticks=[0, 1]
    )
    bar.ax.set_xticklabels(["lowest", "highest"], fontsize=7)
    note(panel, drawn.note)
    return panel
