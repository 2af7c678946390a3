"""Attributes that are numbers: arguments of the kernel, and symbols to the prover."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from itertools import product
from math import inf, nan, nextafter
from numbers import Real as RealNumber
from typing import Any

from ...codegen import Value, constant, ir
from ...shapes import ShapeError, Size, require
from ...shapes.limits import INT64_MAX, INT64_MIN
from ...shapes.rules.axes import Hidden, RankNeeded
from ...shapes.rules.recording import current
from ...shapes.symbolic.convert import as_expression
from ...shapes.symbolic.nodes import Expr
from .kinds import Change, Kind, Pick, Site, as_list

_SMALL = (1, 2, 0, 3, 1, 2, 4, 5, -1, -2, 3, 7, -3, -1, -5, 9, -9, 2, 1, 0)
_EXTREME = (INT64_MAX, INT64_MIN, INT64_MAX - 1, -INT64_MAX, 2**31, -(2**31) - 1, 2**32 + 1, 40)


def parse_integer(value: Any) -> int | Expr:
    size = Size(value if type(value) in (int, Size) else as_expression(value))
    if isinstance(size.value, int) and not INT64_MIN <= size.value <= INT64_MAX:
        raise ShapeError(f"{size} does not fit int64")
    return size.value


@dataclass(frozen=True)
class Integer(Kind):
    """An int64 from `low` to `high`, both included. The rule sees a `Size`."""

    low: int | None = None
    high: int | None = None
    codes: Sequence[int] = ()
    """Values with a meaning of their own, such as -1. They are structure, and stay plain ints."""

    def parse(self, value: Any) -> Any:
        return parse_integer(value)

    def resolve(self, value: Any, name: str, site: Site) -> Any:
        return self._resolve_number(value, name)

    def map_numbers(self, value: Any, name: str, change: Change) -> Any:
        return value if self._is_code(value) else change(name, value)

    def structures(self, site: Site) -> Iterable[Any]:
        return [self._ordinary(), *self.codes]

    def draw(self, site: Site, pick: Pick) -> Any:
        return self._draw_number(site, pick)

    def mode(self, value: Any) -> str | None:
        return None if not self.codes else str(value) if self._is_code(value) else "<a number>"

    def describe(self) -> str:
        return f"int{self._range()}"

    def _is_code(self, value: Any) -> bool:
        return isinstance(value, int) and value in self.codes

    def _resolve_number(self, value: Any, name: str) -> Size | int:
        if self._is_code(value):
            return int(value)
        size = Size(value)
        if self.low is not None or self.high is not None:
            above = size >= (INT64_MIN if self.low is None else self.low)
            inside = above if self.high is None else above & (size <= self.high)
            require(inside, f"{name} must be{self._range()}, not {{value}}", value=size)
        return size

    def _range(self) -> str:
        ends = _describe_range(self.low, self.high)
        return (
            f"{ends} or one of {', '.join(map(str, self.codes))}" if self.codes and ends else ends
        )

    def _allows(self, value: int) -> bool:
        is_above = self.low is None or value >= self.low
        return is_above and (self.high is None or value <= self.high) and value not in self.codes

    def _ordinary(self) -> int:
        return next(filter(self._allows, (*_SMALL, self.low or 0, self.high or 0, *_EXTREME)))

    def _draw_number(self, site: Site, pick: Pick) -> int:
        if len(self.codes) > 0 and pick([False, True]):
            return pick(self.codes)
        ends = [end for end in (self.low, self.high) if end is not None]
        pool = [*pick([_SMALL] * 11 + [_EXTREME]), *ends]
        if site.wide and pick([False, False, True]):
            return pick([*pool, *(end + step for end in ends for step in (-1, 1))])
        return pick(list(filter(self._allows, pool)) or [self._ordinary()])


@dataclass(frozen=True)
class Integers(Integer):
    """A list of `Integer`s. Its length is structure. The rule sees a tuple."""

    lengths: Callable[[Site], Sequence[int]] | None = None
    """The lengths that it must have one of, given the rest of the call."""
    follows: str | None = None
    """Unordered axes that it has an entry for each of. The rule sees both in the axes' order."""

    def parse(self, value: Any) -> Any:
        return tuple(map(parse_integer, as_list(value)))

    def resolve(self, value: Any, name: str, site: Site) -> Any:
        if self.lengths is not None:
            allowed = sorted(set(self.lengths(site)))
            message = f"the length of {name} must be one of {{allowed}}, not {{length}}"
            require(len(value) in allowed, message, allowed=allowed, length=len(value))
        entries = tuple(self._resolve_number(entry, f"each entry of {name}") for entry in value)
        if site.hidden and (self.codes or self.lengths or self.follows):
            raise RankNeeded
        if self.follows and len(axes := site.attrs[self.follows] or ()) == len(entries):
            by_axis = {axis % site.rank(): entry for axis, entry in zip(axes, entries, strict=True)}
            return tuple(by_axis[axis] for axis in sorted(by_axis))
        return Hidden(entries) if site.hidden else entries

    def map_numbers(self, value: Any, name: str, change: Change) -> Any:
        map_entry = super().map_numbers
        return tuple(map_entry(entry, f"{name}[{at}]", change) for at, entry in enumerate(value))

    def structures(self, site: Site) -> Iterable[Any]:
        entries = list(super().structures(site))
        for length in self._lengths(site):
            yield from product(entries, repeat=length)

    def draw(self, site: Site, pick: Pick) -> Any:
        lengths = self._lengths(site) or [0]
        length = pick([*lengths, *lengths[1:], *[lengths[-1]] * (self.lengths is not None)])
        return self.draw_length(length, site, pick)

    def draw_length(self, length: int, site: Site, pick: Pick) -> tuple[int, ...]:
        return tuple(self._draw_number(site, pick) for _ in range(length))

    def mode(self, value: Any) -> str | None:
        return "<a list that is not empty>" if value else None

    def of_length(self, length: int) -> tuple[int, ...]:
        return (self._ordinary(),) * length

    def describe(self) -> str:
        return f"list of {super().describe()}"

    def _lengths(self, site: Site) -> Sequence[int]:
        if self.lengths is None:
            return range(2 if site.hidden else site.bound + 1)
        allowed = sorted(set(self.lengths(site)))
        return range(max(allowed, default=0) + 2) if site.wide else allowed


@dataclass(frozen=True)
class Real(Kind):
    """A float64, which cannot affect a shape. The compute sees a `Value`."""

    examples: Sequence[float] = (1.0, 0.0, -2.0, 0.5, 3.0, -1.5)
    """What the fuzzer tries, besides the ends and the middle of a range."""
    _: KW_ONLY
    low: float | None = None
    high: float | None = None
    """Both ends are included. An attribute that has either cannot be NaN."""

    def __post_init__(self) -> None:
        if not self.valid_examples:
            raise ValueError(f"no float is{_describe_range(self.low, self.high)}")

    def parse(self, value: Any) -> Any:
        if isinstance(value, Value | ir.Named):
            term = value.term if isinstance(value, Value) else value
            return float(term.value) if isinstance(term, ir.Constant) else term
        if isinstance(value, RealNumber | str) and not isinstance(value, bool):
            with suppress(ValueError, OverflowError):
                return float(value)
        raise ShapeError(f"expected a float, got {value!r}")

    def resolve(self, value: Any, name: str, site: Site) -> Any:
        is_number = isinstance(value, float)
        if described := _describe_range(self.low, self.high):
            message = f"{name} must be{described}, not {{value}}"
            require(not is_number or self._allows(value), message, value=value)
            if not is_number and (recording := current()):
                low = -inf if self.low is None else self.low
                recording.float_ranges.append((value, low, inf if self.high is None else self.high))
        return constant(value, ir.REAL) if is_number else Value(value)

    def map_numbers(self, value: Any, name: str, change: Change) -> Any:
        return change(name, value)

    def structures(self, site: Site) -> Iterable[Any]:
        return self.valid_examples[:1]

    def draw(self, site: Site, pick: Pick) -> Any:
        ends = ((self.low, -inf), (self.high, inf))
        beyond = [nextafter(end, way) for end, way in ends if end is not None]
        if beyond and site.wide and pick([False, False, True]):
            return pick([*beyond, nan])
        return pick(self.valid_examples)

    def describe(self) -> str:
        return f"float{_describe_range(self.low, self.high)}"

    def _allows(self, value: float) -> bool:
        return (self.low is None or value >= self.low) and (self.high is None or value <= self.high)

    @property
    def valid_examples(self) -> list[float]:
        ends = [end for end in (self.low, self.high) if end is not None]
        inside = [sum(ends) / 2] if len(ends) > 1 else [x + y for x in ends for y in (-0.75, 0.75)]
        return [
            float(number) for number in (*self.examples, *inside, *ends) if self._allows(number)
        ]


def _describe_range(low: float | None, high: float | None) -> str:
    ends = [f" {sign} {end}" for sign, end in ((">=", low), ("<=", high)) if end is not None]
    return " and".join(ends)
