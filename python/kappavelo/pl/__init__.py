"""Plots. Each takes and returns matplotlib axes."""

from ._embedding import arrows, confidence, graph, grid, stream
from ._genes import gene, heatmap, kappa, phase, rates
from ._quality import confidence_by_cluster, unspliced_share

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
