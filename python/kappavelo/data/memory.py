"""Refusing, at the start, a job that cannot fit."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import psutil

from ..errors import InputError

MAX_CELLS = 50_000_000
MAX_GENES = 5_000_000
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# `ulimit` also counts what threads, BLAS and the compiler reserve and never use.
_RESERVED_ADDRESSES = 500_000_000
_value_bytes: ContextVar[int] = ContextVar("value_bytes", default=4)


@contextmanager
def counting_for_r() -> Iterator[None]:
    """R may need each layer in double precision, and briefly both forms of one."""
    token = _value_bytes.set(10)
    try:
        yield
    finally:
        _value_bytes.reset(token)


def layer_bytes(n_dense_values: float, n_sparse_values: float) -> float:
    return _value_bytes.get() * (n_dense_values + n_sparse_values) + 4 * n_sparse_values


def _cgroup_limits() -> Iterator[int]:
    """Of this process's group and of those above it. SLURM sets its limit some levels up, a container at the root."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.is_file() else []:
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            folder, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
            for level in (own := Path(group.lstrip("/")), *own.parents):
                with suppress(OSError, ValueError):  # none at this level, or "max"
                    yield int((_CGROUPS / folder / level / name).read_text())


def available_bytes() -> int:
    """Free memory, or what the limits of a container, a batch job or `ulimit` leave of it."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available, *(limit - used.rss for limit in _cgroup_limits())]
    if psutil.LINUX:
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                room.append(limit - taken - _RESERVED_ADDRESSES)
    return max(int(min(room)), 0)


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
