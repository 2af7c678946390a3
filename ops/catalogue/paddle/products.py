"""Paddle's products of vectors and matrices."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from ....codegen import Array, Value
from ....shapes import Condition, Size, Sizes, broadcast, require, same_sizes
from ... import Data, Input, Tensor, operator
from ..laws import stretches_only_ones
from ..products import matrix_product, three_ways
from .dtypes import NUMERIC

Operand = Annotated[Tensor, Input(NUMERIC, min_rank=1)]


def require_same_inner(left: Size, right: Size) -> None:
    require(
        left == right, "the inner sizes {left} and {right} must be equal", left=left, right=right
    )


def _transposed(shape: Sizes, flag: bool) -> Sizes:
    return (*shape[:-2], *reversed(shape[-2:])) if flag else shape


@three_ways
@operator("paddle.matmul", floats="summed")
def matmul(
    x: Operand,
    y: Annotated[Tensor, Input(like="x", min_rank=1)],
    *,
    trans_x: bool = False,
    trans_y: bool = False,
) -> Tensor:
    """The matrix product over the last two axes; the axes before them broadcast.

    A flag swaps the last two axes of its operand. A vector `x` is a row and a vector `y` a column,
    whatever the flag, and adds no axis to the output. Two vectors give the shape `[1]`.

    Differs from Paddle: the inner sizes and the batch axes are checked before the kernel runs.
    """
    left, right = _transposed(x.shape, trans_x), _transposed(y.shape, trans_y)
    require_same_inner(left[-1], right[-2:][0])
    shape = (*broadcast(left[:-2], right[:-2]), *left[-2:-1], *right[-2:][1:])
    return x.like(shape or [1], layout=x.layout)


@matmul.compute
def multiply_matrices(
    out: Array, x: Array, y: Array, *, trans_x: bool, trans_y: bool, scale: Value | None = None
) -> None:
    shape: list[Size | int] = list(out.shape)
    if y.rank == 1:
        y, trans_y, shape = y.view(*y.shape, 1), False, [*shape, 1]
    if x.rank == 1:
        x, trans_x = x.view(1, *x.shape), False
        shape = shape if len(shape) == y.rank else [*shape[:-1], 1, shape[-1]]
    matrix_product(out.view(*shape), x, y, trans_x, trans_y, scale)


@matmul.law("rows by columns")
def rows_by_columns(
    out: Tensor, x: Tensor, y: Tensor, *, trans_x: bool, trans_y: bool
) -> Iterator[Condition]:
    rows = [x.shape[-1 if trans_x else -2]] if x.rank > 1 else []
    columns = [y.shape[-2 if trans_y else -1]] if y.rank > 1 else []
    yield x.shape[-2 if trans_x and rows else -1] == y.shape[-2 if columns and not trans_y else -1]
    depth = max(x.rank, y.rank, 2) - 2
    yield same_sizes(out.shape[depth:], [*rows, *columns] or [1])
    batches = (out.shape[:depth], x.shape[:-2], y.shape[:-2])
    yield from stretches_only_ones(*map(out.like, batches))


@matmul.reference
def matmul_reference(x: Data, y: Data, *, trans_x: bool, trans_y: bool) -> Data:
    left = x.mT if trans_x and x.ndim > 1 else x
    right = y.mT if trans_y and y.ndim > 1 else y
    return np.atleast_1d(np.matmul(left, right))
