"""Convolutions and pools that are fused, quantised or have their channels last."""

from typing import Annotated

from .....shapes import Sizes
from ....declaration.numeric import Integers
from ....declaration.tensor import Tensor
from ..declaring import ONE, Positive, Spatial, Vector, microsoft, require_shape
from ..reductions import global_pool
from ..windows import AutoPad, Extras, Pads, Steps, convolution, pool, transposed_convolution


def to_channels_first(x: Tensor, channels_last: bool = True) -> Tensor:
    return x.like([x.shape[0], x.shape[-1], *x.shape[1:-1]]) if channels_last else x


def to_channels_last(x: Tensor, channels_last: bool = True) -> Tensor:
    return x.like([x.shape[0], *x.shape[2:], x.shape[1]]) if channels_last else x


@microsoft("FusedConv")
def fused_convolution(
    x: Spatial,
    w: Spatial,
    bias: Vector | None = None,
    addend: Spatial | None = None,
    *,
    strides: Steps | None = None,
    auto_pad: AutoPad = "NOTSET",
    pads: Pads | None = None,
    dilations: Steps | None = None,
    group: Positive = ONE,
) -> Tensor:
    """Conv, plus a tensor of its shape, and then an activation."""
    out = convolution(
        x, w, bias, strides=strides, auto_pad=auto_pad, pads=pads, dilations=dilations, group=group
    )
    require_shape("the addend", addend, out.shape)
    return out


@microsoft("QLinearConv")
def quantized_convolution(
    x: Spatial,
    w: Spatial,
    bias: Vector | None = None,
    *,
    strides: Steps | None = None,
    auto_pad: AutoPad = "NOTSET",
    pads: Pads | None = None,
    dilations: Steps | None = None,
    group: Positive = ONE,
    channels_last: bool = False,
) -> Tensor:
    """Conv on 8-bit integers. The weights have their channels first in either layout."""
    x = to_channels_first(x, channels_last)
    out = convolution(
        x, w, bias, strides=strides, auto_pad=auto_pad, pads=pads, dilations=dilations, group=group
    )
    return to_channels_last(out, channels_last)


@microsoft("ConvTransposeWithDynamicPads")
def transposed_convolution_with_pads(
    x: Spatial,
    w: Spatial,
    bias: Vector | None = None,
    *,
    pads: Annotated[Sizes, Integers(low=0, lengths=lambda site: [2 * site.rank() - 4])],
    strides: Steps | None = None,
    dilations: Steps | None = None,
    output_padding: Extras | None = None,
    group: Positive = ONE,
) -> Tensor:
    """ConvTranspose, whose pads are an input."""
    return transposed_convolution(**locals())


@microsoft("NhwcMaxPool")
def channels_last_max_pool(
    x: Spatial,
    *,
    kernel_shape: Steps,
    strides: Steps | None = None,
    auto_pad: AutoPad = "NOTSET",
    pads: Pads | None = None,
    dilations: Steps | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """MaxPool, with the channels last."""
    x = to_channels_first(x)
    return to_channels_last(pool(**locals()))


@microsoft("QLinearAveragePool")
def quantized_average_pool(
    x: Spatial,
    *,
    kernel_shape: Steps,
    strides: Steps | None = None,
    auto_pad: AutoPad = "NOTSET",
    pads: Pads | None = None,
    ceil_mode: bool = False,
    channels_last: bool = False,
) -> Tensor:
    """AveragePool on 8-bit integers."""
    out = pool(
        to_channels_first(x, channels_last),
        kernel_shape=kernel_shape,
        strides=strides,
        auto_pad=auto_pad,
        pads=pads,
        ceil_mode=ceil_mode,
    )
    return to_channels_last(out, channels_last)


@microsoft("QLinearGlobalAveragePool")
def quantized_global_pool(x: Spatial, *, channels_last: bool = False) -> Tensor:
    """GlobalAveragePool on 8-bit integers."""
    return to_channels_last(global_pool(to_channels_first(x, channels_last)), channels_last)


@microsoft("MaxpoolWithMask")
def masked_max_pool(
    x: Spatial,
    *,
    kernel_shape: Steps,
    strides: Steps | None = None,
    auto_pad: AutoPad = "NOTSET",
    pads: Pads | None = None,
) -> Tensor:
    """MaxPool over the elements that a mask keeps."""
    return pool(**locals())
