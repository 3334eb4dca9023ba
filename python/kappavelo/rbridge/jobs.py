"""How the R package calls Python.

reticulate 1.28 cannot convert NumPy 2 arrays, and any conversion copies. So R passes the address
of each vector, which Python reads in place, and Python fills the vectors that R allocates for
the result. The work runs on a thread of its own while R polls it: R then stays in charge of
messages, progress and Ctrl-C, and is never called from Python.
"""

import ctypes
import io
import logging
import mmap
import sys
import threading
import warnings
from collections.abc import Mapping
from contextlib import redirect_stderr, redirect_stdout
from queue import SimpleQueue
from typing import Any

import numpy as np
from scipy import sparse

from ..core.base.sparse_rows import csr
from ..data import memory
from ..errors import InputError
from ..io.parts import sparse_slots, unpack
from ..runtime import progress
from ..runtime.threads import in_threads, spans, using_threads
from ..types import Array
from . import pictures, tasks
from .wording import in_r_words

_C_TYPES: dict[str, Any] = {"double": ctypes.c_double, "single": ctypes.c_float, "integer": ctypes.c_int32}


def _view(address: str, kind: str, shape: Any) -> Array:
    if not np.prod(shape):
        return np.empty(shape, _C_TYPES[kind])
    return np.ctypeslib.as_array(ctypes.cast(int(address, 16), ctypes.POINTER(_C_TYPES[kind])), shape)


def _decode(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    if ".address" in value:
        # R shares one vector between all its copies, so a write would change them all.
        view = _view(value[".address"], value["type"], tuple(int(size) for size in value["dim"][::-1]))
        view.flags.writeable = False
        return view
    items = {name: _decode(item) for name, item in value.items()}
    if ".sparse" in items:
        return csr(items["x"], items["i"], items["p"], items[".sparse"][0])
    return items


def _ask_for_large_pages(array: Array) -> None:
    """As NumPy does for its own arrays. Without them, the first write to new memory takes most of a copy's time."""
    if sys.platform == "linux":
        start = array.ctypes.data + -array.ctypes.data % mmap.PAGESIZE
        size = array.ctypes.data + array.nbytes - start
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), mmap.MADV_HUGEPAGE)


class _Stopped(BaseException):
    """R was interrupted."""


class _Bars(io.TextIOBase):
    def __init__(self, events: SimpleQueue[list[str]]) -> None:
        self.events = events

    def isatty(self) -> bool:
        return True

    def write(self, text: str) -> int:
        self.events.put(["bar", text])
        return len(text)


class _Lines(io.TextIOBase):
    """For what a library prints. reticulate may have tied Python's streams to R, which no other thread may call."""

    def __init__(self, events: SimpleQueue[list[str]]) -> None:
        self.events = events

    def write(self, text: str) -> int:
        if text.strip():
            self.events.put(["message", text.rstrip()])
        return len(text)


class Job(logging.Handler):
    """One call from R. R keeps `inputs` alive until `stop` has returned."""

    def __init__(self, task: str, inputs: Mapping[str, Any], show_bars: bool) -> None:
        super().__init__()
        self._events: SimpleQueue[list[str]] = SimpleQueue()
        self._stopping, self._done = threading.Event(), threading.Event()
        self._arrays: list[Any] = []
        self._outcome: dict[str, Any] = {}
        self._n_threads: int | None = None
        self._thread = threading.Thread(target=self._run, args=(task, inputs, show_bars))

    def emit(self, record: logging.LogRecord) -> None:
        self._events.put(["message", in_r_words(record.getMessage())])

    def _check_stop(self) -> None:
        if self._stopping.is_set():
            raise _Stopped

    def _run(self, task: str, inputs: Mapping[str, Any], show_bars: bool) -> None:
        progress.between_blocks.set(self._check_stop)
        progress.bar_stream.set(_Bars(self._events) if show_bars else io.StringIO())
        progress.log.addHandler(self)
        propagated, progress.log.propagate, lines = progress.log.propagate, False, _Lines(self._events)
        try:
            arguments = _decode(inputs)
            # R writes 5 for the integer too.
            options = {
                name: int(value) if isinstance(value, float) and value.is_integer() else value
                for name, value in unpack(arguments.pop("options")).items()
            }
            self._n_threads = options.pop("n_threads", None)
            with (
                redirect_stdout(lines),
                redirect_stderr(lines),
                using_threads(self._n_threads),
                memory.counting_for_r(),
                warnings.catch_warnings(),
            ):
                warnings.filterwarnings("ignore", "(Variable|Observation) names are not unique")  # R allows that
                work = getattr(tasks if hasattr(tasks, task) else pictures, task)
                self._outcome = {"value": self._encode(work(**arguments, **options))}
        except InputError as error:
            self._outcome = {"error": in_r_words(str(error)), "class": "kappaVeloInputError"}
        except (Exception, _Stopped) as error:
            self._outcome = {"error": f"{type(error).__name__}: {error}", "class": "kappaVeloPythonError"}
        finally:
            progress.log.removeHandler(self)
            progress.log.propagate = propagated
            self._done.set()

    def _encode(self, value: Any) -> Any:
        """Arrays become orders for R to allocate, in the sequence that `fill` expects."""
        if sparse.issparse(value):
            return {".sparse": [*value.shape[::-1]], **self._encode(sparse_slots(value))}
        if isinstance(value, Mapping):
            return {name: self._encode(item) for name, item in value.items()}
        if isinstance(value, np.ndarray):
            self._arrays.append(value)
            return {
                ".array": len(self._arrays) - 1,
                "type": self._type_of(value),
                "dim": [float(size) for size in value.shape[::-1]],
            }
        return value

    @staticmethod
    def _type_of(array: Array) -> str:
        """Dense layers stay in single precision, behind a vector that R takes for doubles."""
        if array.dtype == np.float32 and array.ndim == 2:
            return "single"
        return "integer" if array.dtype == np.int32 else "double"

    def poll(self, seconds: float) -> dict[str, Any]:
        """Wait a little, and hand over what has happened."""
        # No sooner: if Ctrl-C came before R held the job, nothing would stop it.
        if self._thread.ident is None:
            self._thread.start()
        done = self._done.wait(seconds)
        events = [self._events.get() for _ in range(self._events.qsize())]
        return {"done": done, "events": events, **(self._outcome if done else {})}

    def fill(self, number: int, address: str) -> None:
        """Copy an array into the vector that R made for it, and let it go."""
        array, self._arrays[number] = self._arrays[number], None
        target = _view(address, self._type_of(array), array.shape)
        if array.size < 2**20:
            np.copyto(target, array)
        else:
            _ask_for_large_pages(target)
            with using_threads(self._n_threads):
                in_threads(lambda rows: np.copyto(target[rows], array[rows]), spans(len(array), len(array) // 16 + 1))

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.ident is not None:
            self._thread.join()
        self._arrays.clear()
