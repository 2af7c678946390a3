"""Lookups as plain symbols, with what is known of them."""

from collections.abc import Iterable, Mapping
from itertools import combinations

from ....codegen import ir
from ....shapes import evaluate
from ....shapes.symbolic.nodes import (
    TRUE,
    Any,
    Equal,
    Expr,
    Unequal,
    conjuncts,
    memoised,
    substitute,
    symbol,
)
from ..goals import Known, Model, Violation
from ..walk import Access, Narrowing


@memoised
def lookups(expression: Expr) -> tuple[Expr, ...]:
    """Returns each `Lookup` in an expression, innermost first."""
    inner = (found for operand in expression.args for found in lookups(operand))
    return tuple(dict.fromkeys((*inner, *[expression] * isinstance(expression, ir.Lookup))))


@memoised
def plain(expression: Expr) -> Expr:
    """Returns the expression with a symbol for each `Lookup`."""
    if isinstance(expression, ir.Lookup):
        return symbol(str(expression))
    return expression.func(*map(plain, expression.args)) if lookups(expression) else expression


def lookups_in(conditions: Iterable[Expr]) -> Known:
    return tuple(dict.fromkeys(found for condition in conditions for found in lookups(condition)))


def stated(found: Known, tables: Mapping[str, Expr]) -> Known:
    """Returns what each lookup's table says of it."""
    names = ((lookup.args[0].name, plain(lookup)) for lookup in found)
    facts = (substitute(tables.get(name, TRUE), {name: value}) for name, value in names)
    return tuple(part for fact in facts for part in conjuncts(fact))


def congruences(found: Known) -> Known:
    """Returns the facts that equal keys give equal values."""
    return tuple(
        plain(Any(*map(Unequal, one.args[1:], other.args[1:]), Equal(one, other)))
        for one, other in combinations(found, 2)
        if one.args[0] == other.args[0]
    )


def value_at(expression: Expr, model: Model) -> int:
    return evaluate(plain(expression), model)


def entries(found: Known, model: Model) -> dict[str, dict[tuple[int, ...], int]]:
    """Returns the values that a model gives to lookups, by their tables and keys."""
    tables: dict[str, dict[tuple[int, ...], int]] = {}
    for lookup in found:
        try:
            keys, value = [value_at(x, model) for x in lookup.args[1:]], value_at(lookup, model)
        except (KeyError, ZeroDivisionError):  # the fault does not depend on it
            continue
        tables.setdefault(lookup.args[0].name, {})[tuple(keys)] = value
    return tables


def read_by(points: Iterable[Access | Narrowing]) -> Known:
    """Returns the lookups on which points of a program depend."""
    return lookups_in(
        expression
        for point in points
        for expression in (
            *point.place.known,
            point.offset if isinstance(point, Access) else point.value,
        )
    )


def violation_at(problem: str, model: Model, *points: Access | Narrowing) -> Violation:
    return Violation(problem, None, points, entries(read_by(points), model))
