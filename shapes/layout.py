"""Layout strings such as `NCHW16c`: which logical axis each dimension holds."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .errors import ShapeError
from .limits import INT64_MAX, MAX_RANK
from .rules.size import Size, SizeLike, product


class Token(NamedTuple):
    """One dimension: a primal axis, or with a factor, one of its sub-axes."""

    letter: str
    factor: SizeLike | None = None

    def __str__(self) -> str:
        return self.letter if self.factor is None else f"{self.factor}{self.letter.lower()}"


@dataclass(frozen=True)
class Layout:
    """A parsed layout. Its factors may be symbolic, so one proof covers all of them."""

    tokens: tuple[Token, ...]

    @classmethod
    def parse(cls, text: str) -> "Layout":
        if not re.fullmatch(rf"([A-Z]|[0-9]{{1,19}}[a-z]){{1,{MAX_RANK}}}", text):
            raise ShapeError(
                f"{text[:80]!r} is no layout: one has 1 to {MAX_RANK} axes, each a capital "
                "or a factor with a small letter, as in NCHW16c"
            )
        pairs = re.findall(r"([0-9]*)([A-Za-z])", text)
        layout = cls(tuple(Token(name.upper(), int(n) if n else None) for n, name in pairs))
        for token in layout.tokens:
            if layout.letters.count(token.letter) != 1:
                raise ShapeError(f"the layout {text} must have the axis {token.letter} just once")
            if token.factor is not None and not 1 <= token.factor <= INT64_MAX:
                raise ShapeError(f"the factors of the layout {text} must be >= 1 and fit int64")
        return layout

    @property
    def letters(self) -> list[str]:
        """The primal axes, in order."""
        return [token.letter for token in self.tokens if token.factor is None]

    def primal(self, letter: str) -> int:
        """Returns the dimension that holds a primal axis."""
        spelled = [token.factor is None and token.letter for token in self.tokens]
        return spelled.index(letter)

    def blocks(self, letter: str) -> list[tuple[int, Size]]:
        """Returns the dimension and factor of each sub-axis of a letter, most significant first."""
        return [
            (axis, Size(token.factor))
            for axis, token in enumerate(self.tokens)
            if token.letter == letter and token.factor is not None
        ]

    def factor(self, letter: str) -> Size:
        return product(factor for _, factor in self.blocks(letter))

    def logical(self, coordinates: Sequence[Size]) -> dict[str, Size]:
        """Returns the coordinate on each primal axis of the element stored at `coordinates`."""
        found = {letter: coordinates[self.primal(letter)] for letter in self.letters}
        for letter in found:
            for axis, factor in self.blocks(letter):
                found[letter] = found[letter] * factor + coordinates[axis]
        return found

    def stored(self, logical: dict[str, Size]) -> tuple[Size, ...]:
        """Returns where the element at these coordinates is stored: the inverse of `logical`."""
        found = {}
        for letter, rest in logical.items():
            for axis, factor in reversed(self.blocks(letter)):
                found[axis], rest = rest % factor, rest // factor
            found[self.primal(letter)] = rest
        return tuple(found[axis] for axis in range(len(self.tokens)))

    def map_factors(self, change: Callable[[int, SizeLike], SizeLike]) -> "Layout":
        """Returns the layout with `change(dimension, factor)` for each factor."""
        return Layout(
            tuple(
                Token(letter, None if factor is None else change(axis, factor))
                for axis, (letter, factor) in enumerate(self.tokens)
            )
        )

    def ranges(self) -> Iterator[tuple[SizeLike, int]]:
        """Yields each factor, with the least that it may be."""
        return ((factor, 1) for _, factor in self.tokens if factor is not None)

    def __str__(self) -> str:
        return "".join(map(str, self.tokens))
