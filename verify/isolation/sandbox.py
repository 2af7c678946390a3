"""A forked process that serves calls of one function, and may crash or hang in our place.

It inherits the function, so closures and ctypes functions need no pickling.
"""

import os
import re
import signal
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import cache, partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from ..judging.faults import Fault, FaultKind
from .processes import fork_supervised, limit_memory, read_all, stop

_PATIENCE = 3
"""The time on the clock that a call may spend waiting, as a multiple of its CPU time."""
LOST_THREADS = (
    "the call did not return in the sandbox, where it may be waiting for a thread that was started "
    "before the check, since a fork keeps none: start such threads on first use in each process"
)


class SandboxError(Exception):
    """The sandbox's own trouble, which says nothing about the function."""


class _Worker(NamedTuple):
    supervisor: int
    pid: int
    connection: Connection


class _LastWords(NamedTuple):
    fault: Fault


_to_parent: list[Connection] = []
"""In a sandbox, the last is its connection."""


class Sandbox:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._worker: _Worker | None = None
        self.limits_memory = True
        self.has_lost_threads = False
        """Whether this process has threads that the sandbox lacks."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def call(self, seconds: float, *arguments: Any) -> Any:
        """Raises a Fault if the function takes more CPU time than that, or kills its process."""
        return self.start(seconds, *arguments)()

    def start(self, seconds: float, *arguments: Any) -> Callable[[], Any]:
        """Begins a call. The result waits for its end, and must be called before the next one."""
        worker = self._worker = self._worker or self._fork()
        with suppress(ConnectionError):
            worker.connection.send((seconds, arguments))
        return partial(self._wait, worker, seconds)

    def _wait(self, worker: _Worker, seconds: float) -> Any:
        hang = Fault(FaultKind.HANG, "the kernel does not return")
        with suppress(EOFError, OSError):
            while not worker.connection.poll(seconds * _PATIENCE):
                # One that can run is only short of a core, and its CPU timer will end it.
                # One that cannot may have answered or died just now, or be between two threads.
                if not any(_can_run(worker) or worker.connection.poll(0.02) for _ in range(5)):
                    is_stranded = self.has_lost_threads and "sleep" not in _about(worker, "wchan")
                    self._stop()
                    raise SandboxError(LOST_THREADS) if is_stranded else hang
            if isinstance(answer := worker.connection.recv(), SandboxError):
                raise answer
            if isinstance(answer, _LastWords):
                self._stop()
                raise answer.fault
            return answer
        status = self._stop()
        if status == -signal.SIGPROF:
            raise hang
        if -status in (signal.SIGKILL, signal.SIGTERM):  # Numba sends the second after a fork
            raise SandboxError("the sandbox was ended, perhaps for want of memory, or for its fork")
        ending = f"is killed by {signal.Signals(-status).name}" if status < 0 else None
        raise Fault(FaultKind.CRASH, f"the kernel {ending or f'exits with status {status}'}")

    def _stop(self) -> int:
        worker, self._worker = self._worker, None
        if worker is None:
            return 0
        with worker.connection:
            return stop(worker.supervisor)

    def _fork(self) -> _Worker:
        threads, supervisor = threading.enumerate(), None
        pools = list(filter(None, map(_executor_of, threads)))
        try:
            ours, theirs = Pipe()
            with theirs:
                supervisor = fork_supervised(partial(self._serve, theirs, pools))
            # Counted after the fork, for which OpenBLAS and Z3 end their threads.
            spare = len(pools) + sum(thread.name.startswith("shapeproof") for thread in threads)
            self.has_lost_threads = len(read_all("self/task/*/comm")) > 1 + spare
            return _Worker(supervisor, ours.recv(), ours)
        except (OSError, EOFError) as error:
            if supervisor is not None:
                stop(supervisor)
            raise SandboxError(f"the sandbox could not start: {error!r}") from None

    def _serve(self, connection: Connection, pools: list[ThreadPoolExecutor]) -> NoReturn:
        np.seterr(all="ignore")
        if self.limits_memory:
            limit_memory()
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)  # idle threads spin, which would count towards a hang
        for pool in pools:  # it would wait for the threads that it believes it has
            pool._threads, pool._idle_semaphore = set(), threading.Semaphore(0)
            pool._work_queue = SimpleQueue()
        _to_parent.append(connection)
        connection.send(os.getpid())
        while True:
            seconds, arguments = connection.recv()
            signal.setitimer(signal.ITIMER_PROF, seconds)
            try:
                answer = self._function(*arguments)
                signal.setitimer(signal.ITIMER_PROF, 0)
                connection.send(answer)
            except SystemExit as error:
                os._exit(error.code if isinstance(error.code, int) else int(bool(error.code)))
            except Exception as error:
                signal.setitimer(signal.ITIMER_PROF, 0)
                connection.send(SandboxError(f"the sandbox itself raised {error!r}"))


def end_with(fault: Fault) -> NoReturn:
    """Ends the sandbox from inside, where a call cannot go on. The call raises the fault."""
    _to_parent[-1].send(_LastWords(fault))
    os._exit(1)


def on_new_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    """OpenMP and TVM keep a pool for each thread, and that of the thread which forked is dead."""
    return _executor(os.getpid()).submit(copy_context().run, function, *arguments).result()


@cache
def _executor(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(2)  # one such call may make another


def _can_run(worker: _Worker) -> bool:
    return re.search(r"\nState:\t[RD]", _about(worker, "status")) is not None


def _about(worker: _Worker, name: str) -> str:
    return "".join(read_all(f"{worker.pid}/task/*/{name}").values())


def _executor_of(thread: threading.Thread) -> ThreadPoolExecutor | None:
    """An executor gives each of its threads a weak reference to itself."""
    first = next(iter(getattr(thread, "_args", None) or ()), None)
    owner = first() if isinstance(first, weakref.ref) else None
    return owner if isinstance(owner, ThreadPoolExecutor) else None
