"""Log lines and progress bars. Bars appear for long steps only, and only where someone watches."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import perf_counter
from typing import Any

log = logging.getLogger("kappavelo")

_PATIENCE_SECONDS = 1.0
_step: ContextVar[str | None] = ContextVar("step", default=None)
# A host language sets these: where bars go, and a call between blocks that may raise to stop the job.
bar_stream: ContextVar[Any] = ContextVar("bar_stream", default=None)
between_blocks: ContextVar[Callable[[], None]] = ContextVar("between_blocks", default=lambda: None)


@contextmanager
def step(name: str) -> Iterator[None]:
    """Name the work inside, for its progress bars and the log."""
    token, start = _step.set(name), perf_counter()
    try:
        yield
    finally:
        _step.reset(token)
    log.info("%s: %.2f s", name, perf_counter() - start)


@contextmanager
def quietly() -> Iterator[None]:
    """For work whose warnings are not about the user's result."""
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def _open_bar(name: str, done: int, total: int) -> Any:
    from tqdm.auto import tqdm

    class Bar(tqdm):
        # tqdm's monitor thread outlives its bar. In R it waits for the GIL, and that hangs every later fork.
        monitor_interval = 0

    stream = bar_stream.get() or sys.stderr
    watched = "ipykernel" in sys.modules or stream.isatty()
    layout = "{desc} {percentage:3.0f}%|{bar}| {remaining} left"
    return Bar(desc=name, initial=done, total=total, file=stream, disable=not watched, leave=False, bar_format=layout)


def tracked[Item](results: Iterable[Item], total: int) -> Iterator[Item]:
    """Pass `results` on, with a bar once they have taken a while."""
    name, start, bar = _step.get(), perf_counter(), None
    try:
        for done, result in enumerate(results, 1):
            between_blocks.get()()
            if bar is not None:
                bar.update()
            elif name and perf_counter() - start > _PATIENCE_SECONDS:
                bar = _open_bar(name, done, total)
            yield result
    finally:
        if bar is not None:
            bar.close()
