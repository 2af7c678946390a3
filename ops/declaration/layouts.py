"""Layout strings as attributes: the letters are structure, and the factors are numbers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Annotated, Any

from ...shapes import Layout, ShapeError, Size, require
from ...shapes.layout import Token
from .kinds import Change, Kind, Pick, Site

_LETTERS = "NCHWDEFGIJ"
_MALFORMED = ("", "NN", "Nc", "N2c", "2NC", "NC0c", "NC4", "N-C", "nc")


@dataclass(frozen=True)
class LayoutOf(Kind):
    """The layout of the first input or, with `source`, one with the letters of that attribute."""

    source: str | None = None

    def parse(self, value: Any) -> Any:
        if not isinstance(value, str | Layout):
            raise ShapeError(f"expected a layout such as 'NCHW', got {value!r}")
        return value

    def resolve(self, value: Any, name: str, site: Site) -> Any:
        layout, problem = _read(value)
        require(layout is not None, f"{name} must be a layout: {{problem}}", problem=problem)
        assert layout is not None
        for _, factor in layout.tokens:
            if not isinstance(factor, int | None):
                require(Size(factor) >= 1, f"{name} must be a layout: {{problem}}", problem=value)
        return layout

    def map_numbers(self, value: Any, name: str, change: Change) -> Any:
        layout, _ = _read(value)
        if layout is None:
            return value
        changed = layout.map_factors(lambda axis, factor: change(f"{name}[{axis}]", factor))
        is_plain = all(isinstance(factor, int | None) for _, factor in changed.tokens)
        return str(changed) if is_plain else changed

    def structures(self, site: Site) -> Iterable[Any]:
        for letters, count in self._choices(site, _most_blocks(site.bound)):
            for blocked in combinations_with_replacement(letters, count):
                tokens = [*map(Token, letters), *(Token(letter, 2) for letter in blocked)]
                orders = (tokens, tokens[::-1], tokens[1:] + tokens[:1])
                yield from dict.fromkeys(str(Layout(tuple(each))) for each in orders)
        yield from _MALFORMED if site.wide else ()

    def draw(self, site: Site, pick: Pick) -> Any:
        choices = list(self._choices(site, 3))
        if not choices or (site.wide and pick([False, False, True])):
            return pick([*_MALFORMED, "N", "NC", "XY2x", "NCHW"])
        letters, count = pick(choices)
        blocks = [Token(pick(letters), pick([2, 3, 4, 1, 2, 16])) for _ in range(count)]
        tokens = [*map(Token, letters), *blocks]
        return "".join(str(tokens.pop(pick(range(len(tokens))))) for _ in range(len(tokens)))

    def limit(self, bound: int) -> str | None:
        return f"<= {_most_blocks(bound)} sub-axes a layout, in 3 orders, with any factors"

    def describe(self) -> str:
        return "layout"

    def _choices(self, site: Site, most: int) -> Iterator[tuple[Sequence[str], int]]:
        """The primal letters, and the number of sub-axes."""
        if self.source is None:
            counts = range(min(most, site.rank() - 1) + 1)
            yield from ((_LETTERS[: site.rank() - count], count) for count in counts)
        elif layout := _read(site.attrs[self.source])[0]:
            yield from ((sorted(layout.letters), count) for count in range(most + 1))


def _most_blocks(bound: int) -> int:
    return 2 if bound > 2 else 1


def _read(value: str | Layout) -> tuple[Layout | None, str]:
    try:
        return (value if isinstance(value, Layout) else Layout.parse(value)), ""
    except ShapeError as error:
        return None, str(error)


SourceLayout = Annotated[Layout, LayoutOf()]
TargetLayout = Annotated[Layout, LayoutOf(source="src_layout")]
