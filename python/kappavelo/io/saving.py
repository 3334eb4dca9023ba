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
import numpy as np
from anndata import AnnData

from ..core.base.counts import is_sparse
from ..data.blocks import is_lazy
from ..errors import InputError
from ._chunks import CHUNK_COLUMNS, CHUNK_VALUES, Place, group_named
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


def _write_parts(root: Any, adata: AnnData, waits: Callable[[Any], bool]) -> dict[Place, Any]:
    """All but the elements that `waits` is true of, which are returned by their group's name and their own."""
    waiting = {}

    def write(writer: Callable[..., None], group: Any, key: str, value: Any, *, dataset_kwargs: Any, **_: Any) -> None:
        if waits(value):
            waiting[group.name, key] = value
        else:
            writer(group, key, value, dataset_kwargs=dataset_kwargs)

    anndata.experimental.write_dispatched(root, "/", adata, write)
    return waiting


def _write_lazy(root: Any, layers: dict[Place, Any], sparse_options: dict[str, Any]) -> None:
    if layers:
        from ._lazy_stores import write_layers

        write_layers(root, layers, sparse_options)


def _is_large(value: Any) -> bool:
    is_matrix = is_sparse(value) or (isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype.kind in "biuf")
    return is_lazy(value) or (is_matrix and value.size > CHUNK_VALUES)


def _save_zarr(adata: AnnData, path: Path) -> None:
    import zarr
    from zarr.codecs import BloscCodec

    # Zarr takes several turns between threads for each file that it touches, so the small parts are made in memory.
    files: dict[str, Any] = {}
    options = {"shards": None, "compressors": BloscCodec(cname="lz4", clevel=3, shuffle="shuffle")}
    with anndata.settings.override(auto_shard_zarr_v3=False):
        large = _write_parts(zarr.open_group(zarr.storage.MemoryStore(files), mode="w"), adata, _is_large)
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content.as_buffer_like())
    if "distributed" in sys.modules:
        from ._lazy_stores import check_workers_see

        check_workers_see(path)
    root = zarr.open_group(path, mode="r+")
    _write_lazy(root, {name: layer for name, layer in large.items() if is_lazy(layer)}, options)
    for (group, key), matrix in large.items():
        if not is_lazy(matrix):
            width = min(matrix.shape[1], CHUNK_COLUMNS)
            chunks = (CHUNK_VALUES,) if is_sparse(matrix) else (CHUNK_VALUES // width, width)
            anndata.io.write_elem(group_named(root, group), key, matrix, dataset_kwargs=options | {"chunks": chunks})
    zarr.consolidate_metadata(path)


def save(adata: AnnData, scratch: Path, path: Path) -> None:
    with warnings.catch_warnings(), anndata.settings.override(allow_write_nullable_strings=True):
        warnings.filterwarnings("ignore", "(Variable|Observation) names are not unique|Consolidated")
        try:
            match path.suffix.lower():
                case ".rds":
                    write_rds(storable(adata), scratch)
                case ".zarr":
                    _save_zarr(storable(adata), scratch)
                case _:
                    with _hdf5_root(scratch) as root:
                        _write_lazy(root, _write_parts(root, storable(adata), is_lazy), {})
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
