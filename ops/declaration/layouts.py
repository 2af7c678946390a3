"""Layouts and index maps as attributes: their form is structure, and their numbers are numbers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import prod
from typing import Annotated, Any, ClassVar, TypeVar

from ...shapes import ShapeError, Size, require
from ...shapes.digits import Digit, IndexMap, NamedLayout
from ...shapes.layout import Layout, Token
from .kinds import Change, Kind, Pick, Site

Item = TypeVar("Item")

_LETTERS = "NCHWDEFGIJ"
_NAMES = ("i", "j", "k", "ry", "co", "C", "x_y", "w", "u", "v")


class Notation(Kind):
    """Text with numbers in it. The rule sees it parsed, and the reference as it was written."""

    form: ClassVar[Any]
    """The class that parses it."""
    noun: ClassVar[str]
    malformed: ClassVar[tuple[str, ...]]
    """Texts that are not valid, or seldom suit the rest of a call."""

    def parse(self, value: Any) -> Any:
        if not isinstance(value, str | self.form):
            raise ShapeError(f"expected the text of {self.noun}, got {value!r}")
        return value

    def resolve(self, value: Any, name: str, site: Site) -> Any:
        parsed, problem = self.read(value)
        message = f"{name} must be {self.noun}: {{problem}}"
        require(parsed is not None, message, problem=problem)
        for number, least in parsed.ranges():
            require(Size(number) >= least, message, problem=value)
        return parsed.map_factors(lambda _, number: Size(number))

    def map_numbers(self, value: Any, name: str, change: Change) -> Any:
        parsed, _ = self.read(value)
        if parsed is None:
            return value
        changed = parsed.map_factors(lambda at, number: change(f"{name}[{at}]", number))
        is_plain = all(isinstance(number, int) for number, _ in changed.ranges())
        return str(changed) if is_plain else changed

    def structures(self, site: Site) -> Iterable[Any]:
        yield from dict.fromkeys(map(str, self.well_formed(site)))
        yield from self.malformed if site.wide else ()

    def draw(self, site: Site, pick: Pick) -> Any:
        drawn = None if site.wide and pick([False, False, True]) else self.draw_one(site, pick)
        return pick(self.malformed) if drawn is None else str(drawn)

    def describe(self) -> str:
        return self.noun.partition(" ")[2]

    def read(self, value: Any) -> tuple[Any, str]:
        """Returns the parsed value, or None and what is wrong with it."""
        try:
            return (self.form.parse(value) if isinstance(value, str) else value), ""
        except ShapeError as error:
            return None, str(error)

    def well_formed(self, site: Site) -> Iterable[Any]:
        raise NotImplementedError

    def draw_one(self, site: Site, pick: Pick) -> Any:
        """Returns a parsed value, or None if the rest of the call allows none."""
        raise NotImplementedError


@dataclass(frozen=True)
class LayoutOf(Notation):
    """The layout of the first input or, with `source`, one with the letters of that attribute."""

    source: str | None = None
    form, noun = Layout, "a layout"
    malformed = ("", "NN", "Nc", "N2c", "2NC", "NC0c", "NC4", "N-C", "nc", "N", "XY2x", "NCHW")

    def well_formed(self, site: Site) -> Iterator[Layout]:
        for letters, count in self._choices(site, _most_cuts(site.bound)):
            for blocked in combinations_with_replacement(letters, count):
                tokens = [*map(Token, letters), *(Token(letter, 2) for letter in blocked)]
                yield from map(Layout, _orders(tokens))

    def draw_one(self, site: Site, pick: Pick) -> Layout | None:
        if not (choices := list(self._choices(site, 3))):
            return None
        letters, count = pick(choices)
        blocks = [Token(pick(letters), pick([2, 3, 4, 1, 2, 16])) for _ in range(count)]
        return Layout(_shuffled([*map(Token, letters), *blocks], pick))

    def limit(self, bound: int) -> str | None:
        return f"<= {_most_cuts(bound)} sub-axes a layout, in 3 orders, with any factors"

    def _choices(self, site: Site, most: int) -> Iterator[tuple[Sequence[str], int]]:
        """Yields the primal letters, and the number of sub-axes."""
        if self.source is None:
            counts = range(min(most, site.rank() - 1) + 1)
            yield from ((_LETTERS[: site.rank() - count], count) for count in counts)
        elif layout := self.read(site.attrs[self.source])[0]:
            yield from ((sorted(layout.letters), count) for count in range(most + 1))


@dataclass(frozen=True)
class NamedLayoutOf(Notation):
    """Names for the axes of the first input or, with `source`, digits of that attribute's."""

    source: str | None = None
    form, noun = NamedLayout, "a named layout"
    malformed = ("", "i", "2", "2i3", "0i", "-2i", "2i 3j", "2i2i", "2i", "2q", "2i3j")

    def well_formed(self, site: Site) -> Iterator[NamedLayout]:
        if self.source is None:
            lists: Iterable[tuple[str, ...]] = [_NAMES[: site.rank()], _NAMES[:1] * site.rank()]
        else:
            source = self.read(site.attrs[self.source])[0]
            names = source.names if source else ()
            kept = (whole + cut for whole in (names, names[1:]) for cut in _cuts(whole, site.bound))
            lists = (order for axes in kept for order in _orders(axes))
        return (NamedLayout((2,) * len(axes), axes) for axes in lists if axes)

    def draw_one(self, site: Site, pick: Pick) -> NamedLayout | None:
        pairs = []
        if self.source is None:
            pairs = [(pick([2, 4, 1, 6, 3, 8]), name) for name in _NAMES[: site.rank()]]
        elif source := self.read(site.attrs[self.source])[0]:
            axes = zip(source.sizes, source.names, strict=True)
            pairs = [(digit, name) for size, name in axes for digit in _factors(size, pick)]
            pairs = list(_shuffled(pairs, pick))
        return NamedLayout(*zip(*pairs, strict=True)) if pairs else None

    def limit(self, bound: int) -> str | None:
        return self.source and f"<= {_most_cuts(bound)} cuts, in 3 orders, with any sizes"


@dataclass(frozen=True)
class IndexMapOf(Notation):
    """A map from the coordinates of the first input."""

    form, noun = IndexMap, "an index map"
    malformed = (
        *("", "i", "i ->", "-> i", "i -> q", "i, i -> i, i", "i -> (i)", "i -> i % 1, i // 1"),
        *("i -> i", "i -> i, i", "i -> i % 2", "i -> i % 2, i // 4", "i, j -> i", "i, j -> i + j"),
    )

    def well_formed(self, site: Site) -> Iterator[IndexMap]:
        variables = _NAMES[: site.rank()]
        for cut in _cuts(variables, site.bound) if variables else ():
            pieces = [x for name in variables for x in _pieces(name, [2] * cut.count(name))]
            for order in _orders(pieces):
                for width in (1, 2, 3):
                    sums = (order[at : at + width] for at in range(0, len(order), width))
                    yield IndexMap(variables, tuple(map(_fused, sums)))

    def draw_one(self, site: Site, pick: Pick) -> IndexMap | None:
        variables, sums = _NAMES[: site.rank()], list[list[Digit]]()
        moduli = ([pick([2, 3, 2, 4]) for _ in range(pick([0, 1, 0, 1, 2]))] for _ in variables)
        pieces = [x for digits in map(_pieces, variables, moduli) for x in digits]
        for piece in _shuffled(pieces, pick):
            sums += [[]] if not sums or pick([True, True, False]) else []
            sums[-1].append(piece)
        return IndexMap(variables, tuple(map(_fused, sums))) if variables else None

    def limit(self, bound: int) -> str | None:
        return f"<= {_most_cuts(bound)} cuts, in 3 orders, fused by 1, 2 or 3, with any constants"


def _most_cuts(bound: int) -> int:
    return 2 if bound > 2 else 1


def _cuts(names: Sequence[str], bound: int) -> Iterator[tuple[str, ...]]:
    for count in range(_most_cuts(bound) + 1):
        yield from combinations_with_replacement(names, count)


def _orders(items: Sequence[Item]) -> list[tuple[Item, ...]]:
    return [tuple(items), tuple(items[::-1]), (*items[1:], *items[:1])]


def _shuffled(items: list[Item], pick: Pick) -> tuple[Item, ...]:
    return tuple(items.pop(pick(range(len(items)))) for _ in range(len(items)))


def _factors(size: int, pick: Pick) -> list[int]:
    """Numbers whose product is `size`: none at all, sometimes, for 1."""
    factors = []
    while size > 1 or pick([False, False, True]):
        factors.append(pick([size, *(factor for factor in (2, 3, 4, 1) if size % factor == 0)]))
        size //= factors[-1]
    return factors


def _pieces(variable: str, moduli: list[int]) -> list[Digit]:
    """Returns the digits of a variable, most significant first."""
    places = [None, *(prod(moduli[:end]) for end in range(1, len(moduli) + 1))]
    return [Digit(variable, *pair) for pair in zip(places, [*moduli, None], strict=True)][::-1]


def _fused(pieces: Sequence[Digit]) -> tuple[Digit, ...]:
    """Returns a sum whose scales are right if each piece with no modulus has the extent 2."""
    extents = [int(Size(piece.modulus or 2)) for piece in pieces]
    scaled = (piece._replace(scale=prod(extents[at + 1 :])) for at, piece in enumerate(pieces[:-1]))
    return (*scaled, pieces[-1])


SourceLayout = Annotated[Layout, LayoutOf()]
TargetLayout = Annotated[Layout, LayoutOf(source="src_layout")]
