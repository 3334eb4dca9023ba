"""The cluster graph on an embedding, for `pl.cluster_flow` and the report."""

from matplotlib.axes import Axes

from .canvas import ARROWHEAD, Labels, embedding_frame, note, scatter
from .colors import GREY, INK
from .fate_geometry import ClusterGraph

_MOST_NAMED = 100
_HEAD = ARROWHEAD | {"mutation_scale": 22}


def draw_cluster_graph(ax: Axes, drawn: ClusterGraph) -> None:
    scatter(ax, drawn.points, drawn.clusters, pale=0.65, names=False)
    for edge in drawn.edges.to_dict("records"):
        line = [edge["x"], edge["xend"]], [edge["y"], edge["yend"]]
        if edge["supported"]:
            ax.plot(*line, color=INK, linewidth=0.6 + 2.5 * edge["flow"])
            ax.annotate("", (edge["xhead"], edge["yhead"]), (edge["x"], edge["y"]), arrowprops=_HEAD)
        else:
            ax.plot(*line, color=GREY, linewidth=0.8, linestyle=":")
    ax.scatter("x", "y", 90, drawn.clusters.colors[drawn.nodes["code"]], edgecolors=INK, zorder=4, data=drawn.nodes)
    if len(drawn.nodes) <= _MOST_NAMED:
        Labels(ax, drawn.nodes[["x", "y"]].to_numpy(), list(drawn.nodes["label"]), raised=11, fontweight="bold")
    embedding_frame(ax, drawn.basis)
    note(ax, drawn.note)
