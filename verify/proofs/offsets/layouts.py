"""Guessing the coordinates of an offset. Z3 checks each guess, so a poor one proves nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from ....codegen import ir
from ....shapes import evaluate
from ....shapes.symbolic.nodes import (
    ONE,
    ZERO,
    All,
    Any,
    AtMost,
    Equal,
    Expr,
    Less,
    memoised,
    names_in,
    number,
    substitute,
    symbol,
)
from ....shapes.symbolic.polynomials import add, as_product, as_sum, multiply, product, subtract
from ....shapes.symbolic.solver import Answer, solve
from ..goals import Model, Strided
from .tables import plain, value_at

_LARGE = 2**20 + 7


class Layout(NamedTuple):
    """The axes of a buffer, outermost first. Neighbours may have been merged."""

    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...]
    is_dense: bool = False

    def inside(self, coordinates: Iterable[Expr]) -> Expr:
        pairs = zip(coordinates, self.shape, strict=True)
        return All(*(All(AtMost(0, index), Less(index, size)) for index, size in pairs))

    def offset(self, coordinates: Iterable[Expr]) -> Expr:
        return add(*map(multiply, coordinates, self.strides))

    def merged(self, axes: Iterable[int]) -> "Layout":
        """Merges each of these axes with the next, where the two are laid out as one."""
        shape, strides = list(self.shape), list(self.strides)
        for axis in sorted(axes, reverse=True):
            if axis + 1 < len(shape):
                whole = multiply(shape[axis + 1], strides[axis + 1])
                if expanded(subtract(strides[axis], whole)) is ZERO:
                    shape[axis : axis + 2] = [multiply(*shape[axis : axis + 2])]
                    del strides[axis]
        return Layout(tuple(shape), tuple(strides), self.is_dense)

    def flattened(self) -> "Layout":
        flat = self.merged(range(len(self.shape)))
        is_unordered = self.is_dense and flat.strides not in ((), (ONE,))
        return Layout((multiply(*self.shape),), (ONE,), True) if is_unordered else flat

    def element(self, offset: int, model: Model) -> Answer:
        """Says whether an offset is that of an element at a model's sizes, and which."""
        sizes = (*self.shape, *self.strides)
        numbers = [number(value_at(size, model)) for size in sizes]
        known = Layout((*numbers[: len(self.shape)],), (*numbers[len(self.shape) :],))
        at = [symbol(f"axis {axis}") for axis in range(len(self.shape))]
        return solve([known.inside(at), Equal(known.offset(at), offset)])

    def is_nested(self) -> Expr:
        """Returns the condition that each axis steps over the whole of the next."""
        axes = [*zip(self.shape, self.strides, strict=True), (ONE, ONE)]
        return All(*(AtMost(multiply(*inner), outer[1]) for outer, inner in pairwise(axes)))


class Guess(NamedTuple):
    layout: Layout
    coordinates: tuple[Expr, ...]
    rebuilds: Expr
    """A condition under which the coordinates give the offset."""

    @property
    def claim(self) -> Expr:
        """The condition that the offset is that of an element, with these coordinates."""
        return All(self.layout.inside(self.coordinates), self.rebuilds)


def layout_of(buffer: ir.Buffer) -> Layout:
    """Axes of size 1 are left out, and the others are sorted as far as their strides tell."""
    rank = range(len(buffer.shape))
    strides = buffer.strides or tuple(multiply(*buffer.shape[axis + 1 :]) for axis in rank)
    axes = [axis for axis in rank if buffer.shape[axis] is not ONE]
    inner = {x: sum(quotient(strides[x], strides[y]) is not None for y in axes) for x in axes}
    axes.sort(key=lambda axis: -inner[axis])
    is_dense = buffer.placement is not None and buffer.placement.is_dense
    return Layout(tuple(buffer.shape[x] for x in axes), tuple(strides[x] for x in axes), is_dense)


def guesses(offset: Expr, layout: Layout, assumptions: Strided) -> Iterator[Guess]:
    """An axis that the offset does not seem to move along is taken as part of the next."""
    first = coordinates(offset, layout, assumptions)
    likely = layout.merged(axis for axis, index in enumerate(first) if index is ZERO)
    if expanded(subtract(substitute(offset, assumptions.usual), layout.offset(first))) is not ZERO:
        likely = layout.flattened()
    pairs = (likely.merged([axis]) for axis in reversed(range(len(likely.shape))))
    for view in dict.fromkeys((likely, *pairs, layout.flattened())):
        yield from guesses_in(offset, view, assumptions)


def guesses_in(offset: Expr, layout: Layout, assumptions: Strided) -> list[Guess]:
    found = (coordinates(offset, layout, assumptions, carries) for carries in (True, False))
    usual, is_usual = _with_usual_strides(offset, assumptions)
    gaps = {at: expanded(subtract(usual, layout.offset(at))) for at in found}
    return [Guess(layout, at, All(is_usual, Equal(gap, 0))) for at, gap in gaps.items()]


def _with_usual_strides(offset: Expr, assumptions: Strided) -> tuple[Expr, Expr]:
    """Returns an offset with its strides' usual values, and when that leaves it the same."""
    conditions = []
    for name in sorted(names_in(offset) & assumptions.usual.keys()):
        value, (steps, rest) = assumptions.usual[name], divide(offset, symbol(name))
        changed = substitute(offset, {name: value})
        is_linear = name not in names_in(steps) | names_in(rest)
        is_unused = Equal(steps, 0) if is_linear else Equal(offset, changed)
        conditions.append(Any(Equal(symbol(name), value), is_unused))
        offset = changed
    return offset, All(*conditions)


def coordinates(
    offset: Expr, layout: Layout, assumptions: Strided, carries: bool = True
) -> tuple[Expr, ...]:
    """Gives each term to the largest stride that divides it.

    Without `carries`, the terms that no variable changes stay on the last axis if they can, as
    they should in `row * N + (N - 1 - column)`.
    """
    found: list[list[Expr]] = [[] for _ in layout.shape]
    axes = sorted(range(len(found)), key=lambda axis: -weight(layout.strides[axis]))
    usual = substitute(offset, assumptions.usual)
    for varying, coefficient in by_variables(usual, assumptions.names).items():
        order = axes if carries or varying is not ONE else axes[::-1]
        for axis in order:
            whole, coefficient = divide(coefficient, layout.strides[axis])
            found[axis].append(multiply(whole, varying))
    return tuple(expanded(add(*terms)) for terms in found)


def by_variables(expression: Expr, constants: frozenset[str]) -> dict[Expr, Expr]:
    """Returns the coefficient of each product of factors that are not made of `constants`."""
    found: dict[Expr, Expr] = {}
    for content, factors in _terms(expression):
        varying = Counter({x: n for x, n in factors.items() if not names_in(plain(x)) <= constants})
        key = product(1, varying)
        found[key] = add(found.get(key, ZERO), product(content, factors - varying))
    return found


@memoised
def divide(dividend: Expr, divisor: Expr) -> tuple[Expr, Expr]:
    """Returns `whole` and `rest`, where `whole * divisor` is the terms that the divisor divides."""
    parts, whole, rest = _terms(divisor), ZERO, expanded(dividend)
    if not parts:
        return whole, rest
    content, factors = max(parts, key=lambda part: part[1].total())
    for own, others in _terms(rest):
        if own % content == 0 and factors <= others:
            step = product(own // content, others - factors)
            left = expanded(subtract(rest, multiply(step, divisor)))
            if len(_terms(left)) < len(_terms(rest)):
                whole, rest = add(whole, step), left
    return whole, rest


def quotient(dividend: Expr, divisor: Expr) -> Expr | None:
    whole, rest = divide(dividend, divisor)
    return whole if rest is ZERO and divisor is not ZERO else None


@memoised
def expanded(expression: Expr) -> Expr:
    """Returns the polynomial multiplied out. Other nodes are left as they are."""
    if expression.is_Add:
        return add(*map(expanded, expression.args))
    if not (expression.is_Mul or expression.is_Pow):
        return expression
    factors = expression.args if expression.is_Mul else [expression.base] * expression.exp.p
    found = ONE
    for factor in map(expanded, factors):
        pairs = ((a, b) for a in _addends(found) for b in _addends(factor))
        found = add(*(multiply(*pair) for pair in pairs))
    return found


def _addends(expression: Expr) -> tuple[Expr, ...]:
    return tuple(expression.args) if expression.is_Add else (expression,)


@memoised
def _terms(expression: Expr) -> list[tuple[int, Counter[Expr]]]:
    terms, constant = as_sum(expanded(expression))
    found = [(times, as_product(term)[1]) for term, times in terms.items()]
    return found + [(constant, Counter[Expr]())] * bool(constant)


@memoised
def weight(expression: Expr) -> int:
    """Returns the magnitude of an expression where all its symbols are large."""
    return abs(typical(expression))


def typical(expression: Expr) -> int:
    try:
        return evaluate(plain(expression), dict.fromkeys(names_in(plain(expression)), _LARGE))
    except ZeroDivisionError:
        return 1
