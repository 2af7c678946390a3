"""Records as strict JSON values, and back."""

import math
import reprlib
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

Record = TypeVar("Record")

_NAMES = {
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}
_annotations = cache(get_type_hints)


def as_json(value: Any) -> Any:
    """A number that JSON lacks is tagged: `{"float": "nan"}`, `{"complex": "1j"}`."""
    if is_dataclass(value):
        names = [*getattr(value, "derived", ()), *(field.name for field in fields(value))]
        return {name: as_json(getattr(value, name)) for name in names}
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, complex):
        return {"complex": str(value)}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    return value


def from_json(record: type[Record], document: Any) -> Record:
    """Undoes `as_json`, as in `from_json(Check, document)`. Tuples come back as lists.

    Keys that the record lacks are ignored. Any other misfit is a ValueError that says where.
    """
    try:
        found: Record = _decode(record, document, record.__name__)
    except RecursionError:
        raise ValueError(f"{record.__name__} is nested too deeply") from None
    return found


def _decode(annotation: Any, value: Any, place: str) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is Any:
        return _untag(value, place)
    if origin is UnionType:
        (present,) = set(arguments) - {NoneType}
        return None if value is None else _decode(present, value, place)
    if origin is Literal:
        if value not in arguments:
            raise _misfit(place, f"one of {', '.join(arguments)}", value)
        return value
    expected = dict if is_dataclass(annotation) else origin or annotation
    if type(value) is not expected and (type(value), expected) != (int, float):
        raise _misfit(place, _NAMES[expected], value)
    if origin is list:
        return [_decode(arguments[0], item, f"{place}[{at}]") for at, item in enumerate(value)]
    if origin is dict:
        return {
            key: _decode(arguments[1], item, f"{place}[{key!r}]") for key, item in value.items()
        }
    return _record(annotation, value, place) if is_dataclass(annotation) else value


def _record(record: Any, entries: dict[str, Any], place: str) -> Any:
    found = {}
    for field in fields(record):
        if field.name in entries:
            annotation = _annotations(record)[field.name]
            found[field.name] = _decode(annotation, entries[field.name], f"{place}.{field.name}")
        elif field.default is MISSING and field.default_factory is MISSING:
            raise ValueError(f"{place} has no {field.name!r}")
    return record(**found)


def _untag(value: Any, place: str) -> Any:
    try:
        match value:
            case {"float": str(text)}:
                return float(text)
            case {"complex": str(text)}:
                return complex(text)
    except ValueError:
        raise _misfit(place, "a number", value) from None
    if isinstance(value, dict):
        return {key: _untag(item, place) for key, item in value.items()}
    return [_untag(item, place) for item in value] if isinstance(value, list) else value


def _misfit(place: str, expected: str, value: Any) -> ValueError:
    return ValueError(f"{place} must be {expected}, not {reprlib.repr(value)}")
