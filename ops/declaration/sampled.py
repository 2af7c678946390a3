"""Attributes with too many values to enumerate, which the prover and the fuzzer only sample."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real as RealNumber
from typing import Any

from ...shapes import ShapeError
from .kinds import Kind, Site, as_list


@dataclass(frozen=True)
class Text(Kind):
    """Any string. Where only a few are valid, a `Literal` says so, and is proved for all."""

    examples: Sequence[str] = ("", "text")

    def __post_init__(self) -> None:
        object.__setattr__(self, "examples", tuple(self.examples))

    def parse(self, value: Any) -> Any:
        if not isinstance(value, str):
            raise ShapeError(f"expected a string, got {value!r}")
        return str(value)

    def structures(self, site: Site) -> Iterable[Any]:
        return self.examples

    def limit(self, bound: int) -> str:
        return f"the strings {', '.join(map(repr, self.examples))}"

    def describe(self) -> str:
        return "string"


@dataclass(frozen=True)
class ListOf(Kind):
    """A list of `float`, `str` or `int`. The rule sees a tuple of plain values, not symbols."""

    entry: type
    examples: Sequence[Sequence[Any]] = ()
    """The lists to try. By default there is one of each length: 1, 2, 3 and so on."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "examples", tuple(map(self.parse, self.examples)))

    def parse(self, value: Any) -> Any:
        entries = as_list(value)
        for entry in entries:
            is_number = isinstance(entry, RealNumber) and (self.entry is float or entry % 1 == 0)
            if not (isinstance(entry, str) if self.entry is str else is_number):
                raise ShapeError(f"expected a {self.describe()}, got the entry {entry!r}")
        return tuple(map(self.entry, entries))

    def structures(self, site: Site) -> Iterable[Any]:
        longest = tuple(self.entry(number + 1) for number in range(site.bound))
        return self.examples or [longest[:length] for length in range(site.bound + 1)]

    def limit(self, bound: int) -> str:
        return "sample lists" if self.examples else f"a sample list of each length <= {bound}"

    def describe(self) -> str:
        return f"list of {'string' if self.entry is str else self.entry.__name__}"
