"""Work spread over a thread pool that is made for each call.

Blocks are cut by the data's size alone and BLAS runs single-threaded inside them, so results
have the same bits at any thread count. A pool made per call also survives `fork`.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral

import numpy as np
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the limit is set)
from threadpoolctl import threadpool_limits

from ..errors import InputError
from ..types import Array
from .progress import tracked

# Each thread holds one block's temporaries, so this bounds memory whatever the user asks for.
MAX_THREADS = 16
_n_threads: ContextVar[int | None] = ContextVar("n_threads", default=None)


@contextmanager
def using_threads(n_threads: int | None) -> Iterator[None]:
    """Set the pool size. `None` keeps an enclosing setting, or else takes every available core."""
    if n_threads is not None and (not isinstance(n_threads, Integral) or n_threads < 1):
        raise InputError(f"The number of threads must be a whole number of at least 1, not {n_threads!r}.")
    if n_threads is None and _n_threads.get() is not None:
        yield
        return
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    token = _n_threads.set(min(int(n_threads or cores), MAX_THREADS))
    try:
        with threadpool_limits(1, user_api="blas"):
            yield
    finally:
        _n_threads.reset(token)


def in_threads[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`function` of each item, in order. Calls nested inside it run serially."""
    n_threads = min(_n_threads.get() or 1, len(items))
    if n_threads <= 1:
        return list(tracked(map(function, items), len(items)))
    pool = ThreadPoolExecutor(n_threads)
    try:
        return list(tracked(pool.map(function, items), len(items)))
    finally:
        pool.shutdown(cancel_futures=True)


def spans(n_items: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` items."""
    return [slice(first, min(first + size, n_items)) for first in range(0, n_items, size)]


def product(left: Array, right: Array, block: int = 512) -> Array:
    """`left @ right`, by blocks of rows."""
    return np.concatenate(in_threads(lambda rows: left[rows] @ right, spans(len(left), block)))
