"""Operators that cut a region out of a tensor."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Annotated, Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...codegen import Array, Computed, compute, loops
from ...shapes import (
    Condition,
    Size,
    Sizes,
    all_of,
    clamp,
    every,
    from_end,
    implies,
    maximum,
    minimum,
    python_slice,
    require,
    same_sizes,
    select,
    total,
    within,
)
from ...shapes.rules.slices import Slice
from .. import AxesOf, Axis, Data, Enumerated, Integers, Site, Tensor, operator
from ..declaration.operator import require_few_outputs
from .dtypes import AnyTensor
from .refusing import expect

Mode = Literal["end", "size"]
Cut = tuple[Size | None, Size | None, Size]


def _bound_lengths(site: Site) -> Sequence[int]:
    axes = site.attrs["axes"]
    return range(site.rank() + 1) if axes is None else [len(axes)]


Bounds = Annotated[Sizes, Integers(lengths=_bound_lengths, follows="axes")]
DistinctAxes = Annotated[Sequence[int], AxesOf(ordered=False)]


def cuts(
    rank: int, begin: Sizes, end: Sizes, strides: Sizes | None, axes: Sequence[int] | None
) -> list[Cut]:
    """Returns the begin, end and stride of each axis, with None for a bound that is missing."""
    listed = range(rank) if axes is None else axes
    begins, ends, steps = (dict(zip(listed, x, strict=False)) for x in (begin, end, strides or ()))
    return [(begins.get(axis), ends.get(axis), steps.get(axis, Size(1))) for axis in range(rank)]


def _counted(size: Size, begin: Size | None, count: Size | None) -> Slice:
    first = from_end(0 if begin is None else begin, size)
    start = clamp(first, 0, size)
    if count is None:
        return Slice(start, Size(1), size - start)
    # The part of the count that falls before 0 is lost. `first + count` could overflow.
    kept = minimum(size - start, maximum(count + minimum(first, 0), 0))
    return Slice(start, Size(1), select(count < 0, size - start, kept))


def _slices(shape: Sizes, axis_cuts: list[Cut], slice_mode: Mode) -> list[Slice]:
    pairs = zip(shape, axis_cuts, strict=True)
    if slice_mode == "size":
        return [_counted(size, begin, count) for size, (begin, count, _) in pairs]
    return [python_slice(size, *cut) for size, cut in pairs]


def require_nonzero(strides: Sizes) -> None:
    for stride in strides:
        require(stride != 0, "no entry of strides {strides} may be 0", strides=strides)


def positions(slices: Sequence[Slice], at: Sizes) -> list[Size]:
    return [cut.start + index * cut.step for cut, index in zip(slices, at, strict=True)]


@operator
def strided_slice(
    data: AnyTensor,
    *,
    begin: Bounds,
    end: Bounds,
    strides: Annotated[Sizes, Integers(follows="axes")] | None = None,
    axes: DistinctAxes | None = None,
    slice_mode: Mode = "end",
) -> Tensor:
    """Slices each axis like Python's `begin:end:stride`; in mode "size", `end` is a count.

    Entry i belongs to axis `axes[i]`, or to axis i. A missing entry takes Python's default. In mode
    "size" `strides` is ignored, and a negative count means no limit.

    Differs from TVM: a range that runs against its stride is empty, not refused; going backward
    with no end includes element 0; no list may be longer than the rank; axes must be distinct.
    In mode "size", a negative `begin` counts from the end before the count is added.
    """
    if slice_mode == "end" and strides:
        fits = len(strides) <= data.rank if axes is None else len(strides) == len(axes)
        require(fits, "strides {strides} must have an entry for each listed axis", strides=strides)
        require_nonzero(strides)
    slices = _slices(data.shape, cuts(data.rank, begin, end, strides, axes), slice_mode)
    return data.like([cut.length for cut in slices])


@strided_slice.compute
def _(out: Array, data: Array, *, slice_mode: Mode, **bounds: Any) -> Computed:
    slices = _slices(data.shape, cuts(data.rank, **bounds), slice_mode)
    return compute(out.shape, lambda at: data[positions(slices, at)])


def takes_its_range(length: Size, size: Size, cut: Cut) -> Condition:
    """The last position that is taken has not reached the end, and the next one has."""
    begin, end, step = cut
    low, high = select(step > 0, 0, -1), select(step > 0, size, size - 1)

    def limit(bound: Size | None, missing: Size) -> Size:
        if bound is None:
            return missing
        shifted = select(bound < 0, bound + size, bound)
        return select(shifted < low, low, select(shifted > high, high, shifted))

    first, stop = limit(begin, select(step > 0, low, high)), limit(end, select(step > 0, high, low))

    def is_before_end(steps: Size) -> Condition:
        position = first + steps * step
        return ((step > 0) & (position < stop)) | ((step < 0) & (position > stop))

    takes_no_more = (length == 0) | ((length > 0) & is_before_end(length - 1))
    return (step != 0) & takes_no_more & ~is_before_end(length)


def _takes_its_count(length: Size, size: Size, cut: Cut) -> Condition:
    """The positions kept are those of `[begin, begin + count)` that the axis has."""
    (begin, count, _), k = cut, every("k")
    first = Size(0) if begin is None else select(begin < 0, begin + size, begin)
    position = maximum(first, 0) + k
    is_counted = count is None or (count < 0) | (position < first + count)
    return implies(k >= 0, (k < length) == (within(position, size) & is_counted))


@strided_slice.law("slice exact")
def _(out: Tensor, data: Tensor, *, slice_mode: Mode, **bounds: Any) -> Iterator[Condition]:
    law = takes_its_range if slice_mode == "end" else _takes_its_count
    return map(law, out.shape, data.shape, cuts(data.rank, **bounds))


@strided_slice.reference
def _(
    data: Data,
    *,
    begin: list[int],
    end: list[int],
    strides: list[int] | None,
    axes: list[int] | None,
    slice_mode: Mode,
) -> Data:
    lists = [begin, end, *([strides] if strides and slice_mode == "end" else [])]
    if axes is None:
        expect(all(len(bounds) <= data.ndim for bounds in lists), "a list is too long")
        axes = list(range(data.ndim))
    else:
        expect(all(len(bounds) == len(axes) for bounds in lists), "a list does not match axes")
    for entry, axis in enumerate(normalize_axis_tuple(axes, data.ndim)):
        first, last, *step = (bounds[entry] if entry < len(bounds) else None for bounds in lists)
        kept = range(data.shape[axis])
        if slice_mode == "end":
            data = data.take(list(kept[slice(first, last, *step)]), axis)
        else:
            first = (first or 0) + (len(kept) if (first or 0) < 0 else 0)
            stop = len(kept) if last is None or last < 0 else first + last
            data = data.compress([first <= position < stop for position in kept], axis)
    return data


Sections = Annotated[int, Enumerated(lambda site: range(1, site.bound + 2), "<= {bound} cuts")]


@operator
def split(
    data: AnyTensor, *, indices_or_sections: Sections | Sizes, axis: Axis = 0
) -> list[Tensor]:
    """Cuts an axis into a number of equal pieces, or at a list of points.

    Unlike NumPy's, the points must rise strictly and lie strictly inside the axis.

    Differs from TVM: an empty list gives one output, equal to the input.
    """
    size = data.shape[axis]
    if isinstance(indices_or_sections, int):
        return [data.resized(axis, length) for length in equal_pieces(size, indices_or_sections)]
    edges = list(pairwise([Size(0), *indices_or_sections, size]))
    if indices_or_sections:
        message = "the points {points} must rise strictly from above 0 to below {size}"
        require(all_of(a < b for a, b in edges), message, points=indices_or_sections, size=size)
    return [data.resized(axis, stop - start) for start, stop in edges]


def equal_pieces(size: Size, count: int) -> list[Size]:
    require(count >= 1, "there must be at least one section, not {count}", count=count)
    require_few_outputs(count)
    require(
        size % count == 0, "{count} sections must divide the size {size}", count=count, size=size
    )
    return [size // count] * count


def starts_of(sizes: Sequence[Size]) -> list[Size]:
    """Returns where each of some pieces starts, if they lie end to end."""
    if len(sizes) == 1:
        return [Size(0)]
    first, second = sizes[: len(sizes) // 2], sizes[len(sizes) // 2 :]
    # `maximum` keeps the sum as one term. Without it, n starts would have n^2 / 2 terms.
    middle = maximum(total(first), 0)
    return [*starts_of(first), *(middle + start for start in starts_of(second))]


@split.compute
def cut_in_order(out: list[Array], data: Array, *, axis: int) -> None:
    for piece, start in zip(out, starts_of([piece.shape[axis] for piece in out]), strict=True):
        with loops(piece.shape) as at:
            piece[at] = data[*at[:axis], start + at[axis], *at[axis + 1 :]]


@split.law("parts sum to the whole")
def parts_sum_to_the_whole(out: list[Tensor], data: Tensor, *, axis: int) -> Iterator[Condition]:
    yield total(piece.shape[axis] for piece in out) == data.shape[axis]
    for piece in out:
        yield same_sizes(piece.resized(axis, data.shape[axis]).shape, data.shape)


@split.law("cut where asked")
def _(out: list[Tensor], data: Tensor, *, indices_or_sections: int | Sizes, axis: int) -> Condition:
    sizes = [piece.shape[axis] for piece in out]
    if isinstance(indices_or_sections, int):
        return same_sizes(sizes, sizes[:1] * indices_or_sections)
    return same_sizes(list(accumulate(sizes))[:-1], indices_or_sections)


@split.reference
def _(data: Data, *, indices_or_sections: int | list[int], axis: int) -> list[Data]:
    if isinstance(indices_or_sections, list):
        inside = set(indices_or_sections) & set(range(1, data.shape[axis]))
        expect(indices_or_sections == sorted(inside), "bad points")
    return np.split(data, indices_or_sections, axis)
