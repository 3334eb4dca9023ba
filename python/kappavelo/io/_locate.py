"""Finding the counts that a path stands for, and the name of their sample."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..data import slots
from ..errors import InputError
from ..types import FilePath
from ._files import naming
from ._matrix_market import reader_of

_FILE_SUFFIXES = (".loom", ".h5ad", ".rds")
_SEARCH_DEPTH = 4
_UNFILTERED = re.compile(r"(?<![a-z])(raw|unfiltered)(?![a-z])")
# Names that tools give to their own files and folders, and which say nothing of the sample.
_TOOL_NAME = re.compile(
    r"((counts|velocyto)_)?(raw|unfiltered|filtered)|velocyto|solo\.out|alevin|af_quant|adata|outs|spliced", re.I
)


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_zarr(path: Path) -> bool:
    return (path / "zarr.json").is_file() or (path / ".zgroup").is_file()


def _holdings(folder: Path, depth: int = 0) -> Iterator[Path]:
    """Everything in or under a folder that may hold counts."""
    if is_zarr(folder) or reader_of(folder):
        yield folder
        return
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.is_dir() and depth < _SEARCH_DEPTH:
            yield from _holdings(entry, depth + 1)
        elif suffix_of(entry) in _FILE_SUFFIXES:
            yield entry


def _has_filtered_twin(path: Path, found: list[Path]) -> bool:
    twin = path.parent / _UNFILTERED.sub("filtered", path.name)
    return twin != path and twin in found


def locate(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_file():
        if suffix_of(path) in _FILE_SUFFIXES:
            return path
        if suffix_of(path) in (".mtx", ".tsv", ".txt") and reader_of(path.parent):
            return path.parent
        raise InputError(
            f"{path} is not a .loom, .h5ad or .rds file, nor velocity counts of STARsolo, kb-python or alevin-fry."
        )
    with naming(path):
        found = list(_holdings(path))
    found = [one for one in found if not _has_filtered_twin(one, found)]
    if not found:
        raise InputError(
            f"{path} holds no spliced and unspliced counts: no output of velocyto, STARsolo, kb-python or alevin-fry."
        )
    if len(found) > 1:
        names = slots.listing(one.relative_to(path) for one in found)
        raise InputError(f"{path} holds several sets of counts ({names}). Name one, or give a list to join them.")
    return found[0]


def sample_names(paths: list[FilePath]) -> list[str]:
    """The last part of each path that is not a tool's own name; with more parts, if those repeat."""
    trails = []
    for path in paths:
        *folders, last = Path(path).absolute().parts
        parts = [
            *folders,
            Path(last.removesuffix(".gz")).stem
            if suffix_of(Path(last)) in (*_FILE_SUFFIXES, ".zarr", ".mtx")
            else last,
        ]
        trails.append(
            [part.removesuffix("Solo.out").strip("_.") for part in parts if not _TOOL_NAME.fullmatch(part)][::-1]
        )
    for names in zip(*trails, strict=False):
        if len(set(names)) == len(paths):
            return list(names)
    if len(set(map(tuple, trails))) < len(paths):
        raise InputError(
            f"A sample is given twice among {slots.listing(paths)}. Give each once, or name them in a dict."
        )
    return ["_".join(trail[:-1][::-1]) for trail in trails]
