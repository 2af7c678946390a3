"""Operators that work element by element."""

from typing import Literal

from ....shapes import (
    BFLOAT16,
    FLOAT,
    DType,
    broadcast,
    require,
    require_broadcasts_to,
    require_same_shape,
)
from ...declaration.tensor import Tensor
from .declaring import Single, require_single, rule


@rule(
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Cos Cosh Elu Erf Exp Expm1 Floor "
    "Gelu HardSigmoid HardSwish Identity LeakyRelu Log Log1p Mish Neg Not Reciprocal Relu Round "
    "Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu"
)
def unary(x: Tensor) -> Tensor:
    """A function of each element."""
    return x.like(x.shape)


@rule("IsInf IsNaN RegexFullMatch")
def predicate(x: Tensor) -> Tensor:
    """A test of each element."""
    return Tensor(x.shape, "bool")


@rule("Add And BitwiseAnd BitwiseOr BitwiseXor Div Mul Or Pow StringConcat Sub Xor")
def binary(a: Tensor, b: Tensor) -> Tensor:
    """A function of two tensors that broadcast together."""
    return a.like(broadcast(a.shape, b.shape))


@rule("Mod")
def remainder(a: Tensor, b: Tensor, *, fmod: bool = False) -> Tensor:
    """The remainder, with the sign of the divisor or, with `fmod`, of the dividend."""
    return binary(a, b)


@rule("BitShift")
def shift(x: Tensor, y: Tensor, *, direction: Literal["LEFT", "RIGHT"]) -> Tensor:
    """Shifts the bits of `x` by `y`, with broadcasting."""
    return binary(x, y)


@rule("Equal Greater GreaterOrEqual Less LessOrEqual")
def comparison(a: Tensor, b: Tensor) -> Tensor:
    """Compares two tensors that broadcast together."""
    return Tensor(broadcast(a.shape, b.shape), "bool")


@rule("Max Mean Min Sum")
def variadic(*tensors: Tensor) -> Tensor:
    """A function of any number of tensors that broadcast together."""
    return tensors[0].like(broadcast(*(tensor.shape for tensor in tensors)))


@rule("Where")
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Chooses between `x` and `y`. All three broadcast together."""
    return x.like(broadcast(x.shape, y.shape, condition.shape))


@rule("PRelu")
def parametric_relu(x: Tensor, slope: Tensor) -> Tensor:
    """Scales the negative elements by a slope that broadcasts to `x`."""
    require_broadcasts_to(slope.shape, x.shape)
    return x.like(x.shape)


@rule("GeGLU SwiGLU")
def gated(a: Tensor, b: Tensor) -> Tensor:
    """An activation of `a`, times `b` of the same shape."""
    require_same_shape(a.shape, b.shape)
    return a.like(a.shape)


@rule("Clip")
def clip(x: Tensor, low: Single | None = None, high: Single | None = None) -> Tensor:
    """Keeps each element between two scalars."""
    require_single("min", low)
    require_single("max", high)
    return x.like(x.shape)


@rule("Dropout")
def dropout(data: Tensor, ratio: Single | None = None) -> list[Tensor]:
    """The data with some elements zeroed, and the mask of those that are kept."""
    require_single("ratio", ratio)
    return [data.like(data.shape), Tensor(data.shape, "bool")]


@rule("Cast")
def cast(x: Tensor, *, to: DType) -> Tensor:
    """Converts each element."""
    return Tensor(x.shape, to)


@rule("CastLike")
def cast_like(x: Tensor, target_type: Tensor) -> Tensor:
    """Converts each element to the dtype of another tensor."""
    return target_type.like(x.shape)


@rule("BitCast")
def bit_cast(x: Tensor, *, to: DType) -> Tensor:
    """Reads the bits of each element as another dtype of the same width."""
    require(x.dtype.bits == to.bits, "the two dtypes must have the same width")
    return Tensor(x.shape, to)


@rule("Bernoulli")
def bernoulli(x: Tensor, *, dtype: DType | None = None) -> Tensor:
    """Draws 0 or 1, with each element as the chance of 1."""
    return x.like(x.shape) if dtype is None else Tensor(x.shape, dtype)


@rule("RandomNormalLike RandomUniformLike")
def random_like(x: Tensor, *, dtype: DType | None = None) -> Tensor:
    """Random floats in the shape of `x`."""
    require(
        dtype is not None or x.dtype in FLOAT + BFLOAT16,
        "dtype is needed unless the input is a float",
    )
    return bernoulli(x, dtype=dtype)
