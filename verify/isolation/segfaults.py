"""Learning the address at which a kernel crashes."""

import ctypes
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..judging.faults import Fault
from .memory import LIBC
from .sandbox import end_with

_SA_SIGINFO, _SA_RESETHAND = 4, 0x80000000


class _Details(ctypes.Structure):
    """The start of Linux's `siginfo_t`."""

    _fields_ = (("numbers", ctypes.c_int * 3), ("address", ctypes.c_size_t))


_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(_Details), ctypes.c_void_p)


class _Action(ctypes.Structure):
    _fields_ = (
        ("handler", _Handler),
        ("mask", ctypes.c_char * 128),
        ("flags", ctypes.c_uint),
        ("restorer", ctypes.c_void_p),
    )


@contextmanager
def explaining_segfaults(explain: Callable[[int], Fault | None]) -> Iterator[None]:
    """Ends the sandbox with the fault that an address stands for, or else lets it crash.

    The handler runs Python, which may hang on a damaged heap, so ordinary runs go without it.
    """

    def handle(_number: int, details: "ctypes._Pointer[_Details]", _context: int) -> None:
        if fault := explain(details.contents.address):
            end_with(fault)

    action, usual = _Action(_Handler(handle), b"", _SA_SIGINFO | _SA_RESETHAND), _Action()
    LIBC.sigaction(signal.SIGSEGV, ctypes.byref(action), ctypes.byref(usual))
    try:
        yield
    finally:
        LIBC.sigaction(signal.SIGSEGV, ctypes.byref(usual), None)
