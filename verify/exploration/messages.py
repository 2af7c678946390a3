"""Following text that holds a size. Its digits are made up, so it may be shown but never read.

Only what is listed here is allowed, so any use that nobody thought of leaves a doubt.
"""

import io
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from inspect import currentframe, isfunction, isgeneratorfunction
from typing import Any

from .bytecode import ATTRIBUTE_LOADS, EXITS, Activation, Operand
from .monitor import is_library

DIGITS = 730591826407315928460193
"""What a symbolic integer looks like in a text. No int64 is as long."""
_COMPOSING = (
    *("FORMAT_", "CONVERT_VALUE", "BUILD_STRING", "BUILD_TUPLE", "BUILD_LIST", "LIST_TO_TUPLE"),
    *("CALL_INTRINSIC_1", "+", "%"),
)
_IGNORING = ("POP_TOP", "RAISE_VARARGS", "RERAISE", *EXITS)
_TESTING = ("POP_JUMP_", "TO_BOOL", "UNARY_NOT")
_LOGGING = ("debug", "info", "warning", "warn", "error", "exception", "critical")
_METHODS = ("join", "format", "append", "__init__")
_FRAME_READERS = (locals, vars, currentframe, sys._getframe)
_ERROR_READERS = (sys.exc_info, sys.exception, traceback.format_exc)


class Messages:
    """Knows each such text, on a stack or in a variable. Its methods return False for a read."""

    def __init__(self) -> None:
        self.operands: set[Operand] = set()
        self._strings: dict[int, object] = {}
        self._just_stored: Callable[[], Any] | None = None

    def made(self, running: Operand) -> bool:
        """Takes note that an instruction gets such a text from code that it runs."""
        self.operands.add(running)
        if running.callee is None:
            return running.instruction.name.startswith(_COMPOSING)
        return _composes(running) or shows(running) or _is_traced(running.callee)

    def observe(
        self, activations: list[Activation], running: Operand, event: str, value: Any
    ) -> bool:
        stored, self._just_stored = self._just_stored, None
        if stored and not self._remember(stored()):
            return False
        if event == "call" and len(activations) > 1:
            given = activations[-2].running.inputs
            if not self.operands.isdisjoint(given):
                plain = [operand.value for operand in given if operand not in self.operands]
                self._remember(list(running.frame.f_locals.values()), but=plain)
        elif event == "return" and running.instruction.name in EXITS:
            if not self.operands.isdisjoint(running.inputs):
                if not (activations and self._remember(value)):
                    return False
                if (call := activations[-1].running).callee and _is_traced(call.callee):
                    call.returned = value
                return self.made(call)
        elif event == "opcode":
            self.operands.update(filter(self._is_text, running.inputs))
            if not self.operands.isdisjoint(running.inputs):
                return self._takes(running, activations[-1].stack)
            return not running.calls(*_FRAME_READERS, *_ERROR_READERS)
        return True

    def _takes(self, running: Operand, stack: list[Operand]) -> bool:
        """Returns whether an instruction may have a text among its inputs, and follows it on."""
        instruction, name = running.instruction, running.instruction.name
        if running.callee is not None:
            return self._is_passed(running, running.callee)
        if name.startswith(("STORE_FAST", "STORE_DEREF")):
            if running.inputs[-1].instruction.name != "UNPACK_SEQUENCE":  # those are known
                names = instruction.variables[: name.count("STORE")]
                self._just_stored = lambda: list(map(running.frame.f_locals.get, names))
        elif name == "UNPACK_SEQUENCE":
            self.operands.add(running)
            return isinstance(running.inputs[0].value, list | tuple)
        elif name in ("LIST_APPEND", "LIST_EXTEND"):
            self.operands.add(stack[-instruction.argument])
            return name == "LIST_APPEND" or _is_list(running.inputs[0])
        elif name == "+=" and _is_list(running.inputs[0]):  # a text would give its characters
            return _is_list(running.inputs[1]) and self.made(running)
        elif name == "STORE_ATTR":
            return isinstance(running.inputs[-1].value, BaseException)
        elif name in ATTRIBUTE_LOADS:
            self.operands.add(running)
            return instruction.argument in _METHODS
        elif name.startswith(_TESTING):  # no value makes the digits go away
            return "NONE" in name or str(DIGITS) in repr(list(_leaves(running.inputs[0].value)))
        else:
            return name in _IGNORING or self.made(running)
        return True

    def _is_passed(self, running: Operand, callee: Operand) -> bool:
        if running.calls(isinstance, callable) or shows(running) or _is_traced(callee):
            return True
        if running.calls(len):
            return isinstance(running.inputs[-1].value, list | tuple)
        if callee.instruction.argument == "append" and callee.inputs:
            owner = callee.inputs[0]
            self._just_stored = lambda: owner.value
            return type(owner.value) is list and "LOAD_FAST" in owner.instruction.name
        return self.made(running)

    def _is_text(self, operand: Operand) -> bool:
        """Any exception counts, since it may have been made from a text in a library."""
        leaves = _leaves(operand.value)
        return any(isinstance(leaf, BaseException) or id(leaf) in self._strings for leaf in leaves)

    def _remember(self, value: Any, but: Any = ()) -> bool:
        """Returns whether there is anything in the value by which to know it again."""
        excluded = set(map(id, _leaves(but)))
        found = {id(leaf): leaf for leaf in _leaves(value) if id(leaf) not in excluded}
        self._strings |= found
        return bool(found)


def shows(running: Operand) -> bool:
    """Returns whether an instruction is a call that prints or logs."""
    if (callee := running.callee) is None:
        return False
    name, streams = callee.instruction.argument, (sys.stdout, sys.stderr)
    if running.calls(print):
        values = (operand.value for operand in running.inputs)
        return all(value in streams for value in values if isinstance(value, io.IOBase))
    if name == "write":
        return any(owner.value is stream for owner in callee.inputs for stream in streams)
    logs = name in _LOGGING or getattr(callee.value, "__module__", None) == "logging"
    return logs and not _is_traced(callee)


def _composes(running: Operand) -> bool:
    """Returns whether a call only makes a longer text, or an exception."""
    callee = running.callee
    assert callee is not None
    name, called = callee.instruction.argument, callee.value
    if name == "__init__":
        return isinstance(running.frame.f_locals.get("self"), BaseException)
    if callee.instruction.name in ("LOAD_ASSERTION_ERROR", "LOAD_COMMON_CONSTANT"):
        return True
    if running.calls(list, tuple) and (mapped := running.inputs[-1]).calls(map):
        return mapped.inputs[2].value in (str, repr)
    is_error = isinstance(called, type) and issubclass(called, BaseException)
    return is_error or running.calls(str, repr, format, str.join, str.format)


def _is_traced(callee: Operand) -> bool:
    """Returns whether it is a function that runs under the tracer as soon as it is called."""
    if callee.instruction.name == "MAKE_FUNCTION":  # a comprehension, up to Python 3.11
        return True
    called = callee.value
    function = called.func if isinstance(called, partial) else getattr(called, "__func__", called)
    if not isfunction(function) or isgeneratorfunction(function):
        return False
    return not is_library(function.__globals__.get("__name__"), function.__code__.co_filename)


def _is_list(operand: Operand) -> bool:
    is_display = operand.instruction.name in ("BUILD_LIST", "BUILD_TUPLE")
    return is_display or isinstance(operand.value, list | tuple)


def _leaves(value: Any, depth: int = 6) -> Iterator[Any]:
    """Yields the strings and exceptions in a value."""
    if issubclass(type(value), str | BaseException):
        yield value
    elif depth and issubclass(type(value), list | tuple | dict):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from _leaves(entry, depth - 1)
