"""Floats that are computed from symbolic sizes, and the integers that they round to."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any, Literal, NamedTuple

import numpy as np

from ...shapes import Size, all_of, select
from ...shapes.rules.recording import Recording, current
from ...shapes.symbolic.evaluate import evaluate
from ...shapes.symbolic.nodes import AtMost, Expr, Select, is_expression, names_in, symbol

Rounding = Literal["floor", "ceil", "trunc"]
ARITHMETIC: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.truediv,
    "floor": np.floor,
    "ceil": np.ceil,
}
_UFUNCS: dict[str, np.ufunc] = {"Add": np.add, "Mul": np.multiply, "Pow": np.power}
_UFUNCS |= {"Min": np.minimum, "Max": np.maximum, "All": np.logical_and, "Any": np.logical_or}
Points = Mapping[Expr, Any]
MAX_STEPS = 16
MAX_VARIABLES = 3
TESTED_POINTS = 1 << 20
_POWERS_OF_TWO = [2.0**exponent for exponent in range(-20, 21)]


@dataclass
class FloatRecording(Recording):
    float_ranges: list[Expr] = field(default_factory=list, kw_only=True)
    """The conditions under which the formulas that `rounded` gave are known to hold."""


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
    it is exact by construction, or if real float arithmetic agrees with it throughout a range.
    """
    if not isinstance(value, SymbolicFloat):
        if not np.isfinite(value):
            raise ArithmeticError
        return Size(int(getattr(np, rounding)(value)))
    recording = current() or Recording()
    integers = {*_leaves(value), *_symbols(value)}
    natural = frozenset(integer for integer in integers if recording.oracle(AtMost(0, integer)))
    if (found := _formula(value, rounding, natural)) is None:
        raise ArithmeticError
    if isinstance(recording, FloatRecording):
        recording.float_ranges.append(found[1])
    return found[0]


def scaled(size: Size, scale: float | SymbolicFloat) -> Size:
    """Returns `floor(size * scale)`, in float32."""
    whole = combine("Cast", (size.value,), "float32")
    return rounded(combine("Mul", (whole, scale), "float32"), "floor")


def _divided(top: Any, bottom: Any, rounding: Rounding, choose: Callable[..., Any]) -> Any:
    if rounding == "trunc":
        signs = top * bottom if isinstance(top, Size) else np.sign(top) * np.sign(bottom)
        return choose(signs >= 0, top // bottom, -(-top // bottom))
    return top // bottom if rounding == "floor" else -(-top // bottom)


def _exact_range(value: SymbolicFloat) -> int:
    """Returns a bound on its integers below which it rounds as a fraction does, or else 0.

    An integer below the bound is a float, and so is its product with a power of two. A quotient
    a / b of two such is at least 1 / b from any other integer, which is more than it is rounded by.
    """
    end = 2 ** (int(np.finfo(value.dtype).nmant) + 1)

    def is_integer(operand: Any) -> bool:
        if isinstance(operand, SymbolicFloat):
            is_cast = (operand.step, operand.dtype) == ("Cast", value.dtype)
            return is_cast and is_expression(operand.operands[0])
        return is_expression(operand) or (float(operand).is_integer() and abs(operand) < end)

    others = value.operands
    if value.step == "Mul":
        others = tuple(x for x in others if not (isinstance(x, float) and x in _POWERS_OF_TWO))
    is_one_rounding = value.step == "Div" or (value.step in ("Cast", "Mul") and len(others) == 1)
    return end if is_one_rounding and all(map(is_integer, others)) else 0


def _leaves(value: Any) -> list[Expr]:
    if isinstance(value, SymbolicFloat):
        return list(dict.fromkeys(leaf for x in value.operands for leaf in _leaves(x)))
    return [value] if is_expression(value) else []


def _symbols(value: SymbolicFloat) -> list[Expr]:
    return list(map(symbol, sorted(frozenset().union(*map(names_in, _leaves(value))))))


def _evaluated(value: Any, points: Points) -> Any:
    """Returns a float or an integer formula at many points at once."""
    if isinstance(value, int | float) or value in points:
        return points.get(value, value)
    with np.errstate(all="ignore"):
        if isinstance(value, SymbolicFloat):
            operands = [np.asarray(_evaluated(x, points), value.dtype) for x in value.operands]
            return operands[0] if value.step == "Cast" else ARITHMETIC[value.step](*operands)
        if not value.args:
            return evaluate(value, {})
        parts, kind = [_evaluated(part, points) for part in value.args], type(value)
        if kind is Select:
            return np.where(*parts)
        return reduce(_UFUNCS.get(kind.__name__) or kind.apply, parts)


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
    if len(parts) == 1:  # a rounding for which there is no formula
        raise ArithmeticError
    (a, b), (c, d) = parts
    if value.step in ("Mul", "Div"):
        return (a * c, b * d) if value.step == "Mul" else (a * d, b * c)
    return ARITHMETIC[value.step](a * d, c * b), b * d


@lru_cache(maxsize=1024)
def _formula(
    value: SymbolicFloat, rounding: Rounding, natural: frozenset[Expr]
) -> tuple[Size, Expr] | None:
    """Returns a formula and the range in which it holds. The `natural` integers are >= 0."""
    leaves, symbols = _leaves(value), _symbols(value)

    def found(limit: int | None, variables: list[Expr], end: int) -> tuple[Size, Expr]:
        inside = all_of((Size(x) > -end) & (Size(x) < end) for x in variables)
        return Size(_divided(*_fraction(value, Size, limit), rounding, select)), inside.expression

    drawn = np.random.default_rng(0).integers(TESTED_POINTS, size=(len(symbols), 1 << 12))
    sample, end = dict(zip(symbols, drawn, strict=True)), _exact_range(value)
    if all(abs(_evaluated(leaf, sample)).max() < end for leaf in leaves):
        return found(None, leaves, end)
    variables = min(symbols, leaves, key=len)
    end = round(TESTED_POINTS ** (1 / len(variables)))
    for limit in (1000, None) if len(variables) <= MAX_VARIABLES else ():
        if _agrees(value, rounding, limit, sample):  # it refutes most formulas, and quickly
            axes = np.meshgrid(*(np.arange(0 if x in natural else -end, end) for x in variables))
            if _agrees(value, rounding, limit, dict(zip(variables, axes, strict=True))):
                return found(limit, variables, end)
    return None


def _agrees(value: SymbolicFloat, rounding: Rounding, limit: int | None, points: Points) -> bool:
    actual = getattr(np, rounding)(_evaluated(value, points))
    zeros = np.zeros(actual.shape, np.int64)
    # Should int64 wrap here, the two sides differ and the formula is given up.
    top, bottom = _fraction(value, lambda x: _evaluated(x, points) + zeros, limit)
    defined = bottom != 0
    wanted = _divided(top[defined], bottom[defined], rounding, np.where)
    return bool(defined.any()) and np.array_equal(wanted, actual[defined])
