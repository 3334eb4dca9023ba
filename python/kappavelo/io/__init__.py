"""Reading counts, matching them to analysed data, and saving results."""

from ._attach import attach
from ._read import read
from ._rpy2 import from_sce, to_sce
from ._write import write

__all__ = ["attach", "from_sce", "read", "to_sce", "write"]
