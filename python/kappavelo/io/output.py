"""Where a file may be written, and writing it whole or not at all.

One rule decides what is replaced: a result, page or picture that we wrote and nobody has changed. Each ends in a seal
with its checksum, which the readers of HDF5, R data, HTML and PNG pass over. A Zarr store has it as an attribute.
"""

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import InputError
from ..types import FilePath

RESULT_SUFFIXES, PAGE_SUFFIXES = (".h5ad", ".zarr", ".rds"), (".html", ".htm")
_SEAL = b"\n<!-- written by kappavelo, crc32 %08x -->\n"
_SEAL_SIZE, _SEAL_KEY = len(_SEAL % 0), "kappavelo_crc32"
_ROOT_FILES = ("zarr.json", ".zattrs", ".zmetadata")
_BLOCK_BYTES, _LARGE_BYTES = 2**22, 2**18


def _checksum(path: Path, size: int) -> int:
    checksum = 0
    with path.open("rb") as file:
        for first in range(0, size, _BLOCK_BYTES):
            checksum = zlib.crc32(file.read(min(_BLOCK_BYTES, size - first)), checksum)
    return checksum


def _store_checksum(store: Path) -> int:
    """Without the files that hold the seal. Reading a large store again would take as long as writing it did."""
    checksum = 0
    for name in sorted(path.relative_to(store).as_posix() for path in store.rglob("*") if path.is_file()):
        if name not in _ROOT_FILES:
            found = (store / name).stat()
            # A large file is known by its size and by when it was written.
            is_large = found.st_size > _LARGE_BYTES
            content = b"%d %d" % (found.st_size, found.st_mtime_ns) if is_large else (store / name).read_bytes()
            checksum = zlib.crc32(os.fsencode(name) + content, checksum)
    return checksum


def seal(path: Path) -> None:
    if path.is_dir():
        import zarr

        zarr.open_group(path, mode="r+").attrs[_SEAL_KEY] = _store_checksum(path)
    else:
        ending = _SEAL % _checksum(path, path.stat().st_size)
        with path.open("ab") as file:
            file.write(ending)


def _is_sealed(path: Path) -> bool:
    if path.is_dir():
        import zarr

        try:
            attributes = zarr.open_group(path, mode="r", use_consolidated=False).attrs
        except OSError, ValueError:
            return False
        is_ours = set(attributes) == {_SEAL_KEY, "encoding-type", "encoding-version"}
        return is_ours and attributes[_SEAL_KEY] == _store_checksum(path)
    with path.open("rb") as file:
        file.seek(size := max(path.stat().st_size - _SEAL_SIZE, 0))
        ending = file.read()
    return ending.startswith(_SEAL.partition(b"%")[0]) and ending == _SEAL % _checksum(path, size)


def check_output(
    given: FilePath,
    suffixes: tuple[str, ...] = RESULT_SUFFIXES,
    overwrite: bool = False,
    inputs: Iterable[FilePath] = (),
) -> Path:
    """The path, once it has proved fit to write to. Not even `overwrite` replaces one of the `inputs`."""
    path = Path(given).expanduser()
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path} must end in {' or '.join(suffixes)}.")
    if not path.absolute().parent.is_dir():
        raise InputError(f"The folder of {path} does not exist. Make it first.")
    if not os.access(path.absolute().parent, os.W_OK):
        raise InputError(f"The folder of {path} is not writable.")
    if not path.exists():
        return path
    sources = [Path(one).resolve() for one in inputs if Path(one).exists()]
    if any(path.samefile(one) or path.resolve() in one.parents for one in sources):
        raise InputError(f"{path} is the input, which is never replaced. Choose another name.")
    if path.is_dir() and path.suffix.lower() != ".zarr":
        raise InputError(f"{path} is a folder. Choose another name.")
    is_empty = not any(path.iterdir()) if path.is_dir() else not path.stat().st_size
    if not (overwrite or is_empty or _is_sealed(path)):
        raise InputError(
            f"{path} exists, and is no kappavelo result or has been changed since it was written. Choose another "
            "name, or replace it with overwrite=True (--force on the command line)."
        )
    return path


@contextmanager
def beside(path: Path) -> Iterator[Path]:
    """A scratch path of the same name on the same disk, which is gone afterwards."""
    path = path.resolve()
    try:
        with TemporaryDirectory(dir=path.parent, prefix=".kappavelo-") as scratch:
            yield Path(scratch, path.name)
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror or error}.") from error


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A scratch path, which takes the place of `path` only if the block ends well."""
    with beside(path := path.resolve()) as fresh:
        yield fresh
        if path.is_dir() or (fresh.is_dir() and path.exists()):
            try:
                path.rename(replaced := fresh.with_name("replaced"))
                fresh.rename(path)
            finally:
                if not path.exists():
                    replaced.rename(path)
        else:
            fresh.replace(path)
