"""Sizes from whatever users pass: integers, text, or SymPy expressions of their own."""

import operator
from typing import Any

import numpy as np
import sympy

from ..errors import ShapeError
from . import nodes
from .nodes import Expr
from .parser import parse_size

_STOCK = {sympy.Min: nodes.Min, sympy.Max: nodes.Max, sympy.Mod: nodes.Mod}


def as_expression(value: Any) -> Expr:
    if isinstance(value, str):
        return parse_size(value)
    if isinstance(value, sympy.Basic) and not nodes.is_condition(value):
        return _adopt(value)
    if not isinstance(value, bool | np.bool_):
        try:
            return nodes.number(operator.index(value))
        except TypeError:
            pass
    raise ShapeError(f"expected an integer or a symbol, got {value!r}")


@nodes.memoised
def _adopt(expression: Expr) -> Expr:
    """Returns the same on our nodes. Symbols are matched by name, whatever their assumptions."""
    if expression.is_Symbol:
        return nodes.symbol(expression.name)
    if expression.is_Integer:
        return expression
    if isinstance(expression, sympy.floor | sympy.ceiling):
        dividend, divisor = map(_adopt, expression.args[0].as_numer_denom())
        sign = 1 if isinstance(expression, sympy.floor) else -1
        return sign * nodes.FloorDiv(sign * dividend, divisor)
    is_power = expression.is_Pow and expression.exp.is_Integer and expression.exp.p > 0
    is_ours = isinstance(expression, nodes.Node) or expression.is_Add or expression.is_Mul
    if is_power or is_ours or expression.func in _STOCK:
        return _STOCK.get(expression.func, expression.func)(*map(_adopt, expression.args))
    raise ShapeError(f"`{expression}` is not an integer expression")
