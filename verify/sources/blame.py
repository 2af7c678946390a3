"""Where in an author's own code something happened."""

import inspect
import os
import sysconfig
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from ... import codegen, ops, shapes

_OPS = Path(ops.__file__).parent
TOOLKIT = [
    *(Path(str(x.__file__)).parent for x in (shapes, codegen)),
    _OPS,
    Path(__file__).parents[1],
]
"""The folders of the code that a verdict depends on."""
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_CATALOGUES = [_OPS / "catalogue", _OPS / "onnx"]


def blame(error: BaseException) -> str:
    """An exception in one line, with the last place that the author's code reached."""
    frames = ((x.f_code.co_filename, line) for x, line in traceback.walk_tb(error.__traceback__))
    own = [(file, line) for file, line in frames if is_own(file)]
    place = f" ({shortened(own[-1][0])}:{own[-1][1]})" if own else ""
    message = " ".join(str(error).split())[:500]
    return f"{type(error).__name__}{': ' * bool(message)}{message}{place}"


def location(function: Callable[..., Any]) -> str:
    found = place_of(function)
    return "" if found is None else f"{shortened(found[0])}:{found[1]}"


def place_of(statement: Any) -> tuple[str, int] | None:
    """The file and line where a function is defined, or where a kernel's adapter was made."""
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
    parents = Path(filename).parents
    is_catalogue = any(each in parents for each in _CATALOGUES)
    return is_catalogue or not (is_installed(filename) or any(x in parents for x in TOOLKIT))


def shortened(filename: str) -> str:
    path = Path(filename)
    if path.is_relative_to(_OPS):
        return str(path.relative_to(_OPS.parent))
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else filename
