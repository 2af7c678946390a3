"""From plain values to blocks, from one type to another, and to a common shape."""

from dataclasses import replace
from typing import Any as Anything

import triton.language as tl

from ....shapes.symbolic.nodes import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Any,
    Equal,
    Expr,
    Less,
    Max,
    Select,
    is_condition,
    is_expression,
    negate,
    number,
    truth,
)
from ....shapes.symbolic.polynomials import add
from . import widths
from .recorder import Recorder
from .values import (
    Block,
    Float,
    Integer,
    Pointer,
    Shape,
    SomeType,
    Unknown,
    UnmodelledError,
    Value,
    float_of,
    lanes,
    may_point,
    unknown_among,
)


def constexpr(term: Expr) -> Value:
    """Returns a plain value if it can."""
    if term.is_Integer or term is TRUE or term is FALSE:
        return int(term) if term.is_Integer else term is TRUE
    return Integer(
        term=term, width=widths.BOOLEAN if is_condition(term) else ZERO, is_constexpr=TRUE
    )


def lifted(value: Value) -> Value:
    """Returns a number as a scalar. An int is still a constexpr."""
    if isinstance(value, bool):
        return Integer(term=truth(value), width=widths.BOOLEAN, is_constexpr=TRUE)
    if isinstance(value, int):
        return Integer(term=number(value), width=ZERO, is_constexpr=TRUE)
    return Float() if isinstance(value, float) else value


def as_tensor(recorder: Recorder, value: Value) -> Value:
    """Gives a constexpr the type that it has alone."""
    value = lifted(value)
    if not isinstance(value, Integer):
        return replace(value, argument=None) if isinstance(value, Float) else value
    if value.width is ZERO:
        is_narrow = recorder.is_int32(value.term)
        value = replace(value, width=widths.INT32 if is_narrow else widths.of_literal(value.term))
    return replace(value, is_constexpr=FALSE)


def size(recorder: Recorder, value: Value) -> Expr:
    """Returns the term of a scalar integer that has to be known."""
    if is_expression(value):
        return value
    if isinstance(value := lifted(value), Integer) and not value.shape:
        return value.number
    raise refusal(recorder, value, "a size")


def refusal(recorder: Recorder, value: Value, role: str) -> Exception:
    if isinstance(value, Unknown):
        return UnmodelledError(f"{value.cause}, and {role} at {recorder.line} needs it")
    return recorder.unmodelled(f"a {type(value).__name__.lower()} as {role}")


def shape_from(recorder: Recorder, *sizes: Value) -> Shape:
    """Takes the sizes one by one, or as a tuple."""
    entries = sizes[0] if len(sizes) == 1 and isinstance(sizes[0], tuple) else sizes
    return recorder.require_block(tuple(size(recorder, entry) for entry in entries))


def broadcast(recorder: Recorder, *blocks: Block) -> list[Anything]:
    shapes = [block.shape for block in blocks]
    rank = max(map(len, shapes))
    padded = ((ONE,) * (rank - len(shape)) + shape for shape in shapes)
    shape = tuple(Max(*({*sizes} - {ONE} or {ONE})) for sizes in zip(*padded, strict=True))
    if shape not in shapes:
        recorder.require_block(shape)
    return [stretched(recorder, block, shape) for block in blocks]


def stretched(recorder: Recorder, block: Block, shape: Shape) -> Anything:
    if len(block.shape) > len(shape):
        raise recorder.unmodelled("a broadcast to fewer axes")
    added, at = len(shape) - len(block.shape), []
    for own, wanted, index in zip(block.shape, shape[added:], lanes(shape)[added:], strict=True):
        recorder.require(Any(Equal(own, 1), Equal(own, wanted)), "blocks of unlike shapes")
        at.append(index if own == wanted else Select(Equal(own, 1), ZERO, index))
    return block.moved(shape, at)


def converted(recorder: Recorder, value: Integer, width: Expr, fits: bool = False) -> Integer:
    """`fits` says that the new type is known to hold the value."""
    if value.width == width:
        return value
    if value.width is ZERO:
        return replace(value, width=width)
    value = value.checked()
    if width is widths.BOOLEAN:
        return replace(value, term=value.condition, width=width)
    if width.is_Integer and width.p % 2 and max(widths.possible(value.width)) < width.p:
        # That a negative number becomes a large one is what such a cast is for.
        is_negative = Less(value.number, 0)
        if recorder.shows(negate(is_negative), value.shape):
            is_negative = FALSE
        term = add(value.number, Select(is_negative, widths.limits(width.p)[1], ZERO))
        return replace(value, term=term, width=width)
    unchecked = None if fits or widths.holds_all_of(width, value.width) else recorder.line
    return replace(value, term=value.number, width=width, unchecked=unchecked)


def as_mask(recorder: Recorder, value: Value, shape: Shape = ()) -> Integer:
    """A value that is not known is taken to have `shape`."""
    value = lifted(value)
    if isinstance(value, Integer):
        checked = value.checked()
        return replace(checked, term=checked.condition, width=widths.BOOLEAN)
    if isinstance(value, Unknown):
        unchecked = recorder.line if value.may_wrap else None
        return as_mask(
            recorder, Integer(shape, recorder.arbitrary(shape, value.cause), unchecked=unchecked)
        )
    if isinstance(value, Float):
        return _from_float(recorder, value, widths.BOOLEAN)
    return as_mask(
        recorder, recorder.unknown("a pointer's truth") if may_point(value) else bool(value)
    )


def cast(recorder: Recorder, value: Value, dtype: Value) -> Value:
    value = as_tensor(recorder, value)
    if isinstance(value, Pointer):
        element = getattr(dtype, "element_ty", None)
        if element is None or _bytes(element) != _bytes(value.dtype):
            return recorder.unknown("a pointer cast that changes the element's size", True)
        return replace(value, dtype=element)
    if isinstance(dtype, tl.pointer_type):
        return recorder.unknown("a cast to a pointer", True)
    if unknown := unknown_among(value, dtype):
        return unknown
    if (width := width_in(dtype)) is None:
        return replace(float_of(value), dtype=None if isinstance(dtype, SomeType) else dtype)
    if isinstance(value, Float):
        return _from_float(recorder, value, width)
    return converted(recorder, value, width)


def _from_float(recorder: Recorder, value: Float, width: Expr) -> Integer:
    found = recorder.opaque(value.shape, width, recorder.describe("a float's value"))
    return replace(found, wraps=value.wraps)


def _bytes(dtype: Anything) -> int:
    return max(int(dtype.primitive_bitwidth) // 8, 1)


def width_in(dtype: Value) -> Expr | None:
    """Returns None for a float's dtype."""
    if isinstance(dtype, SomeType):
        return dtype.width
    return widths.width_of(dtype.scalar) if dtype.scalar.is_int() else None


def dtype_of(block: Block) -> Value:
    if isinstance(block, Pointer):
        return tl.pointer_type(block.dtype)
    if isinstance(block, Integer):
        is_known = block.width.is_Integer
        return getattr(tl, widths.name_of(block.width.p)) if is_known else SomeType(block.width)
    assert isinstance(block, Float)
    return SomeType() if block.dtype is None else block.dtype
