"""Refusing, at the start, a job that cannot fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import psutil

from ..errors import InputError

MAX_CELLS = 50_000_000
MAX_GENES = 5_000_000
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_value_bytes: ContextVar[int] = ContextVar("value_bytes", default=4)


@contextmanager
def counting_for_r() -> Iterator[None]:
    """R takes each layer over in double precision, which briefly needs both forms of one."""
    token = _value_bytes.set(10)
    try:
        yield
    finally:
        _value_bytes.reset(token)


def layer_bytes(n_dense_values: float, n_sparse_values: float) -> float:
    return _value_bytes.get() * (n_dense_values + n_sparse_values) + 4 * n_sparse_values


def available_bytes() -> int:
    """Free memory, or what a container's limit leaves of it."""
    free = int(psutil.virtual_memory().available)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.is_file() else ""
    return min(free, int(limit) - int(psutil.Process().memory_info().rss)) if limit.isdigit() else free


def check_fits(needed: float, what: str, way_out: str) -> None:
    if needed > (available := available_bytes()):
        raise InputError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB are free. {way_out}"
        )


def check_shape(n_cells: int, n_genes: int, what: str) -> None:
    if n_cells > MAX_CELLS or n_genes > MAX_GENES:
        raise InputError(
            f"{what} declares {n_cells:,} cells × {n_genes:,} genes, past the limit of {MAX_CELLS:,} × {MAX_GENES:,}. "
            "Check that it is not damaged or transposed."
        )
