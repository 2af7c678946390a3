"""The domain `com.microsoft.nchwc`, in which the optimiser stores channels in blocks.

A block has 8 or 16 channels, by the processor, and the shapes are still those of NCHW.
"""

from functools import partial
from typing import Annotated

from .....shapes import Size, Sizes, ceil_divide, require, select, unknown
from ....declaration.numeric import Integers
from ....declaration.tensor import Tensor
from ..declaring import ONE, Image, Positive, Vector, divided, rule
from ..reductions import global_pool
from ..windows import AutoPad, Pads, Steps, pool
from .windows import fused_convolution, to_channels_first, to_channels_last

blocked = partial(rule, domain="com.microsoft.nchwc")


def _require_blocks(channels: Size) -> None:
    divided(channels, 8, "the number of channels")


@blocked("ReorderInput")
def reorder_input(x: Image, *, channels_last: bool = False) -> Tensor:
    """Pads the channels to whole blocks, whose size is not known."""
    x = to_channels_first(x, channels_last)
    divided(x.shape[1], 4, "the number of channels")
    least, most = (block * ceil_divide(x.shape[1], block) for block in (8, 16))
    return x.resized(1, select(least == most, most, unknown("channels", least, most)))


@blocked("ReorderOutput")
def reorder_output(x: Image, *, channels: Positive, channels_last: bool = False) -> Tensor:
    """Drops the channels that padded the last block."""
    _require_blocks(x.shape[1])
    fits = (channels <= x.shape[1]) & (x.shape[1] - channels < 16)
    require(fits, "{channels} channels do not end in the last block", channels=channels)
    return to_channels_last(x.resized(1, channels), channels_last)


@blocked("Conv")
def blocked_convolution(
    x: Image,
    w: Image,
    bias: Vector | None = None,
    addend: Image | None = None,
    *,
    strides: Steps | None = None,
    auto_pad: AutoPad = "NOTSET",
    pads: Pads | None = None,
    dilations: Steps | None = None,
    group: Positive = ONE,
) -> Tensor:
    """FusedConv, with filters that fill whole blocks."""
    _require_blocks(w.shape[0])
    return fused_convolution(**locals())


@blocked("AveragePool MaxPool")
def blocked_pool(
    x: Image,
    *,
    kernel_shape: Steps,
    strides: Steps | None = None,
    auto_pad: AutoPad = "NOTSET",
    pads: Pads | None = None,
    dilations: Steps | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """Reduces each window of each channel."""
    _require_blocks(x.shape[1])
    return pool(**locals())


@blocked("GlobalAveragePool GlobalMaxPool")
def blocked_global_pool(x: Image) -> Tensor:
    """Reduces each channel to one element."""
    _require_blocks(x.shape[1])
    return global_pool(x)


@blocked("Upsample")
def blocked_upsample(
    x: Image, *, scales: Annotated[Sizes, Integers(low=1, lengths=lambda _: [4])]
) -> Tensor:
    """Enlarges the rows and the columns by whole factors."""
    _require_blocks(x.shape[1])
    require((scales[0] == 1) & (scales[1] == 1), "the batch and the channels cannot be scaled")
    return x.like([size * scale for size, scale in zip(x.shape, scales, strict=True)])
