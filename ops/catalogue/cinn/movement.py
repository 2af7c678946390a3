"""CINN's operators that reshape, join and reorder: TVM's, under CINN's conventions."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np

from ....shapes import Condition, Size, require, same_sizes
from ....shapes.layout import Layout
from ... import Axes, Axis, Data, Integers, Tensor, operator, run
from ...declaration.layouts import SourceLayout, TargetLayout
from .. import joining, layouts, reordering, reshaping
from ..paddle.dtypes import Elements
from ..refusing import expect
from ..reshaping import COPY, INFER, Codes
from ..slicing import DistinctAxes


@operator("cinn.reshape", view=True)
def reshape(
    x: Elements, *, shape: Annotated[Sequence[Size | int], Integers(low=1, codes=(COPY, INFER))]
) -> Tensor:
    """Gives the elements a new shape. The output shares the buffer of a contiguous input.

    A 0 copies the size at its own position, and one -1 takes whatever is left.
    """
    entries = list(shape)
    for axis, entry in enumerate(shape):
        if isinstance(entry, int) and entry == COPY:
            message = "for the 0 at position {axis}, the shape {shape} must have that axis"
            require(axis < x.rank, message, axis=axis, shape=x.shape)
            entries[axis] = x.shape[axis]
    return x.like(reshaping.reshaped(x.shape, entries))


reshape.law("element count kept")(reshaping.count_is_kept)


@reshape.law("each entry is obeyed")
def _(out: Tensor, x: Tensor, *, shape: Codes) -> Iterator[Condition]:
    yield Condition(out.rank == len(shape))
    for axis, (size, entry) in enumerate(zip(out.shape, shape, strict=False)):
        if isinstance(entry, Size) or entry == COPY:
            yield size == (entry if isinstance(entry, Size) else x.shape[axis])


@reshape.reference
def _(x: Data, *, shape: list[int]) -> Data:
    expect(all(entry >= -1 for entry in shape), "unknown code")
    return x.reshape([entry or x.shape[axis] for axis, entry in enumerate(shape)])


@operator("cinn.concat")
def concat(*tensors: Elements, axis: Axis = 0) -> Tensor:
    """Joins tensors along an axis, as `concatenate` does."""
    return tensors[0].like(joining.concatenate.rule(*tensors, axis=axis).shape)


concat.compute(joining.end_to_end)
concat.law("parts sum to the whole")(joining.is_their_sum)
concat.reference(lambda *tensors, axis: np.concatenate(tensors, axis))


@operator("cinn.layout_transform")
def layout_transform(x: Elements, *, src_layout: SourceLayout, dst_layout: TargetLayout) -> Tensor:
    """`layout_transform` with at most one block an axis, whose factor must divide it: no padding.

    Differs from CINN: permutations, re-blocking, equal layouts and short layouts are allowed too.
    """
    for layout in (src_layout, dst_layout):
        is_simple = all(len(layout.blocks(letter)) <= 1 for letter in layout.letters)
        require(is_simple, "the layout {layout} must have at most one block an axis", layout=layout)
    logical = layouts.logical_sizes(x.shape, src_layout, dst_layout)
    for letter, factor in dst_layout.tokens:
        if factor is not None:
            message = "the factor {factor} must divide {size}, the size of {letter}"
            size = logical[letter]
            require(size % factor == 0, message, factor=factor, size=size, letter=letter)
    shape = [
        logical[letter] // dst_layout.factor(letter) if factor is None else factor
        for letter, factor in dst_layout.tokens
    ]
    return x.like(shape, layout=str(dst_layout))


layout_transform.compute(layouts.relayout)
layout_transform.law("padding is minimal")(layouts.pads_minimally)


@layout_transform.law("there and back")
def _(out: Tensor, x: Tensor, *, src_layout: Layout, dst_layout: Layout) -> Condition:
    back = layout_transform(out, src_layout=dst_layout, dst_layout=src_layout)
    return same_sizes(back.shape, x.shape)


@layout_transform.value_law("there and back, on values")
def _(x: Data, *, src_layout: str, dst_layout: str) -> tuple[Data, Data]:
    there = run(layout_transform, x, src_layout=src_layout, dst_layout=dst_layout)
    return run(layout_transform, there, src_layout=dst_layout, dst_layout=src_layout), x


@layout_transform.reference
def _(x: Data, *, src_layout: str, dst_layout: str) -> Data:
    for layout in (src_layout, dst_layout):
        letters = list(filter(str.isalpha, layout))
        expect(len(set(letters)) == len(letters), "a letter twice")
    out = layouts.layout_reference(x, src_layout=src_layout, dst_layout=dst_layout)
    for letter in filter(str.isupper, src_layout):
        expect(_extent(x, src_layout, letter) == _extent(out, dst_layout, letter), "it is padded")
    return out


def _extent(array: Data, layout: str, letter: str) -> int:
    sizes = dict(zip(filter(str.isalpha, layout), array.shape, strict=True))
    return int(sizes[letter] * sizes.get(letter.lower(), 1))


@reordering.reverses
@operator("cinn.reverse")
def reverse(x: Elements, *, axis: DistinctAxes) -> Tensor:
    """Reverses the order of the elements along each listed axis.

    Differs from CINN: no axis may be listed twice.
    """
    return x.like(x.shape)


@operator("cinn.transpose")
def transpose(x: Elements, *, axis: Axes) -> Tensor:
    """Axis i of the output is axis `axis[i]` of the input."""
    return x.like(reordering.transpose.rule(x, axes=axis).shape)


transpose.compute(lambda out, x, *, axis: reordering.permuted(out, x, axes=axis))
transpose.law("sizes follow their axes")(
    lambda out, x, *, axis: reordering.sizes_follow(out, x, axes=axis)
)
transpose.reference(lambda x, *, axis: x.transpose(axis))
