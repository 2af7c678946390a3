"""A launch or an allocation can fail. A launcher that would catch that gets a path for it."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import torch
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources, PTXASError

from ...exploration.bytecode import Activation
from ...exploration.integers import untraced
from .paths import path

_OF_A_LAUNCH = (OutOfResources, CompileTimeAssertionFailure, PTXASError, torch.OutOfMemoryError)


@untraced
def launch_may_fail() -> None:
    """Each error that a handler names gets a path, and the others share one."""
    if not path().may_catch or path().is_tuning:
        return
    names = {name for x in path().activations for name in x.frame.f_code.co_names}
    names -= {"Exception", "BaseException", "object", "TritonError"}
    named = [kind for kind in _OF_A_LAUNCH if names & {base.__name__ for base in kind.__mro__}]
    others = tuple(kind for kind in _OF_A_LAUNCH if kind not in named)
    _may_fail("a launch", [(kind,) for kind in named] + [others] * bool(others))


def allocation_may_fail() -> None:
    """A bare `with` is passed over here, since most launchers would pay a path for each tensor."""
    if any(any(_handlers(x)) or _suppresses(x) for x in path().activations):
        _may_fail("an allocation", [(torch.OutOfMemoryError,)])


def _may_fail(what: str, failures: list[tuple[Any, ...]]) -> None:
    here = path()
    if choice := here.choose(f"{what} fails", len(failures) + 1):
        here.circumstances.append(f"after {what} fails at {here.place}")
        here.own_errors.append(error := _error_of(failures[choice - 1])())
        raise error


@cache
def _error_of(kinds: tuple[type[Exception], ...]) -> type[Exception]:
    text = "out of resource: shared memory, or CUDA out of memory"
    members = {"__init__": lambda _: None, "__str__": lambda _: text, "args": (text,)}
    return type(kinds[0].__name__, kinds, {**members, "required": 1, "limit": 0, "name": text})


def _handlers(activation: Activation) -> Iterator[bool]:
    """Yields for each handler around an instruction whether it is an `except` that may go on."""
    handler = activation.instruction.handler
    while handler is not None and handler.next is not None:
        is_clause = handler.name == "PUSH_EXC_INFO" and handler.next.name != "WITH_EXCEPT_START"
        yield is_clause and handler.may_return
        handler = handler.handler


def _suppresses(activation: Activation) -> bool:
    return bool(activation.instruction.handler) and "suppress" in activation.frame.f_code.co_names
