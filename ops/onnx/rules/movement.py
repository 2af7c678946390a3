"""Operators that rearrange, join, cut and pad."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from ....shapes import (
    Size,
    Sizes,
    broadcast,
    ceil_divide,
    from_end,
    maximum,
    minimum,
    product,
    python_slice,
    require,
    select,
    total,
)
from ...catalogue import joining, reordering, reshaping
from ...declaration.kinds import Site
from ...declaration.numeric import Integers
from ...declaration.operator import require_few_outputs
from ...declaration.structural import AxesOf, Axis, AxisSet, BoundOf, Enumerated
from ...declaration.tensor import Tensor
from .declaring import (
    Channels,
    Image,
    PositionVector,
    Positive,
    Ranked,
    Shape,
    Single,
    divided,
    require_shape,
    require_single,
    rule,
)

BEYOND_ANY_SIZE = 2**62


@dataclass(frozen=True)
class ListedAxes(AxesOf):
    """Axes that pair up with the entries of other lists. Longer lists are not enumerated."""

    def structures(self, site: Site) -> list[Any]:
        return [axes for axes in super().structures(site) if len(axes) <= 2]

    def limit(self, bound: int) -> str:
        return "<= 2 listed axes"


@dataclass(frozen=True)
class NewAxes(ListedAxes):
    """Positions in an output that has one more axis for each of them."""

    ordered: bool = False

    def resolve(self, value: Any, name: str, site: Site) -> Any:
        return super().resolve(value, name, Site({"output": site.rank() + len(value)}))

    def structures(self, site: Site) -> list[Any]:
        return super().structures(Site({"output": site.rank() + 2}, wide=site.wide))


AxisList = Annotated[tuple[int, ...], ListedAxes()]


def listed_count(site: Site) -> list[int]:
    return [site.rank() if site.attrs["axes"] is None else len(site.attrs["axes"])]


def listed_or_all(site: Site) -> list[int]:
    return [len(site.attrs.get("axes") or range(site.rank()))]


def with_sizes(data: Tensor, axes: Sequence[int] | None, sizes: Sequence[Size]) -> Tensor:
    """Returns `data` with new sizes on the listed axes, or on the leading ones."""
    changed = dict(zip(range(len(sizes)) if axes is None else axes, sizes, strict=True))
    return data.like([changed.get(axis, size) for axis, size in enumerate(data.shape)])


@rule("Reshape")
def reshape(
    data: Tensor,
    *,
    shape: Annotated[Sequence[Size | int], Integers(low=0, codes=(0, -1))],
    allowzero: bool = False,
) -> Tensor:
    """The same elements in a new shape. -1 is inferred, and 0 copies a size unless `allowzero`."""
    entries = list(shape)
    for axis, entry in enumerate(shape):
        if isinstance(entry, Size) and not allowzero:
            old = data.shape[axis] if axis < data.rank else Size(1)
            if axis < data.rank and entry.value == old.value:
                entries[axis] = reshaping.COPY
            else:
                message = "the size {entry} must not be 0, which would copy the size {old}"
                require((entry != 0) | (old == 0), message, entry=entry, old=old)
    return data.like(reshaping.reshaped(data.shape, entries, allowzero))


@rule("Flatten")
def flatten(x: Tensor, *, axis: Annotated[int, BoundOf()] = 1) -> Tensor:
    """A matrix, whose rows are indexed by the axes before `axis`."""
    return x.like([product(x.shape[:axis]), product(x.shape[axis:])])


@rule("Squeeze")
def squeeze(data: Tensor, *, axes: AxisSet | None = None) -> Any:
    """Removes the listed axes, each of size 1, or else all the axes of size 1."""
    return reshaping.squeeze.rule(data, axis=axes or None)


@rule("Unsqueeze")
def unsqueeze(data: Tensor, *, axes: Annotated[tuple[int, ...], NewAxes()]) -> Tensor:
    """Inserts axes of size 1, at these positions of the output."""
    sizes = iter(data.shape)
    return data.like([1 if axis in axes else next(sizes) for axis in range(data.rank + len(axes))])


@rule("Transpose")
def transpose(data: Tensor, *, perm: Annotated[tuple[int, ...], AxesOf()] | None = None) -> Any:
    """Axis i of the output is axis `perm[i]` of the input. By default the axes are reversed."""
    return reordering.transpose.rule(data, axes=perm or None)


@rule("Expand")
def expand(x: Tensor, *, shape: Shape) -> Tensor:
    """Broadcasts `x` and `shape` together."""
    return x.like(broadcast(shape, x.shape))


@rule("Tile")
def tile(
    x: Tensor, *, repeats: Annotated[Sizes, Integers(low=0, lengths=lambda site: [site.rank()])]
) -> Tensor:
    """Repeats the whole tensor along each axis."""
    return x.like([size * times for size, times in zip(x.shape, repeats, strict=True)])


@rule("Concat")
def concat(*tensors: Tensor, axis: Axis) -> Any:
    """Joins tensors along an axis. Their other sizes must be equal."""
    return joining.concatenate.rule(*tensors, axis=axis)


@rule("Split")
def split(
    x: Tensor,
    *,
    split: Shape | None = None,
    axis: Axis = 0,
    num_outputs: Annotated[int, Enumerated(lambda site: range(1, 5), "<= 4 outputs")] | None = None,
) -> list[Tensor]:
    """Cuts an axis into the listed sizes, or into equal parts of which the last may be smaller."""
    size = x.shape[axis]
    require(bool(split) == (num_outputs is None), "one of split and num_outputs must be given")
    if split:
        message = "the parts {split} must sum to {size}"
        require(total(split) == size, message, split=split, size=size)
        return [x.resized(axis, part) for part in split]
    count = num_outputs or 0
    require(count >= 1, "num_outputs must be >= 1, not {count}", count=count)
    require_few_outputs(count)
    part = ceil_divide(size, count)
    last = size - part * (count - 1)
    message = "{size} cannot be cut into {count} parts of {part}"
    require(last >= 0, message, size=size, count=count, part=part)
    return [x.resized(axis, length) for length in [*[part] * (count - 1), last]]


def _bound_counts(site: Site) -> Sequence[int]:
    return range(site.rank() + 1) if site.attrs["axes"] is None else listed_count(site)


Starts = Annotated[Sizes, Integers(lengths=_bound_counts)]
Bounds = Annotated[Sizes, Integers(lengths=lambda site: [len(site.attrs["starts"])])]


def sliced(size: Size, start: Size, end: Size, step: Size) -> tuple[Size, Size]:
    """Returns the first position and the length. Unlike Python, it clamps any start to 0."""
    start, end = (_clamped_if_endless(bound, size) for bound in (start, end))
    backward = select(from_end(start, size) < 0, 0, start)
    cut = python_slice(size, select(step > 0, start, backward), end, step)
    return cut.start, cut.length


def _clamped_if_endless(bound: Size, size: Size) -> Size:
    """Exporters write "to the end" as a huge number, which would otherwise stay in formulas."""
    if isinstance(bound.value, int) and abs(bound.value) >= BEYOND_ANY_SIZE:
        return size if bound.value > 0 else -size - 1
    return bound


@rule("Slice")
def slice_(
    data: Ranked,
    *,
    starts: Starts,
    ends: Bounds,
    axes: AxisList | None = None,
    steps: Bounds | None = None,
) -> Tensor:
    """Takes `start:end:step` on the listed axes. Bounds outside an axis are clamped to it."""
    listed, lengths = range(len(starts)) if axes is None else axes, []
    for axis, *cut in zip(listed, starts, ends, steps or [Size(1)] * len(starts), strict=True):
        require(cut[2] != 0, "no step may be 0")
        lengths.append(sliced(data.shape[axis], *cut)[1])
    return with_sizes(data, axes, lengths)


@rule("Pad")
def pad(
    data: Tensor,
    *,
    pads: Annotated[Sizes, Integers(lengths=lambda site: [2 * listed_count(site)[0]])],
    axes: AxisList | None = None,
    mode: Literal["constant", "reflect", "edge", "wrap"] = "constant",
) -> Tensor:
    """Adds elements before and after the listed axes. A negative amount removes them."""
    listed, sizes = range(data.rank) if axes is None else axes, []
    for axis, before, after in zip(listed, pads, pads[len(listed) :], strict=False):
        size = data.shape[axis]
        details = {"size": size, "before": before, "after": after}
        sizes.append(size + before + after)
        require(sizes[-1] >= 0, "the pads {before} and {after} remove more than {size}", **details)
        if mode != "constant":
            kept, most = size + minimum(before, 0) + minimum(after, 0), maximum(before, after)
            fits = kept > (most if mode == "reflect" else 0)
            message = "the size {size} is too small to fill pads of {before} and {after} from"
            require((most <= 0) | fits, message, **details)
    return with_sizes(data, axes, sizes)


@rule("CenterCropPad")
def center_crop_pad(
    x: Ranked,
    *,
    shape: Annotated[Sizes, Integers(low=0, lengths=listed_or_all)],
    axes: AxisList | None = None,
) -> Tensor:
    """Crops or pads the listed axes to `shape`, evenly on both sides."""
    return with_sizes(x, axes or None, shape)


@rule("DepthToSpace")
def depth_to_space(x: Image, *, blocksize: Positive) -> Tensor:
    """Moves channels into square blocks of pixels."""
    batch, channels, height, width = x.shape
    depth = divided(channels, blocksize * blocksize, "the number of channels")
    return x.like([batch, depth, height * blocksize, width * blocksize])


@rule("SpaceToDepth")
def space_to_depth(x: Image, *, blocksize: Positive) -> Tensor:
    """Moves square blocks of pixels into channels."""
    batch, channels, height, width = x.shape
    rows, columns = divided(height, blocksize, "the height"), divided(width, blocksize, "the width")
    return x.like([batch, channels * blocksize * blocksize, rows, columns])


@rule("Trilu")
def triangle(x: Channels, diagonal: Single | None = None) -> Tensor:
    """Zeroes each matrix on one side of a diagonal."""
    require_single("k", diagonal)
    return x.like(x.shape)


@rule("ReverseSequence")
def reverse_sequence(
    x: Channels,
    sequence_lens: PositionVector,
    *,
    batch_axis: Literal[1, 0] = 1,
    time_axis: Literal[0, 1] = 0,
) -> Tensor:
    """Reverses the start of each sequence in a batch."""
    require(batch_axis != time_axis, "batch_axis and time_axis must differ")
    require_shape("sequence_lens", sequence_lens, [x.shape[batch_axis]])
    return x.like(x.shape)
