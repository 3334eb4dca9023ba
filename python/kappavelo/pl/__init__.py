"""Plots. Each takes and returns matplotlib axes."""

from ._embedding import arrows, confidence, graph, grid, stream
from ._genes import gene, heatmap, phase
from ._quality import confidence_by_cluster, unspliced_share
from ._rates import kappa, rates

__all__ = [
    "arrows",
    "confidence",
    "confidence_by_cluster",
    "gene",
    "graph",
    "grid",
    "heatmap",
    "kappa",
    "phase",
    "rates",
    "stream",
    "unspliced_share",
]
