"""Operators on quantised tensors."""

from typing import Annotated

from ....shapes import DType, Size, ceil_divide, maximum, product, require, same_sizes
from ...declaration.structural import Enumerated
from ...declaration.tensor import Tensor
from .declaring import ONE, ZERO, Count, Positive, Ranked, Spatial, rule
from .linear import matmul
from .windows import AutoPad, Pads, Steps, convolution

# It is ignored where one scale serves the whole tensor, and may then be out of range.
LaxAxis = Annotated[
    int, Enumerated(lambda site: range(-site.rank(), max(site.rank(), 2)), "axis in range, 0 or 1")
]


def _require_scales(x: Tensor, scale: Tensor, zero: Tensor | None, axis: int, block: Size) -> None:
    """A scale is for the whole tensor, for each position on an axis, or for each block of them."""
    fits = (block == 0) & (scale.rank <= 1) & (product(scale.shape) == 1)
    if -x.rank <= axis < x.rank:
        size = x.shape[axis]
        blocks = x.resized(axis % x.rank, ceil_divide(size, maximum(block, 1)))
        fits |= (block == 0) & same_sizes(scale.shape, [size])
        fits |= (block >= 1) & same_sizes(scale.shape, blocks.shape)
    message = "scales of shape {scale} do not fit axis {axis} of {x}"
    require(fits, message, scale=scale.shape, axis=axis, x=x.shape)
    if zero is not None:
        fits = same_sizes(zero.shape or [1], scale.shape or [1])
        require(fits, "the zero point must have the shape of the scale")


@rule("QuantizeLinear")
def quantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: LaxAxis = 1,
    block_size: Count = ZERO,
) -> Tensor:
    """Rounds `x / scale + zero_point` to the dtype of the zero point, by default uint8."""
    _require_scales(x, scale, zero_point, axis, block_size)
    return Tensor(x.shape, "uint8") if zero_point is None else zero_point.like(x.shape)


@rule("DequantizeLinear")
def dequantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: LaxAxis = 1,
    block_size: Count = ZERO,
    output_dtype: DType | None = None,
) -> Tensor:
    """`(x - zero_point) * scale`, by default in the dtype of the scale."""
    _require_scales(x, scale, zero_point, axis, block_size)
    require(bool(output_dtype) or scale.dtype.bits > 8, "a scale of 8 bits needs an output_dtype")
    return Tensor(x.shape, output_dtype or scale.dtype)


@rule("DynamicQuantizeLinear")
def dynamic_quantize(x: Tensor) -> list[Tensor]:
    """Quantises to uint8, and gives the scale and the zero point that it chose."""
    return [Tensor(x.shape, "uint8"), Tensor([], "float32"), Tensor([], "uint8")]


@rule("MatMulInteger")
def integer_matmul(a: Ranked, b: Ranked) -> Tensor:
    """MatMul on 8-bit integers."""
    return Tensor(matmul(a, b).shape, "int32")


@rule("ConvInteger")
def integer_convolution(
    x: Spatial,
    w: Spatial,
    *,
    strides: Steps | None = None,
    auto_pad: AutoPad = "NOTSET",
    pads: Pads | None = None,
    dilations: Steps | None = None,
    group: Positive = ONE,
) -> Tensor:
    """Conv on 8-bit integers."""
    return Tensor(convolution(**locals()).shape, "int32")
