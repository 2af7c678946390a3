"""The smallest inputs on which two models are seen to differ."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ....shapes import ShapeError
from ....shapes.limits import INT64_MAX
from ....shapes.symbolic import nodes
from ....shapes.symbolic.nodes import FALSE, AtMost, Expr, Unequal, names_in, symbol
from ..files import StoredModel
from ..graph.values import BOOL, Assumption, Gap, TensorInfo
from ..inference import ModelInference
from ..nearest import nearest
from .claims import Claims

Point = dict[str, Any]


class Difference(NamedTuple):
    point: Point
    words: str
    assumes: tuple[Assumption, ...]
    doubt: Gap | None
    """Why the first model may not take the point."""


class Search:
    def __init__(self, first: ModelInference, claims: Claims) -> None:
        self._first, self._claims = first, claims
        self._known = claims.hypotheses()
        self._tried: dict[str, Difference | None] = {}

    def where(self, condition: Expr, tries: int) -> Difference | None:
        """Returns the first difference among the smallest points that meet a condition."""
        for point in islice(self._points(condition), tries):
            if repr(point) not in self._tried:
                self._tried[repr(point)] = difference_at(
                    self._first, self._claims.second.stored, point
                )
            if found := self._tried[repr(point)]:
                return found
        return None

    def _points(self, condition: Expr) -> Iterator[Point]:
        """Yields points in order of their sum. Those with no empty input come first."""
        if condition is FALSE:
            return
        sizes, used = self._first.state.symbols.inputs, self._claims.fresh_in([condition])
        inputs = {name: x for name, x in self._claims.elements().items() if used.intersection(x)}
        shown = [*sizes.values(), *(name for names in inputs.values() for name in names)]
        known = [*self._known, condition, *(AtMost(symbol(x), INT64_MAX) for x in sizes.values())]
        wanted = dict.fromkeys([*(name for x in known for name in names_in(x)), *shown], 0)
        wanted |= dict.fromkeys(sizes.values(), 1)
        while (found := nearest(known, wanted, _groups(list(sizes.values()), shown))) is not None:
            values = {name: self._value(name, [found[x] for x in inputs[name]]) for name in inputs}
            yield {theirs: found[ours] for theirs, ours in sizes.items()} | values
            known.append(nodes.Any(*(Unequal(symbol(name), found[name]) for name in shown)))

    def _value(self, name: str, elements: list[int]) -> Any:
        tensor = self._first.arguments[name]
        if isinstance(tensor, TensorInfo) and tensor.dtype == BOOL:
            elements = [min(element, 1) for element in elements]
        return elements[0] if len(elements) == 1 else elements


def difference_at(general: ModelInference, second: StoredModel, point: Point) -> Difference | None:
    """Infers both models again with numbers, so that no formula is relied on."""
    try:
        first = general.bind(point)
    except ShapeError:
        return None
    assumes = tuple(x for x in first.assumes if x not in first.constant_assumptions)
    doubt = next(iter(first.incomplete), None)
    try:
        claims = Claims.of(first, second)
    except ShapeError as error:
        return Difference(point, str(error), assumes, doubt)
    words = next((goal.message for goal in claims.goals if goal.condition is FALSE), None)
    return Difference(point, words, assumes + claims.second.assumes, doubt) if words else None


def _groups(sizes: Sequence[str], shown: Sequence[str]) -> list[Sequence[str]]:
    """The sum of the sizes is least, and ties go to the earlier symbol."""
    return [sizes, *([name] for name in shown)]
