"""Broadcasting to a shape, and its adjoint: summing back down to one."""

from typing import Annotated

import numpy as np

from ...codegen import Array, Computed, Value, compute, reduce_sum
from ...shapes import Size, Sizes, per_axis, require_broadcasts_to, select
from .. import Data, Input, Integers, Tensor, operator, run
from .dtypes import FLOAT, NUMERIC, AnyTensor
from .laws import Conditions, has_shape, stretches_only_ones
from .refusing import expect

Shape = Annotated[Sizes, Integers(low=0)]
Numeric = Annotated[Tensor, Input(NUMERIC)]
LikeData = Annotated[Tensor, Input(like="data")]


@operator
def broadcast_to(data: AnyTensor, *, shape: Shape) -> Tensor:
    """Stretches the axes of size 1, and adds axes on the left, to give `shape`."""
    require_broadcasts_to(data.shape, shape)
    return data.like(shape)


@operator
def broadcast_to_like(data: AnyTensor, broadcast_type: LikeData) -> Tensor:
    """`broadcast_to` the shape of the second input, whose values are ignored."""
    require_broadcasts_to(data.shape, broadcast_type.shape)
    return data.like(broadcast_type.shape)


@broadcast_to.compute
@broadcast_to_like.compute
def _(out: Array, data: Array, *_: Array) -> Computed:
    return compute(out.shape, data.broadcast)


@broadcast_to.law("only ones stretch")
@broadcast_to_like.law("only ones stretch")
def _(out: Tensor, data: Tensor, *_: Tensor) -> Conditions:
    return stretches_only_ones(out, out, data)


@broadcast_to.reference
def _(data: Data, *, shape: list[int]) -> Data:
    return np.broadcast_to(data, shape)


broadcast_to_like.reference(lambda data, other: np.broadcast_to(data, other.shape))


@operator(floats="summed")
def collapse_sum_to(data: Numeric, *, shape: Shape) -> Tensor:
    """Sums over the axes along which `shape` would be broadcast to the shape of `data`.

    An empty sum is 0. Integers wrap, and 16-bit floats are added up in float32.

    Differs from TVM: bool is invalid.
    """
    require_broadcasts_to(shape, data.shape)
    return data.like(shape)


@operator(floats="summed")
def collapse_sum_like(data: Numeric, collapse_type: LikeData) -> Tensor:
    """`collapse_sum_to` the shape of the second input, whose values are ignored.

    Differs from TVM: bool is invalid.
    """
    require_broadcasts_to(collapse_type.shape, data.shape)
    return data.like(collapse_type.shape)


@collapse_sum_to.compute
@collapse_sum_like.compute
def _(out: Array, data: Array, *_: Array) -> Computed:
    summed = per_axis(lambda size, kept: select(kept == 1, size, 1), data.shape, out.shape)
    wide = "float32" if data.dtype in ("float16", "bfloat16") else data.dtype

    def coordinate(kept: Size, index: Size, step: Size) -> Size:
        return select(kept == 1, step, index)

    def element(at: Sizes) -> Value:
        def term(steps: Sizes) -> Value:
            return data[per_axis(coordinate, out.shape, at, steps)].cast(wide)

        return reduce_sum(summed, term).cast(data.dtype)

    return compute(out.shape, element)


@collapse_sum_to.law("only sums down to ones")
@collapse_sum_like.law("only sums down to ones")
def _(out: Tensor, data: Tensor, *_: Tensor) -> Conditions:
    return stretches_only_ones(data, data, out)


@collapse_sum_to.reference
def _collapsed(data: Data, *, shape: list[int]) -> Data:
    expect(len(shape) <= data.ndim, "too many axes")
    padded = [1] * (data.ndim - len(shape)) + list(shape)
    expect(all(x in (1, size) for x, size in zip(padded, data.shape, strict=True)), "no broadcast")
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    summed = data.sum(axes, dtype=np.float64 if data.dtype in FLOAT else data.dtype)
    return np.asarray(summed, data.dtype).reshape(shape)


collapse_sum_like.reference(lambda data, other: _collapsed(data, shape=other.shape))


@broadcast_to.law("shape as asked")
@collapse_sum_to.law("shape as asked")
def shape_is_as_asked(out: Tensor, *_: Tensor, shape: Sizes) -> Conditions:
    return has_shape(out, shape)


@broadcast_to_like.law("shape as asked")
@collapse_sum_like.law("shape as asked")
def _(out: Tensor, data: Tensor, other: Tensor) -> Conditions:
    return has_shape(out, other.shape)


@collapse_sum_to.law("broadcasts back", also=[broadcast_to])
def _(out: Tensor, data: Tensor) -> Conditions:
    return has_shape(broadcast_to(out, shape=data.shape), data.shape)


@collapse_sum_to.value_law("adjoint of broadcasting", also=[broadcast_to])
def _(data: Data, *, shape: list[int]) -> tuple[Data, Data]:
    """`<broadcast(x), y> == <x, collapse(y)>`, in wrapping integers so that it is exact."""
    y = data.view(f"u{data.itemsize}").astype(np.uint64)
    collapsed = run(collapse_sum_to, y, shape=shape)
    x = np.arange(1, 2 * collapsed.size, 2, dtype=np.uint64).reshape(shape)
    stretched = run(broadcast_to, x, shape=y.shape)
    return np.asarray(np.vdot(stretched, y)), np.asarray(np.vdot(x, collapsed))
