"""The operators of Triton, on blocks. Integers are exact, and note where they must not wrap."""

import operator
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ....codegen.rewriting import parts
from ....shapes.symbolic.nodes import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    All,
    Any,
    AtMost,
    Equal,
    Expr,
    FloorDiv,
    Less,
    Max,
    Min,
    Mod,
    Select,
    Unequal,
    negate,
    number,
)
from ....shapes.symbolic.polynomials import add, exact_quotient, multiply, scale, subtract
from . import widths
from .conversions import as_mask, as_tensor, broadcast, constexpr, converted, lifted
from .recorder import Recorder
from .values import (
    Block,
    Float,
    Integer,
    Pointer,
    Value,
    float_of,
    guarded,
    is_plain,
    joined,
    may_point,
    unknown_among,
)

Combine = Callable[[Expr, Expr], Expr]


def _difference(left: Expr, right: Expr) -> Expr:
    """`a - a // d * d` is a remainder, in which form its range and its digits can be seen."""
    for part in parts(right):
        is_quotient = isinstance(part, FloorDiv) and part.args[0] == left
        if is_quotient and multiply(part, part.args[1]) == right:
            return Mod(*part.args)
    return subtract(left, right)


_MODULAR: dict[str, Combine] = {"add": add, "sub": _difference, "mul": multiply}
_EXTREMA: dict[str, Combine] = {"min": Min, "max": Max}
_COMPARISONS: dict[str, Combine] = {
    "eq": Equal,
    "ne": Unequal,
    "lt": Less,
    "le": AtMost,
    "gt": lambda left, right: Less(right, left),
    "ge": lambda left, right: AtMost(right, left),
}


def binary(recorder: Recorder, name: str, left: Value, right: Value) -> Value:
    """`name` is that of a function in `operator`, or "min" or "max"."""
    if isinstance(left, tuple) and name in ("add", "mul") and is_plain(right) | (name == "add"):
        return getattr(operator, name)(left, right)
    if is_plain(left, right):
        return {"min": min, "max": max}.get(name, getattr(operator, name, None))(left, right)  # type: ignore[misc]
    if unknown := unknown_among(left, right):
        return unknown
    if name in ("eq", "ne") and (left is None or right is None):
        return name == "ne"
    if (
        name in _COMPARISONS
        and isinstance(left, Float)
        and left.argument is not None
        and right == 0
    ):
        # Its sign is that of the float32 that the kernel gets.
        return bool(getattr(operator, name)(np.float32(left.argument), 0))
    left, right = lifted(left), lifted(right)
    if not (isinstance(left, Block) and isinstance(right, Block)):
        return recorder.unknown("a comparison of these types", may_point(left, right), False)
    left, right = broadcast(recorder, left, right)
    if may_point(left, right):
        return _moved(recorder, name, left, right)
    if isinstance(left, Integer) and isinstance(right, Integer) and name != "truediv":
        found = _of_integers(recorder, name, left, right)
        return constexpr(found.term) if found.is_constexpr is TRUE else found
    if name in _COMPARISONS:
        return as_mask(recorder, float_of(left, right))
    return float_of(left, right)


def unary(recorder: Recorder, name: str, value: Value) -> Value:
    if is_plain(value):
        return getattr(operator, name)(value)
    if name == "pos" or unknown_among(value):
        return value
    if name == "not_" or (name == "invert" and getattr(value, "is_boolean", False)):
        mask = as_mask(recorder, value)
        if name == "invert" and mask.is_constexpr is TRUE:  # as in Python, ~True is -2
            return constexpr(subtract(number(-1), mask.number))
        return replace(mask, term=negate(mask.term))
    ones = -1
    if isinstance(value, Integer) and value.width.is_Integer and value.width.p % 2:
        ones = widths.limits(value.width.p)[1] - 1
    return binary(recorder, "sub", ones if name == "invert" else 0, value)


def _moved(recorder: Recorder, name: str, left: Block, right: Block) -> Value:
    """An address is 64 bits wide, so one that is in bounds has not wrapped."""
    if name == "add" and isinstance(right, Pointer):
        left, right = right, left
    if not (isinstance(left, Pointer) and isinstance(right, Integer) and name in ("add", "sub")):
        return recorder.unknown(f"`{name}` of a pointer", True)
    step = as_tensor(recorder, right)
    step = (step if name == "add" else unary(recorder, "neg", step)).checked(below=64)
    return replace(left, term=add(left.term, step.number), wraps=joined(left.wraps, step.wraps))


def alike(recorder: Recorder, left: Integer, right: Integer, is_weak: bool) -> list[Integer]:
    """Returns both in the type of their result. If `is_weak`, a constexpr takes the other's."""
    if left.is_constexpr is TRUE and right.is_constexpr is TRUE:
        both_boolean = left.is_boolean and right.is_boolean
        return [x if both_boolean else replace(x, term=x.number, width=ZERO) for x in (left, right)]
    for one, other in ((left, right), (right, left)):
        if is_weak and one.width is ZERO and not other.is_boolean:
            fits = Any(other.is_constexpr, widths.fits(one.term, other.width))
            recorder.require(fits, f"the constant {one.term} with so narrow an integer")
            return [converted(recorder, x, other.width) for x in (left, right)]
    flags = (left.is_constexpr, right.is_constexpr)
    left, right = as_tensor(recorder, left), as_tensor(recorder, right)
    width = widths.promoted(left.width, right.width)
    is_signed = not any(x % 2 for x in widths.possible(width))
    for flag, other in zip(flags, (right, left), strict=True):
        if is_weak and not other.is_boolean and min(widths.possible(other.width)) < 32:
            width, is_signed = Select(flag, other.width, width), is_signed and flag is FALSE
    pairs = zip((left, right), flags, strict=True)
    return [replace(converted(recorder, x, width, is_signed), is_constexpr=y) for x, y in pairs]


def _of_integers(recorder: Recorder, name: str, left: Integer, right: Integer) -> Integer:
    left, right = alike(recorder, left, right, name not in _COMPARISONS | _EXTREMA)
    result: Integer = replace(
        left, is_constexpr=All(left.is_constexpr, right.is_constexpr), unchecked=None
    )
    if left.is_boolean and name not in _COMPARISONS:
        if left.is_constexpr is not TRUE or name in ("and_", "or_", "xor"):
            return _of_booleans(recorder, name, result, right)
        result = replace(result, width=ZERO)
    unchecked = None if result.is_constexpr is TRUE else recorder.line
    if name == "lshift" and right.term.is_Integer and 0 <= right.term.p < 64:
        name, right = "mul", replace(right, term=number(2**right.term.p))
    if name in _MODULAR:
        term, wraps = _MODULAR[name](left.number, right.number), joined(left.wraps, right.wraps)
        return replace(result, term=term, wraps=wraps, unchecked=unchecked)
    if name == "and_":
        for value, mask in ((left, right), (right, left)):
            if _is_power_of_two(recorder, period := add(mask.term, ONE)):
                wraps = joined(value.wraps, mask.checked().wraps)
                return replace(result, term=Mod(value.term, period), wraps=wraps)
    result = replace(result, wraps=joined(left.checked().wraps, right.checked().wraps))
    if name in _COMPARISONS:
        condition = _COMPARISONS[name](left.number, right.number)
        return replace(result, term=condition, width=widths.BOOLEAN)
    if (term := _inspected(recorder, name, result, left.number, right.number)) is not None:
        return replace(result, term=term)
    cause = recorder.describe(f"`{name.rstrip('_')}` of these integers")
    width = widths.promoted(*(as_tensor(recorder, x).width for x in (left, right)))
    result = replace(result, width=width, is_constexpr=FALSE)
    if name in ("lshift", "pow"):
        return replace(result, term=recorder.arbitrary(left.shape, cause), unchecked=recorder.line)
    term = recorder.opaque(left.shape, result.width, cause).term
    for bound in {"and_": (left, right), "rshift": (left,)}.get(name, ()):
        if recorder.shows(AtMost(0, bound.term), left.shape):
            term = Max(0, Min(term, bound.term))
    return replace(result, term=term)


def _of_booleans(recorder: Recorder, name: str, left: Integer, right: Integer) -> Integer:
    """The right one matters only where the left one leaves the result open."""
    one, other = left.term, right.term
    if name in ("and_", "mul", "min"):
        term, matters = All(one, other), one
    elif name in ("or_", "max"):
        term, matters = Any(one, other), negate(one)
    elif name in ("xor", "add", "sub"):
        term, matters = Any(All(one, negate(other)), All(negate(one), other)), TRUE
    else:
        raise recorder.unmodelled(f"`{name}` of booleans")
    return replace(left, term=term, wraps=joined(left.wraps, guarded(right.wraps, matters)))


def _is_power_of_two(recorder: Recorder, value: Expr) -> bool:
    if value.is_Integer:
        return bool(value.p > 0 and value.p.bit_count() == 1)
    listed = Any(*(Equal(value, 2**power) for power in range(21)))
    return listed in recorder.findings.powers


def _inspected(recorder: Recorder, name: str, block: Integer, a: Expr, b: Expr) -> Expr | None:
    """Returns the term for an operator that depends on all the bits, if it has one."""
    if name in _EXTREMA:
        return _EXTREMA[name](a, b)
    if name in ("floordiv", "mod"):
        return _divided(recorder, FloorDiv if name == "floordiv" else Mod, block, a, b)
    if a.is_Integer and b.is_Integer and name not in ("lshift", "rshift", "pow"):
        return number(getattr(operator, name)(a.p, b.p))
    if a.is_Integer and name in ("and_", "or_", "xor"):
        a, b = b, a
    if not b.is_Integer:
        return None
    if name == "rshift" and 0 <= b.p < min(widths.possible(block.width) - {0} or {64}) // 2 * 2:
        return FloorDiv(a, 2**b.p)
    if name == "pow" and 0 <= b.p <= 4 and block.is_constexpr is TRUE:
        return multiply(*[a] * b.p)
    if name in ("and_", "or_", "xor"):
        common = _masked(a, b.p) if b.p >= 0 else subtract(a, _masked(a, ~b.p))
        return common if name == "and_" else add(a, b, scale(common, -1 if name == "or_" else -2))
    return None


def _masked(value: Expr, mask: int) -> Expr:
    """Returns `value & mask`, as a sum over the mask's runs of ones."""
    edges = [place for place in range(mask.bit_length() + 1) if (mask ^ mask << 1) >> place & 1]
    runs = zip(edges[::2], edges[1::2], strict=True)
    return add(*(subtract(Mod(value, 2**stop), Mod(value, 2**start)) for start, stop in runs))


def _divided(recorder: Recorder, divide: Combine, block: Integer, a: Expr, b: Expr) -> Expr:
    """A kernel's division rounds towards zero, but that of constexprs is Python's."""
    if block.is_constexpr is TRUE:
        recorder.require(Unequal(b, 0), "a division by zero")
    if (whole := exact_quotient(a, b)) is not None and recorder.shows(Unequal(b, 0), block.shape):
        return whole if divide is FloorDiv else ZERO
    if block.is_constexpr is TRUE:
        return divide(a, b)
    signs = [AtMost(0, a), AtMost(0, b)]
    signs = [TRUE if recorder.shows(sign, block.shape) else sign for sign in signs]
    by_magnitude = divide(*(Select(y, x, scale(x, -1)) for x, y in zip((a, b), signs, strict=True)))
    truncated = Select(signs[0], by_magnitude, scale(by_magnitude, -1))
    if divide is FloorDiv:
        truncated = Select(signs[1], truncated, scale(truncated, -1))
    if All(*signs) is TRUE:
        return truncated
    return Select(block.is_constexpr, divide(a, b), truncated)
