"""Where in an author's own code something happened."""

import inspect
import os
import sysconfig
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import codegen, ops, shapes

_TOOLKIT = [Path(str(part.__file__)).parent for part in (shapes, codegen, ops)]
_NOT_THE_AUTHORS = [*_TOOLKIT, Path(__file__).parent, *map(Path, sysconfig.get_paths().values())]
_CATALOGUES = [_TOOLKIT[-1] / "catalogue", _TOOLKIT[-1] / "onnx"]


def blame(error: BaseException) -> str:
    """An exception in one line, with the last place that the author's code reached."""
    frames = [each for each in traceback.extract_tb(error.__traceback__) if _is_own(each.filename)]
    place = f" ({shortened(frames[-1].filename)}:{frames[-1].lineno})" if frames else ""
    message = " ".join(str(error).split())[:500]
    return f"{type(error).__name__}{': ' * bool(message)}{message}{place}"


def location(function: Callable[..., Any]) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return "" if code is None else f"{shortened(code.co_filename)}:{code.co_firstlineno}"


def _is_own(filename: str) -> bool:
    parents = Path(filename).parents
    is_catalogue = any(each in parents for each in _CATALOGUES)
    return is_catalogue or not any(each in parents for each in _NOT_THE_AUTHORS)


def shortened(filename: str) -> str:
    path = Path(filename)
    if path.is_relative_to(_TOOLKIT[-1]):
        return str(path.relative_to(_TOOLKIT[-1].parent))
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else filename
