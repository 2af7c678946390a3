"""A worker under a supervisor, which sees to it that nothing the worker starts outlives it."""

import ctypes
import faulthandler
import gc
import os
import re
import resource
import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

_HEADROOM = 4 << 30
_PR_SET_CHILD_SUBREAPER = 36
_AWAITED = {signal.SIGTERM, signal.SIGCHLD}
_CRASHES = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT}


def fork_supervised(work: Callable[[], NoReturn]) -> int:
    """Returns the supervisor's pid. It ends as the worker does, or else with this process."""
    parent, mask = os.getpid(), signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pid = os.fork()
        if pid == 0:
            try:
                _supervise(parent, work)
            finally:
                os._exit(1)
        return pid
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def stop(supervisor: int) -> int:
    """Returns the worker's exit status, or the negative of the signal that killed it."""
    os.kill(supervisor, signal.SIGTERM)
    return os.waitstatus_to_exitcode(os.waitpid(supervisor, 0)[1])


def read_all(pattern: str) -> dict[Path, str]:
    """Returns those files of /proc that match, and are still there."""
    texts = {}
    with suppress(OSError):
        for path in Path("/proc").glob(pattern):
            with suppress(OSError):
                texts[path] = path.read_text(errors="replace")
    return texts


def _supervise(parent: int, work: Callable[[], NoReturn]) -> None:
    _detach()
    if (worker := os.fork()) == 0:
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        work()
    while os.getppid() == parent:
        if os.waitid(os.P_PID, worker, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            break
        if (sent := signal.sigtimedwait(_AWAITED, 0.25)) and sent.si_signo == signal.SIGTERM:
            break
    os.kill(worker, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    _kill_orphans()
    if status < 0:
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        with suppress(OSError):  # SIGKILL has no handler to set
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status)


def _detach() -> None:
    os.setsid()  # what ends the parent's group must leave the supervisor to clean up
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    gc.freeze()  # a collection would copy every page of the parent
    faulthandler.disable()
    for number in {signal.SIGPROF, signal.SIGALRM, *_CRASHES, *_AWAITED}:
        signal.signal(number, signal.SIG_DFL)
    silence = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(silence, stream)
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def limit_memory(headroom: int = _HEADROOM) -> None:
    """The limit counts what is mapped, touched or not, so it starts from what is mapped now."""
    if mapped := re.search(r"VmData:\s*(\d+) kB", "".join(read_all("self/status").values())):
        soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
        if (limit := 1024 * int(mapped[1]) + headroom) < soft or soft == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (limit, hard))


@contextmanager
def limited_memory(headroom: int) -> Iterator[None]:
    usual = resource.getrlimit(resource.RLIMIT_DATA)
    limit_memory(headroom)
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, usual)


def _kill_orphans() -> None:
    """A subreaper inherits each descendant whose parent dies, even one in a session of its own."""
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for path, text in read_all("[0-9]*/status").items():
                    if f"\nPPid:\t{os.getpid()}\n" in text:
                        os.kill(int(path.parent.name), signal.SIGKILL)
