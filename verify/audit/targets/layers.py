"""The layers of a network that the catalogue lacks, each with a rule and a reference.

Channels come second. `pads` has the padding before each spatial axis, and then that after each.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Annotated, Any

import numpy as np

from ....ops import Data, Input, Integer, Integers, Site, Tensor, operator
from ....shapes import Size, Sizes, minimum, require

_DTYPES = ("float32", "float64", "int32")
Image = Annotated[Tensor, Input(_DTYPES, min_rank=3, max_rank=5)]
Weights = Annotated[Tensor, Input(like="x", min_rank=3, max_rank=5)]
Groups = Annotated[Size, Integer(low=1, high=4)]


def _per_axis(low: int, times: int = 1) -> Integers:
    def lengths(site: Site) -> list[int]:
        return [times * (site.rank() - 2)]

    return Integers(low=low, high=low + 3, lengths=lengths)


Steps = Annotated[Sizes, _per_axis(low=1)]
Extras = Annotated[Sizes, _per_axis(low=0)]
Pads = Annotated[Sizes, _per_axis(low=0, times=2)]
Numbers = Sequence[int]


def _axes(x: Any, kernel: Any, strides: Any, pads: Any, dilations: Any) -> Iterator[Any]:
    """Yields each spatial axis: its size, the window's reach and stride, and the two pads."""
    reaches = ((size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True))
    return zip(x.shape[2:], reaches, strides, pads, pads[len(strides) :], strict=False)


def _positions(axis: Sequence[Size], ceil_mode: bool = False) -> Size:
    """With `ceil_mode`, the last window may hang over the end, but not start in the padding."""
    size, reach, stride, before, after = axis
    room = size + before + after - reach
    require(size >= 1, "a spatial axis must not be empty")
    require(room >= 0, "a window of {reach} must fit in the padded input", reach=reach)
    return (minimum(room + stride - 1, size + before - 1) if ceil_mode else room) // stride + 1


def _require_weights(x: Tensor, w: Tensor, channels: Size, groups: Size) -> None:
    require(x.rank == w.rank, "the input and the weights must have one rank")
    require(minimum(*w.shape) >= 1, "the weights must not be empty")
    require(x.shape[1] == channels, "the input must have {wanted} channels", wanted=channels)
    require(w.shape[0] % groups == 0, "the groups must divide the first axis of the weights")


def _taps(kernel: Numbers, counts: Numbers, strides: Numbers, dilations: Numbers) -> Iterator[Any]:
    """Yields each place in a window, and the index of the elements that it meets as it slides."""
    for tap in product(*map(range, kernel)):
        starts = np.multiply(tap, dilations)
        yield tap, (..., *map(slice, starts, starts + np.multiply(counts, strides), strides))


def _padded(x: Data, pads: Numbers, value: Any = 0) -> Data:
    rank = x.ndim - 2
    widths = [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)]
    return np.pad(x, widths, constant_values=value)


def _grouped(x: Data, axis: int, groups: int) -> Data:
    return x.reshape(*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])


@operator("nn.conv", floats="summed")
def conv(
    x: Image, w: Weights, *, strides: Steps, pads: Pads, dilations: Steps, groups: Groups
) -> Tensor:
    """Convolves with weights `[filters, channels // groups, ...]`."""
    _require_weights(x, w, w.shape[1] * groups, groups)
    sizes = map(_positions, _axes(x, w.shape[2:], strides, pads, dilations))
    return x.like([x.shape[0], w.shape[0], *sizes])


@conv.reference(validates=False)
def _(x: Data, w: Data, *, strides: Any, pads: Any, dilations: Any, groups: int) -> Data:
    axes = _axes(x, w.shape[2:], strides, pads, dilations)
    counts = [
        len(range(-before, n + after - reach + 1, by)) for n, reach, by, before, after in axes
    ]
    padded, filters = _grouped(_padded(x, pads), 1, groups), _grouped(w, 0, groups)
    terms = (
        np.einsum("ngc...,gfc->ngf...", padded[met], filters[..., *tap])
        for tap, met in _taps(w.shape[2:], counts, strides, dilations)
    )
    return np.reshape(sum(terms), (len(x), len(w), *counts))


@operator("nn.conv_transpose", floats="summed")
def conv_transpose(
    x: Image,
    w: Weights,
    *,
    strides: Steps,
    pads: Pads,
    dilations: Steps,
    groups: Groups,
    extras: Extras,
) -> Tensor:
    """The adjoint of `conv`, with weights `[channels, filters // groups, ...]`."""
    _require_weights(x, w, w.shape[0], groups)
    sizes = []
    for axis, extra in zip(_axes(x, w.shape[2:], strides, pads, dilations), extras, strict=True):
        size, reach, stride, before, after = axis
        sizes.append((size - 1) * stride + reach - before - after + extra)
        require(size >= 1, "a spatial axis must not be empty")
        require(extra < stride, "the output's padding must be less than the stride")
        require(sizes[-1] >= 1, "the padding must leave an output")
    return x.like([x.shape[0], w.shape[1] * groups, *sizes])


@conv_transpose.reference(validates=False)
def _(
    x: Data, w: Data, *, strides: Any, pads: Any, dilations: Any, groups: int, extras: Any
) -> Data:
    axes = list(_axes(x, w.shape[2:], strides, pads, dilations))
    sizes = [(n - 1) * by + reach + x for (n, reach, by, *_), x in zip(axes, extras, strict=True)]
    whole = np.zeros((len(x), groups, w.shape[1], *sizes), x.dtype)
    images, filters = _grouped(x, 1, groups), _grouped(w, 0, groups)
    for tap, met in _taps(w.shape[2:], x.shape[2:], strides, dilations):
        whole[met] += np.einsum("ngc...,gcf->ngf...", images, filters[..., *tap])
    kept: Any = (
        slice(before, n - after) for (*_, before, after), n in zip(axes, sizes, strict=True)
    )
    return whole.reshape(len(x), groups * w.shape[1], *sizes)[..., *kept]


def windows(x: Data, pad: Any, beyond: Any, **attrs: Any) -> Data:
    """Returns what each place in a window meets: `x`, `pad` around it, and `beyond` after that."""
    kernel, strides, pads, dilations = map(attrs.get, ("kernel", "strides", "pads", "dilations"))
    counts = []
    for size, reach, stride, before, after in _axes(x, kernel, strides, pads, dilations):
        stop = size + after - reach + 1
        stop = min(stop + stride - 1, size) if attrs["ceil_mode"] else stop
        counts.append(len(range(-before, stop, stride)))
    padded = _padded(
        _padded(x, attrs["pads"], pad), [*[0] * len(counts), *attrs["strides"]], beyond
    )
    taps = _taps(attrs["kernel"], counts, attrs["strides"], attrs["dilations"])
    return np.stack([padded[met] for _, met in taps])


@operator("nn.max_pool")
def max_pool(
    x: Image,
    *,
    kernel: Steps,
    strides: Steps,
    pads: Pads,
    dilations: Steps,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest element of each window."""
    axes = _axes(x, kernel, strides, pads, dilations)
    return x.like([*x.shape[:2], *(_positions(axis, ceil_mode) for axis in axes)])


@max_pool.reference(validates=False)
def _(x: Data, **attrs: Any) -> Any:
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return windows(x, lowest, lowest, **attrs).max(axis=0)


@operator("nn.avg_pool", floats="summed")
def avg_pool(
    x: Annotated[Tensor, Input(_DTYPES[:2], min_rank=3, max_rank=5)],
    *,
    kernel: Steps,
    strides: Steps,
    pads: Pads,
    dilations: Steps,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
) -> Tensor:
    """The mean of each window. What hangs over the end of the padding never counts."""
    axes = _axes(x, kernel, strides, pads, dilations)
    return x.like([*x.shape[:2], *(_positions(axis, ceil_mode) for axis in axes)])


@avg_pool.reference(validates=False)
def _(x: Data, *, count_include_pad: bool, **attrs: Any) -> Any:
    counts = windows(np.ones_like(x), count_include_pad, 0, **attrs).sum(axis=0)
    return windows(x, 0, 0, **attrs).sum(axis=0) / counts


@operator("nn.adaptive_avg_pool", floats="summed")
def adaptive_avg_pool(
    x: Annotated[Tensor, Input(_DTYPES[:2], min_rank=3, max_rank=5)], *, sizes: Steps
) -> Tensor:
    """The means of windows that divide each spatial axis into `sizes` parts, rounded outwards."""
    require(minimum(*x.shape[2:]) >= 1, "a spatial axis must not be empty")
    return x.like([*x.shape[:2], *sizes])


@adaptive_avg_pool.reference(validates=False)
def _(x: Data, *, sizes: Any) -> Data:
    out, axes = np.empty((*x.shape[:2], *sizes), x.dtype), tuple(range(2, x.ndim))
    for at in np.ndindex(*sizes):
        parts = zip(at, x.shape[2:], sizes, strict=True)
        window: Any = (slice(i * n // count, -(-(i + 1) * n // count)) for i, n, count in parts)
        out[..., *at] = x[..., *window].mean(axes)
    return out
