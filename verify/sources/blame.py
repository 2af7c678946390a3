"""Where in an author's own code something happened."""

import inspect
import os
import sysconfig
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from traceback import walk_tb
from types import FrameType
from typing import Any

from ... import ops
from ..pytorch.operator import TorchOperator

_OPS = Path(ops.__file__).parent
TOOLKIT = [_OPS.with_name(part) for part in ("shapes", "codegen", "ops", "verify", "reports")]
"""The folders of our own source."""
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_CATALOGUES = [_OPS / "catalogue", _OPS / "onnx"]


def blame(error: BaseException) -> str:
    """Returns an exception in one line, with the last place that the author's code reached."""
    message, place = " ".join(str(error).split())[:500], own_place(walk_tb(error.__traceback__))
    return f"{type(error).__name__}{': ' * bool(message)}{message}{place}"


def own_place(stack: Iterable[tuple[FrameType, int]]) -> str:
    """Returns ` (file:line)` for the last frame that is the author's, if there is one."""
    places = [(frame.f_code.co_filename, line) for frame, line in stack]
    own = (f" ({shortened(file)}:{line})" for file, line in reversed(places) if is_own(file))
    return next(own, "")


def location(function: Callable[..., Any]) -> str:
    found = place_of(function)
    return "" if found is None else f"{shortened(found[0])}:{found[1]}"


def location_of(operator: ops.Operator | TorchOperator) -> str:
    return location(statements_of(operator).get("rule") or statements_of(operator)["kernel"])


def statements_of(operator: ops.Operator | TorchOperator) -> dict[str, Any]:
    """Returns an operator's statements, under names such as "compute" and "law NAME"."""
    if isinstance(operator, TorchOperator):
        kernel = operator.body if place_of(operator.body) else operator
        parts = {"kernel": kernel, "fake function": operator.fake, "reference": operator.reference}
        return {name: function for name, function in parts.items() if function is not None}
    stated = {"rule": operator.rule, **vars(operator.statements)}
    stated |= {f"schedule {name}": function for name, function in operator.schedules.items()}
    stated |= {f"law {law.name}": law.statement for law in operator.laws}
    return {name: function for name, function in stated.items() if function is not None}


def places_of(operator: ops.Operator | TorchOperator) -> dict[str, str]:
    return {name: location(function) for name, function in statements_of(operator).items()}


def place_of(statement: Any) -> tuple[str, int] | None:
    """Returns the file and line where a function is defined, or where an adapter was made."""
    if code := getattr(inspect.unwrap(statement), "__code__", None):
        return code.co_filename, code.co_firstlineno
    return getattr(statement, "made_at", None)


def is_installed(filename: str) -> bool:
    """Whether a file is part of Python, or of an installed package."""
    path = Path(filename)
    is_packaged = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_packaged or filename.startswith("<frozen") or path.is_relative_to(_STANDARD_LIBRARY)


@cache
def is_own(filename: str) -> bool:
    """Whether a file is an author's. The catalogue is written as an author would write it."""
    return is_users(filename) or any(map(Path(filename).is_relative_to, _CATALOGUES))


@cache
def is_users(filename: str) -> bool:
    return not (is_installed(filename) or any(map(Path(filename).is_relative_to, TOOLKIT)))


def shortened(filename: str) -> str:
    return _shortened(filename, os.getcwd())


@cache
def _shortened(filename: str, folder: str) -> str:
    path = Path(filename)
    if path.is_relative_to(_OPS):
        return str(path.relative_to(_OPS.parent))
    return os.path.relpath(path, folder) if path.is_relative_to(folder) else filename
