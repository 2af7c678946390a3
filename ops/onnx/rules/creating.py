"""Operators that make a tensor out of sizes."""

from typing import Annotated

from ....shapes import DType, Size, ceil_divide, maximum, require, select
from ...declaration.structural import Enumerated
from ...declaration.tensor import Tensor
from .declaring import ONE, Matrix, Positive, Shape, rule

FLOAT32, INT32 = DType("float32"), DType("int32")
Bound = Annotated[
    int, Enumerated(lambda site: range(-site.rank() - 1, site.rank() + 2), "bounds <= rank + 1")
]


@rule("Shape")
def shape_of(data: Tensor, *, start: Bound = 0, end: Bound | None = None) -> Tensor:
    """The sizes of the axes `start:end`, as a Python slice reads that."""
    return Tensor([len(data.shape[start:end])], "int64")


@rule("Size")
def size_of(data: Tensor) -> Tensor:
    """The number of elements."""
    return Tensor([], "int64")


@rule("ConstantOfShape")
def constant_of_shape(*, input: Shape) -> Tensor:
    """One value in the shape `input`. In a model, the attribute `value` gives the dtype."""
    return Tensor(input, "float32")


@rule("Range")
def range_(*, start: Size, limit: Size, delta: Size) -> Tensor:
    """Python's `range`. In a model, the three may be floats too."""
    require(delta != 0, "delta must not be 0")
    steps = select(delta > 0, ceil_divide(limit - start, delta), ceil_divide(start - limit, -delta))
    return Tensor([maximum(steps, 0)], "int64")


@rule("EyeLike")
def eye_like(x: Matrix, *, dtype: DType | None = None) -> Tensor:
    """Ones on a diagonal, in the shape of `x`."""
    return x.like(x.shape) if dtype is None else Tensor(x.shape, dtype)


@rule("RandomNormal RandomUniform")
def random(*, shape: Shape, dtype: DType = FLOAT32) -> Tensor:
    """Random floats."""
    return Tensor(shape, dtype)


@rule("Multinomial")
def multinomial(x: Matrix, *, sample_size: Positive = ONE, dtype: DType = INT32) -> Tensor:
    """Draws classes, with each row of `x` as their logarithmic chances."""
    require(x.shape[1] >= 1, "there must be a class to draw")
    return Tensor([x.shape[0], sample_size], dtype)
