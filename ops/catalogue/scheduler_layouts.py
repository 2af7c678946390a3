"""The layout transforms of TVM's two schedulers, which cut axes into digits and never pad."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from math import prod
from typing import Annotated

import numpy as np

from ...codegen import Array, Computed, compute
from ...shapes import (
    Condition,
    Size,
    Sizes,
    all_of,
    any_of,
    product,
    require,
    require_same_shape,
    same_sizes,
    total,
)
from ...shapes.digits import Digit, IndexMap, NamedLayout
from .. import Data, Tensor, operator
from ..declaration.layouts import IndexMapOf, NamedLayoutOf
from .dtypes import AnyTensor
from .refusing import expect
from .reshaping import count_is_kept


@operator
def auto_scheduler_layout_transform(
    data: AnyTensor,
    *,
    src_layout: Annotated[NamedLayout, NamedLayoutOf()],
    dst_layout: Annotated[NamedLayout, NamedLayoutOf(source="src_layout")],
) -> Tensor:
    """Cuts named axes into digits and rearranges those, as from `4ry6co` to `2co4ry3co`.

    The output's dimensions that bear a name are the digits of that axis, most significant first.
    A layout has at most 64 dimensions.

    Differs from TVM: the layouts are checked, against each other and against the input.
    """
    source, target = src_layout, dst_layout
    message = "the names in {source} must be distinct"
    require(len(set(source.names)) == len(source.names), message, source=source)
    message = "each name in {target} must be in {source}"
    require(set(target.names) <= set(source.names), message, source=source, target=target)
    require_same_shape(data.shape, tuple(map(Size, source.sizes)))
    for name, size in zip(source.names, data.shape, strict=True):
        digits = [Size(target.sizes[axis]) for axis in target.dimensions(name)]
        message = "the sizes {digits} of {name} must multiply to {size}"
        require(product(digits) == size, message, digits=digits, name=name, size=size)
    return data.like(target.sizes)


@auto_scheduler_layout_transform.compute
def _(out: Array, data: Array, *, src_layout: NamedLayout, dst_layout: NamedLayout) -> Computed:
    def coordinate(at: Sizes, name: str) -> Size:
        number = Size(0)
        for axis in dst_layout.dimensions(name):
            number = number * out.shape[axis] + at[axis]
        return number

    return compute(out.shape, lambda at: data[[coordinate(at, name) for name in src_layout.names]])


@auto_scheduler_layout_transform.law("digits span their axis")
def _(
    out: Tensor, data: Tensor, *, src_layout: NamedLayout, dst_layout: NamedLayout
) -> Iterator[Condition]:
    yield same_sizes(out.shape, dst_layout.sizes) & same_sizes(data.shape, src_layout.sizes)
    digits = list(zip(out.shape, dst_layout.names, strict=True))
    for name, size in zip(src_layout.names, data.shape, strict=True):
        yield size == product(digit for digit, owner in digits if owner == name)


auto_scheduler_layout_transform.law("element count kept")(count_is_kept)


@auto_scheduler_layout_transform.reference
def _(data: Data, *, src_layout: str, dst_layout: str) -> Data:
    def pairs(layout: str) -> list[tuple[int, str]]:
        expect(re.fullmatch("(0*[1-9][0-9]*[A-Za-z_]+)+", layout), "not a layout")
        return [(int(size), name) for size, name in re.findall("([0-9]+)([^0-9]+)", layout)]

    (shape, names), target = zip(*pairs(src_layout), strict=True), pairs(dst_layout)
    expect(shape == data.shape and len(set(names)) == data.ndim, "not the layout of the input")
    spans = tuple(prod(size for size, owner in target if owner == name) for name in names)
    expect(spans == shape, "the digits do not span the axes")
    order = sorted(range(len(target)), key=lambda axis: names.index(target[axis][1]))
    return data.reshape([target[axis][0] for axis in order]).transpose(np.argsort(order))


def _extent(piece: Digit, index_map: IndexMap, shape: Sizes) -> Size:
    size = shape[index_map.variables.index(piece.variable)]
    return size // piece.place if piece.modulus is None else Size(piece.modulus)


def _cover_once(pieces: Sequence[Digit]) -> Condition:
    """Each piece but the lowest starts where another ends, and one alone has no end."""
    ends = [piece.place * piece.modulus for piece in pieces if piece.modulus is not None]
    starts = [piece.place for piece in pieces if piece.divisor is not None]
    return (
        Condition(len(starts) == len(ends) == len(pieces) - 1)
        & all_of(one != other for one, other in combinations(starts, 2))
        & all_of(any_of(start == end for end in ends) for start in starts)
    )


@operator
def meta_schedule_layout_transform(
    data: AnyTensor, *, index_map: Annotated[IndexMap, IndexMapOf()]
) -> Tensor:
    """Moves each element to where a map such as `n, c -> c // 4, n * 4 + c % 4` puts it.

    The pieces `v`, `v // a`, `v % m` and `v // a % m` of each variable must cover it exactly once,
    with no padding. In a sum, each piece but the last is multiplied by the extents of those to
    its right. A map has at most 64 pieces.

    Differs from TVM: the map is text, and only this subset of the invertible maps is accepted.
    """
    variables = index_map.variables
    message = "the shape {shape} must have one size for each of {variables}"
    require(data.rank == len(variables), message, shape=data.shape, variables=variables)
    for variable, size in zip(variables, data.shape, strict=True):
        pieces = [piece for piece in index_map.pieces if piece.variable == variable]
        message = "the pieces of {variable} must cover it exactly once"
        require(_cover_once(pieces), message, variable=variable)
        place = next(piece.place for piece in pieces if piece.modulus is None)
        message = "{place} must divide {size}, the size of {variable}"
        require(size % place == 0, message, place=place, size=size, variable=variable)
    shape = []
    for terms in index_map.sums:
        span = Size(1)
        for piece in reversed(terms):
            if piece.scale is not None:
                message = "in `{piece}`, the multiplier must be {span}: the extents to its right"
                require(span == piece.scale, message, piece=str(piece), span=span)
            span *= _extent(piece, index_map, data.shape)
        shape.append(span)
    return data.like(shape)


@meta_schedule_layout_transform.compute
def _(out: Array, data: Array, *, index_map: IndexMap) -> None:
    """With an axis for each piece, the output's coordinates are the digits of the input's."""

    def source(at: Sizes, variable: str) -> Size:
        digits = zip(at, index_map.pieces, strict=True)
        return total(digit * piece.place for digit, piece in digits if piece.variable == variable)

    unfused = out.view(*(_extent(piece, index_map, data.shape) for piece in index_map.pieces))
    unfused.fill(lambda at: data[[source(at, variable) for variable in index_map.variables]])


@meta_schedule_layout_transform.law("the last digits land last")
def _(out: Tensor, data: Tensor, *, index_map: IndexMap) -> Iterator[Condition]:
    """With every piece at its largest, each variable and each sum is at the end of its axis."""
    sizes = dict(zip(index_map.variables, data.shape, strict=True))

    def largest(piece: Digit) -> Size:
        count = sizes[piece.variable] // piece.place if piece.modulus is None else piece.modulus
        return Size(count) - 1

    for variable, size in sizes.items():
        pieces = (piece for piece in index_map.pieces if piece.variable == variable)
        yield total(largest(piece) * piece.place for piece in pieces) == size - 1
    lasts = (
        total(largest(term) * term.scale for term in terms if term.scale is not None)
        + largest(terms[-1])
        for terms in index_map.sums
    )
    yield same_sizes(out.shape, [last + 1 for last in lasts])


@meta_schedule_layout_transform.reference
def _(data: Data, *, index_map: str) -> Data:
    left, right = re.sub(r"\s", "", index_map).split("->")
    sizes = dict(zip(left.split(","), data.shape, strict=True))
    expect(len(sizes) == data.ndim and all(map(str.isidentifier, sizes)), "not its variables")
    digits, shape = [], []  # from the right: the variable, a, m and extent of each piece
    for expression in right.split(",")[::-1]:
        shape.append(1)
        for position, term in enumerate(expression.split("+")[::-1]):
            ((name, a, m, k),) = re.findall(r"^(\w+)(?://(\d+))?(?:%(\d+))?(?:\*(\d+))?$", term)
            expect(bool(k) == bool(position), "a multiplier is missing or misplaced")
            expect(min(int(a or 2), int(m or 2)) >= 2 and int(k or 1) == shape[-1], "bad constant")
            extent, remainder = divmod(sizes[name], int(a or 1))
            expect(remainder == 0, "it would need padding")
            digits.append((list(sizes).index(name), int(a or 1), int(m or 0), int(m or extent)))
            shape[-1] *= digits[-1][-1]
    for axis in range(data.ndim):
        chain = sorted((a, a * m) for owner, a, m, _ in digits if owner == axis)
        expect([a for a, _ in chain] + [0] == [1] + [end for _, end in chain], "not covered once")
    if data.size == 0:
        return np.empty(shape[::-1], data.dtype)
    order = sorted(range(len(digits)), key=lambda at: (digits[at][0], -digits[at][1]))
    unfused = data.reshape([digits[at][-1] for at in order]).transpose(np.argsort(order)[::-1])
    return unfused.reshape(shape[::-1])
