"""Type aliases shared by the package."""

from typing import Any, TypeAlias

from numpy.typing import NDArray
from scipy.sparse import csr_matrix

Array: TypeAlias = NDArray[Any]
Sparse: TypeAlias = csr_matrix
