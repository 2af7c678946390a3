"""Triton's integer types, where the type may depend on the arguments.

A type is its width, plus one if it is unsigned. So promotion is the maximum, as it is in Triton.
"""

from typing import Any as Anything

from ....shapes.symbolic.nodes import (
    ONE,
    All,
    Any,
    AtMost,
    Expr,
    Less,
    Max,
    Select,
    memoised,
    negate,
    number,
    truth,
)

BOOLEAN, INT32, UINT32, INT64, UINT64 = ONE, number(32), number(33), number(64), number(65)


def width_of(dtype: Anything) -> Expr:
    """Returns the type for one of Triton's integer dtypes."""
    bits = dtype.int_bitwidth
    return number(bits + (bits > 1 and dtype.is_int_unsigned()))


def name_of(width: int) -> str:
    return "int1" if width == 1 else f"{'u' * (width % 2)}int{width // 2 * 2}"


def limits(width: int) -> tuple[int, int]:
    """Returns the least value of a type, and one more than the greatest."""
    if width % 2:
        return 0, 2 ** max(width - 1, 1)
    return -(2 ** (width - 1)), 2 ** (width - 1)


def fits(value: Expr, width: Expr) -> Expr:
    ranges = ((holds, *limits(own)) for own, holds in cases(width))
    return All(*(Any(negate(c), All(AtMost(a, value), Less(value, b))) for c, a, b in ranges))


def of_argument(value: Expr) -> Expr:
    wide = UINT64 if value.is_Integer and value.p >= 2**63 else INT64
    return Select(fits(value, INT32), INT32, wide)


def of_literal(value: Expr) -> Expr:
    return Select(
        fits(value, INT32), INT32, Select(fits(value, UINT32), UINT32, of_argument(value))
    )


@memoised
def promoted(left: Expr, right: Expr) -> Expr:
    if min(possible(left)) >= max(possible(right)):
        return left
    return right if min(possible(right)) >= max(possible(left)) else Max(left, right)


def holds_all_of(target: Expr, source: Expr) -> bool:
    """Says whether each value of one type is plainly a value of another."""
    pairs = ((limits(new), limits(old)) for new in possible(target) for old in possible(source))
    return all(new[0] <= old[0] and old[1] <= new[1] for new, old in pairs)


@memoised
def possible(width: Expr) -> frozenset[int]:
    if width.is_Integer:
        return frozenset([width.p])
    own = [possible(operand) for operand in width.args[isinstance(width, Select) :]]
    least = max(map(min, own)) if isinstance(width, Max) else 0
    return frozenset(x for widths in own for x in widths if x >= least)


@memoised
def cases(width: Expr) -> tuple[tuple[int, Expr], ...]:
    """Returns each type that it may be, with the condition that it is."""
    options = sorted(possible(width))
    narrower = (truth(False), *(_at_most(width, own) for own in options))
    return tuple(
        (own, All(narrower[place + 1], negate(narrower[place])))
        for place, own in enumerate(options)
    )


def _at_most(width: Expr, most: int) -> Expr:
    if not min(possible(width)) <= most < max(possible(width)):
        return truth(min(possible(width)) <= most)
    if isinstance(width, Max):
        return All(*(_at_most(operand, most) for operand in width.args))
    condition, chosen, otherwise = width.args
    return Any(
        All(condition, _at_most(chosen, most)), All(negate(condition), _at_most(otherwise, most))
    )


def same(left: Expr, right: Expr) -> Expr:
    shared = sorted(possible(left) & possible(right))
    both = (All(dict(cases(left))[own], dict(cases(right))[own]) for own in shared)
    return truth(True) if left == right else Any(*both)
