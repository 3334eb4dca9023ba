"""A first walk through an HDF5 file, in a child process. Some damage makes the library crash or spin for ever."""

import os
import signal
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py

from ..errors import InputError

# Of the processor, so a slow disk does not count: for each object, and for each text in it.
_SECONDS, _SECONDS_PER_TEXT = 3.0, 2e-5


def _touch(_: str, element: Any) -> None:
    """The structure and the texts are what can do harm. Numbers are only copied."""
    has_text = isinstance(element, h5py.Dataset) and element.dtype.hasobject
    signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS + (_SECONDS_PER_TEXT * (element.size or 0) if has_text else 0))
    with suppress(Exception):  # the real read will name it
        list(element.attrs.values())
    with suppress(Exception):
        if has_text:
            element[()]


def check_safe_to_open(path: Path) -> None:
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # the child starts no threads
            child = os.fork()
    except AttributeError, OSError:  # Windows, or no room for a child
        return
    if child == 0:
        try:
            # R has handlers of its own.
            for number in (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGVTALRM):
                signal.signal(number, signal.SIG_DFL)
            with h5py.File(path, "r") as file:
                _touch("", file)
                file.visititems(_touch)
        finally:
            os._exit(0)
    with suppress(ChildProcessError):
        if os.waitpid(child, 0)[1]:
            raise InputError("It is so damaged that the HDF5 library cannot read it. Copy or write it again.")
