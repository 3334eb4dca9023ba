"""The one place that decides which names mean the same cell or the same gene."""

from .cells import CellNames, match_cells
from .genes import match_genes

__all__ = ["CellNames", "match_cells", "match_genes"]
