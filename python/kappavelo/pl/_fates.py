"""Where the cells go: fates, and the flow between clusters."""

from anndata import AnnData
from matplotlib.axes import Axes

from ..data.host import reads_result
from .canvas import Labels, axes, embedding_frame, note, scatter
from .colors import INK
from .fate_geometry import ClusterGraph, FateMap
from .overlays import draw_cluster_graph


@reads_result
def fates(adata: AnnData, fate: str | None = None, basis: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each cell in the colour of its likeliest fate, and greyer the less certain that is.

    A white dot marks each start, and a black one each end.

    Parameters
    ----------
    adata
        A result. Its fates are those of `kv.tl.fates`, or else are found with the defaults.
    fate
        The name of one end, to show its probability instead.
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
    >>> vel = kv.kappa_velo(kv.simulate.counts(n_cells=400, n_genes=150), cluster_key="clusters")
    >>> ax = kv.pl.fates(vel)
    >>> ax = kv.pl.fates(vel, "stage 5A")
    """
    drawn = FateMap.of(adata, fate, basis)
    panel: Axes = axes(ax)
    scatter(panel, drawn.points, drawn.color, names=False)
    for kind, inner, outer in (("start", "white", INK), ("end", INK, "white")):
        panel.scatter("x", "y", 45, inner, edgecolors=outer, data=drawn.states[drawn.states["kind"] == kind])
    Labels(panel, drawn.states[["x", "y"]].to_numpy(), list(drawn.states["label"]), raised=10, fontweight="bold")
    embedding_frame(panel, drawn.basis)
    note(panel, drawn.note)
    return panel


@reads_result
def cluster_flow(
    adata: AnnData, cluster_key: str | None = None, basis: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """The clusters on the embedding, with an arrow for each supported edge of `kv.tl.cluster_flow`.

    An arrow is wider where the flow is stronger. A dotted line joins clusters that only touch.

    Parameters
    ----------
    adata
        A result of `kv.kappa_velo` or `kv.eco_velo`.
    cluster_key
        The column of `obs` with the clusters. By default those that the fit was given.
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
    >>> ax = kv.pl.cluster_flow(vel, "clusters")
    """
    drawn = ClusterGraph.of(adata, cluster_key, basis)
    panel: Axes = axes(ax)
    draw_cluster_graph(panel, drawn)
    return panel
