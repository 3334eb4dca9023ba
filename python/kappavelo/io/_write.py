"""Saving: all or nothing, and never over anything but an earlier result."""

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anndata
import h5py
from anndata import AnnData

from .. import slots
from ..blocks import is_lazy, working
from ..errors import InputError
from ._files import SOURCES
from ._rpy2 import is_written_result, write_rds

RESULT_SUFFIXES = (".h5ad", ".zarr", ".rds")


def _is_result(path: Path) -> bool:
    if path.suffix.lower() == ".rds":
        return is_written_result(path)
    if path.is_dir():
        return (path / "uns" / slots.RECORD).is_dir()
    if not h5py.is_hdf5(path):
        return False
    with h5py.File(path, "r") as file:
        return f"uns/{slots.RECORD}" in file


def check_output(given: Any, inputs: Iterable[Any] = (), suffixes: tuple[str, ...] = RESULT_SUFFIXES) -> Path:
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


def _write_zarr(adata: AnnData, path: Path) -> None:
    lazy_layers = {name: layer for name, layer in adata.layers.items() if is_lazy(layer)}
    small = {name: dict(getattr(adata, name)) for name in ("obsm", "varm", "obsp", "varp", "uns")}
    layers = {name: layer for name, layer in adata.layers.items() if name not in lazy_layers}
    in_memory = AnnData(adata.X, obs=adata.obs.copy(), var=adata.var.copy(), layers=layers, raw=adata.raw, **small)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Writing zarr v2")  # either version will do
        in_memory.write_zarr(path)
    if lazy_layers:
        from ..lazy import write_layers

        write_layers(lazy_layers, path)


def write(adata: AnnData, path: Any, *, n_threads: int | None = None) -> None:
    """Save as `.h5ad`, `.zarr` or `.rds` (a SingleCellExperiment; needs the `r` extra).

    The file appears whole or not at all. An earlier result is replaced; any other file, and the
    file that the data were read from, is not.
    """
    if not isinstance(adata, AnnData):
        raise InputError(f"Expected an AnnData to write, not {type(adata).__name__}.")
    path = check_output(path, getattr(adata, SOURCES, ()))
    with (
        working("Writing", n_threads),
        atomically(path) as scratch,
        anndata.settings.override(allow_write_nullable_strings=True),
    ):
        if path.suffix.lower() == ".rds":
            write_rds(adata, scratch)
        elif path.suffix.lower() == ".zarr":
            _write_zarr(adata, scratch)
        else:
            # Converting strings to categories would change the caller's object.
            adata.write_h5ad(scratch, convert_strings_to_categoricals=False)
