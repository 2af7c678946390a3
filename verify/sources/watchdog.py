"""Ending a check whose rule, compute or other statement exits, or never returns."""

import faulthandler
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from traceback import walk_stack
from typing import NoReturn

from ...ops.declaration.operator import Operator, invoke
from .blame import blame, own_place
from .exits import refusing_exits

SECONDS = 20.0
"""The time that one call of a statement may take. It usually takes a millisecond."""
LAST_RESORT = signal.SIGVTALRM
"""It ends a process whose statement cannot be interrupted."""
_SAMPLES = 20
_CALLERS = (invoke.__code__, Operator.apply.__code__)
_stuck: list[str] = []
"""Where the statement was that has just been interrupted, if one has."""


class StatementError(RuntimeError):
    """A statement tried to end the process, or did not return."""


class _Interrupt(KeyboardInterrupt):
    """It passes through whatever handles a statement's errors, as Ctrl-C does."""


@contextmanager
def watching(stderr: int = 2) -> Iterator[None]:
    """Raises StatementError if a statement in the block exits, or takes too long over one call.

    Only the main thread can be interrupted, so no other has the time limit.
    """
    is_main = threading.current_thread() is threading.main_thread()
    with ExitStack() as stack:
        if is_main and signal.getsignal(signal.SIGUSR2) is not _interrupt:
            stack.enter_context(_time_limit(stderr))
        try:
            with refusing_exits(), suppress(_Interrupt):
                yield
        except SystemExit as error:
            raise StatementError(f"a statement ends the process: {blame(error)}") from None
        finally:
            if is_main and _stuck:  # even if the statement caught the interruption
                problem = f"a statement does not return within {SECONDS:g} s{_stuck.pop()}"
                raise StatementError(problem) from None


@contextmanager
def _time_limit(stderr: int) -> Iterator[None]:
    done = threading.Event()
    watchdog = threading.Thread(None, _watch, "shapeproof watchdog", [done], daemon=True)
    handler = signal.signal(signal.SIGUSR2, _interrupt)
    faulthandler.register(LAST_RESORT, stderr, chain=True)
    try:
        watchdog.start()
        yield
    finally:
        done.set()
        watchdog.join()
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        faulthandler.unregister(LAST_RESORT)
        signal.signal(signal.SIGUSR2, handler)


def _watch(done: threading.Event) -> None:
    """Counts samples, and reads no clock, so that time spent suspended is held against nobody."""
    main, last, samples = threading.main_thread().ident or 0, None, 0
    while True:
        # Native code that keeps the GIL stops this thread too. Then its CPU time runs out.
        signal.setitimer(signal.ITIMER_VIRTUAL, 2 * (SECONDS + (os.cpu_count() or 1)))
        if done.wait(SECONDS / _SAMPLES):
            return
        stack = list(walk_stack(sys._current_frames()[main]))[::-1]
        call = next((frame for frame, _ in stack if frame.f_code in _CALLERS), None)
        is_debugged = any(frame.f_globals.get("__name__") == "bdb" for frame, _ in stack)
        last, samples = call, samples + 1 if call and call is last and not is_debugged else 0
        if samples >= _SAMPLES:
            _stuck[:] = [own_place(stack)]
            signal.pthread_kill(main, signal.SIGUSR2 if samples < 1.5 * _SAMPLES else LAST_RESORT)


def _interrupt(*_: object) -> NoReturn:
    raise _Interrupt
