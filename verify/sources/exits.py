"""Users' code runs in our process, and may not end it: status 0 would read as a pass."""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import NoReturn

_exit_now = os._exit
_LIBC = ctypes.CDLL(None)
_refusing: list[tuple[int, int]] = []
"""The process and the thread of each block that is under way."""


@contextmanager
def refusing_exits() -> Iterator[None]:
    """In the block `os._exit` raises SystemExit, and C's `exit` ends the process with status 2."""
    if (block := (os.getpid(), threading.get_ident())) in _refusing:
        yield
        return
    with ExitStack() as undo:
        for module in list(sys.modules.values()):
            names = vars(module) if type(module) is ModuleType else {}  # lazy ones stay asleep
            if names.get("_exit") is _exit_now:
                names["_exit"] = _exit
                undo.callback(names.update, _exit=_exit_now)
        if hasattr(_LIBC, "gnu_get_libc_version"):  # others cannot take a handler off again
            _LIBC.__cxa_atexit(_C_HANDLER, None, _C_HANDLER)
            undo.callback(_LIBC.__cxa_finalize, _C_HANDLER)
        _refusing.append(block)
        undo.callback(_refusing.remove, block)
        yield


def _exit(status: int) -> NoReturn:
    if (os.getpid(), threading.get_ident()) in _refusing:
        raise SystemExit(status)
    _exit_now(status)


def _on_c_exit() -> None:
    if (os.getpid(), threading.get_ident()) in _refusing:
        os.write(2, b"shapeproof: native code called exit() before the checks were done\n")
        _exit_now(2)


_C_HANDLER = ctypes.CFUNCTYPE(None)(_on_c_exit)
