"""Operators that store the same logical tensor in another layout."""

import re
from collections.abc import Iterator
from math import prod

import numpy as np

from ...codegen import Array, Computed, Value, compute, where
from ...shapes import Condition, Size, Sizes, all_of, ceil_divide, every, implies, require, within
from ...shapes.layout import Layout
from .. import Data, Tensor, operator, run
from ..declaration.layouts import SourceLayout, TargetLayout
from .dtypes import AnyTensor
from .refusing import expect


def logical_sizes(shape: Sizes, source: Layout, target: Layout) -> dict[str, Size]:
    """Returns the size of each primal axis of a tensor that goes from one layout to the other."""
    message = "the layouts {source} and {target} must have the same primal axes"
    require(set(source.letters) == set(target.letters), message, source=source, target=target)
    message = "the shape {shape} must have one size for each axis of {source}"
    require(len(shape) == len(source.tokens), message, shape=shape, source=source)
    for letter in source.letters:
        for axis, factor in source.blocks(letter):
            message = "the size {size} of a sub-axis must be its factor, {factor}"
            require(shape[axis] == factor, message, size=shape[axis], factor=factor)
    return {
        letter: shape[source.primal(letter)] * source.factor(letter) for letter in source.letters
    }


def blocked(logical: dict[str, Size], layout: Layout) -> list[Size]:
    """Returns the smallest shape in `layout` that holds these logical sizes."""
    return [
        ceil_divide(logical[letter], layout.factor(letter)) if factor is None else Size(factor)
        for letter, factor in layout.tokens
    ]


@operator
def layout_transform(
    data: AnyTensor, *, src_layout: SourceLayout, dst_layout: TargetLayout
) -> Tensor:
    """Stores a tensor in another layout, such as `NCHW` to `NHWC` or `NCHW16c`.

    A capital is a primal axis; a factor and a small letter is a sub-axis of it. A size that the new
    factors do not divide is padded with zeros, and padding is never removed again.
    """
    shape = blocked(logical_sizes(data.shape, src_layout, dst_layout), dst_layout)
    return data.like(shape, layout=str(dst_layout))


@layout_transform.compute
def relayout(out: Array, data: Array, *, src_layout: Layout, dst_layout: Layout) -> Computed:
    def element(at: Sizes) -> Value:
        source = src_layout.stored(dst_layout.logical(at))
        value = data[source]
        for axis in map(src_layout.primal, filter(dst_layout.blocks, dst_layout.letters)):
            value = where(source[axis] < data.shape[axis], value, 0)
        return value

    return compute(out.shape, element)


@layout_transform.law("padding is minimal")
def pads_minimally(
    out: Tensor, data: Tensor, *, src_layout: Layout, dst_layout: Layout
) -> Iterator[Condition]:
    def extent(tensor: Tensor, layout: Layout, letter: str) -> Size:
        pairs = zip(tensor.shape, layout.tokens, strict=True)
        return prod((size for size, token in pairs if token.letter == letter), start=Size(1))

    for letter in src_layout.letters:
        padding = extent(out, dst_layout, letter) - extent(data, src_layout, letter)
        yield within(padding, dst_layout.factor(letter))


@layout_transform.law("every element has a place")
def _(out: Tensor, data: Tensor, *, src_layout: Layout, dst_layout: Layout) -> Iterator[Condition]:
    logical = {letter: every(letter) for letter in src_layout.letters}
    place = dst_layout.stored(logical)
    for letter, coordinate in logical.items():
        size = data.shape[src_layout.primal(letter)] * src_layout.factor(letter)
        axes = [axis for axis, token in enumerate(dst_layout.tokens) if token.letter == letter]
        yield implies(
            within(coordinate, size), all_of(within(place[x], out.shape[x]) for x in axes)
        )
        yield dst_layout.logical(place)[letter] == coordinate


@layout_transform.law("there and back")
def _(out: Tensor, data: Tensor, *, src_layout: Layout, dst_layout: Layout) -> Iterator[Condition]:
    """No size shrinks, and on an axis that needed no padding none grows."""
    back = layout_transform(out, src_layout=dst_layout, dst_layout=src_layout)
    for size, again, (letter, _) in zip(data.shape, back.shape, src_layout.tokens, strict=True):
        logical = data.shape[src_layout.primal(letter)] * src_layout.factor(letter)
        is_exact = out.shape[dst_layout.primal(letter)] * dst_layout.factor(letter) == logical
        yield (again >= size) & implies(is_exact, again == size)


@layout_transform.value_law("there and back, on values")
def _(data: Data, *, src_layout: str, dst_layout: str) -> tuple[Data, Data]:
    there = run(layout_transform, data, src_layout=src_layout, dst_layout=dst_layout)
    back = run(layout_transform, there, src_layout=dst_layout, dst_layout=src_layout)
    return back[tuple(map(slice, data.shape))], data


@layout_transform.reference
def layout_reference(data: Data, *, src_layout: str, dst_layout: str) -> Data:
    source, target = _axes_of(src_layout), _axes_of(dst_layout)
    expect({name for name, _ in source} == {name for name, _ in target}, "other primal axes")
    sizes = zip(data.shape, source, strict=True)
    expect(all(factor in (0, size) for size, (_, factor) in sizes), "a sub-axis is not its factor")
    # Bring each letter's digits together, merge them, pad, and split them the other way.
    letters = sorted({name for name, _ in source})
    logical = [
        prod(n for n, x in zip(data.shape, source, strict=True) if x[0] == y) for y in letters
    ]
    merged = data.transpose(_digit_order(source)).reshape(logical)
    padding, digits = [], []
    for letter, size in zip(letters, logical, strict=True):
        factors = [factor for name, factor in target if name == letter and factor]
        padding.append((0, -size % prod(factors)))
        digits += [(size + padding[-1][1]) // prod(factors), *factors]
    return np.pad(merged, padding).reshape(digits).transpose(np.argsort(_digit_order(target)))


def _axes_of(layout: str) -> list[tuple[str, int]]:
    """Returns the letter of each dimension, and its factor: 0 for a primal axis."""
    tokens = re.findall(r"[A-Z]|0*[1-9][0-9]*[a-z]", layout)
    expect(tokens and "".join(tokens) == layout, "not a layout")
    expect(all(tokens.count(token[-1].upper()) == 1 for token in tokens), "not one primal axis")
    return [(token[-1].upper(), int(token[:-1] or 0)) for token in tokens]


def _digit_order(axes: list[tuple[str, int]]) -> list[int]:
    return sorted(range(len(axes)), key=lambda axis: (axes[axis][0], axes[axis][1] > 0))
