"""Floats that are worked out from sizes. Little is kept of them, since few decide anything.

What is kept is the sign, which says whether a division or a root raises, and for `a / b` and
`log2(n)` the integers, since those are rounded to sizes again. Any other comparison goes both ways.
"""

import math
import operator
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

from sympy import divisors, factor_list

from ...shapes import Size, product, select
from ...shapes.rules.size import all_of
from ...shapes.symbolic.evaluate import evaluate
from ...shapes.symbolic.nodes import Node, symbol
from .integers import Method, SymbolicInt, current, decide, integer, size_of, untraced
from .powers import bit_length, power_of_two

_EXACT_QUOTIENT, _EXACT_LOGARITHM = 53, 48
"""With so many bits, the float is rounded to the same integer as the exact number is."""


def ordinal(value: float) -> int:
    """Returns a float's place in the order of all floats, where 0.0 has 0."""
    bits: int = struct.unpack("q", struct.pack("d", abs(value)))[0]
    return -bits if value < 0 else bits


def at_ordinal(place: int) -> float:
    return math.copysign(struct.unpack("d", struct.pack("q", abs(place)))[0], place)


def _lost(*_: Any) -> NoReturn:
    current().abandon("cannot follow the value of a float that depends on the arguments")


def _arithmetic(native: Method) -> tuple[Method, Method]:
    def apply(left: Any, right: Any) -> Any:
        are_numbers = all(isinstance(side, int | float) for side in (left, right))
        return untraced(approximate)(native, left, right) if are_numbers else NotImplemented

    return apply, lambda self, other: apply(other, self)


def _comparison(native: Method) -> Method:
    @untraced
    def compare(self: "SymbolicFloat", other: Any) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        is_plain = type(other) in (int, float) and other == float(other)
        if is_plain and self.place is not None:
            is_number = abs(self.place) <= ordinal(math.inf)
            holds = native(self.place, ordinal(other))
            return decide(holds | ~is_number if native is operator.ne else holds & is_number)
        if is_plain and other == 0 and self.sign is not None:
            return decide(native(self.sign, 0))
        if self.ratio is not None and (whole := _whole(other)) is not None:
            _assume_exact(self.ratio, _EXACT_QUOTIENT)
            return decide(native(self.ratio[0], self.ratio[1] * whole))
        return bool(current().choose("a comparison of floats", 2))

    return compare


@dataclass(eq=False, repr=False, slots=True)
class SymbolicFloat:
    """Passes for a `float`. Each field may be unknown."""

    sign: Size | None = None
    """An integer of the same sign."""
    ratio: tuple[Size, Size] | None = None
    """A dividend, and a positive divisor."""
    logarithm_of: Size | None = None
    place: Size | None = None
    """Its `ordinal`, if it is an argument."""

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return float

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __pow__, __rpow__ = _arithmetic(operator.pow)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __float__ = __int__ = __hash__ = _lost
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _lost

    def __neg__(self) -> Any:
        return self * -1.0

    def __abs__(self) -> Any:
        return SymbolicFloat(None if self.sign is None else abs(self.sign))

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __ceil__(self) -> Any:
        return _rounded(self, True)

    def __floor__(self) -> Any:
        return _rounded(self, False)

    def __round__(self, digits: int | None = None) -> Any:
        if digits is not None:
            return SymbolicFloat()
        return _some_integer() if _whole(self) is None else _rounded(self, False)

    def __trunc__(self) -> Any:
        return _rounded(self, self.ratio is not None and self < 0)

    def __format__(self, spec: str = "") -> str:
        return format(0.0 if current().refusing_depth else SymbolicInt(Size(symbol("float"))))

    __repr__ = __format__


def approximate(native: Method, left: Any, right: Any) -> Any:
    """Returns the result of an operator that has no integer formula, or None."""
    one, other, signs = size_of(left), size_of(right), (_sign(left), _sign(right))
    if one is not None and other is not None and native is not operator.truediv:
        is_doubling = native is operator.lshift or (native is operator.pow and one.value == 2)
        power = power_of_two(current(), other) if is_doubling else None
        return None if power is None else integer(power * (one if native is operator.lshift else 1))
    if native is operator.truediv and signs[1] is not None and decide(signs[1] == 0):
        raise ZeroDivisionError("division by zero")
    dividend, divisor = _whole(left), _whole(right)
    if native is operator.truediv and dividend is not None and divisor is not None:
        ratio = (dividend, divisor) if decide(divisor > 0) else (-dividend, -divisor)
        return SymbolicFloat(ratio[0], ratio)
    if native in (operator.mul, operator.truediv):
        if signs[0] is None or signs[1] is None:
            return SymbolicFloat()
        return SymbolicFloat(select(signs[1] > 0, signs[0], select(signs[1] < 0, -signs[0], 0)))
    if native is operator.pow and type(right) in (int, float) and signs[0] is not None:
        if right < 0 and decide(signs[0] == 0):
            raise ZeroDivisionError("0.0 cannot be raised to a negative power")
        return SymbolicFloat(signs[0] if right and not decide(signs[0] < 0) else None)
    return SymbolicFloat() if native in (operator.add, operator.sub, operator.pow) else None


def _whole(value: Any) -> Size | None:
    if type(value) is SymbolicFloat:
        return value.ratio[0] if value.ratio and value.ratio[1].value == 1 else None
    return Size(int(value)) if type(value) is float and value.is_integer() else size_of(value)


def _sign(value: Any) -> Size | None:
    if type(value) is SymbolicFloat:
        return value.sign
    return Size((value > 0) - (value < 0)) if type(value) is float else size_of(value)


def _assume_exact(sizes: tuple[Size, ...], bits: int) -> None:
    for size in sizes:
        is_small = (size >= -(2**bits)) & (size <= 2**bits)
        current().assume(is_small.expression, f"{size}, as a float, is at most 2^{bits}")


def _some_integer() -> Any:
    path = current()
    return integer(Size(path.introduce(path.unused("a rounded float"), 1)))


@untraced
def _rounded(value: SymbolicFloat, is_up: bool) -> Any:
    if (size := value.logarithm_of) is not None:
        _assume_exact((size,), _EXACT_LOGARITHM)
        path = current()
        return integer(bit_length(path, size - 1) if is_up else bit_length(path, size) - 1)
    if value.ratio is None:
        return _some_integer()
    _assume_exact(value.ratio, _EXACT_QUOTIENT)
    dividend, divisor = value.ratio
    return integer((dividend + divisor - 1) // divisor if is_up else dividend // divisor)


def _is_symbolic(*values: Any) -> bool:
    return any(type(value) in (SymbolicInt, SymbolicFloat) for value in values)


def _number(value: Any) -> Any:
    """Returns the element of a stand-in for a tensor, since `__int__` must give a plain number."""
    return value.item() if hasattr(type(value), "has_symbolic_items") else value


def _float(*arguments: Any) -> Any:
    arguments = tuple(map(_number, arguments))
    if not _is_symbolic(*arguments):
        return float(*arguments)
    size = size_of(arguments[0])
    return arguments[0] if size is None else SymbolicFloat(size, (size, Size(1)))


def _int(*arguments: Any, **options: Any) -> Any:
    arguments = tuple(map(_number, arguments))
    if len(arguments) == 1 and _is_symbolic(*arguments):
        size = size_of(arguments[0])
        return math.trunc(arguments[0]) if size is None else SymbolicInt(size)
    return int(*arguments, **options)


def _function(native: Method, least: int | None, *arguments: Any) -> Any:
    """Stands for a function of `math` that refuses signs below `least`."""
    if not _is_symbolic(*arguments):
        return native(*arguments)
    sign = _sign(arguments[0])
    if least is not None and sign is not None:
        current().require((sign >= least).expression, ValueError("math domain error"))
    if native.__name__ == "log2":
        return SymbolicFloat(logarithm_of=size_of(arguments[0]))
    return SymbolicFloat(sign if native.__name__ == "sqrt" else None)


def _predicate(native: Method, value: Any) -> bool:
    if type(value) is SymbolicFloat:
        return bool(current().choose(native.__name__, 2))
    return bool(native(0 if type(value) is SymbolicInt else value))


@untraced
def _integer_root(native: Method, value: Any) -> Any:
    if type(value) is not SymbolicInt or (size := size_of(value)) is None:
        return native(value)
    path, root = current(), Size(symbol(f"isqrt({size})"))
    path.require((size >= 0).expression, ValueError("isqrt() argument must be nonnegative"))
    content, factors = (0, []) if size.expression.has(Node) else factor_list(size.expression)
    if content > 0 and native(content) ** 2 == content and all(x % 2 == 0 for _, x in factors):
        whole = product(Size(base) ** (power // 2) for base, power in factors) * native(content)
        return integer(whole if decide(whole >= 0) else -whole)
    is_root = (root >= 0) & (root * root <= size) & (size < (root + 1) * (root + 1))
    exact = native(evaluate(size.expression, path.model))
    return integer(Size(path.introduce(str(root), exact, is_root.expression)))


@untraced
def _common_divisor(native: Method, *values: Any) -> Any:
    """Each divisor of the plain operands gets a path."""
    sizes = [value._size for value in values if type(value) is SymbolicInt]
    most = native(*(value for value in values if type(value) is not SymbolicInt))
    if not sizes or not most:
        return native(*values)
    return next(x for x in divisors(most)[::-1] if decide(all_of(size % x == 0 for size in sizes)))


IN_MATH: dict[str, Callable[..., Any]] = {
    "sqrt": partial(_function, math.sqrt, 0),
    "gcd": partial(_common_divisor, math.gcd),
    "isqrt": partial(_integer_root, math.isqrt),
    **{f.__name__: partial(_function, f, 1) for f in (math.log, math.log2, math.log10)},
    **{f.__name__: partial(_function, f, None) for f in (math.exp, math.pow, math.log1p)},
    **{f.__name__: partial(_predicate, f) for f in (math.isfinite, math.isinf, math.isnan)},
}
"""The stand-ins for functions of `math`, by name."""
APPROXIMATIONS: dict[int, Callable[..., Any]] = {
    id(float): _float,
    id(int): _int,
    **{id(getattr(math, name)): ours for name, ours in IN_MATH.items()},
}
