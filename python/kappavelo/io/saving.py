"""An AnnData as a file of any of the three formats."""

import io
import sys
import warnings
from collections.abc import Buffer, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anndata
import h5py
from anndata import AnnData

from ..data.blocks import is_lazy
from ..errors import InputError
from ._rpy2 import write_rds
from ._storable import storable
from .output import beside


class _ForbearingFile(io.FileIO):
    """Keeps a failure to itself. HDF5 crashes the process if it meets a full disk while it closes a file."""

    failure: OSError | None = None

    def write(self, data: Buffer, /) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while rest and self.failure is None:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return size

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return 0


@contextmanager
def _hdf5_root(path: Path) -> Iterator[Any]:
    with _ForbearingFile(path, "w+") as file:
        try:
            with h5py.File(file, "w") as root:
                yield root
        finally:
            if file.failure:
                raise file.failure


@contextmanager
def _zarr_root(path: Path) -> Iterator[Any]:
    import zarr

    root = zarr.open_group(path, mode="w")
    if "distributed" in sys.modules:
        from ..data.lazy import check_workers_see

        check_workers_see(path)
    yield root
    zarr.consolidate_metadata(path)


def _write_element(
    write: Callable[..., None], group: Any, key: str, value: Any, *, dataset_kwargs: Any, **_: Any
) -> None:
    if is_lazy(value):
        from ..data.lazy import write_layer

        write_layer(group, key, value)
    else:
        write(group, key, value, dataset_kwargs=dataset_kwargs)


def save(adata: AnnData, scratch: Path, path: Path) -> None:
    with warnings.catch_warnings(), anndata.settings.override(allow_write_nullable_strings=True):
        warnings.filterwarnings("ignore", "(Variable|Observation) names are not unique|Consolidated")
        try:
            if path.suffix.lower() == ".rds":
                write_rds(storable(adata), scratch)
                return
            with (_zarr_root if path.suffix.lower() == ".zarr" else _hdf5_root)(scratch) as root:
                anndata.experimental.write_dispatched(root, "/", storable(adata), _write_element)
        except OSError:
            raise
        except Exception as error:  # anndata notes which key it was writing
            cause = " ".join([str(error), *getattr(error, "__notes__", [])])
            raise InputError(f"{path} cannot be written: {cause}") from error


def rehearse(adata: AnnData, path: Path) -> None:
    """Save a little of the annotation beside `path`, so that what stands in the way shows before the work."""
    obsm = {key: value[:2] for key, value in adata.obsm.items()}
    with beside(path) as scratch:
        save(AnnData(obs=adata.obs[:2], var=adata.var[:2], obsm=obsm), scratch, path)
