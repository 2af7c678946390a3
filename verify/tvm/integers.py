"""TVM's arithmetic on integers and truths, as sizes and conditions. None is a value not known."""

from collections.abc import Callable

import tvm
from tvm import tirx

from ...codegen import ir
from ...shapes.symbolic import nodes
from ...shapes.symbolic.nodes import All, Any, AtMost, Expr, FloorDiv, Less, Select, number
from ...shapes.symbolic.polynomials import add, multiply, scale, subtract

Binary = Callable[[Expr, Expr], Expr | None]


def _truncated(dividend: Expr, divisor: Expr) -> Expr:
    is_positive = All(AtMost(0, dividend), Less(0, divisor))
    is_floor = Any(is_positive, All(AtMost(dividend, 0), Less(divisor, 0)))
    upwards = scale(FloorDiv(scale(dividend, -1), divisor), -1)
    return Select(is_floor, FloorDiv(dividend, divisor), upwards)


def _by_power(function: Binary) -> Binary:
    return lambda a, b: function(a, number(2 ** int(b))) if b.is_Integer and 0 <= b < 31 else None


def _masked(value: Expr, mask: Expr) -> Expr | None:
    is_low_bits = mask.is_Integer and mask > 0 and int(mask + 1).bit_count() == 1
    return nodes.Mod(value, mask + 1) if is_low_bits else None


_WRAPPING: dict[type, Binary] = {
    tirx.Add: add,
    tirx.Sub: subtract,
    tirx.Mul: multiply,
    tirx.LShift: _by_power(multiply),
}
_OF_INTEGERS: dict[type, Binary] = {
    tirx.FloorDiv: FloorDiv,
    tirx.FloorMod: nodes.Mod,
    tirx.Div: _truncated,
    tirx.Mod: lambda a, b: subtract(a, multiply(b, _truncated(a, b))),
    tirx.Min: nodes.Min,
    tirx.Max: nodes.Max,
    tirx.RShift: _by_power(FloorDiv),
    tirx.BitwiseAnd: _masked,
    tirx.EQ: nodes.Equal,
    tirx.NE: nodes.Unequal,
    tirx.LT: Less,
    tirx.LE: AtMost,
    tirx.GT: lambda a, b: Less(b, a),
    tirx.GE: lambda a, b: AtMost(b, a),
}
_OF_TRUTHS: dict[type, Binary] = {
    tirx.And: All,
    tirx.Or: Any,
    tirx.BitwiseAnd: All,
    tirx.BitwiseOr: Any,
}
BINARY = {*_WRAPPING, *_OF_INTEGERS, *_OF_TRUTHS, tirx.BitwiseXor}


def fits(value: Expr, dtype: str) -> Expr:
    bits = tvm.DataType(dtype).bits
    lowest = 0 if dtype.startswith("u") else -(2 ** (bits - 1))
    return All(AtMost(lowest, value), Less(value, lowest + 2**bits))


def held_in(value: Expr, dtype: str) -> Expr:
    is_plain = dtype == "int64" or (value.is_Integer and fits(value, dtype) is nodes.TRUE)
    return value if is_plain else ir.Narrow(value, tvm.DataType(dtype).bits)


def binary(kind: type, a: Expr | None, b: Expr | None, dtype: str) -> Expr | None:
    """`dtype` is that of the operands. Unsigned integers are meant to wrap, so theirs is lost."""
    if a is None or b is None:
        return None
    if dtype == "bool" or kind not in _WRAPPING:
        function = (_OF_TRUTHS if dtype == "bool" else _OF_INTEGERS).get(kind)
        return function(a, b) if function else None
    # Sums and products wrap, and are right again once the result fits.
    found = _WRAPPING[kind](_wrapping(a, dtype), _wrapping(b, dtype))
    return None if found is None or dtype.startswith("u") else held_in(found, dtype)


def cast(value: Expr | None, source: str, target: str) -> Expr | None:
    if value is None or "float" in target:
        return None
    if source == target:
        return value
    if source == "bool":
        return Select(value, 1, 0)
    if target == "bool":
        return nodes.Unequal(value, 0)
    is_wider = tvm.DataType(target).bits > tvm.DataType(source).bits
    if target.startswith("u"):
        return value if is_wider and source.startswith("u") else None
    return value if is_wider else held_in(value, target)


def chosen(condition: Expr, first: Expr | None, second: Expr | None) -> Expr | None:
    if first is None or second is None:
        return None
    if nodes.is_condition(first):
        return Any(All(condition, first), All(nodes.negate(condition), second))
    return Select(condition, first, second)


def _wrapping(value: Expr, dtype: str) -> Expr:
    is_own = isinstance(value, ir.Narrow) and value.args[1] == tvm.DataType(dtype).bits
    return value.args[0] if is_own else value
