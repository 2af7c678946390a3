"""Importing a module that asks for a GPU, on a machine that has none. It imports no framework."""

import builtins
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

from ..exploration.monitor import is_library

NEED_A_GPU: set[str] = set()
"""The names of the modules that were loaded along with such an answer."""


@contextmanager
def gpu_for_imports() -> Iterator[None]:
    """From the first `import triton` of an author's, what would fail without a GPU is answered."""
    real, before = builtins.__import__, set(sys.modules)

    def importing(name: str, names: Any = None, *rest: Any, **options: Any) -> Any:
        module, frame = real(name, names, *rest, **options), sys._getframe(1)
        is_authors = not is_library(frame.f_globals.get("__name__"), frame.f_code.co_filename)
        if name.partition(".")[0] == "triton" and is_authors and builtins.__import__ is importing:
            builtins.__import__ = real
            if find_spec("torch"):
                from .top_level import answering

                stack.enter_context(answering(before))
        return module

    with ExitStack() as stack:
        stack.callback(setattr, builtins, "__import__", real)
        builtins.__import__ = importing  # type: ignore[assignment]
        yield
