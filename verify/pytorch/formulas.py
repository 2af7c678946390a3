"""PyTorch's symbolic sizes in our own nodes. They only aim calls, so some may be left out."""

from collections.abc import Callable, Mapping
from typing import Any

from ...shapes.symbolic import nodes
from ...shapes.symbolic.nodes import Expr, FloorDiv, negate

_OPERATIONS: dict[str, Callable[..., Expr]] = {
    "Add": lambda *terms: sum(terms[1:], terms[0]),
    "Mul": lambda first, *others: first * _OPERATIONS["Mul"](*others) if others else first,
    **dict.fromkeys(("FloorDiv", "CleanDiv"), FloorDiv),
    **dict.fromkeys(("Mod", "PythonMod"), nodes.Mod),
    "Min": nodes.Min,
    "Max": nodes.Max,
    "Equality": nodes.Equal,
    "Unequality": nodes.Unequal,
    "StrictLessThan": nodes.Less,
    "LessThan": nodes.AtMost,
    "StrictGreaterThan": lambda left, right: nodes.Less(right, left),
    "GreaterThan": lambda left, right: nodes.AtMost(right, left),
    "And": nodes.All,
    "Or": nodes.Any,
    "Not": negate,
}
_ROUNDINGS: dict[str, Callable[[Expr, Expr], Expr]] = {
    **dict.fromkeys(("FloorToInt", "TruncToInt"), FloorDiv),
    "CeilToInt": lambda dividend, divisor: FloorDiv(dividend + divisor - 1, divisor),
    "RoundToInt": lambda dividend, divisor: FloorDiv(2 * dividend + divisor, 2 * divisor),
}


def translated(formula: Any, symbols: Mapping[Any, Expr]) -> Expr | None:
    """Returns None for one that has floats in it, or a size that depends on data."""
    try:
        return _translated(formula, symbols)
    except LookupError:
        return None


def _translated(formula: Any, symbols: Mapping[Any, Expr]) -> Expr:
    name, operands = type(formula).__name__, formula.args
    if formula.is_Symbol:
        return symbols[formula]
    if formula.is_Integer:
        return formula
    if formula.is_Pow and formula.exp.is_Integer and formula.exp > 0:
        return _translated(formula.base, symbols) ** formula.exp
    if name in _ROUNDINGS and type(operands[0]).__name__ == "IntTrueDiv":
        return _ROUNDINGS[name](*(_translated(operand, symbols) for operand in operands[0].args))
    return _OPERATIONS[name](*(_translated(operand, symbols) for operand in operands))
