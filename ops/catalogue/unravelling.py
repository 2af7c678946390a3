"""Operators that turn row-major offsets into coordinates, in a shape that a tensor holds."""

from collections.abc import Callable, Iterator
from math import prod
from typing import Annotated

import numpy as np

from ...codegen import (
    Array,
    Local,
    Value,
    arithmetic,
    as_index,
    checked_index,
    constant,
    guard,
    loop,
    loops,
    reduce,
    when,
    where,
)
from ...codegen.expressions.values import ValueLike
from ...shapes import INTEGER, SIGNED, Condition, Size, Sizes, require, same_sizes
from .. import Data, Input, Tensor, operator
from .refusing import expect, expect_within
from .sparse import require_coordinates

_TOO_MANY = 2**63


def _unravel(offset: Value, sizes: Array, store: Callable[[Size, Value], None]) -> None:
    """`store(axis, coordinate)` for each of the sizes. All is done in uint64."""
    rest = Local(offset)
    with loop(sizes.shape[0]) as step:
        axis = sizes.shape[0] - 1 - step
        size = sizes[axis].cast("uint64")
        store(axis, arithmetic.mod(rest.value, size))
        rest.value /= size


def _guard_sizes(name: str, sizes: Array, least: int) -> None:
    with loops(sizes.shape) as at:
        message = f"the size {{size}} at position {{at}} of {name} must be >= {least}"
        guard(sizes[at] >= least, message, size=sizes[at], at=at)


@operator
def unravel_index(
    indices: Annotated[Tensor, Input(INTEGER, max_rank=1, positions=True)],
    shape: Annotated[Tensor, Input(INTEGER, rank=1, positions=True)],
) -> Tensor:
    """The coordinates in `shape` of each row-major offset, along a new first axis.

    An offset that is negative or too large wraps round. The output has the dtype of `indices`, and
    keeps the low bits of a coordinate that it cannot hold.

    Differs from TVM: a size below 1 is refused.
    """
    return indices.like([*shape.shape, *indices.shape])


@unravel_index.compute
def _(out: Array, indices: Array, shape: Array) -> None:
    _guard_sizes("shape", shape, 1)
    with loops(indices.shape) as at:
        # A negative offset counts back from the last element, so its coordinates are mirrored.
        offset = indices[at]

        def store(axis: Size, coordinate: Value) -> None:
            mirrored = shape[axis].cast("uint64") - 1 - coordinate
            out[axis, *at] = where(offset < 0, mirrored, coordinate).cast(out.dtype)

        _unravel(where(offset < 0, ~offset, offset).cast("uint64"), shape, store)


@unravel_index.law("a coordinate for each axis")
def _(out: Tensor, indices: Tensor, shape: Tensor) -> Condition:
    return same_sizes(out.shape[:1], shape.shape) & same_sizes(out.shape[1:], indices.shape)


@unravel_index.values
def _(generator: np.random.Generator, indices: Data, shape: Data) -> list[Data]:
    return [indices, np.where(shape > 0, shape, generator.integers(1, 7, shape.shape, shape.dtype))]


@unravel_index.reference
def _(indices: Data, shape: Data) -> Data:
    expect(indices.ndim <= 1 and shape.ndim == 1 and (shape >= 1).all(), "bad ranks or sizes")
    sizes, offsets = shape.tolist(), indices.ravel().tolist()
    rows = [[x // prod(sizes[k + 1 :]) % size for x in offsets] for k, size in enumerate(sizes)]
    return np.array(rows, np.uint64).astype(indices.dtype).reshape(shape.shape + indices.shape)


Shape = Annotated[Tensor, Input(SIGNED, rank=1, positions=True)]


@operator
def sparse_reshape(
    sparse_indices: Annotated[Tensor, Input(SIGNED, rank=2, positions=True)],
    prev_shape: Shape,
    new_shape: Shape,
) -> list[Tensor]:
    """Moves each row of coordinates to the same row-major offset in `new_shape`.

    One entry of `new_shape` may be -1, and is inferred; 0 is a size. The outputs are the new
    coordinates, and `new_shape` with -1 resolved.

    Differs from TVM: negative sizes, unequal element counts and coordinates outside `prev_shape`
    are refused, as are 2^63 elements or more, and a result that its dtype cannot hold.
    """
    (points, rank), (new_rank,) = sparse_indices.shape, new_shape.shape
    require_coordinates(rank, prev_shape.shape[0])
    require(new_rank >= 1, "new_shape must not be empty")
    return [sparse_indices.like([points, new_rank]), new_shape.like([new_rank])]


def _count(sizes: Array) -> Value:
    """Returns the number of elements, with -1 left out. It stops at `_TOO_MANY`."""

    def multiply(count: ValueLike, size: ValueLike) -> Value:
        overflows = arithmetic.greater(count, arithmetic.divide(_TOO_MANY, size))
        return where(overflows & (size != 0), _TOO_MANY, arithmetic.multiply(count, size))

    return reduce(multiply, 1, sizes.shape, lambda at: abs(sizes[at]).cast("uint64"))


def _store_exactly(out: Array, at: Sizes, value: Value) -> None:
    message = "the result {value} at position {at} must fit the dtype of its output"
    guard(value <= np.iinfo(out.dtype).max, message, value=value, at=at)
    out[at] = value.cast(out.dtype)


def _resolve(out: Array, prev_shape: Array, new_shape: Array) -> None:
    _guard_sizes("prev_shape", prev_shape, 0)
    _guard_sizes("new_shape", new_shape, -1)
    count, given = _count(prev_shape), _count(new_shape)
    guard(count < _TOO_MANY, "prev_shape must have fewer than 2^63 elements")
    out.assign(new_shape)
    inferred, is_resolved = Local(constant(1, "uint64")), Local(False)
    with loops(new_shape.shape) as at, when(new_shape[at] == -1):
        message = "the -1 at position {at} of new_shape must be the only one, and go with no 0"
        guard(~is_resolved.value & (given != 0), message, at=at)
        inferred.value, is_resolved.value = count / given, True
        _store_exactly(out, at, inferred.value)
    message = "new_shape, whose sizes multiply to {given}, must hold exactly {count} elements"
    guard(given * inferred.value == count, message, given=given, count=count)


@sparse_reshape.compute
def _(out: list[Array], sparse_indices: Array, prev_shape: Array, new_shape: Array) -> None:
    moved, resolved = out
    _resolve(resolved, prev_shape, new_shape)
    with loop(sparse_indices.shape[0]) as point:
        offset = Local(constant(0, "uint64"))
        with loop(sparse_indices.shape[1]) as axis:
            size, at = as_index(prev_shape[axis]), (point, axis)
            index = checked_index(sparse_indices[at], size, at, negatives=False)
            offset.value = offset.value * size + index
        _unravel(offset.value, resolved, lambda axis, x: _store_exactly(moved, (point, axis), x))


@sparse_reshape.law("a coordinate for each new axis")
def _(
    out: list[Tensor], sparse_indices: Tensor, prev_shape: Tensor, new_shape: Tensor
) -> Iterator[Condition]:
    moved, resolved = out
    yield same_sizes([moved.shape[0], *prev_shape.shape], sparse_indices.shape)
    yield same_sizes(moved.shape[1:], new_shape.shape) & same_sizes(resolved.shape, new_shape.shape)
    yield (prev_shape.shape[0] > 0) & (new_shape.shape[0] > 0)


@sparse_reshape.values
def _(generator: np.random.Generator, points: Data, before: Data, after: Data) -> list[Data]:
    """The same factors are dealt out twice. Now and then a size is at a limit, or negative."""
    shapes = [np.ones_like(before), np.ones_like(after)]
    for factor in generator.choice([2, 2, 3, 5, 7], generator.integers(5)).tolist():
        for shape in shapes:
            shape[generator.integers(len(shape))] *= factor
    for shape in shapes if len(points) == 0 and generator.integers(2) else ():
        shape[generator.integers(len(shape))] = 0  # no point could lie in such a shape
    before, after = shapes
    coordinates = generator.integers(np.maximum(before, 1), size=points.shape)
    if is_huge := generator.integers(4) == 0:
        before[:1] *= np.iinfo(before.dtype).max // int(generator.choice([8, 4096])) or 1
    elif is_huge := generator.integers(8) == 0:
        before[:], after[:], coordinates[:] = 1, 1, 0
        before[:1] = min(np.iinfo(shape.dtype).max for shape in shapes)
    if is_huge or generator.integers(2):
        after[generator.integers(len(after))] = -1
    elif generator.integers(3) == 0:
        after[after.argmax()] *= -1
    return [coordinates.astype(points.dtype), before, after]


@sparse_reshape.reference
def _(sparse_indices: Data, prev_shape: Data, new_shape: Data) -> list[Data]:
    expect(
        prev_shape.ndim == new_shape.ndim == 1 and prev_shape.size and new_shape.size, "bad shapes"
    )
    expect(sparse_indices.shape[1:] == prev_shape.shape, "not a coordinate for each axis")
    old, new = prev_shape.tolist(), new_shape.tolist()
    if -1 in new:
        new[new.index(-1)] = prod(old) // -prod(new) if new.count(-1) == 1 else -1
    expect(min(old + new) >= 0 and prod(old) == prod(new) < 2**63, "bad sizes")
    offsets = np.zeros(len(sparse_indices), np.int64)
    for column, size in zip(sparse_indices.T, old, strict=True):
        offsets = offsets * size + expect_within(column, 0, size)
    rows = [
        [x // prod(new[k + 1 :]) % size for k, size in enumerate(new)] for x in offsets.tolist()
    ]
    # NumPy refuses a Python integer that the dtype cannot hold.
    moved = np.array(rows, sparse_indices.dtype).reshape(len(offsets), len(new))
    return [moved, np.array(new, new_shape.dtype)]
