"""Single genes."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from ..data import slots, verdicts
from ..data.host import reads_result
from ..data.lookup import gene_values
from ..errors import InputError
from .canvas import ARROWHEAD, axes, embedding_frame, gene_title, legend, note, scatter
from .colors import GREY, INK, Groups, Shades, coloring
from .geometry import Picture
from .portrait import PhasePortrait, own_evidence


def _draw_curve(panel: Axes, drawn: PhasePortrait, names: list[str]) -> None:
    highest = 1.05 * max(line[:, 1].max() for line in drawn.lines)
    panel.set(xlim=panel.get_xlim(), ylim=(panel.get_ylim()[0], max(panel.get_ylim()[1], highest)))
    panel.axline((0, 0), slope=drawn.steady_slope, color=INK, linewidth=0.7, linestyle=":")
    for line, name, dashes in zip(drawn.lines, names, ("-", "--"), strict=True):
        panel.plot(*line.T, color=INK, linewidth=1.5, linestyle=dashes, label=name)
    panel.add_artist(panel.legend(frameon=False, fontsize=7, loc="lower right"))


def _draw_paths(panel: Axes, drawn: PhasePortrait) -> None:
    for line in drawn.lines:
        panel.plot(*line.T, color=INK, linewidth=1.3)
    head = ARROWHEAD | {"mutation_scale": 13}
    for step in drawn.heads():
        panel.annotate("", tuple(step[2:]), tuple(step[:2]), arrowprops=head)


@reads_result
def phase(adata: AnnData, gene: str, *, color: str | None = None, ax: Axes | None = None) -> Axes:
    """A gene's phase portrait, with the path that each lineage takes through it.

    A gene whose own unspliced counts lead turns clockwise. With `preset="paper"`, the lines are the rise and the fall
    of the gene's fitted curve, and its steady state.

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
    shading, drawn = coloring(adata, color), PhasePortrait.of(adata, gene)
    panel: Axes = axes(ax, (5, 3.6))
    scatter(panel, drawn.cells, shading, size=0.55, alpha=0.7, names=False)
    if drawn.names is None:
        _draw_paths(panel, drawn)
    else:
        _draw_curve(panel, drawn, drawn.names)
    if (evidence := own_evidence(adata, gene)) is not None:
        panel.set_title(evidence, loc="right", fontsize=7, color=GREY)
    note(panel, drawn.note)
    if isinstance(shading, Groups) and ax is None:
        legend(panel, shading)
    panel.set(xlabel="spliced", ylabel="unspliced")
    gene_title(panel, gene)
    return panel


@reads_result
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
