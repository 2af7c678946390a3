"""The integers that a function gets in place of plain ones.

Arithmetic builds an expression. A comparison asks the path, and gives a real `bool`. Anything else
needs the plain value, which the path has only if there are few.
"""

import math
import operator
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from numbers import Number
from typing import Any

import numpy as np

from ...shapes import Condition, Size
from ...shapes.limits import INT64_MAX, INT64_MIN, MAX_EXPONENT
from ...shapes.symbolic.nodes import Expr
from .monitor import Abandoned
from .path import Branching
from .powers import bit_length

active: ContextVar[Branching | None] = ContextVar("active", default=None)
Method = Callable[..., Any]


def current() -> Branching:
    if (path := active.get()) is None:
        raise Abandoned  # the function kept one of our containers from an earlier call
    return path


def untraced(method: Method) -> Method:
    """Our own work is no part of the function's footprint, and its failure is no refusal."""

    @wraps(method)
    def call(*arguments: Any) -> Any:
        tracer = sys.gettrace()
        sys.settrace(None)
        try:
            return method(*arguments)
        except RecursionError:
            current().abandon("cannot follow so deep a nesting")
        finally:
            sys.settrace(tracer)

    return call


def decide(condition: Condition) -> bool:
    return current().decide(condition.expression)


def in_int64(size: Size) -> Expr:
    return ((size >= INT64_MIN) & (size <= INT64_MAX)).expression


def fits(size: Size) -> bool:
    """Returns whether it fits int64. Mostly that is known, and then the path need not fork."""
    condition = in_int64(size)
    return current().implies(condition) or current().decide(condition)


def integer(size: Size, is_int64: bool = False) -> Any:
    """Returns a size as the function sees it. NumPy's integers wrap."""
    if is_int64 and not fits(size):
        size = (size - INT64_MIN) % 2**64 + INT64_MIN
    if isinstance(size.value, int):
        return np.int64(size.value) if is_int64 else size.value
    return SymbolicInt(size, is_int64)


def size_of(value: Any) -> Size | None:
    if type(value) is SymbolicInt:
        return value._size
    return Size(int(value)) if type(value) is np.int64 or isinstance(value, int) else None


def plain(value: Any, use: str) -> Any:
    if type(value) is not SymbolicInt:
        return value
    return value.__class__(value._path.plain(value._size.expression, use))


def _dividing(apply: Callable[[Size, Size], Size]) -> Callable[[Size, Size], Size]:
    def divide(dividend: Size, divisor: Size) -> Size:
        if decide(divisor == 0):
            raise ZeroDivisionError("integer division or modulo by zero")
        return apply(dividend, divisor)

    return divide


def _by_small(apply: Callable[[Size, int], Size]) -> Callable[[Size, Size], Size | None]:
    def attempt(left: Size, right: Size) -> Size | None:
        count = right.value
        return apply(left, count) if isinstance(count, int) and 0 <= count <= MAX_EXPONENT else None

    return attempt


def _masked(size: Size, mask: int) -> Size:
    """Returns `size & mask`, one run of ones at a time."""
    if mask <= 0:
        return size - _masked(size, ~mask) if mask else Size(0)
    low = mask & -mask
    high = (mask + low) & -(mask + low)
    return size % high - size % low + _masked(size, mask - (high - low))


def _bitwise(apply: Callable[[Size, Size], Size]) -> Callable[[Size, Size], Size | None]:
    """Works from the sum of the operands and their common bits, if one of them is plain."""

    def attempt(left: Size, right: Size) -> Size | None:
        for size, mask in ((left, right.value), (right, left.value)):
            if isinstance(mask, int):
                return apply(left + right, _masked(size, mask))
        return None

    return attempt


def _on_plain_values(native: Method, left: Any, right: Any) -> Any:
    if not all(isinstance(side, Number | np.generic | np.ndarray) for side in (left, right)):
        return NotImplemented
    if (result := current().approximate(native, left, right)) is not None:
        return result
    use = "floating-point arithmetic" if native is operator.truediv else f"`{native.__name__}`"
    return native(plain(left, use), plain(right, use))


def _arithmetic(
    native: Method, model: Callable[[Size, Size], Size | None]
) -> tuple[Method, Method]:
    @untraced
    def apply(left: Any, right: Any) -> Any:
        one, other = size_of(left), size_of(right)
        if one is None or other is None:
            return _on_plain_values(native, left, right)
        is_int64 = np.int64 in (left.__class__, right.__class__)
        if is_int64:
            if not (fits(one) and fits(other)):
                raise OverflowError("Python int too large to convert to C long")
            if native in (operator.floordiv, operator.mod) and decide(other == 0):
                return np.int64(0)
        result = model(one, other)
        return (
            _on_plain_values(native, left, right) if result is None else integer(result, is_int64)
        )

    return apply, lambda self, other: apply(other, self)


def _comparison(native: Method) -> Method:
    @untraced
    def compare(self: "SymbolicInt", other: Any) -> Any:
        if type(other) is float and self.__class__ is int:
            if not math.isfinite(other):
                return native(0, other)
            numerator, denominator = other.as_integer_ratio()
            return decide(native(self._size * denominator, numerator))
        if (size := size_of(other)) is None:
            if type(other) is not other.__class__:
                return NotImplemented  # another stand-in knows better
            return _on_plain_values(native, self, other)
        answer = decide(native(self._size, size))
        return np.bool_(answer) if np.int64 in (self.__class__, other.__class__) else answer

    return compare


def _unary(model: Callable[[Size], Size]) -> Method:
    return untraced(lambda self: integer(model(self._size), self._is_int64))


def _converting(convert: Method, use: str) -> Method:
    return untraced(lambda self, *rest: convert(plain(self, use), *rest))


def _rounding(native: Method) -> Method:
    def rounded(self: "SymbolicInt", *digits: int) -> Any:
        is_kept = not digits and self.__class__ is int
        return self if is_kept else native(plain(self, "rounding"), *digits)

    return untraced(rounded)


class SymbolicInt:
    """Passes for an `int`, or a `numpy.int64`. It is no subclass, so C code cannot read past it."""

    __slots__ = ("_held", "_is_int64", "_path")
    __array_ufunc__ = None

    def __init__(self, size: Size, is_int64: bool = False) -> None:
        self._held, self._is_int64, self._path = size, is_int64, current()

    @property
    def _size(self) -> Size:
        if (path := active.get()) is not self._path:
            (path or self._path).abandon("cannot follow a size into another call or thread")
        return self._held

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return np.int64 if self._is_int64 else int

    __add__, __radd__ = _arithmetic(operator.add, operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub, operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul, operator.mul)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv, _dividing(operator.floordiv))
    __mod__, __rmod__ = _arithmetic(operator.mod, _dividing(operator.mod))
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv, lambda *_: None)
    __pow__, __rpow__ = _arithmetic(operator.pow, _by_small(operator.pow))
    __lshift__, __rlshift__ = _arithmetic(operator.lshift, _by_small(lambda x, n: x * 2**n))
    __rshift__, __rrshift__ = _arithmetic(operator.rshift, _by_small(lambda x, n: x // 2**n))
    __and__, __rand__ = _arithmetic(operator.and_, _bitwise(lambda _, both: both))
    __or__, __ror__ = _arithmetic(operator.or_, _bitwise(operator.sub))
    __xor__, __rxor__ = _arithmetic(operator.xor, _bitwise(lambda sum_, both: sum_ - 2 * both))
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __neg__, __abs__ = _unary(operator.neg), _unary(abs)
    __pos__, __invert__ = _unary(lambda size: size), _unary(lambda size: -size - 1)
    __floor__, __ceil__ = _rounding(math.floor), _rounding(math.ceil)
    __trunc__, __round__ = _rounding(math.trunc), _rounding(round)
    __float__ = _converting(float, "floating-point arithmetic")
    __sizeof__ = _converting(lambda value: value.__sizeof__(), "`sys.getsizeof`")
    __reduce_ex__ = _converting(lambda value, _: (type(value), (int(value),)), "pickling")

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __bool__(self) -> bool:
        return bool(self != 0)

    @untraced
    def __index__(self) -> int:
        return self._path.index(self._size.expression)

    __int__ = __index__

    @untraced
    def __hash__(self) -> int:
        return self._path.hash(self._size.expression)

    @untraced
    def __format__(self, spec: str = "") -> str:
        if active.get() is None and not self._path.activations:
            return str(self._held)
        return format(self._path.digits(self._size.expression), spec)

    def __repr__(self) -> str:
        return format(self)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(_numpy_value(self), dtype)

    def __deepcopy__(self, _: Any = None) -> "SymbolicInt":
        return self

    __copy__ = __deepcopy__

    @untraced
    def __getattr__(self, name: str) -> Any:
        if name in ("real", "numerator"):
            return self
        if name == "item" and self._is_int64:
            return lambda: SymbolicInt(self._size)
        if name == "bit_length" and self._path.is_approximate:
            return untraced(lambda: integer(bit_length(self._path, self._size)))
        getattr(self.__class__, name)  # an AttributeError is the real one
        return getattr(plain(self, f"`.{name}`"), name)


_numpy_value = _converting(lambda value: value, "a NumPy call")
