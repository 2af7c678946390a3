"""Paddle's comparisons and arithmetic, which broadcast the operand of lower rank at an axis."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Literal

import numpy as np

from ....codegen import Array, Computed, arithmetic, guard, loops, reduce, when
from ....shapes import Condition, Size, Sizes, broadcast, require, same_sizes
from ... import Data, Enumerated, Site, Tensor, operator
from .. import binary
from ..laws import is_one_number, stretches_only_ones
from ..refusing import expect
from .dtypes import Elements, LikeX, Numbers

Comparison = Literal[
    "less_than", "less_equal", "greater_than", "greater_equal", "equal", "not_equal"
]
Arithmetic = Literal[
    "add",
    "subtract",
    "multiply",
    "divide",
    "floor_divide",
    "remainder",
    "maximum",
    "minimum",
    "pow",
]
_DIVISIONS = ("divide", "floor_divide", "remainder")
_RENAMED = {
    "less_than": "less",
    "greater_than": "greater",
    "remainder": "floor_mod",
    "pow": "power",
}


def _statement(op: str, role: str) -> Callable[..., Any]:
    """Returns the compute or the reference of TVM's operator for `op`."""
    return getattr(getattr(binary, _RENAMED.get(op, op)).statements, role)  # type: ignore[no-any-return]


def _offsets(site: Site) -> Sequence[int]:
    gap = abs(site.rank("x") - site.rank("y"))
    return range(-gap - 1, gap + 1 + (gap == 0))


Offset = Annotated[int, Enumerated(_offsets, "axis from -1 to 1 at equal ranks")]


def _lined_up(x: Sizes, y: Sizes, axis: int) -> list[Sizes]:
    """Returns both shapes, with 1s behind the shorter, so that they broadcast as usual."""
    gap = abs(len(x) - len(y))
    behind = (Size(1),) * (gap - axis if axis >= 0 else -1 - axis) if gap else ()
    return [shape + behind if len(shape) < max(len(x), len(y)) else shape for shape in (x, y)]


def _broadcast_at(x: Sizes, y: Sizes, axis: int) -> Sizes:
    rank, gap = max(len(x), len(y)), abs(len(x) - len(y))
    fits = -rank <= axis < rank and -gap - 1 <= axis <= gap
    message = "at the axis {axis}, the shorter of {x} and {y} must lie within the longer"
    require(fits | same_sizes(x, y), message, axis=axis, x=x, y=y)
    return broadcast(*_lined_up(x, y, axis))


def _combine(out: Array, x: Array, y: Array, *, op: str, axis: int) -> Computed:
    left, right = _lined_up(x.shape, y.shape, axis)
    result: Computed = _statement(op, "compute")(out, x.view(*left), y.view(*right))
    return result


def _stretches_at_the_axis(out: Tensor, x: Tensor, y: Tensor, *, axis: int) -> Iterator[Condition]:
    short, long = sorted((x, y), key=lambda tensor: tensor.rank)
    if short.rank == long.rank:
        yield (axis in (0, -1)) | same_sizes(x.shape, y.shape)
    else:
        end = axis + short.rank if axis >= 0 else long.rank + axis + 1
        yield same_sizes(out.shape[end:], long.shape[end:])
        out, long = out.like(out.shape[:end]), long.like(long.shape[:end])
    yield from stretches_only_ones(out, long, short)


def _combined(x: Data, y: Data, *, op: str, axis: int) -> Data:
    if x.shape != y.shape:
        rank, gap = max(x.ndim, y.ndim), abs(x.ndim - y.ndim)
        offset = axis if axis >= 0 else gap + axis + 1
        expect(-rank <= axis < rank and 0 <= offset <= gap, "bad axis")
        added = [*range(offset), *range(rank - gap + offset, rank)]
        x, y = (side if side.ndim == rank else np.expand_dims(side, added) for side in (x, y))
    return np.asarray(_statement(op, "reference")(x, y))


@operator("paddle.compare")
def compare(x: Elements, y: LikeX, *, op: Comparison, axis: Offset = -1) -> Tensor:
    """Whether `x op y`. The operand of lower rank starts at `axis` of the other, then broadcasts.

    A negative `axis` says where it ends, so -1 is ordinary broadcasting. If the shapes are
    identical, `axis` is ignored. With a NaN, only "not_equal" is true.

    Differs from Paddle: floats are equal only if exactly so, and the layout of `x` is always kept.
    """
    return Tensor(_broadcast_at(x.shape, y.shape, axis), "bool", x.layout, x.lod)


compare.compute(_combine)
compare.law("only ones stretch")(_stretches_at_the_axis)
compare.reference(_combined)


@operator("paddle.elementwise", floats="rounded")
def elementwise(x: Numbers, y: LikeX, *, op: Arithmetic, axis: Offset = -1) -> Tensor:
    """`x op y`, broadcast at `axis` as in `paddle.compare`.

    On integers "divide" rounds toward zero and "floor_divide" down, and a divisor of 0 is refused.
    "remainder" has the sign of `y`. "floor_divide" is for integers only, and "pow" for floats.

    Differs from Paddle: "divide" keeps an integer dtype, and no division traps.
    """
    if kind := {"floor_divide": "i", "pow": "f"}.get(op):
        require(x.dtype.kind == kind, "{op} must not be used on {dtype}", op=op, dtype=x.dtype)
    return x.like(_broadcast_at(x.shape, y.shape, axis), x.layout, x.lod)


@elementwise.compute
def _(out: Array, x: Array, y: Array, *, op: str, axis: int) -> Computed:
    if op in _DIVISIONS and y.dtype.kind == "i":
        with loops(y.shape) as at:
            guard(y[at] != 0, "the divisor at position {at} must not be 0", at=at)
    return _combine(out, x, y, op=op, axis=axis)


elementwise.law("only ones stretch")(_stretches_at_the_axis)


@elementwise.values
def _(generator: np.random.Generator, x: Data, y: Data) -> list[Data]:
    return [x, np.where(y == 0, y.dtype.type(-1), y) if y.dtype.kind == "i" else y]


@elementwise.reference
def _(x: Data, y: Data, *, op: str, axis: int) -> Data:
    if np.issubdtype(x.dtype, np.integer):
        expect(op != "pow", "pow is for floats")
        expect(op not in ("divide", "floor_divide", "remainder") or y.all(), "a divisor is 0")
    else:
        expect(op != "floor_divide", "floor_divide is for integers")
    return _combined(x, y, op=op, axis=axis)


@operator("paddle.compare_all")
def compare_all(x: Elements, y: LikeX) -> Tensor:
    """Whether the shapes are identical and all elements equal, as a bool of shape `[1]`.

    `y` must not have the higher rank. Shapes that would broadcast give false, and so does a NaN.

    Differs from Paddle 3: there, a `y` of higher rank gives false.
    """
    message = "the rank of x, {x}, must be at least that of y, {y}"
    require(x.rank >= y.rank, message, x=x.rank, y=y.rank)
    return Tensor([1], "bool", lod=x.lod)


@compare_all.compute
def _(out: Array, x: Array, y: Array) -> None:
    is_comparable = same_sizes(x.shape, y.shape)
    out[0] = is_comparable
    if x.rank == y.rank:
        with when(is_comparable):
            out[0] = reduce(arithmetic.bitwise_and, True, x.shape, lambda at: x[at] == y[at])


compare_all.law("one answer")(is_one_number)


@compare_all.values
def _(generator: np.random.Generator, x: Data, y: Data) -> list[Data]:
    if x.shape != y.shape:
        return [x, y]
    return [x, np.where(generator.random(x.shape) * x.size < 0.5, y, x)]


@compare_all.reference
def _(x: Data, y: Data) -> Data:
    expect(x.ndim >= y.ndim, "y has the higher rank")
    return np.array([np.array_equal(x, y)])
