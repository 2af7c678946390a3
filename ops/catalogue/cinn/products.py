"""CINN's matrix products."""

from collections.abc import Iterator
from math import prod
from typing import Annotated

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ....codegen import Array, Value, recipes
from ....shapes import Condition, Sizes, product, require, same_sizes
from ... import AxisOf, Data, Input, Tensor, operator
from ..converting import converted
from ..paddle import products as paddle
from ..paddle.dtypes import NUMERIC
from ..products import matrix_product, three_ways
from ..refusing import expect


@three_ways
@operator("cinn.matmul", floats="summed")
def matmul(
    a: paddle.Operand,
    b: Annotated[Tensor, Input(like="a", min_rank=1)],
    *,
    trans_a: bool = False,
    trans_b: bool = False,
    alpha: float = 1.0,
) -> Tensor:
    """`paddle.matmul` times `alpha`, which is first converted to the dtype of the operands.

    Differs from CINN: batch axes broadcast in every case, and a tensor may be empty.
    """
    return a.like(paddle.matmul.rule(a, b, trans_x=trans_a, trans_y=trans_b).shape)


@matmul.compute
def _(out: Array, a: Array, b: Array, *, trans_a: bool, trans_b: bool, alpha: Value) -> None:
    paddle.multiply_matrices(out, a, b, trans_x=trans_a, trans_y=trans_b, scale=alpha.cast(a.dtype))


@matmul.law("rows by columns")
def _(out: Tensor, a: Tensor, b: Tensor, *, trans_a: bool, trans_b: bool) -> Iterator[Condition]:
    return paddle.rows_by_columns(out, a, b, trans_x=trans_a, trans_y=trans_b)


@matmul.reference
def _(a: Data, b: Data, *, trans_a: bool, trans_b: bool, alpha: float) -> Data:
    unscaled = paddle.matmul_reference(a, b, trans_x=trans_a, trans_y=trans_b)
    return np.asarray(unscaled * converted(np.array(alpha, np.float64), a.dtype))


def as_matrix(shape: Sizes, row_axes: int) -> Sizes:
    return product(shape[:row_axes]), product(shape[row_axes:])


@three_ways
@operator("cinn.mul", floats="summed")
def mul(
    x: Annotated[Tensor, Input(NUMERIC, min_rank=2)],
    y: Annotated[Tensor, Input(like="x", min_rank=2)],
    *,
    x_num_col_dims: Annotated[int, AxisOf("x")] = 1,
    y_num_col_dims: Annotated[int, AxisOf("y")] = 1,
    is_infer: bool = False,
) -> Tensor:
    """Flattens each operand to a matrix and multiplies them; `is_infer` transposes the second.

    The rows of a matrix are the first `num_col_dims` axes of its operand, and the columns the rest.
    Neither may be none. The output has the sizes that are not summed over, unflattened.

    Differs from CINN: a tensor may be empty.
    """
    require(x_num_col_dims >= 1, "x_num_col_dims must leave x an axis for the rows")
    require(y_num_col_dims >= 1, "y_num_col_dims must leave y an axis for the rows")
    rows, columns = y.shape[:y_num_col_dims], y.shape[y_num_col_dims:]
    inner, kept = (columns, rows) if is_infer else (rows, columns)
    paddle.require_same_inner(product(x.shape[x_num_col_dims:]), product(inner))
    return x.like([*x.shape[:x_num_col_dims], *kept])


@mul.compute
def _(
    out: Array, x: Array, y: Array, *, x_num_col_dims: int, y_num_col_dims: int, is_infer: bool
) -> None:
    cuts = ((out, x_num_col_dims), (x, x_num_col_dims), (y, y_num_col_dims))
    result, left, right = (array.view(*as_matrix(array.shape, cut)) for array, cut in cuts)
    matrix_product(result, left, right, trans_right=is_infer)


@mul.law("outer sizes kept")
def _(
    out: Tensor, x: Tensor, y: Tensor, *, x_num_col_dims: int, y_num_col_dims: int, is_infer: bool
) -> Iterator[Condition]:
    kept = [size for axis, size in enumerate(y.shape) if (axis < y_num_col_dims) == is_infer]
    summed = [size for axis, size in enumerate(y.shape) if (axis < y_num_col_dims) != is_infer]
    yield same_sizes(out.shape[x_num_col_dims:], kept)
    yield same_sizes(out.shape[:x_num_col_dims], x.shape[:x_num_col_dims])
    yield product(summed) == product(x.shape[x_num_col_dims:])


@mul.reference
def _(x: Data, y: Data, *, x_num_col_dims: int, y_num_col_dims: int, is_infer: bool) -> Data:
    p = normalize_axis_index(x_num_col_dims, x.ndim)
    q = normalize_axis_index(y_num_col_dims, y.ndim)
    expect(p and q, "no axis for the rows")
    if is_infer:
        y, q = y.transpose(np.roll(range(y.ndim), -q)), y.ndim - q
    left = x.reshape(*x.shape[:p], prod(x.shape[p:]))
    return np.tensordot(left, y.reshape(prod(y.shape[:q]), *y.shape[q:]), 1)


@operator("cinn.mul_base", floats="summed")
def mul_base(
    a: Annotated[Tensor, Input(NUMERIC, rank=2)], b: Annotated[Tensor, Input(like="a", rank=2)]
) -> Tensor:
    """`a` times the transpose of `b`: `[M, K]` and `[N, K]` give `[M, N]`.

    Differs from CINN: a tensor may be empty.
    """
    paddle.require_same_inner(a.shape[1], b.shape[1])
    return a.like([a.shape[0], b.shape[0]])


@mul_base.compute
def _(out: Array, a: Array, b: Array) -> None:
    matrix_product(out, a, b, trans_right=True)


mul_base.schedule("split")(recipes.split_product)


@mul_base.law("rows by columns")
def _(out: Tensor, a: Tensor, b: Tensor) -> Iterator[Condition]:
    return paddle.rows_by_columns(out, a, b, trans_x=False, trans_y=True)


@mul_base.reference
def _(a: Data, b: Data) -> Data:
    expect(a.ndim == b.ndim == 2, "not matrices")
    return np.asarray(a @ b.T)
