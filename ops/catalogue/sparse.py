"""Operators on sparse tensors, which are given as rows of coordinates and a value for each."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from ...codegen import Array, Local, Value, as_index, confined, guard, loop, loops, otherwise, when
from ...shapes import (
    INTEGER,
    Condition,
    Size,
    Sizes,
    all_of,
    implies,
    maximum,
    minimum,
    refuse,
    require,
    require_same_shape,
    same_sizes,
    unknown,
    within,
)
from .. import Data, Input, Integers, Tensor, operator
from .dtypes import ANY
from .laws import refusals
from .refusing import expect, expect_within


def require_coordinates(count: Size, rank: Size | int) -> None:
    require(rank >= 1, "a sparse tensor must have at least one axis")
    message = "a point must have a coordinate for each of {rank} axes, not {count}"
    require(count == rank, message, count=count, rank=rank)


@operator
def sparse_to_dense(
    sparse_indices: Annotated[Tensor, Input(INTEGER, max_rank=2, positions=True)],
    sparse_values: Annotated[Tensor, Input(ANY, max_rank=1)],
    default_value: Annotated[Tensor, Input(like="sparse_values", rank=0)],
    *,
    output_shape: Annotated[Sizes, Integers(low=0)],
) -> Tensor:
    """A tensor of `default_value`, with each point's value stored in turn, so the last one wins.

    The indices are one point of a vector, `[N]` such points, or `[N, R]` coordinates. A point that
    is outside the shape, or has a negative coordinate, is skipped.

    Differs from TVM: a scalar `sparse_values` serves any number of points.
    """
    count = sparse_indices.shape[1] if sparse_indices.rank == 2 else Size(1)
    require_coordinates(count, len(output_shape))
    if sparse_values.rank:
        require_same_shape(sparse_values.shape, sparse_indices.shape[:1])
    return sparse_values.like(output_shape)


@sparse_to_dense.compute
def _(out: Array, sparse_indices: Array, sparse_values: Array, default_value: Array) -> None:
    out.fill(lambda _: default_value[()])
    with loops(sparse_indices.shape[:1]) as point:
        places = [(*point, axis)[: sparse_indices.rank] for axis in range(out.rank)]
        at = [as_index(sparse_indices[place]) for place in places]
        with when(all_of(map(within, at, out.shape))):
            out[at] = sparse_values[point[: sparse_values.rank]]


@sparse_to_dense.law("the shape asked for")
def _(out: Tensor, sparse_indices: Tensor, *_: Tensor, output_shape: Sizes) -> Condition:
    fits = same_sizes(sparse_indices.shape[1:] or [1], [out.rank])
    return fits & same_sizes(out.shape, output_shape)


@sparse_to_dense.reference
def _(indices: Data, values: Data, default_value: Data, *, output_shape: list[int]) -> Data:
    expect(indices.ndim <= 2 and default_value.ndim == 0, "bad ranks")
    expect(values.shape in ((), indices.shape[:1]), "not a value for each point")
    points = indices if indices.ndim == 2 else indices.reshape(-1, 1)
    expect(points.shape[1] == len(output_shape) > 0, "not a coordinate for each axis")
    out = np.full(output_shape, default_value)
    for point, value in zip(points.tolist(), np.broadcast_to(values, len(points)), strict=True):
        if all(0 <= index < size for index, size in zip(point, output_shape, strict=True)):
            out[*point] = value
    return out


Vector = Annotated[Tensor, Input(INTEGER, rank=1)]
_NEGATIVE_ROWS = "the size {size} at position [0] of dense_shape must be >= 0"
_ROW_RANGE = "the index {row} at position {at} must be in [0, {rows})"
_ROW_ORDER = "the row {row} at position {at} must not be below the one before it, {last}"


@operator
def sparse_fill_empty_rows(
    sparse_indices: Annotated[Tensor, Input(INTEGER, rank=2, positions=True)],
    sparse_values: Vector,
    dense_shape: Annotated[Tensor, Input(INTEGER, rank=1, positions=True)],
    default_value: Vector,
) -> list[Tensor]:
    """Gives each of the `dense_shape[0]` rows that has no entry the entry `[row, 0, ..., 0]`.

    Its value is `default_value`, of shape `[1]`. The rows of the given entries must be in range
    and in order. The outputs, all int64, are the indices, the values, and for each row a flag that
    is 1 if it was empty. Their sizes depend on the values.

    Differs from TVM: the values must be integers, and rows out of range or order are refused.
    """
    entries, rank = sparse_indices.shape
    require_coordinates(rank, *dense_shape.shape)
    require_same_shape(sparse_values.shape, (entries,))
    message = "default_value must have the shape [1], not {shape}"
    require(same_sizes(default_value.shape, [1]), message, shape=default_value.shape)
    if dense_shape.values is None:
        rows = unknown("rows", minimum(entries, 1))
    else:
        rows = Size(dense_shape.values[0])
        require(rows >= 0, _NEGATIVE_ROWS, size=rows)
    if sparse_indices.values is None:
        if dense_shape.values is not None:
            require((rows > 0) | (entries == 0), "dense_shape must have a row for the entries")
        empty = unknown("empty_rows", maximum(rows - entries, 0), rows - minimum(entries, 1))
    else:
        empty = rows - _distinct_rows(sparse_indices.values[:, :1].ravel(), rows)
    shapes = ([entries + empty, rank], [entries + empty], [rows])
    return [Tensor(shape, "int64") for shape in shapes]


def _distinct_rows(column: Data, rows: Size) -> int:
    for entry in (column.argmin(), column.argmax()) if len(column) else ():
        row = Size(column[entry])
        require(within(row, rows), _ROW_RANGE, row=row, at=[entry, 0], rows=rows)
    for entry in np.flatnonzero(column[1:] < column[:-1]):
        refuse(_ROW_ORDER, row=column[entry + 1], at=[entry + 1, 0], last=column[entry])
    return len(np.unique(column))


@sparse_fill_empty_rows.sizing
def _(sparse_indices: Array, _: Array, dense_shape: Array, __: Array) -> list[Value | Size]:
    guard(dense_shape[0] >= 0, _NEGATIVE_ROWS, size=dense_shape[0])
    rows = as_index(dense_shape[0])
    empty, last = Local(rows), Local(-1)
    with loop(sparse_indices.shape[0]) as entry:
        at = (entry, Size(0))
        row = as_index(sparse_indices[at])
        guard(within(row, rows), _ROW_RANGE, row=sparse_indices[at], at=at, rows=rows)
        guard(last.value <= row, _ROW_ORDER, row=row, at=at, last=last.value)
        empty.value -= (last.value != row).cast("int64")
        last.value = row
    return [rows, empty.value]


@sparse_fill_empty_rows.compute
def _(
    out: list[Array], sparse_indices: Array, sparse_values: Array, _: Array, default_value: Array
) -> None:
    (indices, values, flags), (entries, rank) = out, sparse_indices.shape
    indices.fill(lambda _: 0)
    flags.fill(lambda _: 0)
    taken, next_row = Local(0), Local(0)

    def emit(at: Sizes) -> Value:
        is_given, value = Local(False), Local(default_value[0].cast("int64"))
        with when(taken.value < entries):
            row = sparse_indices[confined(taken.value, entries), 0].cast("int64")
            is_given.value = row <= next_row.value
        with when(is_given.value):
            entry = confined(taken.value, entries)
            with loop(rank) as axis:
                indices[*at, axis] = sparse_indices[entry, axis].cast("int64")
            value.value = sparse_values[entry].cast("int64")
            taken.value += 1
        with otherwise():
            indices[*at, 0] = next_row.value
            flags[confined(next_row.value, flags.shape[0])] = 1
        next_row.value = indices[*at, 0] + 1
        return value.value

    values.fill(emit)


@sparse_fill_empty_rows.law("an entry for each row")
def _(out: list[Tensor], sparse_indices: Tensor, *_: Tensor) -> Iterator[Condition]:
    (total, rank), (given, own_rank), (rows,) = out[0].shape, sparse_indices.shape, out[2].shape
    yield same_sizes(out[1].shape, [total]) & (rank == own_rank)
    yield (total >= given) & (total >= rows)
    yield implies(given == 0, total == rows) & implies(given > 0, total < given + rows)


@sparse_fill_empty_rows.value_law("known values are refused as the kernel refuses them")
def _(indices: Data, values: Data, shape: Data, default_value: Data) -> list[Data]:
    """Corrupts a valid call: its rows reversed, one too low, one too high, or fewer than none."""
    points, sizes = indices.astype(np.int64), shape.astype(np.int64)
    shorter = np.array([points[:, 0].max(initial=-1), *sizes[1:]])
    corrupt = [(points[::-1], sizes), (points - 1, sizes), (points, shorter)]
    return refusals(sparse_fill_empty_rows, [(x, values, y, default_value) for x, y in corrupt])


@sparse_fill_empty_rows.values
def _(generator: np.random.Generator, *arrays: Data) -> list[Data]:
    indices, values, shape, default_value = (array.copy() for array in arrays)
    shape[0] = generator.integers(min(len(indices), 1), 7)
    indices[:, 0] = np.sort(generator.integers(max(shape[0], 1), size=len(indices)))
    return [indices, values, shape, default_value]


@sparse_fill_empty_rows.reference
def _(indices: Data, values: Data, dense_shape: Data, default_value: Data) -> list[Data]:
    expect(values.ndim == dense_shape.ndim == 1 and default_value.shape == (1,), "bad shapes")
    expect(indices.shape == values.shape + dense_shape.shape, "bad shapes")
    flags = np.ones(dense_shape[0], np.int64)
    rows = expect_within(indices[:, 0], 0, len(flags))
    expect((np.diff(rows) >= 0).all(), "rows out of order")
    flags[rows] = 0
    (empty,) = flags.nonzero()
    added = np.pad(empty[:, None], [(0, 0), (0, len(dense_shape) - 1)])
    places, default = np.searchsorted(rows, empty), default_value.astype(np.int64)
    filled = np.insert(indices.astype(np.int64), places, added, 0)
    return [filled, np.insert(values.astype(np.int64), places, default.repeat(len(empty))), flags]
