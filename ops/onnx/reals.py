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


class Real(NamedTuple):
    """One step of float arithmetic, rounded to `dtype`."""

    step: str
    """A key of `ARITHMETIC`, or "Cast"."""
    operands: tuple[Any, ...]
    """Each a float, a `Real` or, for a cast, an integer expression."""
    dtype: str
    steps: int = 1


def combine(step: str, operands: tuple[Any, ...], dtype: str) -> float | Real:
    """Raises ArithmeticError once the arithmetic is too long to follow."""
    steps = 1 + sum(each.steps for each in operands if isinstance(each, Real))
    if steps > MAX_STEPS:
        raise ArithmeticError
    real = Real(step, operands, dtype, steps)
    return real if _leaves(real) else float(_emulated(real, {}))


def rounded(real: float | Real, rounding: Rounding) -> Size:
    """The integer that a float rounds to. Raises ArithmeticError if no formula gives it.

    Floats are not fractions: `floor(n * (7 / n))` is 6 for some n. So the formula is used only if
    real float arithmetic agrees with it at `TESTED_POINTS` small values of its integers.
    """
    if not isinstance(real, Real):
        if not np.isfinite(real):
            raise ArithmeticError
        return Size(int(getattr(np, rounding)(real)))
    for limit in (1000, None):
        if _acts_as_fraction(real, rounding, limit):
            return Size(_divided(*_fraction(real, Size, limit), rounding, select))
    raise ArithmeticError


def scaled(size: Size, scale: float | Real) -> Size:
    """`floor(size * scale)`, in float32."""
    whole = combine("Cast", (size.value,), "float32")
    return rounded(combine("Mul", (whole, scale), "float32"), "floor")


def _divided(top: Any, bottom: Any, rounding: Rounding, choose: Callable[..., Any]) -> Any:
    if rounding == "trunc":
        return choose(top * bottom >= 0, top // bottom, -(-top // bottom))
    return top // bottom if rounding == "floor" else -(-top // bottom)


def _leaves(real: Any) -> list[Expr]:
    if isinstance(real, Real):
        return list(dict.fromkeys(leaf for each in real.operands for leaf in _leaves(each)))
    return [real] if is_expression(real) else []


def _emulated(real: Any, values: Mapping[Expr, Any]) -> Any:
    if not isinstance(real, Real):
        return values.get(real, real)
    with np.errstate(all="ignore"):
        operands = [np.asarray(_emulated(each, values), real.dtype) for each in real.operands]
        return operands[0] if real.step == "Cast" else ARITHMETIC[real.step](*operands)


def _fraction(real: Any, integer: Callable[[Any], Any], limit: int | None) -> tuple[Any, Any]:
    """The arithmetic without rounding. With a `limit`, 0.1 is read as a tenth."""
    if isinstance(real, float):
        if not np.isfinite(real):
            raise ArithmeticError
        exact = Fraction(real) if limit is None else Fraction(real).limit_denominator(limit)
        return integer(exact.numerator), integer(exact.denominator)
    if not isinstance(real, Real):
        return integer(real), integer(1)
    parts = [_fraction(each, integer, limit) for each in real.operands]
    if real.step == "Cast":
        return parts[0]
    (a, b), (c, d) = parts
    if real.step in ("Mul", "Div"):
        return (a * c, b * d) if real.step == "Mul" else (a * d, b * c)
    return ARITHMETIC[real.step](a * d, c * b), b * d


@lru_cache(maxsize=1024)
def _acts_as_fraction(real: Real, rounding: Rounding, limit: int | None) -> bool:
    leaves = _leaves(real)
    side = round(TESTED_POINTS ** (1 / len(leaves)))
    grid = np.indices([side] * len(leaves)).reshape(len(leaves), -1)
    values = dict(zip(leaves, grid, strict=True))
    # Should int64 wrap here, the two sides differ and the formula is given up.
    top, bottom = _fraction(real, lambda x: values.get(x, x) + np.zeros_like(grid[0]), limit)
    defined = bottom != 0
    wanted = _divided(top[defined], bottom[defined], rounding, np.where)
    actual = getattr(np, rounding)(_emulated(real, values)[defined])
    return bool(defined.any()) and np.array_equal(wanted, actual)
