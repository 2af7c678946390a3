"""One of two values: `tl.where`, and what a variable holds after a branch."""

from dataclasses import replace

from ....shapes.symbolic.nodes import FALSE, TRUE, All, Any, Expr, Select, negate
from ....shapes.symbolic.polynomials import Sum, add, as_sum, subtract
from .arithmetic import alike
from .conversions import as_mask, as_tensor, broadcast, lifted
from .recorder import Recorder
from .values import (
    Block,
    Float,
    Integer,
    Pointer,
    Value,
    float_of,
    guarded,
    joined,
    mapped,
    may_point,
    unknown_among,
)


def where(recorder: Recorder, condition: Value, x: Value, y: Value) -> Value:
    if unknown := unknown_among(condition, x, y):
        return unknown
    test, x, y = broadcast(recorder, as_mask(recorder, condition), lifted(x), lifted(y))
    if isinstance(x, Float) or isinstance(y, Float):
        x, y = float_of(x), float_of(y)
    if isinstance(x, Integer) and isinstance(y, Integer):
        if x.is_constexpr is TRUE and y.is_constexpr is TRUE:
            x, y = as_tensor(recorder, x), as_tensor(recorder, y)
        x, y = alike(recorder, x, y, is_weak=True)
    return _chosen(recorder, replace(test, is_constexpr=FALSE), x, y)


def merged(recorder: Recorder, test: Integer, chosen: Value, otherwise: Value) -> Value:
    """Returns the first value where the scalar test holds, and elsewhere the second."""

    def leaf(one: Value, other: Value) -> Value:
        if one is other or (type(one) is type(other) and one == other):
            return one
        one, other = lifted(one), lifted(other)
        if test.is_constexpr is not TRUE:
            one, other = as_tensor(recorder, one), as_tensor(recorder, other)
        return unknown_among(one, other) or _chosen(recorder, test, one, other)

    return mapped(leaf, chosen, otherwise)


def _chosen(recorder: Recorder, test: Integer, one: Value, other: Value) -> Value:
    is_alike = isinstance(one, Block) and type(one) is type(other)
    if not is_alike or len(one.shape) != len(other.shape):
        return recorder.unknown("a choice between unlike values", may_point(one, other))
    yes, no = test.term, negate(test.term)
    shape = tuple(Select(yes, *sizes) for sizes in zip(one.shape, other.shape, strict=True))
    if isinstance(one, Integer):
        one, other = _comparable(recorder, one, other)
    wraps = joined(test.wraps, guarded(one.wraps, yes), guarded(other.wraps, no))
    if isinstance(one, Float):
        return Float(shape, wraps=wraps, dtype=one.dtype if one.dtype is other.dtype else None)
    if isinstance(one, Pointer):
        arms = ((one.targets, yes), (other.targets, no))
        either = (x._replace(condition=All(c, x.condition)) for own, c in arms for x in own)
        targets = one.targets if one.targets == other.targets else tuple(either)
        if one.dtype != other.dtype:
            return recorder.unknown("a choice between pointers to unlike types", True)
        return Pointer(shape, _select(yes, one.term, other.term), wraps, targets, one.dtype)
    if one.is_boolean != other.is_boolean:
        return recorder.unknown("a choice between a boolean and an integer")
    either_holds = Any(All(yes, one.term), All(no, other.term)) if one.is_boolean else None
    term = _select(yes, one.term, other.term) if either_holds is None else either_holds
    is_constexpr = All(test.is_constexpr, one.is_constexpr, other.is_constexpr)
    width = Select(yes, one.width, other.width)
    return Integer(shape, term, wraps, width, is_constexpr, one.unchecked or other.unchecked)


def _comparable(recorder: Recorder, one: Integer, other: Integer) -> tuple[Integer, Integer]:
    """Gives a width to a constexpr, unless both are."""
    if one.is_constexpr is TRUE and other.is_constexpr is TRUE and one.width == other.width:
        return one, other
    return as_tensor(recorder, one), as_tensor(recorder, other)


def _select(condition: Expr, one: Expr, other: Expr) -> Expr:
    """What both sums have is kept outside, where a loop's step or a stride can be seen."""
    terms = as_sum(other).terms
    shared = Sum({x: n for x, n in as_sum(one).terms.items() if terms.get(x) == n}, 0).build()
    return add(shared, Select(condition, subtract(one, shared), subtract(other, shared)))
