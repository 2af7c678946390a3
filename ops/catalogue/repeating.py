"""Operators that repeat elements."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...codegen import Array, Computed, Value, compute
from ...shapes import Condition, Size, Sizes, along, per_axis, product, require, same_sizes, within
from .. import Axis, Data, Integer, Integers, Site, Tensor, operator
from .dtypes import AnyTensor
from .refusing import expect


@operator
def tile(data: AnyTensor, *, reps: Annotated[Sizes, Integers(low=1)]) -> Tensor:
    """Repeats the whole tensor `reps[i]` times along axis i.

    The shorter of the shape and `reps` is padded with 1s on the left. Unlike NumPy, 0 is invalid.
    """
    return data.like(per_axis(lambda size, times: size * times, data.shape, reps))


@tile.compute
def _(out: Array, data: Array) -> Computed:
    return compute(out.shape, lambda at: data[along(data.shape, lambda size, i: i % size, at)])


def _holds_copies(whole: Size, size: Size, times: Size) -> Condition:
    is_exact = (whole % size == 0) & (whole // size == times)
    return (times > 0) & (((size == 0) & (whole == 0)) | ((size > 0) & is_exact))


@tile.law("whole copies")
def _(out: Tensor, data: Tensor, *, reps: Sizes) -> tuple[Condition, ...]:
    return per_axis(_holds_copies, out.shape, data.shape, reps)


@tile.reference
def _(data: Data, *, reps: list[int]) -> Data:
    expect(all(times >= 1 for times in reps), "reps must be positive")
    return np.tile(data, reps)


@operator
def repeat(
    data: AnyTensor, *, repeats: Annotated[Size, Integer(low=1)], axis: Axis | None = None
) -> Tensor:
    """Repeats each element `repeats` times along an axis.

    Differs from TVM: a null axis flattens the tensor first, as Relay documents but does not do.
    """
    if axis is None:
        return data.like([product(data.shape) * repeats])
    return data.resized(axis, data.shape[axis] * repeats)


@repeat.compute
def _(out: Array, data: Array, *, repeats: Size, axis: int | None) -> Computed:
    source, x = (data.flat, 0) if axis is None else (data, axis)
    return compute(out.shape, lambda at: source[*at[:x], at[x] // repeats, *at[x + 1 :]])


@repeat.law("whole copies")
def _(out: Tensor, data: Tensor, *, repeats: Size, axis: int | None) -> Iterator[Condition]:
    shape = [product(data.shape)] if axis is None else data.shape
    yield Condition(out.rank == len(shape))
    for position, (whole, size) in enumerate(zip(out.shape, shape, strict=False)):
        yield _holds_copies(whole, size, repeats) if position == (axis or 0) else whole == size


@repeat.reference
def _(data: Data, *, repeats: int, axis: int | None) -> Data:
    expect(repeats >= 1, "repeats must be positive")
    expect(axis is None or data.ndim > 0, "a scalar has no axis")
    return np.repeat(data, repeats, axis)


def _sliding_axes(site: Site) -> list[int]:
    return [len(range(site.rank())[site.attrs["axis"] :])]


PerSlidingAxis = Annotated[Sizes, Integers(low=1, lengths=_sliding_axes)]


@operator
def sliding_window(
    data: AnyTensor, *, axis: Axis, window_shape: PerSlidingAxis, strides: PerSlidingAxis
) -> Tensor:
    """Slides a window over `axis` and all later axes.

    The output has the axes before `axis`, then the window's positions, then the window's own.

    Differs from TVM: a window must fit its axis, and `axis` may be negative.
    """
    counts = []
    for size, window, stride in zip(data.shape[axis:], window_shape, strides, strict=True):
        require(window <= size, "a window of {window} must fit {size}", window=window, size=size)
        counts.append((size - window) // stride + 1)
    return data.like([*data.shape[:axis], *counts, *window_shape])


@sliding_window.compute
def _(out: Array, data: Array, *, axis: int, strides: Sizes) -> Computed:
    def element(at: Sizes) -> Value:
        slides = zip(at[axis : data.rank], strides, at[data.rank :], strict=True)
        return data[*at[:axis], *(step * stride + offset for step, stride, offset in slides)]

    return compute(out.shape, element)


@sliding_window.law("every window that fits")
def _(
    out: Tensor, data: Tensor, *, axis: int, window_shape: Sizes, strides: Sizes
) -> Iterator[Condition]:
    yield same_sizes(out.shape[:axis], data.shape[:axis])
    yield same_sizes(out.shape[data.rank :], window_shape)
    for x, (window, stride) in enumerate(zip(window_shape, strides, strict=True), axis):
        last = (out.shape[x] - 1) * stride
        room = data.shape[x] - (last + window)
        yield (last >= 0) & within(room, stride)


@sliding_window.reference
def _(data: Data, *, axis: int, window_shape: list[int], strides: list[int]) -> Data:
    axes = tuple(range(normalize_axis_index(axis, data.ndim), data.ndim))
    expect(len(strides) == len(axes) and min(window_shape + strides) >= 1, "bad windows")
    windows = np.lib.stride_tricks.sliding_window_view(data, window_shape, axes)
    steps = [1] * axes[0] + strides
    return np.asarray(windows[tuple(slice(None, None, step) for step in steps)])
