"""Sizes and conditions as rules see them: one type each, for numbers and symbols alike."""

import operator
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ..errors import SymbolicBranch
from ..symbolic import nodes, polynomials
from ..symbolic.nodes import Expr, is_expression
from .recording import escape, note_division


class Condition:
    """A truth about sizes. Combine with `&`, `|` and `~`; `bool()` needs it decided."""

    __slots__ = ("expression",)

    def __init__(self, value: "ConditionLike | Expr") -> None:
        if isinstance(value, Condition):
            value = value.expression
        elif isinstance(value, (bool, np.bool_)):  # a union would be built at each call
            value = nodes.truth(bool(value))
        elif not nodes.is_condition(value):
            raise TypeError(f"expected a condition, got {value!r}")
        self.expression: Expr = value

    def __and__(self, other: "ConditionLike") -> "Condition":
        return all_of([self, other]) if isinstance(other, ConditionLike) else NotImplemented

    def __or__(self, other: "ConditionLike") -> "Condition":
        return any_of([self, other]) if isinstance(other, ConditionLike) else NotImplemented

    def __rand__(self, other: bool) -> "Condition":
        return all_of([other, self])

    def __ror__(self, other: bool) -> "Condition":
        return any_of([other, self])

    def __invert__(self) -> "Condition":
        return Condition(nodes.negate(self.expression))

    def __eq__(self, other: "ConditionLike") -> "Condition":  # type: ignore[override]
        return implies(self, other) & implies(other, self)

    def __ne__(self, other: "ConditionLike") -> "Condition":  # type: ignore[override]
        return ~(self == other)

    def __bool__(self) -> bool:
        if self.expression.args:
            advice = "use select, minimum, maximum, require, & and |"
            escape(SymbolicBranch(f"Python cannot branch on `{self}`, which is symbolic: {advice}"))
        return self.expression is nodes.TRUE

    def __repr__(self) -> str:
        return str(self.expression)


ConditionLike = Condition | bool


def _arithmetic(
    on_numbers: Callable[[int, int], int], on_symbols: Callable[[Expr, Expr], Expr]
) -> tuple[Callable[["Size", "SizeLike"], "Size"], Callable[["Size", int], "Size"]]:
    """Returns an operator and its reflection. Numbers stay Python's own, which is far quicker."""
    divides = on_symbols in (nodes.FloorDiv, nodes.Mod)

    def forward(self: "Size", other: "SizeLike") -> "Size":
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        other = Size(other)
        if type(self.value) is int and type(other.value) is int and (other.value or not divides):
            return Size(on_numbers(self.value, other.value))
        result = on_symbols(self.expression, other.expression)
        if divides:
            note_division(result)
        return Size(result)

    return forward, lambda self, other: forward(Size(other), self)


def _comparison(
    node: type[nodes.Comparison], mirrored: bool = False
) -> Callable[["Size", "SizeLike"], Condition]:
    def compare(self: "Size", other: "SizeLike") -> Condition:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        left, right = (Size(other), self) if mirrored else (self, Size(other))
        if type(left.value) is int and type(right.value) is int:
            return Condition(node.apply(left.value, right.value))
        return Condition(node(left.expression, right.expression))

    return compare


class Size:
    """An integer, known or symbolic, with Python's arithmetic. Comparing gives a `Condition`."""

    __slots__ = ("value",)
    __array_ufunc__ = None  # so that a NumPy integer on the left defers to us

    def __init__(self, value: "SizeLike | Expr") -> None:
        if isinstance(value, Size):
            value = value.value
        elif type(value) is not int and not (is_expression(value) and not value.is_Integer):
            value = operator.index(value)
        self.value: int | Expr = value

    @property
    def expression(self) -> Expr:
        return nodes.number(self.value) if type(self.value) is int else self.value

    __add__, __radd__ = _arithmetic(operator.add, polynomials.add)
    __sub__, __rsub__ = _arithmetic(operator.sub, polynomials.subtract)
    __mul__, __rmul__ = _arithmetic(operator.mul, polynomials.multiply)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv, nodes.FloorDiv)
    __mod__, __rmod__ = _arithmetic(operator.mod, nodes.Mod)
    __eq__ = _comparison(nodes.Equal)  # type: ignore[assignment]
    __ne__ = _comparison(nodes.Unequal)  # type: ignore[assignment]
    __lt__ = _comparison(nodes.Less)
    __le__ = _comparison(nodes.AtMost)
    __gt__ = _comparison(nodes.Less, mirrored=True)
    __ge__ = _comparison(nodes.AtMost, mirrored=True)
    # A set or dict of symbolic sizes would take "not the same symbol" for "not equal".
    __hash__ = None  # type: ignore[assignment]

    def __neg__(self) -> "Size":
        return self * -1

    def __abs__(self) -> "Size":
        return maximum(self, -self)

    def __pow__(self, power: int) -> "Size":
        if operator.index(power) < 0:
            raise ValueError("a size has no negative powers")
        return product([self] * power)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> int:
        if type(self.value) is not int:
            escape(SymbolicBranch(f"`{self}` is symbolic, so it has no plain value"))
        return self.value

    def __repr__(self) -> str:
        return str(self.value)


SizeLike = Size | int
Sizes = tuple[Size, ...]
_OPERANDS = (Size, int, np.integer, Expr)


def select(condition: ConditionLike, chosen: SizeLike, otherwise: SizeLike) -> Size:
    """`chosen if condition else otherwise`. Only the branch that is taken need be defined."""
    test = Condition(condition).expression
    if not test.args:
        return Size(chosen if test is nodes.TRUE else otherwise)
    return Size(nodes.Select(test, Size(chosen).expression, Size(otherwise).expression))


def minimum(*sizes: SizeLike) -> Size:
    return Size(nodes.Min(*(Size(size).value for size in sizes)))


def maximum(*sizes: SizeLike) -> Size:
    return Size(nodes.Max(*(Size(size).value for size in sizes)))


def clamp(size: SizeLike, low: SizeLike, high: SizeLike) -> Size:
    return minimum(maximum(size, low), high)


def ceil_divide(dividend: SizeLike, divisor: SizeLike) -> Size:
    """Division rounded up, by a positive divisor. Unlike `(n + k - 1) // k` it cannot overflow."""
    return (Size(dividend) - 1) // divisor + 1


def product(sizes: Iterable[SizeLike]) -> Size:
    result = Size(1)
    for size in sizes:
        result = result * size
    return result


def total(sizes: Iterable[SizeLike]) -> Size:
    terms = [Size(size) for size in sizes]
    while len(terms) > 2:  # in pairs, since each addition sorts all the terms of its result
        terms = [*map(operator.add, terms[::2], [*terms[1::2], 0])]
    return sum(terms, Size(0))


def all_of(conditions: Iterable[ConditionLike]) -> Condition:
    return Condition(nodes.All(*(Condition(part).expression for part in conditions)))


def any_of(conditions: Iterable[ConditionLike]) -> Condition:
    return Condition(nodes.Any(*(Condition(part).expression for part in conditions)))


def implies(premise: ConditionLike, conclusion: ConditionLike) -> Condition:
    return ~Condition(premise) | conclusion


def within(index: SizeLike, size: SizeLike) -> Condition:
    """`0 <= index < size`."""
    return (Size(index) >= 0) & (Size(index) < size)


def same_sizes(left: Sequence[SizeLike], right: Sequence[SizeLike]) -> Condition:
    """Says whether two shapes have the same rank and the same sizes."""
    if len(left) != len(right):
        return Condition(False)
    return all_of(Size(one) == other for one, other in zip(left, right, strict=True))
