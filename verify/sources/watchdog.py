"""Ending a check whose rule, compute or other statement exits, or never returns."""

import faulthandler
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from traceback import walk_stack
from types import FrameType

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
        if is_main and not isinstance(signal.getsignal(signal.SIGUSR2), _TimeLimit):
            stack.enter_context(_TimeLimit(stderr))
        try:
            with refusing_exits(), suppress(_Interrupt):
                yield
        except SystemExit as error:
            raise StatementError(f"a statement ends the process: {blame(error)}") from None
        finally:
            if is_main and _stuck:  # even if the statement caught the interruption
                problem = f"a statement does not return within {SECONDS:g} s{_stuck.pop()}"
                raise StatementError(problem) from None


class _TimeLimit:
    """Counts samples, and reads no clock, so that time spent suspended is held against nobody.

    The samples are taken in the main thread. Another that let go of a frame would free its Z3
    objects, perhaps while the main thread is inside Z3.
    """

    def __init__(self, stderr: int) -> None:
        self._stderr, self._done = stderr, threading.Event()
        self._thread = threading.Thread(None, self._tick, "shapeproof watchdog", daemon=True)
        self._call: FrameType | None = None
        self._samples = self._unanswered = 0

    def __enter__(self) -> None:
        self._handler = signal.signal(signal.SIGUSR2, self)
        faulthandler.register(LAST_RESORT, self._stderr, chain=True)
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        faulthandler.unregister(LAST_RESORT)
        signal.signal(signal.SIGUSR2, self._handler)

    def __call__(self, number: int, frame: FrameType | None) -> None:
        call = _statement_call(frame)
        self._samples = self._samples + 1 if call and call is self._call else 0
        self._call, self._unanswered = call, 0
        if self._samples >= 1.5 * _SAMPLES:
            signal.raise_signal(LAST_RESORT)
        if self._samples >= _SAMPLES:
            _stuck[:] = [own_place(reversed(list(walk_stack(frame))))]
            raise _Interrupt

    def _tick(self) -> None:
        main = threading.main_thread().ident or 0
        while True:
            # Native code that keeps the GIL stops this thread too. Then its CPU time runs out.
            signal.setitimer(signal.ITIMER_VIRTUAL, 2 * (SECONDS + (os.cpu_count() or 1)))
            if self._done.wait(SECONDS / _SAMPLES):
                return
            self._unanswered += 1
            # A thread that has not answered for so long is in one native call, and stands still.
            is_stuck = self._unanswered > _SAMPLES and _statement_call(sys._current_frames()[main])
            signal.pthread_kill(main, LAST_RESORT if is_stuck else signal.SIGUSR2)


def _statement_call(frame: FrameType | None) -> FrameType | None:
    """Returns the outermost call of a statement that is under way, unless it is being debugged."""
    frames = [outer for outer, _ in walk_stack(frame)]
    if any(outer.f_globals.get("__name__") == "bdb" for outer in frames):
        return None
    return next((outer for outer in reversed(frames) if outer.f_code in _CALLERS), None)
