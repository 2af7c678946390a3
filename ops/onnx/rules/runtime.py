"""The operators that onnxruntime adds to the default domain, or that ONNX has dropped from it."""

from typing import Annotated

from ....shapes import Sizes, require
from ...declaration.numeric import Integers
from ...declaration.sampled import ListOf
from ...declaration.structural import Axis
from ...declaration.tensor import Tensor
from .declaring import Image, Ranked, rule
from .movement import AxisList, Bounds, Starts, slice_
from .normalising import layer_normalization
from .pointwise import unary

rule("Affine MemcpyFromHost MemcpyToHost ParametricSoftplus Scale ScaledTanh")(unary)


@rule("SimplifiedLayerNormalization")
def simplified_layer_normalization(x: Ranked, scale: Tensor, *, axis: Axis = -1) -> list[Tensor]:
    """RMSNormalization, and the inverse of the root mean square."""
    return [scale.like(x.shape), layer_normalization(x, scale, axis=axis)[2]]


@rule("DynamicSlice")
def dynamic_slice(
    data: Ranked, *, starts: Starts, ends: Bounds, axes: AxisList | None = None
) -> Tensor:
    """Slice, without steps."""
    return slice_(data, starts=starts, ends=ends, axes=axes)


@rule("ImageScaler")
def image_scaler(x: Image, *, bias: Annotated[tuple[float, ...], ListOf(float)]) -> Tensor:
    """Scales an image, and adds a bias to each channel."""
    message = "{channels} channels need as many biases, not {count}"
    require(x.shape[1] == len(bias), message, channels=x.shape[1], count=len(bias))
    return x.like(x.shape)


@rule("Crop")
def crop(
    x: Image,
    *,
    border: Annotated[Sizes, Integers(low=0, lengths=lambda _: [4])],
    scale: Annotated[Sizes, Integers(low=0, lengths=lambda _: [2])] | None = None,
) -> Tensor:
    """Cuts off the left, top, right and bottom, or keeps `scale` rows and columns from there."""
    (left, top, right, bottom), sizes = border, []
    for axis, (before, after) in enumerate([(top, bottom), (left, right)]):
        size = x.shape[2 + axis]
        sizes.append(scale[axis] if scale else size - before - after)
        fits = (sizes[-1] >= 0) & (before + sizes[-1] <= size)
        require(fits, "the crop must lie inside the size {size}", size=size)
    return x.like([*x.shape[:2], *sizes])
