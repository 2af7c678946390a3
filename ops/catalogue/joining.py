"""Operators that take any number of tensors."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Literal

import numpy as np

from ...codegen import Array, Computed, Value, compute, where
from ...shapes import (
    Condition,
    Size,
    Sizes,
    product,
    require,
    require_same_shape,
    same_sizes,
    total,
)
from .. import Axis, Data, Input, NewAxis, Tensor, operator, run
from .dtypes import ANY, AnyTensor
from .refusing import expect
from .slicing import parts_sum_to_the_whole, split, starts_of


def _piece_at(index: Size, starts: Sequence[Size], read: Callable[[int], Value]) -> Value:
    """`read(k)` for the last piece k that starts at or before `index`, by binary search."""

    def search(low: int, high: int) -> Value:
        middle = (low + high) // 2
        if middle == low:
            return read(low)
        return where(index < starts[middle], search(low, middle), search(middle, high))

    return search(0, len(starts))


@operator
def concatenate(*tensors: AnyTensor, axis: Axis = 0) -> Tensor:
    """Joins tensors along an axis. Their other sizes must be equal, even if they are empty."""
    first = tensors[0]
    for other in tensors[1:]:
        fits = other.rank == first.rank and same_sizes(
            other.resized(axis, 0).shape, first.resized(axis, 0).shape
        )
        message = "the shapes {first} and {other} must be equal, except on axis {axis}"
        require(fits, message, first=first.shape, other=other.shape, axis=axis)
    return first.resized(axis, total(tensor.shape[axis] for tensor in tensors))


@concatenate.compute
def end_to_end(out: Array, *tensors: Array, axis: int) -> Computed:
    starts = starts_of([tensor.shape[axis] for tensor in tensors])

    def element(at: Sizes) -> Value:
        before, index, after = at[:axis], at[axis], at[axis + 1 :]
        return _piece_at(index, starts, lambda k: tensors[k][*before, index - starts[k], *after])

    return compute(out.shape, element)


@concatenate.law("parts sum to the whole")
def is_their_sum(out: Tensor, *tensors: Tensor, axis: int) -> Iterator[Condition]:
    return parts_sum_to_the_whole(list(tensors), out, axis=axis)


@concatenate.reference
def _(*tensors: Data, axis: int) -> Data:
    return np.concatenate(tensors, axis)


@split.law("split then concatenate", also=[concatenate])
def _(out: list[Tensor], data: Tensor, *, axis: int) -> Condition:
    return same_sizes(concatenate(*out, axis=axis).shape, data.shape)


@split.value_law("split then concatenate, on values", also=[concatenate])
def _(data: Data, *, indices_or_sections: int | list[int], axis: int) -> tuple[Data, Data]:
    pieces = run(split, data, indices_or_sections=indices_or_sections, axis=axis)
    return run(concatenate, *pieces, axis=axis), data


@operator
def stack(*tensors: AnyTensor, axis: NewAxis = 0) -> Tensor:
    """Joins tensors of one shape along a new axis."""
    shape = tensors[0].shape
    for other in tensors[1:]:
        require_same_shape(shape, other.shape)
    return tensors[0].like([*shape[:axis], len(tensors), *shape[axis:]])


@stack.compute
def _(out: Array, *tensors: Array, axis: int) -> Computed:
    starts = [Size(position) for position in range(len(tensors))]

    def element(at: Sizes) -> Value:
        return _piece_at(at[axis], starts, lambda k: tensors[k][at[:axis] + at[axis + 1 :]])

    return compute(out.shape, element)


@stack.law("one slab an input")
def _(out: Tensor, *tensors: Tensor, axis: int) -> Iterator[Condition]:
    slab = list(out.shape)
    yield slab.pop(axis) == len(tensors)
    yield from (same_sizes(slab, tensor.shape) for tensor in tensors)


@stack.reference
def _(*tensors: Data, axis: int) -> Data:
    return np.stack(tensors, axis)


Indexing = Literal["ij", "xy"]


def _grid_axes(count: int, indexing: Indexing) -> list[int]:
    """Returns the axis along which each input lies. It is its own inverse."""
    return [1, 0, *range(2, count)] if indexing == "xy" and count > 1 else list(range(count))


@operator
def meshgrid(
    *tensors: Annotated[Tensor, Input(ANY, max_rank=1)], indexing: Indexing = "ij"
) -> list[Tensor]:
    """One grid for each input: output k holds input k along axis k. A scalar has length 1.

    With "xy", the first two axes of every output are swapped.
    """
    shape = [product(tensors[k].shape) for k in _grid_axes(len(tensors), indexing)]
    return [tensor.like(shape) for tensor in tensors]


@meshgrid.compute
def _(out: list[Array], *tensors: Array, indexing: Indexing) -> list[Computed]:
    def grid(target: Array, line: Array, axis: int) -> Computed:
        return compute(target.shape, lambda at: line[at[axis : axis + line.rank]])

    return list(map(grid, out, tensors, _grid_axes(len(tensors), indexing)))


@meshgrid.law("one axis an input")
def _(out: list[Tensor], *tensors: Tensor, indexing: Indexing) -> Iterator[Condition]:
    lengths = [tensor.shape[0] if tensor.rank else 1 for tensor in tensors]
    if indexing == "xy":
        lengths[:2] = lengths[1::-1]
    yield Condition(len(out) == len(tensors))
    yield from (same_sizes(grid.shape, lengths) for grid in out)


@meshgrid.reference
def _(*tensors: Data, indexing: Indexing) -> list[Data]:
    expect(all(tensor.ndim <= 1 for tensor in tensors), "not a vector")
    return list(np.meshgrid(*tensors, indexing=indexing))
