"""Attributes, bindings and durations, as people type them on a command line."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ...ops.declaration.signature import Signature
from ...shapes import ShapeError
from ...shapes.symbolic.parser import parse_size, parse_sizes

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_BRACKETED = re.compile(r"\[(.*)\]|\((.*)\)", re.DOTALL)
_PERIOD = re.compile(r"(\d*\.?\d+)([a-z]*)")
_UNITS = {1: "s sec second", 60: "m min minute", 3600: "h hr hour", 86400: "d day"}
_SECONDS = {name: length for length, names in _UNITS.items() for name in names.split()}
_QUOTED = re.compile(r"""(['"])(.*)\1""", re.DOTALL)


def parse_attributes(signature: Signature, entries: Sequence[str]) -> dict[str, Any]:
    """Each `name=text`, read in the first way that suits the attribute's kind."""
    found: dict[str, Any] = {}
    for name, text in map(_assignment, entries):
        readings = list(_readings(text))
        found[name] = readings[0]  # if none suits, the signature says why
        for reading in readings if name in signature.attributes else ():
            with suppress(ShapeError):
                signature.attributes[name].kind.parse(reading)
                found[name] = reading
                break
    return found


def parse_bindings(entries: Sequence[str]) -> dict[str, int]:
    parts = (part for entry in entries for part in entry.split(",") if part.strip())
    found = {}
    for name, text in map(_assignment, parts):
        try:
            found[name] = int(text)
        except ValueError:
            raise ShapeError(f"--bind needs an integer for {name!r}, not {text!r}") from None
    return found


def parse_duration(text: str) -> float:
    """In seconds: `90`, `45s`, `10 min`, `1.5h`, `1h30m`."""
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


def _assignment(entry: str) -> tuple[str, str]:
    name, sign, text = entry.partition("=")
    if not sign or not name.strip():
        raise ShapeError(f"expected NAME=VALUE, not {entry!r}")
    return name.strip(), text.strip()


def _readings(text: str) -> Iterator[Any]:
    bracketed = _BRACKETED.fullmatch(text)
    inner = (bracketed[1] or bracketed[2] or "" if bracketed else text).strip().removesuffix(",")
    lists: list[list[Any]] = [[_scalar(each) for each in inner.split(",")] if inner else []]
    with suppress(ShapeError):
        lists.append(list(parse_sizes(inner)))
    scalars = [_scalar(text), text]
    with suppress(ShapeError):
        scalars.append(parse_size(text))
    is_list = bracketed or "," in text or not text
    yield from [*lists, *scalars] if is_list else [*scalars, *lists]


def _scalar(text: str) -> Any:
    text = text.strip()
    for convert in (int, float):
        with suppress(ValueError):
            return convert(text)
    quoted = _QUOTED.fullmatch(text)
    return quoted[2] if quoted else _WORDS.get(text.lower(), text)
