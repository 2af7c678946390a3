"""Interval reasoning: how small and how large an expression can be."""

import operator
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass, field
from functools import reduce
from math import inf
from typing import NamedTuple

from .nodes import Expr, Extremum, FloorDiv, Min, Mod, Select, names_in, number
from .polynomials import add, as_sum, primitive, scale, subtract

MAX_CASE_SPLITS = 3


class Interval(NamedTuple):
    """Both ends are integers or infinite."""

    low: float = -inf
    high: float = inf

    def meet(self, other: "Interval") -> "Interval":
        return Interval(max(self.low, other.low), min(self.high, other.high))

    def plus(self, other: "Interval") -> "Interval":
        return Interval(*map(_combined, [operator.add] * 2, self, other))

    def times(self, other: "Interval") -> "Interval":
        corners = [_combined(operator.mul, a, b) if a and b else 0 for a in self for b in other]
        return Interval(min(corners), max(corners))


def _combined(apply: Callable[[float, float], float], *ends: float) -> float:
    try:
        return apply(*ends)
    except OverflowError:  # an integer past any float meets an infinity, so only its sign counts
        return apply(*(end if abs(end) == inf else (end > 0) - (end < 0) for end in ends))


def point(value: int) -> Interval:
    return Interval(value, value)


def floor_divide(dividend: float, divisor: float) -> float:
    """Returns floor division by a positive divisor, where either may be infinite."""
    if abs(dividend) == inf:
        return dividend
    return -(dividend < 0) if divisor == inf else dividend // divisor


@dataclass
class Bounds:
    """Known intervals, each keyed by the core of a linear expression."""

    known: MutableMapping[Expr, Interval] = field(default_factory=dict)
    _found: dict[Expr, Interval] = field(default_factory=dict)

    def restrict(self, expression: Expr, interval: Interval) -> None:
        factor, core, offset = primitive(expression)
        if not factor:
            return
        low, high = interval.plus(point(-offset)).times(point(1 if factor > 0 else -1))
        found = Interval(-floor_divide(-low, abs(factor)), floor_divide(high, abs(factor)))
        self.known[core] = found.meet(self.known.get(core, Interval()))
        self._found.clear()

    def of(self, expression: Expr) -> Interval:
        """Returns an interval that holds the expression wherever it is defined."""
        if expression not in self._found:
            factor, core, offset = primitive(expression)
            found = self._of_core(core).meet(self.known.get(core, Interval()))
            self._found[expression] = found.times(point(factor)).plus(point(offset))
        return self._found[expression]

    def lowest(self, expression: Expr, splits: int = MAX_CASE_SPLITS) -> float:
        """Returns a lower bound that sees how terms depend on each other: `n - min(n, 3)`."""
        plain = self.of(expression).low
        terms = as_sum(expression).terms
        if not splits or len(terms) < 2:
            return plain
        for term, coefficient in terms.items():
            if not isinstance(term, Extremum | Select | FloorDiv):
                continue
            rest = subtract(expression, scale(term, coefficient))
            if names_in(term) & names_in(rest):
                return max(plain, self._lowest_by_cases(term, coefficient, rest, splits - 1))
        return plain

    def _lowest_by_cases(self, term: Expr, coefficient: int, rest: Expr, splits: int) -> float:
        if isinstance(term, FloorDiv):
            dividend, divisor = term.args
            if not divisor.is_Integer or divisor.p <= 0:
                return -inf
            # d * (x // d) is x less a remainder in [0, d).
            slack = number(-max(0, coefficient * (divisor.p - 1)))
            scaled = add(scale(rest, divisor.p), scale(dividend, coefficient), slack)
            return -floor_divide(-self.lowest(scaled, splits), divisor.p)
        cases = term.args[1:] if isinstance(term, Select) else term.args
        lows = [self.lowest(add(rest, scale(case, coefficient)), splits) for case in cases]
        is_least = isinstance(term, Select) or isinstance(term, Min) == (coefficient > 0)
        return min(lows) if is_least else max(lows)

    def _of_core(self, core: Expr) -> Interval:
        if core.is_Integer:
            return point(core.p)
        if core.is_Symbol:
            return Interval()
        parts = [self.of(operand) for operand in core.args[isinstance(core, Select) :]]
        if core.is_Add or core.is_Mul:
            return reduce(Interval.plus if core.is_Add else Interval.times, parts)
        if core.is_Pow:
            power = reduce(Interval.times, [parts[0]] * core.exp.p)
            return power if core.exp.p % 2 else power.meet(Interval(0))
        lows, highs = zip(*parts, strict=True)
        if isinstance(core, Select):
            return Interval(min(lows), max(highs))
        if isinstance(core, Extremum):
            return Interval(type(core).apply(lows), type(core).apply(highs))
        return _of_division(isinstance(core, Mod), *parts)


def _of_division(is_remainder: bool, dividend: Interval, divisor: Interval) -> Interval:
    if divisor.low < 0:
        if divisor.high > 0:
            return Interval()
        # a // b is -a // -b, and a % b is -(-a % -b).
        flipped = _of_division(is_remainder, dividend.times(point(-1)), divisor.times(point(-1)))
        return flipped.times(point(-1)) if is_remainder else flipped
    divisor = Interval(max(divisor.low, 1), max(divisor.high, 1))
    if is_remainder:
        return Interval(0, min(divisor.high - 1, dividend.high if dividend.low >= 0 else inf))
    corners = [floor_divide(a, b) for a in dividend for b in divisor]
    return Interval(min(corners), max(corners))
