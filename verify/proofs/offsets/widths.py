"""The goals of `no-overflow` for a program that says of each integer where it has to fit."""

from collections.abc import Iterable, Iterator
from functools import partial

from ....shapes.symbolic.nodes import All, AtMost, Less
from ..goals import Goal, Model, Strided, Violation
from ..walk import Narrowing, Point
from .tables import violation_at


def no_overflow(points: Iterable[Point], assumptions: Strided) -> Iterator[Goal]:
    for point in points:
        if isinstance(point, Narrowing):
            half = 2 ** (int(point.bits) - 1)
            claim = All(Less(point.value, half), AtMost(-half, point.value))
            given = (*assumptions.facts, *point.place.known)
            yield Goal(claim, given, partial(_wraps, point), points=(point,))


def _wraps(point: Narrowing, model: Model) -> Violation:
    return violation_at(f"an integer does not fit its {point.bits} bits", model, point)
