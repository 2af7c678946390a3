"""The schedulers' two notations for cutting axes into digits and rearranging those.

Their numbers may be symbolic, so that one proof covers all of them.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from .errors import ShapeError
from .limits import INT64_MAX, MAX_RANK, MAX_TEXT_LENGTH
from .rules.size import Size, SizeLike

Renumber = Callable[[int, SizeLike], SizeLike]

_NAME = "[A-Za-z_][A-Za-z_0-9]*"
_TERM = re.compile(rf"({_NAME})(?://([0-9]+))?(?:%([0-9]+))?(?:\*([0-9]+))?")


@dataclass(frozen=True)
class NamedLayout:
    """A size and a name for each dimension, as in `4ry6co`."""

    sizes: tuple[SizeLike, ...]
    names: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "NamedLayout":
        _check_length(text)
        if not re.fullmatch(rf"([0-9]+[A-Za-z_]+){{1,{MAX_RANK}}}", text):
            raise ShapeError(
                f"{text[:80]!r} is not 1 to {MAX_RANK} pairs of a size and a name, as in 4ry6co"
            )
        sizes = (_number(digits, 1) for digits in re.findall("[0-9]+", text))
        return cls(tuple(sizes), tuple(re.findall("[A-Za-z_]+", text)))

    def dimensions(self, name: str) -> list[int]:
        """Returns those that bear a name, most significant first."""
        return [axis for axis, own in enumerate(self.names) if own == name]

    def map_factors(self, change: Renumber) -> "NamedLayout":
        return NamedLayout(tuple(map(change, count(), self.sizes)), self.names)

    def ranges(self) -> Iterator[tuple[SizeLike, int]]:
        """Yields each number, with the least that it may be."""
        return ((size, 1) for size in self.sizes)

    def __str__(self) -> str:
        return "".join(f"{size}{name}" for size, name in zip(self.sizes, self.names, strict=True))


class Digit(NamedTuple):
    """`variable // divisor % modulus * scale`, with None for a part that is left out."""

    variable: str
    divisor: SizeLike | None = None
    modulus: SizeLike | None = None
    scale: SizeLike | None = None

    @property
    def place(self) -> Size:
        """What one step of this digit is worth in its variable."""
        return Size(1 if self.divisor is None else self.divisor)

    def __str__(self) -> str:
        parts = zip(("//", "%", "*"), self[1:], strict=True)
        return self.variable + "".join(f" {sign} {n}" for sign, n in parts if n is not None)


_LEAST = (2, 2, 0)  # of a divisor, a modulus and a scale


@dataclass(frozen=True)
class IndexMap:
    """`n, c -> c // 4, n * 4 + c % 4`: a variable for each input axis, a sum for each output's."""

    variables: tuple[str, ...]
    sums: tuple[tuple[Digit, ...], ...]

    @classmethod
    def parse(cls, text: str) -> "IndexMap":
        _check_length(text)
        left, arrow, right = "".join(text.split()).partition("->")
        variables = tuple(left.split(","))
        if not arrow or not all(re.fullmatch(_NAME, name) for name in variables):
            raise ShapeError(f"{text[:80]!r} does not start with variables and an arrow: i, j ->")
        if len(set(variables)) < len(variables):
            raise ShapeError(f"the variables {left[:80]} are not distinct")
        terms = [total.split("+") for total in right.split(",")]
        if sum(map(len, terms)) > MAX_RANK:
            raise ShapeError(f"it has more than {MAX_RANK} pieces")
        sums = tuple(tuple(_piece(term, variables) for term in total) for total in terms)
        for *leading, last in sums:
            if last.scale is not None or any(piece.scale is None for piece in leading):
                raise ShapeError("each piece of a sum must have a multiplier, except the last")
        return cls(variables, sums)

    @property
    def pieces(self) -> list[Digit]:
        return [piece for pieces in self.sums for piece in pieces]

    def map_factors(self, change: Renumber) -> "IndexMap":
        serial = count()

        def changed(piece: Digit) -> Digit:
            numbers = (None if x is None else change(next(serial), x) for x in piece[1:])
            return Digit(piece.variable, *numbers)

        return IndexMap(self.variables, tuple(tuple(map(changed, pieces)) for pieces in self.sums))

    def ranges(self) -> Iterator[tuple[SizeLike, int]]:
        """Yields each number, with the least that it may be."""
        pairs = (pair for piece in self.pieces for pair in zip(piece[1:], _LEAST, strict=True))
        return ((number, least) for number, least in pairs if number is not None)

    def __str__(self) -> str:
        sums = (" + ".join(map(str, pieces)) for pieces in self.sums)
        return f"{', '.join(self.variables)} -> {', '.join(sums)}"


def _piece(term: str, variables: tuple[str, ...]) -> Digit:
    match = _TERM.fullmatch(term)
    if match is None:
        raise ShapeError(f"{term[:80]!r} is not `v // a % m * k`, or that with parts left out")
    if match[1] not in variables:
        raise ShapeError(f"{match[1][:80]} is not one of the variables")
    parts = zip(match.groups()[1:], _LEAST, strict=True)
    return Digit(match[1], *(None if text is None else _number(text, low) for text, low in parts))


def _number(digits: str, least: int) -> int:
    if len(digits) > len(str(INT64_MAX)) or not least <= int(digits) <= INT64_MAX:
        raise ShapeError(f"the number {digits[:80]} must be >= {least} and fit int64")
    return int(digits)


def _check_length(text: str) -> None:
    if len(text) > MAX_TEXT_LENGTH:
        raise ShapeError(f"it has {len(text)} characters; the limit is {MAX_TEXT_LENGTH}")
