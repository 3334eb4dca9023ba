"""Type aliases shared by the package."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias

from numpy.typing import NDArray
from scipy.sparse import csr_matrix

Array: TypeAlias = NDArray[Any]
Sparse: TypeAlias = csr_matrix
# Cells × genes, or a block of that. A lazy layer is a Dask array, which has no types to check.
Matrix: TypeAlias = Array | Sparse

FilePath: TypeAlias = str | PathLike[str]
# One sample's file or folder, several to be joined, or several by the names of their samples.
Sources: TypeAlias = FilePath | Sequence[FilePath] | Mapping[str, FilePath]
PresetName: TypeAlias = Literal["default", "paper"]
AmbiguousRule: TypeAlias = Literal["spliced", "unspliced", "drop"]
# (parent, child) pairs of clusters.
Lineage: TypeAlias = Sequence[Sequence[str | int]]
# Cells or genes: by name, by position, or as a mask.
Selection: TypeAlias = str | int | Collection[str] | Collection[int] | Array
# Where lineages end: clusters by name, or the cells of each end.
Ends: TypeAlias = str | int | Collection[str] | Collection[int] | Mapping[str, Selection]
