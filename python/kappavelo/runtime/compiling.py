"""How numba kernels are compiled.

Kernels are serial and release the GIL; `threads.in_threads` spreads them over cores. The disk
cache does not notice edits to other files, so a kernel calls only kernels of its own file.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# Full fastmath would make isnan false; these two flags vectorise and keep it.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


class _OptionalCache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first set up its whole compiler, which takes as long as a small fit. Machine code needs none."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """A full disk costs the next process a compilation, and this one nothing."""
        with suppress(OSError):
            super().save_overload(signature, compiled)


def kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile on first use, and keep the machine code on disk where a folder is writable."""
    dispatcher = numba.njit(**_OPTIONS | options)(function)
    with suppress(RuntimeError):
        dispatcher._cache = _OptionalCache(function)  # as cache=True does
    return cast(Function, dispatcher)


def ordered_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Its sums run as written, so they round alike in a vector and outside one.

    Sums over scattered values also stay scalar, which many processors fetch faster.
    """
    return kernel(function, fastmath={"contract"})


class _CompileNotice(event.Listener):
    """Tells the user, once, why a first call is slow."""

    given = False

    def on_start(self, compilation: Any) -> None:
        if not self.given and compilation.data["dispatcher"].py_func.__module__.startswith("kappavelo."):
            self.given = True
            logging.getLogger("kappavelo").warning("Compiling kappavelo's kernels. This takes a few seconds, once.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
