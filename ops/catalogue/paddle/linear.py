"""Paddle's linear algebra, besides `paddle.matmul`."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ....codegen import Array, Computed, Value, compute, loop, loops, when
from ....shapes import (
    Condition,
    Size,
    Sizes,
    any_of,
    broadcast,
    marks,
    require,
    require_same_shape,
    same_sizes,
    select,
)
from ... import Axis, Data, Input, Tensor, operator
from ..indexing import is_empty
from ..laws import shapes_agree, stretches_only_ones
from ..products import matrix_product
from ..refusing import expect
from .dtypes import FLOAT, NUMERIC, LikeX, Numbers
from .products import matmul, multiply_matrices, rows_by_columns


@operator("paddle.dot", floats="summed")
def dot(
    x: Annotated[Tensor, Input(NUMERIC, min_rank=1, max_rank=2)],
    y: Annotated[Tensor, Input(like="x", min_rank=1, max_rank=2)],
) -> Tensor:
    """Sums `x * y` along the last axis, which stays with size 1. The shapes must be identical.

    Differs from Paddle: an unknown size against a known one is checked later, not refused.
    """
    require_same_shape(x.shape, y.shape)
    return x.like([*x.shape[:-1], 1], x.layout)


@dot.compute
def _(out: Array, x: Array, y: Array) -> None:
    matrix_product(
        out.view(*out.shape, 1), x.view(*x.shape[:-1], 1, x.shape[-1]), y.view(*y.shape, 1)
    )


@dot.law("a sum for each row")
def _(out: Tensor, x: Tensor, y: Tensor) -> Condition:
    return (
        (out.shape[-1] == 1)
        & same_sizes([*out.shape[:-1], x.shape[-1]], y.shape)
        & same_sizes(x.shape, y.shape)
    )


@dot.reference
def _(x: Data, y: Data) -> Data:
    expect(x.shape == y.shape and x.ndim in (1, 2), "bad shapes")
    return np.asarray(np.sum(x * y, -1, x.dtype, keepdims=True))


@operator("paddle.mv", floats="summed")
def mv(
    x: Annotated[Tensor, Input(FLOAT, rank=2)], vec: Annotated[Tensor, Input(like="x", rank=1)]
) -> Tensor:
    """A matrix times a vector.

    Differs from Paddle: an unknown size against a known one is checked later, not refused.
    """
    return x.like(matmul.rule(x, vec).shape, x.layout, x.lod)


mv.compute(lambda *arrays: multiply_matrices(*arrays, trans_x=False, trans_y=False))
mv.law("rows by columns")(lambda *tensors: rows_by_columns(*tensors, trans_x=False, trans_y=False))


@mv.reference
def _(x: Data, vec: Data) -> Data:
    expect((x.ndim, vec.ndim) == (2, 1), "not a matrix and a vector")
    return np.asarray(x @ vec)


@operator("paddle.cross", floats="summed")
def cross(x: Numbers, y: LikeX, *, axis: Axis | None = None) -> Tensor:
    """The cross product along an axis of size 3: by default, the first such axis.

    Differs from Paddle: the default is null, and 9 is an axis like any other.
    """
    require_same_shape(x.shape, y.shape)
    if axis is None:
        has_triple = any_of(size == 3 for size in x.shape)
        require(has_triple, "the shape {shape} must have an axis of size 3", shape=x.shape)
    else:
        require(x.shape[axis] == 3, "the axis must have size 3, not {size}", size=x.shape[axis])
    return x.like(x.shape, x.layout, x.lod)


@cross.compute
def _(out: Array, x: Array, y: Array, *, axis: int | None) -> Computed:
    triples = [size == 3 for size in x.shape]
    first = [triple & ~any_of(triples[:position]) for position, triple in enumerate(triples)]
    chosen = first if axis is None else marks(x.shape, axis)

    def element(at: Sizes) -> Value:
        one, two = (
            [select(is_axis, (i + shift) % 3, i) for is_axis, i in zip(chosen, at, strict=True)]
            for shift in (1, 2)
        )
        return x[one] * y[two] - x[two] * y[one]

    return compute(out.shape, element)


cross.law("shapes agree")(shapes_agree)


@cross.reference
def _(x: Data, y: Data, *, axis: int | None) -> Data:
    axis = x.shape.index(3) if axis is None else normalize_axis_index(axis, x.ndim)
    expect(x.shape == y.shape and x.shape[axis] == 3, "bad shapes")
    return np.cross(x, y, axis=axis)


@operator("paddle.triangular_solve", floats="summed")
def triangular_solve(
    x: Annotated[Tensor, Input(FLOAT, min_rank=2)],
    y: Annotated[Tensor, Input(like="x", min_rank=2)],
    *,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
) -> Tensor:
    """Solves `A @ out = y` for the upper or lower triangle A of `x`. The batch axes broadcast.

    `transpose` solves for the transpose of A, and `unitriangular` takes its diagonal as 1. The rest
    of `x` is never read. A pivot of 0 is no error: it gives infinities or NaN.

    Differs from Paddle: the rows of `y` are checked against `x`.
    """
    (rows, columns), given = x.shape[-2:], y.shape[-2]
    require(rows == columns, "the matrices of x must be square, not {shape}", shape=x.shape[-2:])
    require(given == rows, "y must have {rows} rows as x does, not {given}", rows=rows, given=given)
    return y.like([*broadcast(x.shape[:-2], y.shape[:-2]), *y.shape[-2:]], y.layout, y.lod)


@triangular_solve.compute
def _(out: Array, x: Array, y: Array, *, upper: bool, transpose: bool, unitriangular: bool) -> None:
    *batches, size, width = out.shape

    def solved_at(step: Size) -> Size:
        return size - 1 - step if upper != transpose else step

    out.fill(y.broadcast)
    with when(~is_empty(out.shape)), loops(batches) as batch, loop(size) as step:
        row = solved_at(step)
        with loop(step) as earlier, loop(width) as k:
            known = solved_at(earlier)
            factor = x.broadcast((*batch, known, row) if transpose else (*batch, row, known))
            out[*batch, row, k] -= factor * out[*batch, known, k]
        if not unitriangular:
            with loop(width) as k:
                out[*batch, row, k] /= x.broadcast((*batch, row, row))


@triangular_solve.law("x times the solution has the shape of y")
def _(out: Tensor, x: Tensor, y: Tensor) -> Iterator[Condition]:
    yield same_sizes(out.shape[-2:], y.shape[-2:]) & same_sizes(x.shape[-2:], [y.shape[-2]] * 2)
    yield from stretches_only_ones(*(tensor.like(tensor.shape[:-2]) for tensor in (out, x, y)))


@triangular_solve.values
def _(generator: np.random.Generator, x: Data, y: Data) -> list[Data]:
    pivots = generator.choice([1, -1, 2, -2, 4], x.shape).astype(x.dtype)
    # Larger entries would magnify the rounding row by row, beyond any tolerance.
    damped = x / 2 ** x.shape[-1].bit_length()
    return [np.where(np.eye(x.shape[-1]), pivots, damped) if x.size else x, y]


@triangular_solve.reference
def _(x: Data, y: Data, *, upper: bool, transpose: bool, unitriangular: bool) -> Data:
    expect(x.shape[-2] == x.shape[-1] == y.shape[-2], "bad shapes")
    out = np.broadcast_to(y, np.broadcast_shapes(x.shape[:-2], y.shape[:-2]) + y.shape[-2:]).copy()
    matrix, rest = (x.mT if transpose else x), out
    if upper != transpose:
        matrix, rest = matrix[..., ::-1, ::-1], rest[..., ::-1, :]
    # The first unknown of a lower triangle is plain. Taking it out leaves a smaller triangle.
    while rest.size:
        rest[..., :1, :] /= 1 if unitriangular else matrix[..., :1, :1]
        rest[..., 1:, :] -= matrix[..., 1:, :1] * rest[..., :1, :]
        matrix, rest = matrix[..., 1:, 1:], rest[..., 1:, :]
    return out
