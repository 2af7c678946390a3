"""Whether a function may launch a Triton kernel, from what its code names. Nothing is run."""

import dis
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib.util import find_spec, resolve_name
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from ..exploration.monitor import is_library

_MOST_OBJECTS = 50_000


def may_launch(function: Any) -> bool:
    """It is true if a kernel can be reached, or a module that the call would import first."""
    kernels = getattr(sys.modules.get("triton.runtime.jit"), "KernelInterface", ())
    seen: dict[int, Any] = {}
    waiting: list[tuple[Any, frozenset[str]]] = [(function, frozenset())]
    for value, names in waiting:
        if value is _UNSEEN or issubclass(type(value), kernels) or len(seen) > _MOST_OBJECTS:
            return True
        key = hash((id(value), names)) if type(value) is ModuleType else id(value)
        if key not in seen:
            seen[key] = value
            if type(value) is FunctionType:
                names = frozenset(name for code in _codes(value.__code__) for name in code.co_names)
            waiting += ((part, names) for part in _parts(value, names))
    return False


_UNSEEN = object()


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _parts(value: Any, names: frozenset[str]) -> Iterator[Any]:
    """Yields what code with these names could get from a value. No attribute is computed."""
    kind = type(value)
    if kind is FunctionType:
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # the cell is empty
                yield cell.cell_contents
        if not is_library(value.__globals__.get("__name__"), value.__code__.co_filename):
            yield from (value.__globals__[name] for name in names if name in value.__globals__)
            yield from (value.__defaults__, value.__kwdefaults__, *_imports(value))
            yield from _custom_ops(names) if "ops" in names else ()
    elif kind in (MethodType, staticmethod, classmethod):
        yield from (value.__func__, getattr(value, "__self__", None))
    elif kind is partial:
        yield from (value.func, value.args, value.keywords)
    elif kind is property:
        yield value.fget
    elif issubclass(kind, dict | list | tuple | set | frozenset):
        yield from value.values() if isinstance(value, dict) else value
    elif kind is ModuleType:
        if not is_library(value.__name__, vars(value).get("__file__") or "<frozen "):
            is_dynamic = "getattr" in names
            yield from (x for name, x in vars(value).items() if is_dynamic or name in names)
    elif issubclass(kind, type):
        own = (base for base in value.__mro__ if not _is_librarys(base))
        yield from (member for base in own for member in vars(base).values())
    elif kind.__module__ == "torch._ops":
        yield from _custom_ops(frozenset([vars(value).get("__name__", "").partition(".")[0]]))
    else:
        with suppress(AttributeError):
            yield from (object.__getattribute__(value, "__dict__"), kind)


def _is_librarys(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    return is_library(kind.__module__, getattr(module, "__file__", None) or "<frozen ")


def _custom_ops(names: frozenset[str]) -> Iterator[Any]:
    definitions = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {})
    for name, definition in definitions.items():
        if name.partition("::")[2] in names:
            yield from (definition._init_fn, definition._backend_fns)


def _imports(function: FunctionType) -> Iterator[Any]:
    """Yields the modules that a function's body imports."""
    for code in _codes(function.__code__):
        steps = list(dis.get_instructions(code))
        for level, step in zip(steps, steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                dots = "." * level.argval if isinstance(level.argval, int) else ""
                name = resolve_name(dots + step.argval, function.__globals__.get("__package__"))
                package = name.partition(".")[0]
                if name in sys.modules and package != "triton":
                    yield sys.modules[name]
                elif package == "triton" or not is_library(name, "<frozen "):
                    yield _UNSEEN if package in sys.modules or find_spec(package) else None
