"""A forked process that serves calls of one function, and may crash or hang in our place.

It inherits the function, so closures and ctypes functions need no pickling.
"""

import faulthandler
import gc
import os
import resource
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, NoReturn, Self

import numpy as np

from ..judging.faults import Fault

_PATIENCE = 3
"""The time on the clock that a call may take, as a multiple of its CPU time."""
_HEADROOM = 4 << 30
_TIMERS = (signal.SIGPROF, signal.SIGALRM)
_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT)


class Sandbox:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._child: tuple[int, Connection] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reap()

    def call(self, seconds: float, *arguments: Any) -> Any:
        """Raises a Fault if the function takes more CPU time than that, or kills its process."""
        return self.start(seconds, *arguments)()

    def start(self, seconds: float, *arguments: Any) -> Callable[[], Any]:
        """Begin a call. The result waits for its end, and must be called before the next one."""
        _, connection = self._child = self._child or self._fork()
        with suppress(ConnectionError):
            connection.send((seconds, arguments))
        return partial(self._wait, connection, seconds)

    def _wait(self, connection: Connection, seconds: float) -> Any:
        with suppress(EOFError, ConnectionError):
            if not connection.poll(seconds * _PATIENCE + 5):
                self._reap()
                raise _hang()
            return connection.recv()
        status = self._reap()
        if -status in _TIMERS:
            raise _hang()
        ending = f"is killed by {signal.Signals(-status).name}" if status < 0 else None
        raise Fault("crash", f"the kernel {ending or f'exits with status {status}'}")

    def _reap(self) -> int:
        if self._child is None:
            return 0
        (pid, connection), self._child = self._child, None
        os.kill(pid, signal.SIGKILL)
        connection.close()
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def _fork(self) -> tuple[int, Connection]:
        ours, theirs = Pipe()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pid = os.fork()
        if pid == 0:
            ours.close()
            self._serve(theirs)
        theirs.close()
        return pid, ours

    def _serve(self, connection: Connection) -> NoReturn:
        try:
            _isolate()
            while True:
                seconds, arguments = connection.recv()
                # The child ends itself, so it does not outlive a parent that was killed.
                _arm(seconds)
                answer = self._function(*arguments)
                _arm(0)
                connection.send(answer)
        finally:
            os._exit(1)


def _hang() -> Fault:
    return Fault("hang", "the kernel does not return")


def _arm(seconds: float) -> None:
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, seconds * _PATIENCE)


def _isolate() -> None:
    gc.freeze()  # a collection would copy every page of the parent
    faulthandler.disable()
    for number in (*_TIMERS, *_CRASHES, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    silence = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(silence, stream)
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    used = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with suppress(ValueError):  # the limit is lower already
        resource.setrlimit(resource.RLIMIT_DATA, (2 * used + _HEADROOM,) * 2)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # its OpenMP threads did not survive the fork
