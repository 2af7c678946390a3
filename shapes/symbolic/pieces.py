"""Formulas that are linear in pieces, such as `max(0, H - 1) - min(1, H)`: their knots decide."""

from collections.abc import Iterable
from itertools import combinations, pairwise
from math import inf

from .bounds import Interval
from .evaluate import evaluator
from .nodes import (
    ONE,
    Comparison,
    Expr,
    Extremum,
    Max,
    Min,
    Predicate,
    Select,
    memoised,
    number,
    substitute,
    symbol,
)
from .polynomials import Sum, add, as_sum, primitive, scale, subtract

_VARIABLE = symbol("x")


@memoised
def choice_count(expression: Expr) -> int:
    """Counts the minima, maxima and selections, as they are written."""
    return isinstance(expression, Extremum | Select) + sum(map(choice_count, expression.args))


@memoised
def in_one_variable(expression: Expr) -> tuple[Expr, Expr] | None:
    """Returns `(v, f)` with `expression == f(v)`, for an f of x that is linear in pieces.

    The variable may be any formula, such as `past + seq` or `H // 2`. That of a number is 1.
    """
    if isinstance(expression, Comparison):
        found = in_one_variable(subtract(*expression.args))
        return found and (found[0], expression.func(found[1], 0))
    if isinstance(expression, Extremum | Select | Predicate):
        operands = [part for part in map(in_one_variable, expression.args) if part]
        variables, formulas = {part[0] for part in operands}, [part[1] for part in operands]
        is_whole = len(operands) == len(expression.args)
        return _with_variable(variables, expression.func(*formulas)) if is_whole else None
    terms, constant = as_sum(expression)
    linear, variables, formulas = dict(terms), set(), []
    for term in terms:
        if isinstance(term, Extremum | Select) and (found := in_one_variable(term)):
            variables.add(found[0])
            formulas.append(scale(found[1], linear.pop(term)))
    factor, core, _ = primitive(Sum(linear, 0).build())
    whole = add(scale(_VARIABLE, factor), number(constant), *formulas)
    return _with_variable({core, *variables}, whole)


def _with_variable(variables: set[Expr], formula: Expr) -> tuple[Expr, Expr] | None:
    variable, *others = variables - {ONE} or {ONE}
    return None if others else (variable, formula)


@memoised
def as_clamp(formula: Expr, variable: Expr, domain: Interval) -> Expr | None:
    """Returns `f(variable)` as `min(high, max(low, a * variable + b))`, if it is that there."""
    points, value_at = _samples(_knots(formula), domain), evaluator(formula)
    values = [value_at({"x": x}) for x in points]
    steps = [(x, value_at({"x": x + 1}) - y, y) for x, y in zip(points[:-1], values, strict=False)]
    start, slope, height = max(steps, key=lambda step: abs(step[1]), default=(0, 0, values[0]))
    clamp = add(scale(_VARIABLE, slope), number(height - slope * start))
    line = [height + slope * (x - start) for x in points]
    clamp = Max(min(values), clamp) if min(line) < min(values) else clamp
    clamp = Min(max(values), clamp) if max(line) > max(values) else clamp
    both = _samples(_knots(formula) | _knots(clamp), domain)
    is_same = all(evaluator(clamp)({"x": x}) == value_at({"x": x}) for x in both)
    return substitute(clamp, {"x": variable}) if is_same else None


def _samples(knots: frozenset[int], domain: Interval) -> list[int]:
    """Returns points of the domain that settle a function: its knots, and one beyond each end."""
    ends = [int(end) for end in domain if abs(end) != inf]
    points = {*knots, *ends}
    points |= {min(points) - 1, max(points) + 1}
    return sorted(x for x in points if domain.low <= x <= domain.high)


@memoised
def _knots(formula: Expr) -> frozenset[int]:
    """Returns integers between and beyond which a size is linear, and a condition is constant."""
    knots = frozenset([0]).union(*map(_knots, formula.args))
    if not isinstance(formula, Extremum | Comparison):
        return knots
    differences = (subtract(*pair) for pair in combinations(formula.args, 2))
    return knots.union(*(_around_roots(difference, sorted(knots)) for difference in differences))


def _around_roots(formula: Expr, knots: list[int]) -> Iterable[int]:
    value_at = evaluator(formula)
    for start, end in pairwise([-inf, *knots, inf]):
        x = int(end - 1 if start == -inf else start)
        if slope := value_at({"x": x + 1}) - value_at({"x": x}):
            root = x + -value_at({"x": x}) // slope
            yield from (near for near in (root - 1, root, root + 1) if start <= near <= end)
