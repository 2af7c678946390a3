"""Operators that write into a copy of a tensor, at the positions that another one holds."""

from collections.abc import Sequence
from operator import le
from typing import Annotated, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...codegen import Array, Value, loops
from ...shapes import Condition, Size, require, require_same_shape
from ...shapes.dtypes import DTypes
from .. import Axis, Data, Indices, Input, Operator, Tensor, operator
from .dtypes import ANY, NUMERIC, AnyTensor
from .indexing import Tuples, check_if_unread, index_tuple, redirected, require_off_axis
from .laws import has_shape, holds_off_axis, holds_slabs, shape_is_kept
from .refusing import expect, expect_tuples, expect_within

Updates = Annotated[Tensor, Input(like="data")]


def update(out: Array, at: Sequence[Size], value: Value, adds: bool) -> None:
    out[at] = out[at] + value if adds else value


def scatter_reference(data: Data, indices: Data, updates: Data, axis: int, adds: bool) -> Data:
    axis = normalize_axis_index(axis, data.ndim)
    expect(indices.ndim == data.ndim and updates.shape == indices.shape, "other shapes")
    expect(np.delete(np.less_equal(indices.shape, data.shape), axis).all(), "indices too large")
    positions, out = expect_within(indices, -data.shape[axis], data.shape[axis]), data.copy()
    for at, position in np.ndenumerate(positions):
        target = (*at[:axis], position, *at[axis + 1 :])
        out[target] = np.add(out[target], updates[at]) if adds else updates[at]
    return out


def _scatter(name: str, dtypes: DTypes, adds: bool, summary: str) -> Operator:
    def rule(
        data: Annotated[Tensor, Input(dtypes)],
        indices: Indices,
        updates: Updates,
        *,
        axis: Axis = 0,
    ) -> Tensor:
        message = "the indices {shape} must be no larger than {data}, except on the axis"
        require_off_axis(data, indices.shape, axis, le, message)
        require_same_shape(updates.shape, indices.shape)
        return data.like(data.shape)

    rule.__doc__ = summary
    declared = operator(name, floats="summed" if adds else "exact")(rule)

    @declared.compute
    def _(out: Array, data: Array, indices: Array, updates: Array, *, axis: int) -> None:
        out.assign(data)
        with loops(indices.shape) as at:
            update(out, redirected(data, indices, axis, at), updates[at], adds)

    @declared.law("each update has a place")
    def _(
        out: Tensor, data: Tensor, _: Tensor, updates: Tensor, *, axis: int
    ) -> Sequence[Condition]:
        return holds_off_axis(le, updates, data, axis)

    declared.law("shape kept")(shape_is_kept)
    declared.law("an update for each index")(
        lambda *tensors: has_shape(tensors[3], tensors[2].shape)
    )
    declared.reference(lambda data, at, new, *, axis: scatter_reference(data, at, new, axis, adds))
    return declared


scatter = _scatter(
    "scatter",
    ANY,
    adds=False,
    summary="""A copy of `data` with each update stored where `gather` would read for its index.

    `indices` may be smaller than `data` on the other axes. Of two updates to one element, the
    later in row-major order wins.

    Differs from TVM: an index outside `[-n, n)` is refused, and `updates` must have exactly the
    shape of `indices`.
    """,
)
scatter_add = _scatter(
    "scatter_add",
    NUMERIC,
    adds=True,
    summary="""Like `scatter`, but each update is added, so repeated indices accumulate.

    Differs from TVM: as `scatter` does.
    """,
)


@operator(floats="summed")
def scatter_nd(
    data: AnyTensor, indices: Tuples, updates: Updates, *, mode: Literal["update", "add"] = "update"
) -> Tensor:
    """A copy of `data` with the slabs that `gather_nd` would read replaced by `updates`.

    Of two updates to one slab the later wins; in mode "add", which is not for bool, all are added.

    Differs from TVM: an index outside `[-n, n)` is refused.
    """
    require(mode == "update" or data.dtype.kind != "b", 'the mode "add" must not be used on bool')
    length, points = indices.shape[0], indices.shape[1:]
    message = "a tuple of indices must have 1 to {rank} entries, not {length}"
    require((length >= 1) & (length <= data.rank), message, rank=data.rank, length=length)
    # The rank of the updates tells the length of a tuple, so that may be a symbol.
    implied = data.rank - (updates.rank - len(points))
    fits = 1 <= implied <= data.rank and length == implied
    message = "updates must have the rank {wanted}, not {rank}"
    require(fits, message, wanted=len(points) + data.rank - length, rank=updates.rank)
    require_same_shape(updates.shape, (*points, *data.shape[implied:]))
    return data.like(data.shape)


@scatter_nd.compute
def _(out: Array, data: Array, indices: Array, updates: Array, *, mode: str) -> None:
    depth = indices.rank - 1
    indexed = data.shape[: data.rank - (updates.rank - depth)]
    check_if_unread(updates, indices.shape[1:], lambda at: index_tuple(indices, 0, indexed, at))
    out.assign(data)
    with loops(updates.shape) as at:
        target = [*index_tuple(indices, 0, indexed, at[:depth]), *at[depth:]]
        update(out, target, updates[at], adds=mode == "add")


scatter_nd.law("shape kept")(shape_is_kept)


@scatter_nd.law("a slab for each tuple")
def _(out: Tensor, data: Tensor, indices: Tensor, updates: Tensor) -> Condition:
    return holds_slabs(updates, indices.shape[1:], out, indices.shape[0]) & (indices.shape[0] > 0)


@scatter_nd.reference
def _(data: Data, indices: Data, updates: Data, *, mode: str) -> Data:
    expect(mode == "update" or data.dtype != bool, "bools cannot be added")
    expect(1 <= len(indices) <= data.ndim, "bad length of a tuple")
    expect(updates.shape == indices.shape[1:] + data.shape[len(indices) :], "other shapes")
    columns, out = expect_tuples(indices, data.shape), data.copy()
    for at, _ in np.ndenumerate(columns[0]):
        target = tuple(column[at] for column in columns)
        out[target] = np.add(out[target], updates[at]) if mode == "add" else updates[at]
    return out
