"""CINN's operators that cut a tensor: TVM's, under CINN's conventions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ....codegen import Array, Computed, Value, compute
from ....shapes import (
    Condition,
    Size,
    Sizes,
    python_slice,
    require,
    require_same_shape,
    same_sizes,
    total,
)
from ....shapes.rules.slices import Slice
from ... import Axis, Data, Integers, Site, Tensor, operator, run
from ...declaration.kinds import Change
from ...declaration.structural import AxisSet, parse_plain
from .. import slicing
from ..laws import shape_is_kept
from ..paddle.dtypes import Elements, LikeX
from ..refusing import expect
from ..regions import assign_region
from ..reshaping import squeeze
from ..slicing import DistinctAxes
from .movement import concat

REST = -1


@dataclass(frozen=True)
class SectionLengths(Integers):
    """Sizes; or in a list of one entry, a count, which is structure."""

    def parse(self, value: Any) -> Any:
        entries = super().parse(value)
        return (parse_plain(entries[0]),) if len(entries) == 1 else entries

    def resolve(self, value: Any, name: str, site: Site) -> Any:
        return value if len(value) == 1 else super().resolve(value, name, site)

    def map_numbers(self, value: Any, name: str, change: Change) -> Any:
        return value if len(value) == 1 else super().map_numbers(value, name, change)

    def structures(self, site: Site) -> Iterable[Any]:
        yield from ((count,) for count in range(1 - 2 * site.wide, site.bound + 2))
        yield from (lengths for lengths in super().structures(site) if len(lengths) != 1)

    def limit(self, bound: int) -> str | None:
        return f"<= {bound} cuts"


@operator("cinn.split")
def split(
    x: Elements,
    *,
    num_or_sections: Annotated[Sequence[Size | int], SectionLengths(low=0, codes=(REST,))],
    axis: Axis = 0,
) -> list[Tensor]:
    """Cuts an axis into pieces of the listed sizes, of which one may be -1 for the rest.

    A list of one entry is a number of equal pieces.

    Differs from CINN: a size may be 0.
    """
    size, sections = x.shape[axis], num_or_sections
    require(len(sections) > 0, "num_or_sections must not be empty")
    if len(sections) == 1:
        (count,) = sections
        return [x.resized(axis, length) for length in slicing.equal_pieces(size, int(count))]
    given = [length for length in sections if isinstance(length, Size)]
    rests, rest = len(sections) - len(given), size - total(given)
    require(rests <= 1, "at most one of {sections} may be -1", sections=sections)
    message = "the sizes {sections} must sum to {size}"
    require(rest >= 0 if rests else rest == 0, message, sections=sections, size=size)
    return [x.resized(axis, length if isinstance(length, Size) else rest) for length in sections]


split.compute(slicing.cut_in_order)
split.law("parts sum to the whole")(slicing.parts_sum_to_the_whole)


@split.law("cut where asked")
def _(out: list[Tensor], x: Tensor, *, num_or_sections: Sizes, axis: int) -> Iterator[Condition]:
    sizes = [piece.shape[axis] for piece in out]
    is_count = len(num_or_sections) == 1
    wanted = sizes[:1] * int(num_or_sections[0]) if is_count else num_or_sections
    yield Condition(len(sizes) == len(wanted))
    pairs = zip(sizes, wanted, strict=False)
    yield from (size == asked for size, asked in pairs if isinstance(asked, Size))


@split.law("split then concatenate", also=[concat])
def _(out: list[Tensor], x: Tensor, *, axis: int) -> Condition:
    return same_sizes(concat(*out, axis=axis).shape, x.shape)


@split.value_law("split then concatenate, on values", also=[concat])
def _(x: Data, *, num_or_sections: list[int], axis: int) -> tuple[Data, Data]:
    return run(concat, *run(split, x, num_or_sections=num_or_sections, axis=axis), axis=axis), x


@split.reference
def _(x: Data, *, num_or_sections: list[int], axis: int) -> list[Data]:
    sizes, whole = list(num_or_sections), x.shape[axis]
    if len(sizes) == 1:
        expect(sizes[0] <= 4096, "too many outputs")
        return np.split(x, sizes[0], axis)
    if -1 in sizes:
        sizes[sizes.index(-1)] = whole - (sum(sizes) + 1)
    expect(min(sizes) >= 0 and sum(sizes) == whole, "the sizes do not add up")
    return np.split(x, np.cumsum(sizes[:-1]), axis)


def _listed(site: Site) -> Sequence[int]:
    return [len(site.attrs["axes"])] if site.attrs["axes"] else range(1, site.rank() + 1)


def _like_starts(site: Site) -> list[int]:
    return [len(site.attrs["starts"])]


Starts = Annotated[Sizes, Integers(lengths=_listed, follows="axes")]
Ends = Annotated[Sizes, Integers(lengths=_like_starts, follows="axes")]
Strides = Annotated[Sizes, Integers(lengths=lambda site: [0, *_like_starts(site)], follows="axes")]


def _cuts(
    rank: int, starts: Sizes, ends: Sizes, axes: DistinctAxes, strides: Sizes
) -> list[slicing.Cut]:
    return slicing.cuts(rank, starts, ends, strides, axes or None)


def _slices(shape: Sizes, **bounds: Any) -> list[Slice]:
    pairs = zip(shape, _cuts(len(shape), **bounds), strict=True)
    return [python_slice(size, *cut) for size, cut in pairs]


def _region(x: Tensor, **bounds: Any) -> Tensor:
    slicing.require_nonzero(bounds["strides"])
    return x.like([cut.length for cut in _slices(x.shape, **bounds)])


def _is_region(shape: Sequence[Size], x: Tensor, **bounds: Any) -> Iterator[Condition]:
    yield Condition(len(shape) == x.rank)
    yield from map(slicing.takes_its_range, shape, x.shape, _cuts(x.rank, **bounds))


def _view(x: Data, starts: list[int], ends: list[int], axes: list[int], strides: list[int]) -> Data:
    expect(starts, "nothing to cut")
    listed = normalize_axis_tuple(axes or range(len(starts)), x.ndim)
    index = [slice(None)] * x.ndim
    for axis, *cut in zip(listed, starts, ends, strides or [1] * len(starts), strict=True):
        index[axis] = slice(*cut)
    return x[tuple(index)]


@operator("cinn.slice")
def slice_(
    x: Elements,
    *,
    starts: Starts,
    ends: Ends,
    axes: DistinctAxes = (),
    strides: Strides = (),
    decrease_axis: AxisSet = (),
) -> Tensor:
    """Cuts each listed axis like Python's `start:end:stride`, then removes `decrease_axis`.

    Empty `axes` means 0, 1 and so on. A removed axis must have size 1 after the cut. If no axis is
    left, the shape is `[1]`.

    Differs from CINN: axes may be negative, bounds are always clamped, and the cut may be empty.
    """
    region = _region(x, starts=starts, ends=ends, axes=axes, strides=strides)
    return x.like(squeeze.rule(region, axis=decrease_axis).shape or [1])


@slice_.compute
def _(out: Array, x: Array, *, decrease_axis: AxisSet, **bounds: Any) -> Computed:
    slices = _slices(x.shape, **bounds)

    def element(at: Sizes) -> Value:
        kept = iter(at)
        steps = tuple(Size(0) if axis in decrease_axis else next(kept) for axis in range(x.rank))
        return x[slicing.positions(slices, steps)]

    return compute(out.shape, element)


@slice_.law("slice exact")
def _(out: Tensor, x: Tensor, *, decrease_axis: AxisSet, **bounds: Any) -> Iterator[Condition]:
    shape = list(out.shape)
    if len(decrease_axis) == x.rank:
        yield shape.pop() == 1
    for axis in decrease_axis:
        shape.insert(axis, Size(1))
    yield from _is_region(shape, x, **bounds)


@slice_.reference
def _(x: Data, *, decrease_axis: list[int], **bounds: list[int]) -> Data:
    removed = {normalize_axis_index(axis, x.ndim) for axis in decrease_axis}
    return np.atleast_1d(_view(x, **bounds).squeeze(tuple(removed)))


@operator("cinn.slice_assign")
def slice_assign(
    x: Elements,
    assign: LikeX,
    *,
    starts: Starts,
    ends: Ends,
    axes: DistinctAxes = (),
    strides: Strides = (),
) -> Tensor:
    """A copy of `x` in which the region that `cinn.slice` would cut reads back as `assign`.

    `assign` must have exactly the shape of the region.
    """
    region = _region(x, starts=starts, ends=ends, axes=axes, strides=strides)
    require_same_shape(assign.shape, region.shape)
    return x.like(x.shape)


@slice_assign.compute
def _(out: Array, x: Array, assign: Array, **bounds: Any) -> None:
    assign_region(out, x, _slices(x.shape, **bounds), assign)


slice_assign.law("shape kept")(shape_is_kept)


@slice_assign.law("assign fills the slice")
def _(out: Tensor, x: Tensor, assign: Tensor, **bounds: Any) -> Iterator[Condition]:
    return _is_region(assign.shape, out, **bounds)


@slice_assign.value_law("assign then slice, on values", also=[slice_])
def _(x: Data, assign: Data, **bounds: Any) -> tuple[Data, Data]:
    return run(slice_, run(slice_assign, x, assign, **bounds), **bounds), assign


@slice_assign.reference
def _(x: Data, assign: Data, **bounds: list[int]) -> Data:
    out = x.copy()
    region = _view(out, **bounds)
    expect(region.shape == assign.shape, "not the shape of the region")
    region[...] = assign
    return out
