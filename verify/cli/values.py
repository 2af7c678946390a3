"""Types, attributes, bindings and durations, as people type them on a command line."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

from ...ops.declaration.kinds import Kind
from ...ops.declaration.signature import Signature
from ...shapes import ShapeError
from ...shapes.symbolic.parser import parse_size, parse_sizes

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_BRACKETED = re.compile(r"\[(.*)\]|\((.*)\)", re.DOTALL)
_PERIOD = re.compile(r"(\d*\.?\d+)([a-z]*)")
_UNITS = {1: "s sec second", 60: "m min minute", 3600: "h hr hour", 86400: "d day"}
_SECONDS = {name: length for length, names in _UNITS.items() for name in names.split()}
_QUOTED = re.compile(r"""(['"])([^'"]*)\1""")
_SPACED = re.compile(r"-?\w+(\s+(?!if\b)-?\w+)+")
# What a word processor or a web page makes of `-`, `*` and quotes.
_TYPESET = str.maketrans("\u2212\u2013\u00d7\u2018\u2019\u201c\u201d", "--*''\"\"")


def split_types(words: Sequence[str]) -> list[str]:
    """The shell cuts a type that is not quoted at each space, so they are cut again at `]`."""
    pieces = re.split(r"""(?<=\])['",\s]*""", " ".join(words).translate(_TYPESET))
    types = [piece.strip(" '\"") for piece in pieces if piece]
    if stray := next((text for text in types if re.match(r"\w+\s*=", text)), None):
        raise ShapeError(f"{stray!r} is no type; write --attr before an attribute")
    return types


def parse_attributes(signature: Signature, entries: Sequence[str]) -> dict[str, Any]:
    """Reads each `name=text` in the first way that suits the attribute's kind."""
    found: dict[str, Any] = {}
    for name, text in _assignments(entries).items():
        readings = _readings(text)
        if name in signature.attributes:
            suits = partial(_suits, signature.attributes[name].kind)
            # If none suits, the signature says why: of a list, if it takes lists.
            lists = [reading for reading in readings if isinstance(reading, list) and suits([])]
            readings = [*filter(suits, readings), *lists, *readings]
        found[name] = readings[0]
    return found


def parse_bindings(entries: Sequence[str]) -> dict[str, int]:
    parts = (part for entry in entries for part in entry.split(",") if part.strip())
    found = {}
    for name, text in _assignments(parts).items():
        try:
            found[name] = int(text)
        except ValueError:
            raise ShapeError(f"--bind needs an integer for {name!r}, not {text!r}") from None
    return found


def parse_model_bindings(entries: Sequence[str]) -> dict[str, Any]:
    """Reads sizes, and the values of inputs: `N=1,flag=true,shape=[2, -1]`."""
    pieces = (re.split(r",(?=[^,]*=)", entry) for entry in entries)
    found = {}
    for name, text in _assignments(x.strip(" ,") for x in chain(*pieces) if x.strip(" ,")).items():
        try:
            found[name] = _scalar(text) if "[" not in text else json.loads(text.lower())
        except (ValueError, RecursionError):
            found[name] = None
        if not isinstance(found[name], int | float | list):
            raise ShapeError(f"--bind needs a number or a [list] for {name!r}, not {text!r}")
    return found


def parse_duration(text: str) -> float:
    """Returns the seconds in `90`, `45s`, `10 min`, `1.5h`, `1h30m`."""
    parts = _PERIOD.findall(compact := "".join(text.lower().split())[:100])
    units = [_SECONDS.get(unit.removesuffix("s") or "s") for _, unit in parts]
    if (
        not parts
        or "".join(map("".join, parts)) != compact
        or None in units
        or compact.endswith("ms")
    ):
        raise ValueError(f"--time needs a duration such as 90s, 10m or 1h30m, not {text!r}")
    return sum(float(count) * (unit or 0) for (count, _), unit in zip(parts, units, strict=True))


def _assignments(entries: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for entry in entries:
        name, sign, text = (part.strip() for part in entry.partition("="))
        if not sign or not name:
            raise ShapeError(f"expected NAME=VALUE, not {entry!r}")
        if found.setdefault(name, text := text.translate(_TYPESET)) != text:
            raise ShapeError(f"{name} is given twice: as {found[name]!r}, and as {text!r}")
    return found


def _suits(kind: Kind, value: Any) -> bool:
    try:
        kind.parse(value)
    except ShapeError:
        return False
    return True


def _readings(text: str) -> list[Any]:
    if quoted := _QUOTED.fullmatch(text):
        return [quoted[2], *_readings(quoted[2].strip())]
    bracketed = _BRACKETED.fullmatch(text)
    inner = (bracketed[1] or bracketed[2] or "" if bracketed else text).strip().removesuffix(",")
    if _SPACED.fullmatch(inner):  # `[0 -1]` is how NumPy prints a list, and no subtraction
        inner = ",".join(inner.split())
    lists: list[list[Any]] = [[_scalar(part) for part in inner.split(",")] if inner else []]
    with suppress(ShapeError):
        lists.append(list(parse_sizes(inner)))
    scalars = [_scalar(text), text]
    with suppress(ShapeError):
        scalars.append(parse_size(text))
    is_list = bracketed or "," in inner or text.endswith(",") or not text
    return [*lists, *scalars] if is_list else [*scalars, *lists]


def _scalar(text: str) -> Any:
    text = text.strip()
    for convert in (int, float):
        with suppress(ValueError):
            return convert(text)
    quoted = _QUOTED.fullmatch(text)
    return quoted[2] if quoted else _WORDS.get(text.lower(), text)
