"""Python's operators, declared once for scalars and whole tensors alike."""

from collections.abc import Callable
from typing import Any, Self, TypeVar

from ...shapes.errors import SymbolicBranch

Operand = TypeVar("Operand", bound="Operators")


def _forward(name: str) -> Callable[[Operand, Any], Operand]:
    return lambda self, other: self._combine(name, self, other)


def _both(name: str) -> tuple[Callable[[Operand, Any], Operand], Callable[[Operand, Any], Operand]]:
    return _forward(name), lambda self, other: self._combine(name, other, self)


class Operators:
    """Each operator is the function of that name in `arithmetic`: `//` is `floor_divide`."""

    __array_ufunc__ = None  # so that a NumPy scalar on the left defers to us

    def _combine(self, name: str, *operands: Any) -> Self:
        raise NotImplementedError

    __add__, __radd__ = _both("add")
    __sub__, __rsub__ = _both("subtract")
    __mul__, __rmul__ = _both("multiply")
    __truediv__, __rtruediv__ = _both("divide")
    __floordiv__, __rfloordiv__ = _both("floor_divide")
    __mod__, __rmod__ = _both("floor_mod")
    __pow__, __rpow__ = _both("power")
    __lshift__, __rlshift__ = _both("left_shift")
    __rshift__, __rrshift__ = _both("right_shift")
    __and__, __rand__ = _both("bitwise_and")
    __or__, __ror__ = _both("bitwise_or")
    __xor__, __rxor__ = _both("bitwise_xor")
    __lt__ = _forward("less")
    __le__ = _forward("less_equal")
    __gt__ = _forward("greater")
    __ge__ = _forward("greater_equal")
    __eq__: Any = _forward("equal")
    __ne__: Any = _forward("not_equal")
    __hash__ = None  # type: ignore[assignment]

    def __neg__(self) -> Self:
        return self._combine("negative", self)

    def __abs__(self) -> Self:
        return self._combine("absolute", self)

    def __invert__(self) -> Self:
        return self._combine("invert", self)

    def __bool__(self) -> bool:
        raise SymbolicBranch(f"`{self}` is only known when the kernel runs: use where or when")
