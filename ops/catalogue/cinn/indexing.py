"""CINN's gather and scatters, which take one index for a whole slab, and no negative ones."""

from collections.abc import Iterator
from operator import eq
from typing import Annotated

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ....codegen import Array, Computed, checked_index, compute, loops
from ....codegen.expressions.arrays import unbroadcast
from ....shapes import Condition, Size, Sizes, require_same_shape, same_sizes
from ....shapes.dtypes import DType, DTypes
from ... import Axis, Data, Input, Operator, Tensor, operator
from ..gathering import gather_reference
from ..indexing import check_if_unread, require_off_axis
from ..laws import holds_off_axis, shape_is_kept
from ..paddle.dtypes import ANY, NUMERIC, Elements, LikeX, Positions
from ..refusing import expect, expect_within
from ..scattering import scatter_reference, update

SlabIndices = Annotated[Tensor, Input((DType("int32"),), rank=1, positions=True)]


@operator("cinn.gather")
def gather(x: Elements, index: Positions, *, axis: Axis = 0) -> Tensor:
    """`gather`, with `index` broadcast to `x` on every axis but `axis`.

    `index` has the rank of `x`, or is a vector that runs along `axis`.

    Differs from CINN: an index outside `[0, n)` is refused.
    """
    if index.rank == 1:
        return x.resized(axis, index.shape[0])
    message = "the index {shape} must broadcast to {data}, except on the axis"
    require_off_axis(x, index.shape, axis, lambda size, own: (size == own) | (size == 1), message)
    return x.resized(axis, index.shape[axis])


@gather.compute
def _(out: Array, x: Array, index: Array, *, axis: int) -> Computed:
    def position(at: Sizes) -> Size:
        aligned = (at[axis],) if index.rank < len(at) else at
        own = unbroadcast(index.shape, aligned)
        return checked_index(index[own], x.shape[axis], own, negatives=False)

    check_if_unread(out, index.shape, position)
    return compute(out.shape, lambda at: x[*at[:axis], position(at), *at[axis + 1 :]])


@gather.law("only the axis changes")
def _(out: Tensor, x: Tensor, index: Tensor, *, axis: int) -> Iterator[Condition]:
    yield from holds_off_axis(eq, out, x, axis)
    yield (out.rank == x.rank) & (out.shape[axis] == index.shape[min(axis, index.rank - 1)])


def _spread(index: Data, shape: tuple[int, ...], axis: int) -> Data:
    """Gives references the index at each position of `shape`, with its own size on the axis."""
    expect(index.ndim in (1, len(shape)), "bad rank")
    if index.ndim == 1:
        index = np.expand_dims(index, [other for other in range(len(shape)) if other != axis])
    wanted = (*shape[:axis], index.shape[axis], *shape[axis + 1 :])
    return np.broadcast_to(expect_within(index, 0, shape[axis]), wanted)


@gather.reference
def _(x: Data, index: Data, *, axis: int) -> Data:
    return gather_reference(
        x, _spread(index, x.shape, normalize_axis_index(axis, x.ndim)), axis=axis
    )


def _scatter(name: str, dtypes: DTypes, adds: bool, summary: str) -> Operator:
    def rule(
        x: Annotated[Tensor, Input(dtypes)], updates: LikeX, index: SlabIndices, *, axis: Axis = 0
    ) -> Tensor:
        require_same_shape(updates.shape, x.resized(axis, index.shape[0]).shape)
        return x.like(x.shape)

    rule.__doc__ = summary
    declared = operator(name, floats="summed" if adds else "exact")(rule)

    @declared.compute
    def _(out: Array, x: Array, updates: Array, index: Array, *, axis: int) -> None:
        def position(at: Sizes) -> Size:
            return checked_index(index[at], x.shape[axis], at, negatives=False)

        check_if_unread(updates, index.shape, position)
        out.assign(x)
        with loops(updates.shape) as at:
            update(out, [*at[:axis], position((at[axis],)), *at[axis + 1 :]], updates[at], adds)

    @declared.law("a slab for each index")
    def _(
        out: Tensor, x: Tensor, updates: Tensor, index: Tensor, *, axis: int
    ) -> Iterator[Condition]:
        yield from holds_off_axis(eq, updates, out, axis)
        yield same_sizes([updates.shape[axis]], index.shape)

    @declared.reference
    def _(x: Data, updates: Data, index: Data, *, axis: int) -> Data:
        expect(index.ndim == 1, "the index is no vector")
        indices = _spread(index, x.shape, normalize_axis_index(axis, x.ndim))
        return scatter_reference(x, indices, updates, axis, adds)

    declared.law("shape kept")(shape_is_kept)
    return declared


scatter_assign = _scatter(
    "cinn.scatter_assign",
    ANY,
    adds=False,
    summary="""A copy of `x` in which slab `index[j]` along `axis` is slab `j` of `updates`.

    Of repeated indices the last wins.

    Differs from CINN: an index outside `[0, n)` is refused, not skipped.
    """,
)
scatter_add = _scatter(
    "cinn.scatter_add",
    NUMERIC,
    adds=True,
    summary="""Like `cinn.scatter_assign`, but each slab is added, so repeated indices accumulate.

    Differs from CINN: it runs on a CPU, and an index outside `[0, n)` is refused.
    """,
)
