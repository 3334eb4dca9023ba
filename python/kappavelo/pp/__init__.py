"""Processing steps. Each works in place and leaves the counts as they are."""

from ._genes import filter_genes, select_genes
from ._smoothing import expression, neighbors, normalize, pca, smooth

__all__ = ["expression", "filter_genes", "neighbors", "normalize", "pca", "select_genes", "smooth"]
