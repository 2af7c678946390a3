"""Digests of all that a result depends on: the toolkit, and the code and data of an operator."""

import dis
import io
import pickle
import sys
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

from ...ops import Operator
from ...ops.declaration.operator import declared
from ..sources.blame import TOOLKIT, is_installed

_VERSIONED = {"shapeproof", "numpy", "sympy"}
_PURE = {
    *("__future__", "abc", "bisect", "builtins", "cmath", "collections", "contextlib", "copy"),
    *("copyreg", "dataclasses", "decimal", "enum", "fractions", "functools", "heapq", "itertools"),
    *("math", "numbers", "operator", "re", "string", "struct", "types", "typing", "reprlib"),
}
"""The parts of the standard library that read nothing from outside."""
_READERS = {
    "open",
    "eval",
    "exec",
    "globals",
    "__import__",
    "load",
    "loadtxt",
    "genfromtxt",
    "fromfile",
    "memmap",
}


class _Opaque(Exception):
    """The operator depends on something that cannot be digested, such as a file that it reads."""


@cache
def toolkit_digest() -> str:
    digest = sha256()
    for path in (each for part in TOOLKIT for each in sorted(part.rglob("*.py"))):
        digest.update(sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def fingerprint(operator: Operator) -> str | None:
    """It follows every function, class and value that the operator names. None if it cannot."""
    stream = io.BytesIO()
    walker = _Walker(stream)
    try:
        walker.dump(operator)
        while walker.named:
            walker.dump(walker.named.pop(0))
    except Exception:  # whatever pickle cannot see into may have changed
        return None
    return sha256(stream.getvalue()).hexdigest()


class _Walker(pickle.Pickler):
    """Pickles users' code by content, where pickle itself would write only its name."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.named: list[Operator] = []
        """The operators that a string stands for, as in `ops.run("other")`."""
        self._names: set[str] = set()

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str and value in declared and value not in self._names:
            self._names.add(value)
            self.named.append(declared[value][-1])
        # A set's order changes from one process to the next.
        return sorted(value, key=repr) if type(value) in (set, frozenset) else None

    def reducer_override(self, value: Any) -> Any:
        # As the third entry the contents come after the object is noted, so cycles end.
        contents = NotImplemented if value is tuple else _contents(value)
        return contents if contents is NotImplemented else (tuple, (), [contents])


def _contents(value: Any) -> Any:
    if isinstance(value, Operator) and value.statements.kernel is not None:
        raise _Opaque
    if isinstance(value, FunctionType):
        cells = [each.cell_contents for each in value.__closure__ or ()]
        given = cells, value.__defaults__, value.__kwdefaults__, vars(value)
        if (stamp := _stamp(value.__globals__.get("__name__"))) is not None:
            return stamp, value.__qualname__, value.__code__.co_firstlineno, given
        names = sorted(set(_names(value.__code__)) & value.__globals__.keys())
        return value.__code__, given, [(name, value.__globals__[name]) for name in names]
    if isinstance(value, CodeType):
        shape = value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_exceptiontable
        place = value.co_filename, value.co_firstlineno
        return value.co_code, value.co_consts, value.co_names, value.co_varnames, shape, place
    if isinstance(value, ModuleType):
        return _stamp(value.__name__) or _members(value)
    if isinstance(value, type):
        stamp = _stamp(value.__module__)
        return (stamp, value.__qualname__) if stamp else (value.__bases__, _members(value))
    if isinstance(value, property):
        return value.fget
    if isinstance(value, MappingProxyType):
        return dict(value)
    if isinstance(value, staticmethod | classmethod):
        return value.__func__
    if callable(value) and hasattr(value, "__wrapped__"):
        return value.__wrapped__
    if callable(value) and isinstance(owner := getattr(value, "__module__", None), str):
        _stamp(owner.removeprefix("_"))  # a function of an extension may read what it likes
    return NotImplemented


def _members(holder: Any) -> dict[str, Any]:
    machinery = {"__dict__", "__weakref__", "__builtins__", "__spec__", "__loader__", "_abc_impl"}
    machinery |= {"__dataclass_fields__", "__dataclass_params__", "__annotations__"}
    return {name: each for name, each in vars(holder).items() if name not in machinery}


def _names(code: CodeType) -> Iterator[str]:
    imports = (each.argval for each in dis.get_instructions(code) if each.opname == "IMPORT_NAME")
    if _READERS.intersection(code.co_names) or any(
        _stamp(x) != x.partition(".")[0] for x in imports
    ):
        raise _Opaque
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()


def _stamp(module: str | None) -> str | None:
    """What identifies the present content of a library's module. None for a user's own."""
    package = (module or "").partition(".")[0]
    if package in _VERSIONED or package in _PURE:
        return package
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    if file is not None and file.endswith(".py") and not is_installed(file):
        return None
    if file is None or package in sys.stdlib_module_names:
        raise _Opaque
    return _digest_of_package(package)


@cache
def _digest_of_package(package: str) -> str:
    module = sys.modules[package]
    folders = map(Path, getattr(module, "__path__", []))
    files = [x for each in folders for x in sorted(each.rglob("*.[ps][yo]"))] or [
        Path(str(module.__file__))
    ]
    stamps = [(str(each), each.stat().st_ctime_ns) for each in files]
    return sha256(repr(stamps).encode()).hexdigest()
