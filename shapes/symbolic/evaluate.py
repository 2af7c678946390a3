"""Exact evaluation on Python's integers. SymPy's `lambdify` goes through floats."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from math import prod
from operator import itemgetter
from typing import Any

from .nodes import TRUE, Comparison, Connective, Division, Expr, Extremum, Select, memoised

Values = Mapping[str, int]
Evaluator = Callable[[Values], int]


def evaluate(expression: Expr, values: Values) -> int:
    """Returns the value of a size or a condition, or raises ZeroDivisionError."""
    return evaluator(expression)(values)


def holds(condition: Expr, values: Values) -> bool:
    """Returns whether a condition is both defined and true."""
    try:
        return bool(evaluator(condition)(values))
    except ZeroDivisionError:
        return False


class _Remembered(ChainMap[Any, int]):
    """The symbols' values, and those of the large expressions that one evaluation has met."""


@memoised
def evaluator(expression: Expr) -> Evaluator:
    """Broadcasting n sizes uses the first 2^n times, so a large part is evaluated only once."""
    plain = _plain_evaluator(expression)

    def remembering(values: Values) -> int:
        known = values if isinstance(values, _Remembered) else _Remembered({}, values)  # type: ignore[arg-type]
        if expression not in known.maps[0]:
            known[expression] = plain(known)
        return known[expression]

    return plain if _tree_size(expression) < 256 else remembering


@memoised
def _tree_size(expression: Expr) -> int:
    return 1 + sum(map(_tree_size, expression.args))


def _plain_evaluator(expression: Expr) -> Evaluator:
    if expression.is_Symbol:
        return itemgetter(expression.name)
    if not expression.args:
        constant = expression.p if expression.is_Integer else expression is TRUE
        return lambda _: constant
    parts = [evaluator(operand) for operand in expression.args]
    if isinstance(expression, Division | Comparison) or expression.is_Pow:
        apply, (left, right) = pow if expression.is_Pow else type(expression).apply, parts
        return lambda values: apply(left(values), right(values))
    if isinstance(expression, Select):
        condition, chosen, otherwise = parts
        return lambda values: chosen(values) if condition(values) else otherwise(values)
    if isinstance(expression, Connective):
        lazy = all if expression.neutral else any
        return lambda values: lazy(part(values) for part in parts)
    if isinstance(expression, Extremum):
        combine = type(expression).apply
    elif expression.is_Add or expression.is_Mul:
        combine = sum if expression.is_Add else prod
    else:
        raise TypeError(f"`{expression}` is not an integer expression")
    return lambda values: combine([part(values) for part in parts])
