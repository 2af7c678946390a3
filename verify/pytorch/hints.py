"""The numbers, words and dtypes that a function's code and its refusals mention."""

import inspect
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import CellType, CodeType
from typing import Any

DTYPES = (
    "float32",
    "int64",
    "float64",
    "int32",
    "bool",
    "float16",
    "bfloat16",
    "uint8",
    "int8",
    "int16",
)
"""Those that are always tried, the commonest first. Any other must be mentioned."""
_SPELLINGS = {
    **{name: name for name in (*DTYPES, "complex64", "complex128", "float8_e4m3fn", "float8_e5m2")},
    **{name: name for name in ("uint16", "uint32", "uint64")},
    **{"float": "float32", "double": "float64", "half": "float16", "long": "int64", "int": "int32"},
    **{"byte": "uint8", "char": "int8", "short": "int16", "boolean": "bool", "integer": "int64"},
    **{"complex": "complex64", "complexfloat": "complex64", "integral": "int64"},
}
_MOST_NUMBER, _DEEPEST = 1 << 17, 3
_WORD = re.compile(r"[A-Za-z][\w-]{0,31}")
_DTYPE = re.compile(rf"\b(CPU\w+|b?float\w*|u?int#|{'|'.join(_SPELLINGS)})", re.IGNORECASE)


@dataclass(frozen=True)
class Hints:
    numbers: tuple[int, ...] = ()
    words: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()

    @classmethod
    def of(cls, values: Iterable[Any]) -> "Hints":
        found = list(values)
        texts = [value for value in found if isinstance(value, str)]
        numbers = (x for x in found if type(x) is int and abs(x) <= _MOST_NUMBER)
        words = (text for text in texts if len(text) <= 32 and not re.search(r"\s|^\.", text))
        dtypes = filter(None, (_SPELLINGS.get(text.lower().lstrip(".")) for text in texts))
        return cls(*(tuple(dict.fromkeys(kind)) for kind in (numbers, words, dtypes)))  # type: ignore[arg-type]


def in_message(message: str) -> Hints:
    numbers = map(int, re.findall(r"(?<![A-Za-z_.\d])-?\d+(?!\.\d)", message))
    quoted = re.findall(r"""['"`]([\w -]+)['"`]""", message)
    return Hints.of([*numbers, *quoted * 3, *_WORD.findall(message)])


def template_of(message: str) -> str:
    """Returns what is left of a refusal without the sizes and dtypes of the call."""
    text = re.sub(r"""\[[-\d, ]*\]|\([-\d, ]*\)|-?\d[\d.e-]*|['"][^'" ]*['"]""", "#", message)
    return _DTYPE.sub("#", text)[:160]


def in_code(*functions: Any) -> Hints:
    """Reads their constants and globals, and those of the functions of their modules that they use."""
    return Hints.of(value for function in functions for value in _mentioned(function, _DEEPEST))


def _mentioned(value: Any, depth: int) -> Iterator[Any]:
    if isinstance(value, tuple | list | dict | set | frozenset) and len(value) <= 64:
        items = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
        yield from (found for item in items if depth for found in _mentioned(item, depth - 1))
    elif isinstance(value, CodeType):
        yield from (f".{name}" for name in value.co_names if name in _SPELLINGS.values())
        yield from (found for item in value.co_consts for found in _mentioned(item, depth + 1))
    elif inspect.isfunction(value) and depth:
        code, names = (function := inspect.unwrap(value)).__code__, function.__globals__
        cells = (cell.cell_contents for cell in function.__closure__ or () if cell != CellType())
        used = [code, function.__defaults__, *cells, *map(names.get, code.co_names)]
        for item in used:
            if not inspect.isfunction(item) or item.__module__ == function.__module__:
                yield from _mentioned(item, depth - 1)
    elif type(value).__name__ == "dtype":
        yield "." + str(value).removeprefix("torch.")
    elif type(value) in (int, str):
        yield value
