"""Where a file may be written, and writing it whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py

from ..data import slots
from ..errors import InputError
from ..types import FilePath
from ._rpy2 import is_written_result

RESULT_SUFFIXES = (".h5ad", ".zarr", ".rds")


def _is_result(path: Path) -> bool:
    if path.suffix.lower() == ".rds":
        return is_written_result(path)
    if path.is_dir():
        return (path / "uns" / slots.RECORD).is_dir() and not (path / "uns" / slots.ADDED).is_dir()
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path, "r") as file:
        return f"uns/{slots.RECORD}" in file and f"uns/{slots.ADDED}" not in file


def check_output(given: FilePath, inputs: Iterable[FilePath] = (), suffixes: tuple[str, ...] = RESULT_SUFFIXES) -> Path:
    """The path, once it has proved fit to write to."""
    path = Path(given).expanduser()
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path} must end in {' or '.join(suffixes)}.")
    if not path.absolute().parent.is_dir():
        raise InputError(f"The folder of {path} does not exist. Make it first.")
    if not os.access(path.absolute().parent, os.W_OK):
        raise InputError(f"The folder of {path} is not writable.")
    if path.exists():
        if any(
            Path(one).exists() and (path.samefile(one) or path.resolve() in Path(one).resolve().parents)
            for one in inputs
        ):
            raise InputError(f"{path} is the input, which is never replaced. Choose another name.")
        if path.is_dir() and path.suffix.lower() != ".zarr":
            raise InputError(f"{path} is a folder. Choose another name.")
        if path.suffix.lower() in RESULT_SUFFIXES and path.stat().st_size and not _is_result(path):
            raise InputError(
                f"{path} exists and is no kappavelo result, so it is not replaced. Choose another name, or remove it."
            )
    return path


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A scratch path beside `path`, which takes its place only if the block ends well."""
    path = path.resolve()
    try:
        with TemporaryDirectory(dir=path.parent, prefix=".kappavelo-") as scratch:
            yield (fresh := Path(scratch, path.name))
            if path.is_dir():
                path.rename(Path(scratch, "replaced"))
            fresh.replace(path)
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror or error}.") from error
