"""The goals of `no-overflow` for a program that says of each integer where it has to fit."""

from collections.abc import Iterator, Sequence
from functools import partial

from ....shapes.symbolic.nodes import ONE, All, AtMost, Expr, Less, conjuncts, names_in
from ....shapes.symbolic.polynomials import subtract
from ..goals import Goal, Known, Model, Strided, Violation
from ..walk import Access, Narrowing, Point
from .layouts import guesses, layout_of
from .tables import violation_at


def no_overflow(points: Sequence[Point], assumptions: Strided) -> Iterator[Goal]:
    """A front end puts the checks of an address after its access."""
    access = None
    for point in points:
        access = point if isinstance(point, Access) else access
        if isinstance(point, Narrowing):
            half = 2 ** (int(point.bits) - 1)
            claim = All(Less(point.value, half), AtMost(-half, point.value))
            given, explain = (*assumptions.facts, *point.place.known), partial(_wraps, point)
            lemmas = partial(_within_span, point.value, access, claim, assumptions)
            yield Goal(claim, given, explain, points=(point,), lemmas=lemmas)


def _within_span(value: Expr, access: Access | None, claim: Expr, assumptions: Strided) -> Known:
    """An offset that is in bounds is no larger than that of the last element."""
    if access is None or not names_in(value) <= names_in(access.offset):
        return ()
    layout, at, _ = next(guesses(value, layout_of(access.buffer), assumptions))
    last = layout.offset(subtract(size, ONE) for size in layout.shape)
    return (*conjuncts(layout.inside(at)), AtMost(0, value), AtMost(value, last), *conjuncts(claim))


def _wraps(point: Narrowing, model: Model) -> Violation:
    return violation_at(f"an integer does not fit its {point.bits} bits", model, point)
