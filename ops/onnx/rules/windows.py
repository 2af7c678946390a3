"""Operators that slide a window: convolutions and pools."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple

from ....shapes import Size, Sizes, ceil_divide, minimum, product, require, same_sizes
from ...declaration.kinds import Site
from ...declaration.numeric import Integers
from ...declaration.tensor import Input, Tensor
from .declaring import ONE, Cube, Positive, Spatial, Vector, divided, require_shape, rule

AutoPad = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]


def _spatial(site: Site) -> list[int]:
    return [site.rank() - 2]


def _pad_counts(site: Site) -> list[int]:
    return [2 * site.rank() - 4] if site.attrs.get("auto_pad", "NOTSET") == "NOTSET" else [0]


Steps = Annotated[Sizes, Integers(low=1, lengths=_spatial)]
Extras = Annotated[Sizes, Integers(low=0, lengths=_spatial)]
Pads = Annotated[Sizes, Integers(low=0, lengths=_pad_counts)]


class Window(NamedTuple):
    """A window on one axis."""

    reach: Size
    stride: Size
    before: Size
    after: Size

    def positions(self, size: Size, auto_pad: AutoPad = "NOTSET", ceil_mode: bool = False) -> Size:
        if auto_pad.startswith("SAME"):
            count = ceil_divide(size, self.stride)
        elif ceil_mode:
            # No window starts in the padding at the end.
            room = size + self.before + self.after - self.reach
            count = minimum(room - 1 + self.stride, size + self.before - 1) // self.stride + 1
        else:
            count = (size + self.before + self.after - self.reach) // self.stride + 1
        message = "a window of {reach} must fit in the size {size} and its padding"
        require(count >= 1, message, reach=self.reach, size=size)
        return count

    def spread(self, count: Size) -> Size:
        """Returns the size on which the window has `count` positions, with nothing left over."""
        return (count - 1) * self.stride + self.reach - self.before - self.after


def windows(
    kernel: Sizes,
    strides: Sizes | None,
    pads: Sizes | None,
    dilations: Sizes | None = None,
) -> Iterator[Window]:
    ones, rank = [ONE] * len(kernel), len(kernel)
    ends = pads or [Size(0)] * 2 * rank
    for axis, size in enumerate(kernel):
        reach = (size - 1) * (dilations or ones)[axis] + 1
        yield Window(reach, (strides or ones)[axis], ends[axis], ends[rank + axis])


def _kernel(x: Tensor, w: Tensor, kernel_shape: Sizes | None) -> Sizes:
    require(
        x.rank == w.rank, "the input {x} and weights {w} must have one rank", x=x.shape, w=w.shape
    )
    kernel = w.shape[2:]
    require(product(kernel) >= 1, "the kernel {kernel} must not be empty", kernel=kernel)
    message = "kernel_shape {given} must be that of the weights, {kernel}"
    require(same_sizes(kernel_shape or kernel, kernel), message, given=kernel_shape, kernel=kernel)
    return kernel


def _require_channels(x: Tensor, wanted: Size) -> None:
    message = "the input must have {wanted} channels, not {channels}"
    require(x.shape[1] == wanted, message, wanted=wanted, channels=x.shape[1])


@rule("Conv QLinearConv")
def convolution(
    x: Spatial,
    w: Spatial,
    bias: Vector | None = None,
    *,
    strides: Steps | None = None,
    auto_pad: AutoPad = "NOTSET",
    pads: Pads | None = None,
    dilations: Steps | None = None,
    kernel_shape: Steps | None = None,
    group: Positive = ONE,
) -> Tensor:
    """Convolves `[batch, channels, ...]` with weights `[filters, channels // group, ...]`."""
    per_axis = windows(_kernel(x, w, kernel_shape), strides, pads, dilations)
    _require_channels(x, w.shape[1] * group)
    divided(w.shape[0], group, "the number of filters")
    require_shape("the bias", bias, w.shape[:1])
    pairs = zip(per_axis, x.shape[2:], strict=True)
    sizes = [window.positions(size, auto_pad) for window, size in pairs]
    return x.like([x.shape[0], w.shape[0], *sizes])


@rule("ConvTranspose")
def transposed_convolution(
    x: Spatial,
    w: Spatial,
    bias: Vector | None = None,
    *,
    strides: Steps | None = None,
    auto_pad: AutoPad = "NOTSET",
    pads: Pads | None = None,
    dilations: Steps | None = None,
    output_padding: Extras | None = None,
    output_shape: Steps | None = None,
    group: Positive = ONE,
) -> Tensor:
    """The adjoint of Conv, with weights `[channels, filters // group, ...]`."""
    per_axis = windows(_kernel(x, w, None), strides, pads, dilations)
    _require_channels(x, w.shape[0])
    divided(w.shape[0], group, "the number of channels")
    require_shape("the bias", bias, [w.shape[1] * group])
    sizes = []
    for axis, (window, size) in enumerate(zip(per_axis, x.shape[2:], strict=True)):
        full = window.spread(size) + (output_padding[axis] if output_padding else 0)
        if output_shape:
            sizes.append(output_shape[axis])
        else:
            sizes.append(minimum(size * window.stride, full) if "SAME" in auto_pad else full)
        require((size >= 1) & (sizes[-1] >= 1), "the size {size} leaves no output", size=size)
    return x.like([x.shape[0], w.shape[1] * group, *sizes])


@rule("DeformConv")
def deformable_convolution(
    x: Spatial,
    w: Spatial,
    offset: Spatial,
    bias: Vector | None = None,
    mask: Spatial | None = None,
    *,
    strides: Steps | None = None,
    pads: Pads | None = None,
    dilations: Steps | None = None,
    group: Positive = ONE,
    offset_group: Positive = ONE,
) -> Tensor:
    """A convolution that reads each tap at an offset of its own."""
    out = convolution(x, w, bias, strides=strides, pads=pads, dilations=dilations, group=group)
    divided(x.shape[1], offset_group, "the number of channels")
    taps = offset_group * product(w.shape[2:])
    require_shape("offset", offset, out.resized(1, taps * (x.rank - 2)).shape)
    require_shape("mask", mask, out.resized(1, taps).shape)
    return out


@rule("CausalConvWithState")
def causal_convolution(
    x: Cube,
    weight: Cube,
    bias: Vector | None = None,
    past_state: Cube | None = None,
    *,
    dilation: Positive = ONE,
) -> list[Tensor]:
    """A depthwise convolution over the past only, and the history that the next call needs."""
    batch, channels, _ = x.shape
    (width,) = _kernel(x, weight, None)
    state = x.like([batch, channels, (width - 1) * dilation])
    require_shape("weight", weight, [channels, 1, width])
    require_shape("bias", bias, [channels])
    require_shape("past_state", past_state, state.shape)
    return [x.like(x.shape), state]


@rule("AveragePool LpPool")
def pool(
    x: Spatial,
    *,
    kernel_shape: Steps,
    strides: Steps | None = None,
    auto_pad: AutoPad = "NOTSET",
    pads: Pads | None = None,
    dilations: Steps | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """Reduces each window of each channel. With `ceil_mode`, the last may hang over the end."""
    pairs = zip(windows(kernel_shape, strides, pads, dilations), x.shape[2:], strict=True)
    sizes = [window.positions(size, auto_pad, ceil_mode) for window, size in pairs]
    return x.like([*x.shape[:2], *sizes])


@rule("MaxPool")
def max_pool(
    x: Spatial,
    *,
    kernel_shape: Steps,
    strides: Steps | None = None,
    auto_pad: AutoPad = "NOTSET",
    pads: Pads | None = None,
    dilations: Steps | None = None,
    ceil_mode: bool = False,
) -> list[Tensor]:
    """The largest element of each window, and its position."""
    out = pool(**locals())
    return [out, Tensor(out.shape, "int64")]


@rule("MaxUnpool")
def max_unpool(
    x: Spatial,
    indices: Annotated[Tensor, Input(min_rank=3, positions=True)],
    *,
    kernel_shape: Steps,
    strides: Steps | None = None,
    pads: Pads | None = None,
    output_shape: Annotated[Sizes, Integers(low=0, lengths=lambda site: [site.rank()])]
    | None = None,
) -> Tensor:
    """Puts each element back where MaxPool found it."""
    require_shape("the indices", indices, x.shape)
    if output_shape:
        require_shape("the input", x, [*output_shape[:2], *x.shape[2:]])
        return x.like(output_shape)
    pairs = zip(windows(kernel_shape, strides, pads), x.shape[2:], strict=True)
    sizes = [window.spread(size) for window, size in pairs]
    require(minimum(*sizes) >= 1, "the output {sizes} must not be empty", sizes=sizes)
    return x.like([*x.shape[:2], *sizes])


@dataclass(frozen=True)
class _ImageShape(Integers):
    def structures(self, site: Site) -> Iterable[Any]:
        return super().structures(replace(site, bound=min(site.bound, 3)))

    def limit(self, bound: int) -> str:
        return "<= 3 axes of the image"


def _per_image_axis(times: int, low: int) -> Integers:
    return Integers(low=low, lengths=lambda site: [times * len(site.attrs["image_shape"])])


@rule("Col2Im")
def columns_to_image(
    x: Cube,
    *,
    image_shape: Annotated[Sizes, _ImageShape(low=1)],
    block_shape: Annotated[Sizes, _per_image_axis(1, low=1)],
    strides: Annotated[Sizes, _per_image_axis(1, low=1)] | None = None,
    pads: Annotated[Sizes, _per_image_axis(2, low=0)] | None = None,
    dilations: Annotated[Sizes, _per_image_axis(1, low=1)] | None = None,
) -> Tensor:
    """Adds up blocks, given as columns, into an image."""
    require(len(image_shape) >= 1, "the image must have an axis")
    pairs = zip(windows(block_shape, strides, pads, dilations), image_shape, strict=True)
    blocks = product(window.positions(size) for window, size in pairs)
    message = "the image has {blocks} blocks, but there are {columns} columns"
    require(x.shape[2] == blocks, message, blocks=blocks, columns=x.shape[2])
    channels = divided(x.shape[1], product(block_shape), "the length of a column")
    return x.like([x.shape[0], channels, *image_shape])
