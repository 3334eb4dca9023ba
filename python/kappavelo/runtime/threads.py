"""Work spread over a thread pool that is made for each call.

Blocks are cut by the data's size alone and BLAS runs single-threaded inside them, so results
have the same bits at any thread count. A pool made per call also survives `fork`.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import Context, ContextVar
from numbers import Integral
from operator import call
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the limit is set)
from threadpoolctl import threadpool_limits

from ..errors import InputError
from ..types import Array
from .progress import tracked

# Each thread holds one block's temporaries, so this bounds memory whatever the user asks for.
MAX_THREADS = 16
_BLOCK_VALUES, _FEWEST_ROWS = 2**18, 128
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
    waiting, results = deque(range(len(items))), dict[int, Result]()

    # Each thread takes the next item itself, the caller too. Waking a thread for each would cost more than many do.
    def work() -> Iterator[int]:
        """After each item, it counts all that any thread has done since its last."""
        n_counted = 0
        while (number := _next(waiting)) is not None:
            results[number] = Context().run(function, items[number])
            yield from range(n_counted, n_counted := len(results))

    def finish(steps: Iterable[object]) -> None:
        try:
            deque(steps, maxlen=0)
        finally:
            waiting.clear()

    with ThreadPoolExecutor(n_threads - 1) as pool:
        helpers = [pool.submit(finish, work()) for _ in range(n_threads - 1)]
        finish(tracked(work(), len(items)))
    for helper in helpers:
        helper.result()
    return [results[number] for number in range(len(items))]


def _next(waiting: deque[int]) -> int | None:
    with suppress(IndexError):
        return waiting.popleft()
    return None


def spans(n_items: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` items."""
    return [slice(first, min(first + size, n_items)) for first in range(0, n_items, size)]


def row_spans(n_rows: int, n_columns: int) -> list[slice]:
    """Blocks of a dense table that are worth a task, and whose temporaries stay in the processor's cache."""
    return spans(n_rows, max(_BLOCK_VALUES // max(n_columns, 1), _FEWEST_ROWS))


def by_rows(function: Callable[..., Array], *tables: Array) -> Array:
    """A `function` that treats each row of the tables alone, by blocks of rows."""
    first = function(*(table[:1] for table in tables))
    result = np.empty((len(tables[0]), *first.shape[1:]), first.dtype)
    blocks = row_spans(len(result), max(first.size, *(table[:1].size for table in tables)))
    in_threads(lambda rows: np.copyto(result[rows], function(*(table[rows] for table in tables))), blocks)
    return result


def in_place(function: Callable[..., object], *tables: Array) -> None:
    """A `function` that changes each block of rows of the first table."""
    in_threads(lambda rows: function(*(table[rows] for table in tables)), row_spans(*tables[0].shape))


def summed_by_rows(function: Callable[..., Array], *tables: Array) -> Array:
    """The sum of a `function` of each block of rows of the tables."""
    blocks = row_spans(len(tables[0]), max(table[:1].size for table in tables) // 2)
    return np.asarray(np.sum(in_threads(lambda rows: function(*(table[rows] for table in tables)), blocks), axis=0))


def product(left: Array, right: Array) -> Array:
    """`left @ right`, by blocks of rows."""
    return by_rows(lambda rows: rows @ right, left)


def transposed_product(left: Array, right: Array) -> Array:
    """`left.T @ right`, by blocks of rows."""
    return summed_by_rows(lambda first, second: first.T @ second, left, right)


def together(*jobs: Callable[[], Any]) -> list[Any]:
    """The results of jobs that each keep one thread busy."""
    return in_threads(call, jobs)
