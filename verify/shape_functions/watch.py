"""Running a shape function under Python's tracer, which bounds it and records its footprint."""

import gc
import sys
import sysconfig
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from types import FrameType
from typing import Any, NoReturn

import numpy as np

from ..sources.blame import shortened
from .bytecode import Step, steps_of

MOST_STEPS = 200_000
_STANDARD = (sysconfig.get_path("stdlib"), "<frozen ")
# pytest rewrites `assert` into calls of its hooks, which take another way on their first use.
_LIBRARIES = ("numpy", "_pytest", "pluggy", "shapeproof")


class Lost(BaseException):
    """Ends a run that cannot be followed. The reason is kept apart, so to catch it is no use."""


class _Stopped(Lost):
    """Raised by the tracer, which Python then removes. If it is swallowed, it puts it back."""

    def __init__(self, watch: "Watch") -> None:
        self.watch = watch

    def __del__(self) -> None:
        if self.watch.visits:
            self.watch.arm()


@dataclass
class Visit:
    """One activation of the function, or of Python code that it calls."""

    frame: FrameType
    steps: Mapping[int, Step]
    history: list[Step]


class Watch:
    """One run. It ends with a `result`, a `refusal`, or a `doubt` that says why it has neither."""

    def __init__(self) -> None:
        self.result: Any = None
        self.refusal: Exception | None = None
        self.doubt = ""
        self.footprint: list[Step | type] = []
        """Each instruction that ran, and the type of each exception."""
        self.visits: list[Visit] = []
        self._last = self._raised = ("", 0)
        self._error: BaseException | None = None

    @property
    def place(self) -> str:
        """The line that refused, or else the last that ran."""
        filename, line = self._last if self.refusal is None else self._raised
        return f"{shortened(filename)}:{line}" if filename else "outside Python code"

    def run(
        self, function: Callable[..., Any], shapes: Sequence[Any], attrs: Mapping[str, Any]
    ) -> None:
        previous, was_collecting = sys.gettrace(), gc.isenabled()
        gc.disable()  # finalizers and callbacks would be taken for the function's own code
        sys._getframe().f_trace_opcodes = True  # Python 3.12 wants this before `settrace`
        sys.settrace(self._enter)
        try:
            with np.errstate(over="ignore"):  # the calls that make an int64 wrap are our own
                self.result = _as_lists(function(*shapes, **attrs))
        except (MemoryError, RecursionError) as error:
            self.note_doubt(f"the function ran into {type(error).__name__}")
        except Exception as error:
            self.refusal = error
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            self.note_doubt(f"the function raised {type(error).__name__}, which is no Exception")
        finally:
            self.visits.clear()
            sys.settrace(previous)
            if was_collecting:
                gc.enable()

    def note_doubt(self, reason: str) -> None:
        self.doubt = self.doubt or f"{reason} ({self.place})"

    def lose(self, reason: str) -> NoReturn:
        self.note_doubt(reason)
        raise Lost

    def arm(self) -> None:
        sys.settrace(self._enter)
        for visit in self.visits:
            visit.frame.f_trace = self._trace

    def observe(self, visit: Visit, event: str, value: Any) -> None:
        """Called on each event in a frame that is watched."""

    def _enter(self, frame: FrameType, event: str, value: Any) -> Any:
        if frame.f_code.co_name == "_find_and_load":
            sys.settrace(_ignore)  # an import runs only once, so it is no part of the footprint
            return self._await_import
        if _is_library(frame.f_globals.get("__name__"), frame.f_code.co_filename):
            return None
        frame.f_trace = self._trace  # Python 3.13 wants this before it reports instructions
        frame.f_trace_opcodes, frame.f_trace_lines = True, False
        self.visits.append(Visit(frame, steps_of(frame.f_code), []))
        self.observe(self.visits[-1], event, value)
        return self._trace

    def _await_import(self, _: FrameType, event: str, __: Any) -> None:
        if event == "return":
            sys.settrace(self._enter)

    def _trace(self, frame: FrameType, event: str, value: Any) -> None:
        if not self.visits:
            return
        visit = self.visits[-1]
        if event == "opcode":
            if len(self.footprint) >= MOST_STEPS:
                self.note_doubt(f"the function did not return within {MOST_STEPS:,} instructions")
            if self.doubt:
                raise _Stopped(self)
            step = visit.steps[frame.f_lasti]
            self.footprint.append(step)
            if visit.history and visit.history[-1] is step:
                return
            visit.history.append(step)
            self._last = frame.f_code.co_filename, step.span[0][0] or self._last[1]
        elif event == "exception":
            self.footprint.append(value[0])
            if value[1] is not self._error and not self.doubt:
                self._error, self._raised = value[1], self._last
        elif event == "return":
            self.visits.pop()
        self.observe(visit, event, value)


def _ignore(*_: Any) -> None:
    return None


@cache
def _is_library(module: str | None, filename: str) -> bool:
    package = str(module).partition(".")[0]
    is_standard = package in sys.stdlib_module_names and filename.startswith(_STANDARD)
    return is_standard or package in _LIBRARIES


def _as_lists(result: Any, depth: int = 2) -> Any:
    """Tuples, arrays and iterators as lists. Reading an iterator runs the function's own code."""
    is_list = isinstance(result, Iterable) and not isinstance(result, str | bytes | Mapping | set)
    if depth and is_list and getattr(result, "ndim", 1):
        return [_as_lists(each, depth - 1) for each in result]
    return result
