"""Floats that are computed from symbolic sizes, and the integers that they round to."""

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from ...shapes import Size, select
from ...shapes.symbolic.nodes import Expr, is_expression

Rounding = Literal["floor", "ceil", "trunc"]
ARITHMETIC: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.truediv,
}
MAX_STEPS = 16
TESTED_POINTS = 1 << 16


class SymbolicFloat(NamedTuple):
    """One step of float arithmetic, rounded to `dtype`."""

    step: str
    """A key of `ARITHMETIC`, or "Cast"."""
    operands: tuple[Any, ...]
    """Each a float, a `SymbolicFloat` or, for a cast, an integer expression."""
    dtype: str
    steps: int = 1


def combine(step: str, operands: tuple[Any, ...], dtype: str) -> float | SymbolicFloat:
    """Raises ArithmeticError once the arithmetic is too long to propagate."""
    steps = 1 + sum(x.steps for x in operands if isinstance(x, SymbolicFloat))
    if steps > MAX_STEPS:
        raise ArithmeticError
    value = SymbolicFloat(step, operands, dtype, steps)
    return value if _leaves(value) else float(_evaluated(value, {}))


def rounded(value: float | SymbolicFloat, rounding: Rounding) -> Size:
    """Returns the integer that a float rounds to. Raises ArithmeticError if no formula gives it.

    Floats are not fractions: `floor(n * (7 / n))` is 6 for some n. So the formula is used only if
    real float arithmetic agrees with it at `TESTED_POINTS` small values of its integers.
    """
    if not isinstance(value, SymbolicFloat):
        if not np.isfinite(value):
            raise ArithmeticError
        return Size(int(getattr(np, rounding)(value)))
    for limit in (1000, None):
        if _agrees_with_fractions(value, rounding, limit):
            return Size(_divided(*_fraction(value, Size, limit), rounding, select))
    raise ArithmeticError


def scaled(size: Size, scale: float | SymbolicFloat) -> Size:
    """Returns `floor(size * scale)`, in float32."""
    whole = combine("Cast", (size.value,), "float32")
    return rounded(combine("Mul", (whole, scale), "float32"), "floor")


def _divided(top: Any, bottom: Any, rounding: Rounding, choose: Callable[..., Any]) -> Any:
    if rounding == "trunc":
        return choose(top * bottom >= 0, top // bottom, -(-top // bottom))
    return top // bottom if rounding == "floor" else -(-top // bottom)


def _leaves(value: Any) -> list[Expr]:
    if isinstance(value, SymbolicFloat):
        return list(dict.fromkeys(leaf for x in value.operands for leaf in _leaves(x)))
    return [value] if is_expression(value) else []


def _evaluated(value: Any, values: Mapping[Expr, Any]) -> Any:
    if not isinstance(value, SymbolicFloat):
        return values.get(value, value)
    with np.errstate(all="ignore"):
        operands = [np.asarray(_evaluated(x, values), value.dtype) for x in value.operands]
        return operands[0] if value.step == "Cast" else ARITHMETIC[value.step](*operands)


def _fraction(value: Any, integer: Callable[[Any], Any], limit: int | None) -> tuple[Any, Any]:
    """Returns the arithmetic without rounding. With a `limit`, 0.1 is read as a tenth."""
    if isinstance(value, float):
        if not np.isfinite(value):
            raise ArithmeticError
        exact = Fraction(value) if limit is None else Fraction(value).limit_denominator(limit)
        return integer(exact.numerator), integer(exact.denominator)
    if not isinstance(value, SymbolicFloat):
        return integer(value), integer(1)
    parts = [_fraction(operand, integer, limit) for operand in value.operands]
    if value.step == "Cast":
        return parts[0]
    (a, b), (c, d) = parts
    if value.step in ("Mul", "Div"):
        return (a * c, b * d) if value.step == "Mul" else (a * d, b * c)
    return ARITHMETIC[value.step](a * d, c * b), b * d


@lru_cache(maxsize=1024)
def _agrees_with_fractions(value: SymbolicFloat, rounding: Rounding, limit: int | None) -> bool:
    leaves = _leaves(value)
    side = round(TESTED_POINTS ** (1 / len(leaves)))
    grid = np.indices([side] * len(leaves)).reshape(len(leaves), -1)
    values = dict(zip(leaves, grid, strict=True))
    # Should int64 wrap here, the two sides differ and the formula is given up.
    top, bottom = _fraction(value, lambda x: values.get(x, x) + np.zeros_like(grid[0]), limit)
    defined = bottom != 0
    wanted = _divided(top[defined], bottom[defined], rounding, np.where)
    actual = getattr(np, rounding)(_evaluated(value, values)[defined])
    return bool(defined.any()) and np.array_equal(wanted, actual)
