"""Formulas in one symbol that repeat, such as `(H + 1) // 2 - H // 2`: one period decides."""

from fractions import Fraction
from math import gcd, lcm
from typing import NamedTuple

from .evaluate import evaluator
from .nodes import (
    FALSE,
    TRUE,
    Division,
    Equal,
    Expr,
    FloorDiv,
    Mod,
    memoised,
    names_in,
    number,
    symbol,
)
from .polynomials import add, as_sum, scale

MAX_PERIOD = 1024


class Periodicity(NamedTuple):
    """`f(x + period) == f(x) + slope * period` for every x, and that step is an integer."""

    slope: Fraction
    period: int


@memoised
def periodicity(expression: Expr) -> Periodicity | None:
    """Returns that of sums, multiples and divisions by numbers, of one symbol."""
    if expression.is_Symbol:
        return Periodicity(Fraction(1), 1)
    if isinstance(expression, Division):
        dividend, divisor = expression.args
        if not divisor.is_Integer or not divisor.p or (inner := periodicity(dividend)) is None:
            return None
        slope = inner.slope / divisor.p
        period = inner.period * (slope * inner.period).denominator
        return Periodicity(Fraction(0) if isinstance(expression, Mod) else slope, period)
    terms = as_sum(expression).terms
    slope, period = Fraction(0), 1
    for term, coefficient in terms.items():
        if term == expression or (inner := periodicity(term)) is None:
            return None
        slope, period = slope + coefficient * inner.slope, lcm(period, inner.period)
    return Periodicity(slope, period)


@memoised
def as_congruence(difference: Expr, known_period: int, known_residue: int) -> Expr | None:
    """Returns `difference == 0` as `x % m == r`, TRUE or FALSE, given `x % known_period`."""
    (name,), found = names_in(difference), periodicity(difference)
    if found is None or found.slope:
        return None
    period = lcm(found.period, known_period)
    if period > MAX_PERIOD * known_period:
        return None
    candidates, value_at = range(known_residue, period, known_period), evaluator(difference)
    roots = [x for x in candidates if value_at({name: x}) == 0]
    if len(roots) in (0, len(candidates)):
        return TRUE if roots else FALSE
    modulus = gcd(period, *(root - roots[0] for root in roots))
    if len(roots) * modulus != period:
        return None
    # What is known already need not be said again.
    wanted = (part for part in range(2, modulus + 1) if lcm(part, known_period) == modulus)
    smallest = next(wanted)
    return Equal(Mod(symbol(name), smallest), roots[0] % smallest)


@memoised
def as_quotient(expression: Expr) -> Expr | None:
    """Returns a formula in one symbol as `g * ((p * x + k) // q) + r`, if it is one."""
    (name,), found = names_in(expression), periodicity(expression)
    if found is None or not found.slope or found.period > MAX_PERIOD:
        return None
    value_at = evaluator(expression)
    values = [value_at({name: x}) for x in range(found.period + 1)]
    step = gcd(*(value - values[0] for value in values))
    rest, (p, q) = values[0] % step, (found.slope / step).as_integer_ratio()
    # (p * x + k) // q == v is q * v - p * x <= k < q * v - p * x + q
    offsets = [q * (value // step) - p * x for x, value in enumerate(values)]
    if max(offsets) - min(offsets) >= q:
        return None
    quotient = FloorDiv(add(scale(symbol(name), p), number(max(offsets))), q)
    return add(scale(quotient, step), number(rest))


@memoised
def division_count(expression: Expr) -> int:
    """Counts divisions. A remainder counts twice, as it hides a quotient and a difference."""
    own = isinstance(expression, Division) + isinstance(expression, Mod)
    return own + sum(map(division_count, expression.args))
