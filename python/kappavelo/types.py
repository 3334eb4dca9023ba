"""Type aliases shared by the package."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal

from numpy.typing import NDArray
from scipy.sparse import csr_matrix

type Array = NDArray[Any]
type Sparse = csr_matrix
# Cells × genes, or a block of that. A lazy layer is a Dask array, which has no types to check.
type Matrix = Array | Sparse

type FilePath = str | PathLike[str]
# One sample's file or folder, several to be joined, or several by the names of their samples.
type Sources = FilePath | Sequence[FilePath] | Mapping[str, FilePath]
type PresetName = Literal["default", "paper"]
type AmbiguousRule = Literal["spliced", "unspliced", "drop"]
# (parent, child) pairs of clusters.
type Lineage = Iterable[Sequence[str | int]]
# Cells or genes: by name, by position, or as a mask.
type Selection = str | int | Collection[str] | Collection[int] | Array
# Where lineages end: clusters by name, or the cells of each end.
type Ends = str | int | Collection[str] | Collection[int] | Mapping[str, Selection]
