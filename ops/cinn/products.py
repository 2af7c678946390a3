"""The shapes in which CINN's core kernels see the operands of a matrix product."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ...shapes import Size, Sizes, TensorType, all_of, product, select, simplify
from ...shapes.symbolic.nodes import Expr
from ..catalogue.cinn.products import as_matrix
from ..inference import Inference, infer

Shape = list[int | Expr]


class NewShapes(NamedTuple):
    """Each size is an int, or a SymPy expression where it depends on a symbol."""

    x: Shape
    y: Shape
    out: Shape


def matmul_new_shapes(
    x_shape: Iterable[Any], y_shape: Iterable[Any], trans_x: bool = False, trans_y: bool = False
) -> NewShapes:
    """Returns the operands of `cinn.matmul` at rank 2 or 3, still to be transposed, and its output.

    The batch of an operand is 1 if all its batch sizes are; any other is the whole output's.
    """
    types = TensorType(x_shape), TensorType(y_shape)
    inference = infer("cinn.matmul", *types, trans_a=trans_x, trans_b=trans_y)
    x, y, out = map(_sizes, (*types, *inference.outputs))
    batch = out[: max(len(x), len(y), 2) - 2]

    def seen(shape: Sizes, is_column: bool) -> Sizes:
        vector = (*shape, Size(1)) if is_column else (Size(1), *shape)
        matrix = vector if len(shape) == 1 else shape[-2:]
        is_shared = all_of(size == 1 for size in shape[:-2])
        return (select(is_shared, 1, product(batch)), *matrix) if batch else matrix

    return _simplified(inference, seen(x, trans_x), seen(y, not trans_y), out)


def mul_new_shapes(
    x_shape: Iterable[Any],
    y_shape: Iterable[Any],
    x_num_col_dims: int = 1,
    y_num_col_dims: int = 1,
    is_infer: bool = False,
) -> NewShapes:
    """Returns the two matrices to which `cinn.mul` flattens its operands, and its output."""
    types = TensorType(x_shape), TensorType(y_shape)
    cuts = {"x_num_col_dims": x_num_col_dims, "y_num_col_dims": y_num_col_dims}
    inference = infer("cinn.mul", *types, **cuts, is_infer=is_infer)
    x, y, out = map(_sizes, (*types, *inference.outputs))
    return _simplified(inference, as_matrix(x, x_num_col_dims), as_matrix(y, y_num_col_dims), out)


def _sizes(tensor: TensorType) -> Sizes:
    return tuple(map(Size, tensor.shape))


def _simplified(inference: Inference, *shapes: Sizes) -> NewShapes:
    known = [requirement.condition for requirement in inference.requires]
    return NewShapes(
        *([Size(simplify(size.expression, *known)).value for size in shape] for shape in shapes)
    )
