"""Operators on a region of a tensor that another tensor decides."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...codegen import Array, Computed, as_index, as_value, compute, guard, loops, where
from ...shapes import INTEGER, Condition, Size, every, python_slice, require, same_sizes, select
from ...shapes.limits import INT64_MAX, INT64_MIN
from ...shapes.rules.slices import Slice
from .. import Data, Input, Tensor, operator, run
from ..declaration.structural import AxisSet
from .dtypes import AnyTensor
from .laws import shape_is_kept
from .refusing import expect
from .slicing import positions, strided_slice

Bounds = Annotated[Tensor, Input(INTEGER, rank=1, positions=True)]


def assign_region(out: Array, data: Array, slices: Sequence[Slice], update: Array) -> None:
    out.assign(data)
    with loops(update.shape) as at:
        out[positions(slices, at)] = update[at]


@operator
def strided_set(
    data: AnyTensor,
    v: Annotated[Tensor, Input(like="data")],
    begin: Bounds,
    end: Bounds,
    strides: Bounds,
) -> Tensor:
    """A copy of `data` with `v` in place of the elements that `strided_slice` would read.

    The bounds are tensors, so the kernel checks that `v` fits and that no stride is 0.

    Differs from TVM: `v` must have exactly the shape of the slice.
    """
    message = "v must have the rank of data, {rank}, not {given}"
    require(v.rank == data.rank, message, rank=data.rank, given=v.rank)
    for name, bounds in {"begin": begin, "end": end, "strides": strides}.items():
        message = "{name} must have at most {rank} entries, not {length}"
        (length,) = bounds.shape
        require(length <= data.rank, message, name=name, rank=data.rank, length=length)
    return data.like(data.shape)


@strided_set.compute
def _(out: Array, data: Array, v: Array, begin: Array, end: Array, strides: Array) -> None:
    def entry(bounds: Array, axis: int, missing: Size | int) -> Size:
        is_given = bounds.shape[0] > axis
        chosen = select(is_given, as_index(where(is_given, bounds[axis], 0)), missing)
        return as_index(as_value(chosen))  # the proofs are simpler for an arbitrary integer

    slices = []
    for axis, size in enumerate(data.shape):
        step = entry(strides, axis, 1)
        guard(step != 0, "the stride {step} at position {at} must not be 0", step=step, at=[axis])
        first = entry(begin, axis, select(step > 0, 0, INT64_MAX))
        stop = entry(end, axis, select(step > 0, INT64_MAX, INT64_MIN))
        slices.append(python_slice(size, first, stop, step))
        length, given = slices[-1].length, v.shape[axis]
        message = "on axis {axis}, v must have the size of the slice, {length}, not {given}"
        guard(length == given, message, axis=axis, length=length, given=given)
    assign_region(out, data, slices, v)


strided_set.law("shape kept")(shape_is_kept)


@strided_set.law("set then slice", also=[strided_slice])
def _(out: Tensor, data: Tensor, *_: Tensor) -> Condition:
    """Whatever the bounds, the slice that `v` had to fit can be cut from the output again."""
    begin, end, steps = ([every(name) for _ in data.shape] for name in ("begin", "end", "step"))
    strides = [select(step == 0, 1, step) for step in steps]
    cut = (strided_slice(tensor, begin=begin, end=end, strides=strides) for tensor in (out, data))
    return same_sizes(*(piece.shape for piece in cut))


@strided_set.value_law("set then slice, on values", also=[strided_slice])
def _(data: Data, v: Data, *bounds: Data) -> tuple[Data, Data]:
    begin, end, strides = ([min(x, INT64_MAX) for x in vector.tolist()] for vector in bounds)
    updated = run(strided_set, data, v, *bounds)
    return run(strided_slice, updated, begin=begin, end=end, strides=strides), v


@strided_set.values
def _(generator: np.random.Generator, data: Data, v: Data, *bounds: Data) -> list[Data]:
    """Draws the bounds of each axis until they cut the size of `v`."""
    found = [vector.copy() for vector in bounds]
    for axis, (size, wanted) in enumerate(zip(data.shape, v.shape, strict=True)):
        ends = range(-size - 2, size + 3)
        options = map(_held, bounds, (ends, ends, (1, 1, -1, -1, 2, -2, 3, -3)))
        for cut in zip(*(generator.choice(pool, 200).tolist() for pool in options), strict=True):
            given = [cut[k] if axis < len(vector) else None for k, vector in enumerate(bounds)]
            if len(range(size)[slice(*given)]) == wanted:
                break
        for vector, entry in zip(found, cut, strict=True):
            vector[axis : axis + 1] = entry
    return [data, v, *found]


def _held(bounds: Data, usual: Sequence[int]) -> Data:
    """Returns those of the usual entries that the dtype holds, and its largest."""
    limits = np.iinfo(bounds.dtype)
    return np.array(
        [*(x for x in usual if limits.min <= x <= limits.max), limits.max], bounds.dtype
    )


@strided_set.reference
def _(data: Data, v: Data, *bounds: Data) -> Data:
    expect(all(vector.ndim == 1 and vector.size <= data.ndim for vector in bounds), "not bounds")
    out = data.copy()
    padded = ([*vector.tolist(), *[None] * (data.ndim - vector.size)] for vector in bounds)
    index: tuple[Any, ...] = (*map(slice, *padded), ...)
    region = out[index]
    expect(region.shape == v.shape, "not the shape of the slice")
    region[...] = v
    return out


@operator
def slice_like(data: AnyTensor, shape_like: AnyTensor, *, axes: AxisSet | None = None) -> Tensor:
    """On each chosen axis, keeps as many leading elements as `shape_like` has there.

    Null chooses the axes that both have, from the left. A negative axis counts from the end of
    `data`.
    """
    require(axes != (), "axes must be null or not empty")
    shape = list(data.shape)
    for axis in axes or range(min(data.rank, shape_like.rank)):
        message = "shape_like, of rank {rank}, must have the axis {axis}"
        require(axis < shape_like.rank, message, rank=shape_like.rank, axis=axis)
        size, shape[axis] = shape[axis], shape_like.shape[axis]
        message = "on axis {axis}, the size {kept} of shape_like must not exceed {size}"
        require(shape[axis] <= size, message, axis=axis, kept=shape[axis], size=size)
    return data.like(shape)


@slice_like.compute
def _(out: Array, data: Array, shape_like: Array) -> Computed:
    return compute(out.shape, lambda at: data[at])


@slice_like.law("cut to the other's sizes")
def _(
    out: Tensor, data: Tensor, shape_like: Tensor, *, axes: Sequence[int] | None
) -> Iterator[Condition]:
    yield Condition(out.rank == data.rank)
    for axis, (kept, size) in enumerate(zip(out.shape, data.shape, strict=False)):
        is_cut = axis < shape_like.rank if axes is None else axis in axes
        yield (kept == shape_like.shape[axis]) & (kept <= size) if is_cut else kept == size


@slice_like.reference
def _(data: Data, shape_like: Data, *, axes: list[int] | None) -> Data:
    expect(axes != [], "no axes")
    for axis in range(shape_like.ndim)[: data.ndim] if axes is None else axes:
        count = shape_like.shape[normalize_axis_index(axis, data.ndim)]
        data = data.swapaxes(0, axis)[:count].swapaxes(0, axis)
        expect(data.shape[axis] == count, "too few elements")
    return data
