"""Formulas in one symbol that repeat, such as `(H + 1) // 2 - H // 2`: one period decides."""

from fractions import Fraction
from itertools import groupby
from math import ceil, floor, gcd, lcm
from typing import NamedTuple

from .evaluate import evaluator
from .nodes import (
    FALSE,
    TRUE,
    All,
    Any,
    AtMost,
    Connective,
    Division,
    Equal,
    Expr,
    FloorDiv,
    Less,
    Mod,
    Unequal,
    memoised,
    names_in,
    negate,
    number,
    symbol,
)
from .polynomials import add, as_sum, primitive, scale, subtract

MAX_PERIOD = 1024
MAX_RANGES = 3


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
def as_residues(condition: Expr, known_period: int, known_residue: int) -> Expr | None:
    """Returns a condition that repeats in x as one on `x % m`, given `x % known_period`."""
    (name,), own = names_in(condition), period_of(condition)
    if own is None or (period := lcm(own, known_period)) > MAX_PERIOD * known_period:
        return None
    candidates, holds_at = range(known_residue, period, known_period), evaluator(condition)
    roots = [x for x in candidates if holds_at({name: x})]
    if len(roots) in (0, len(candidates)):
        return TRUE if roots else FALSE
    modulus = gcd(period, *(root - roots[0] for root in roots))
    if len(roots) * modulus == period:
        # What is known already need not be said again.
        wanted = (part for part in range(2, modulus + 1) if lcm(part, known_period) == modulus)
        smallest = next(wanted)
        return Equal(Mod(symbol(name), smallest), roots[0] % smallest)
    if division_count(condition) == 2 and _is_on_one_remainder(condition):
        return None
    return _as_ranges(symbol(name), candidates, set(roots))


def as_interval(comparison: Expr) -> Expr | None:
    """Returns a comparison in one symbol, such as `(H + 7) // 8 == 4`, as bounds on it."""
    if isinstance(comparison, Unequal | Less):
        opposite = as_interval(negate(comparison))
        return None if opposite is None else negate(opposite)
    (name,), difference = names_in(comparison), subtract(*reversed(comparison.args))
    found, value_at = periodicity(difference), evaluator(difference)
    if found is None or not found.slope or found.period > MAX_PERIOD:
        return None
    period, step, x = found.period, int(found.slope * found.period), symbol(name)
    # Along each residue the difference is linear, so its root is at a known number of periods.
    roots = [(r, Fraction(-value_at({name: r}), step)) for r in range(period)]
    if isinstance(comparison, Equal):
        whole = sorted(r + period * int(k) for r, k in roots if k.denominator == 1)
        if not whole or whole[-1] - whole[0] >= len(whole):
            return None if whole else FALSE
        return (
            Equal(x, whole[0])
            if len(whole) == 1
            else All(AtMost(whole[0], x), AtMost(x, whole[-1]))
        )
    ends = [r + period * (ceil(k) if step > 0 else floor(k)) for r, k in roots]
    if max(ends) - min(ends) >= period:
        return None
    return AtMost(min(ends), x) if step > 0 else AtMost(x, max(ends))


@memoised
def period_of(condition: Expr) -> int | None:
    """Returns the period of a condition on one symbol, if it repeats."""
    if isinstance(condition, Connective):
        periods = list(map(period_of, condition.args))
        return lcm(*filter(None, periods)) if all(periods) else None
    found = periodicity(subtract(*condition.args))
    return None if found is None or found.slope else found.period


def _is_on_one_remainder(comparison: Expr) -> bool:
    core = primitive(subtract(*comparison.args))[1]
    return isinstance(core, Mod) and core.args[0].is_Symbol


def _as_ranges(variable: Expr, candidates: range, roots: set[int]) -> Expr | None:
    """Returns that `variable % m` is among the roots, if they lie in a few runs of candidates."""
    period, step = candidates.stop, candidates.step
    shifts = (x for x in range(step, period + 1, step) if period % x == 0)
    modulus = next(x for x in shifts if all((root + x) % period in roots for root in roots))
    remainder, residues = Mod(variable, modulus), range(candidates.start, modulus, step)
    runs = [list(run) for is_root, run in groupby(residues, roots.__contains__) if is_root]
    if len(runs) > MAX_RANGES:
        return None

    def inside(first: int, last: int) -> Expr:
        low = TRUE if first == residues[0] else AtMost(first, remainder)
        high = TRUE if last == residues[-1] else AtMost(remainder, last)
        return Equal(remainder, first) if first == last else All(low, high)

    return Any(*(inside(run[0], run[-1]) for run in runs))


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
