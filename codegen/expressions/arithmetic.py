"""Arithmetic on elements. Integers wrap, floats follow IEEE 754, and nothing traps."""

from collections.abc import Callable

from ...shapes import Condition, Size
from .. import ir
from .values import Value, ValueLike, as_value, unify, where

Binary = Callable[[ValueLike, ValueLike], Value]


def _primitive(name: str, kinds: str, compares: bool = False) -> Callable[..., Value]:
    def apply(*operands: ValueLike) -> Value:
        terms = unify(*operands)
        if terms[0].dtype.kind not in kinds:
            raise TypeError(f"{name} is not defined on {terms[0].dtype}")
        return Value(ir.Apply(name, tuple(terms), ir.TRUTH if compares else terms[0].dtype))

    return apply


def _comparison(name: str) -> Binary:
    """Returns a comparison that widens an element to meet a size, so that it is exact."""
    compare = _primitive(name, "iufb", compares=True)

    def apply(*operands: ValueLike) -> Value:
        sizes = [operand for operand in operands if isinstance(operand, Size)]
        typed = [operand for operand in operands if isinstance(operand, Value | Condition)]
        if not sizes or not typed:
            return compare(*operands)
        size, element = sizes[0], as_value(typed[0])

        def against(other: ValueLike) -> Value:
            return compare(size, other) if operands[0] is size else compare(other, size)

        if element.term.dtype == "uint64":  # no dtype holds both it and a negative size
            return where(size < 0, against(as_value(0)), against(element))
        return against(element.cast(ir.REAL if _is_float(element) else ir.INDEX))

    return apply


add = _primitive("add", "iuf")
subtract = _primitive("subtract", "iuf")
multiply = _primitive("multiply", "iuf")
divide = _primitive("divide", "iuf")
"""Integers round toward zero, and a zero divisor gives 0."""
mod = _primitive("mod", "iuf")
"""The remainder with the sign of the dividend. A zero integer divisor gives 0."""
maximum = _primitive("maximum", "iuf")
"""NaN if either operand is."""
minimum = _primitive("minimum", "iuf")
negative = _primitive("negative", "iuf")
power = _primitive("pow", "f")
atan2 = _primitive("atan2", "f")
left_shift = _primitive("left_shift", "iu")
"""A count that is negative, or the width or more, shifts every bit out."""
right_shift = _primitive("right_shift", "iu")
bitwise_and = _primitive("and", "iub")
bitwise_or = _primitive("or", "iub")
bitwise_xor = _primitive("xor", "iub")
invert = _primitive("not", "iub")
equal, not_equal, less, less_equal = map(_comparison, ("equal", "not_equal", "less", "less_equal"))
floor, ceil, trunc, sqrt, exp, log, log1p, sin, cos, _fabs = (
    _primitive(name, "f")
    for name in ("floor", "ceil", "trunc", "sqrt", "exp", "log", "log1p", "sin", "cos", "fabs")
)


def greater(left: ValueLike, right: ValueLike) -> Value:
    return less(right, left)


def greater_equal(left: ValueLike, right: ValueLike) -> Value:
    return less_equal(right, left)


def absolute(value: Value) -> Value:
    return _fabs(value) if _is_float(value) else where(value < 0, -value, value)


def trunc_divide(left: ValueLike, right: ValueLike) -> Value:
    quotient = divide(left, right)
    return trunc(quotient) if _is_float(quotient) else quotient


def floor_divide(left: ValueLike, right: ValueLike) -> Value:
    quotient = divide(left, right)
    if _is_float(quotient):
        return floor(quotient)
    return where(_was_rounded_up(left, right), quotient - 1, quotient)


def trunc_mod(left: ValueLike, right: ValueLike) -> Value:
    return left - trunc_divide(left, right) * right if _is_float(left, right) else mod(left, right)


def floor_mod(left: ValueLike, right: ValueLike) -> Value:
    if _is_float(left, right):
        return left - floor_divide(left, right) * right
    remainder = mod(left, right)
    return where(_was_rounded_up(left, right), remainder + right, remainder)


def _was_rounded_up(left: ValueLike, right: ValueLike) -> Value:
    remainder, divisor = map(Value, unify(mod(left, right), right))
    return bitwise_and(remainder != 0, (remainder < 0) != (divisor < 0))


def _is_float(*operands: ValueLike) -> bool:
    return unify(*operands)[0].dtype.kind == "f"
