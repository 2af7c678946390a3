"""Running a function under Python's tracer, which bounds it and records its footprint."""

import gc
import sys
import sysconfig
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from types import FrameType
from typing import Any, NoReturn, Self

import numpy as np

from ..sources.blame import shortened
from .bytecode import Activation, Instruction

MOST_STEPS = 200_000
_STANDARD = (sysconfig.get_path("stdlib"), "<frozen ")
# pytest rewrites `assert` into calls of its hooks, which take another way on their first use.
_LIBRARIES = ("numpy", "_pytest", "pluggy", "shapeproof")
_FRAMEWORKS = ("torch", "triton")
_PROTOCOLS = ("__next__", "__getitem__", "__getattr__", "__getattribute__")
"""Python itself catches what these raise."""
Arguments = tuple[Sequence[Any], Mapping[str, Any]]


class Abandoned(BaseException):
    """Ends a run that cannot be followed. The reason is kept apart, so to catch it is no use."""


class _Interrupted(Abandoned):
    """Raised by the tracer, which Python then removes. If it is swallowed, it puts it back."""

    def __init__(self, monitor: "Monitor") -> None:
        self.monitor = monitor

    def __del__(self) -> None:
        for activation in self.monitor.activations:
            sys.settrace(self.monitor._enter)
            activation.frame.f_trace = self.monitor._trace


class Monitor:
    """One call. It ends with a `result`, a `refusal`, or a `doubt` that says why it has neither."""

    trusts_frameworks = False
    """A launcher only calls PyTorch, but a shape function may be part of it."""

    def __init__(self) -> None:
        self.result: Any = None
        self.refusal: Exception | None = None
        self.doubt = ""
        self.steps = 0
        self.footprint: list[Instruction | type] = []
        """Each instruction that ran and the type of each exception, until it could only refuse."""
        self.activations: list[Activation] = []
        self.refusing_depth = 0
        """Once no way leads to a result, the number of activations that can only raise."""
        self.has_recovered = False
        """Whether it went on all the same, since a library swallowed the exception."""
        self._by_frame: dict[FrameType, Activation] = {}
        self._last = self.refused_at = ("", 0)
        self._error: BaseException | None = None

    @property
    def place(self) -> str:
        """The line that refused, or else the last that ran."""
        filename, line = self._last if self.refusal is None else self.refused_at
        return f"{shortened(filename)}:{line}" if filename else "outside Python code"

    @property
    def may_catch(self) -> bool:
        """Whether the function could go on after an exception here."""
        return any(map(_catches, self.activations))

    def note_doubt(self, reason: str) -> None:
        self.doubt = self.doubt or f"{reason} ({self.place})"

    def abandon(self, reason: str) -> NoReturn:
        self.note_doubt(reason)
        raise Abandoned

    def observe(self, activation: Activation, event: str, value: Any) -> None:
        """Is called on each event in a frame that is traced."""

    def run(self, function: Callable[..., Any], arguments: Arguments) -> Self:
        previous, was_collecting = sys.gettrace(), gc.isenabled()
        gc.disable()  # finalizers and callbacks would be taken for the function's own code
        sys._getframe().f_trace_opcodes = True  # Python 3.12 wants this before `settrace`
        sys.settrace(self._enter)
        try:
            with np.errstate(over="ignore"):  # the calls that make an int64 wrap are our own
                self.result = _as_lists(function(*arguments[0], **arguments[1]))
        except (MemoryError, RecursionError) as error:
            self.note_doubt(f"the function ran into {type(error).__name__}")
        except Exception as error:
            self.refusal = error
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            self.note_doubt(f"the function raised {type(error).__name__}, which is no Exception")
        finally:
            self.activations.clear()
            self._by_frame.clear()
            sys.settrace(previous)
            if was_collecting:
                gc.enable()
        return self

    def _enter(self, frame: FrameType, event: str, value: Any) -> Any:
        if frame.f_code.co_name == "_find_and_load":
            sys.settrace(lambda *_: None)  # an import runs only once, so it is no part of the call
            return self._await_import
        module = frame.f_globals.get("__name__")
        if is_library(module, frame.f_code.co_filename, self.trusts_frameworks):
            return None
        frame.f_trace = self._trace  # Python 3.13 wants this before it reports instructions
        frame.f_trace_opcodes, frame.f_trace_lines = True, False
        if frame not in self._by_frame:  # a generator comes back to its stack
            self._by_frame[frame] = Activation(frame)
        self.activations.append(self._by_frame[frame])
        self.observe(self.activations[-1], event, value)
        return self._trace

    def _await_import(self, _: FrameType, event: str, __: Any) -> None:
        if event == "return":
            sys.settrace(self._enter)

    def _trace(self, frame: FrameType, event: str, value: Any) -> None:
        if not self.activations:
            return
        activation = self.activations[-1]
        if event == "opcode":
            self.steps += 1
            if self.steps > MOST_STEPS:
                self.note_doubt(f"the function did not return within {MOST_STEPS:,} instructions")
            if self.doubt:
                raise _Interrupted(self)
            instruction = activation.instructions[frame.f_lasti]
            if instruction is activation.instruction:
                return
            activation.instruction = instruction
            self._last = frame.f_code.co_filename, instruction.line or self._last[1]
            if not self.refusing_depth:
                self.footprint.append(instruction)
                if not instruction.may_return and not self.may_catch:
                    self.refusing_depth = len(self.activations)
            elif instruction.may_return and len(self.activations) <= self.refusing_depth:
                self.has_recovered = True
        elif event == "exception":
            self.footprint += [] if self.refusing_depth else [value[0]]
            if value[1] is not self._error and not self.doubt:
                self._error, self.refused_at = value[1], self._last
        elif event == "return":
            self.activations.pop()
            self.refusing_depth = min(self.refusing_depth, len(self.activations) or 1)
        self.observe(activation, event, value)


def _catches(activation: Activation) -> bool:
    handler, name = activation.instruction.handler, activation.frame.f_code.co_name
    is_leaving = activation.instruction.name == "WITH_EXCEPT_START"
    return bool(handler and handler.may_return) or is_leaving or name in _PROTOCOLS


@cache
def is_library(module: str | None, filename: str, trusts_frameworks: bool = True) -> bool:
    """Returns whether code is not traced, but trusted to take our integers for an `int`."""
    package = str(module).partition(".")[0]
    is_standard = package in sys.stdlib_module_names and filename.startswith(_STANDARD)
    return is_standard or package in _LIBRARIES + _FRAMEWORKS * trusts_frameworks


def _as_lists(result: Any, depth: int = 2) -> Any:
    """Returns lists for tuples, arrays and iterators. To read an iterator runs the function."""
    is_list = isinstance(result, Iterable) and not isinstance(result, str | bytes | Mapping | set)
    if depth and is_list and getattr(result, "ndim", 1):
        return [_as_lists(entry, depth - 1) for entry in result]
    return int(result) if issubclass(type(result), np.integer) else result
