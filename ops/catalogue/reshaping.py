"""Operators that keep the elements in row-major order."""

from collections.abc import Iterator, Sequence
from itertools import islice
from math import prod
from typing import Annotated, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...codegen import Array
from ...shapes import (
    Condition,
    Size,
    Sizes,
    all_of,
    any_of,
    decide,
    implies,
    product,
    require,
    same_sizes,
    select,
)
from ...shapes.limits import MAX_RANK
from .. import Data, Enumerated, Integers, NewAxis, Tensor, operator
from ..declaration.structural import AxisSet, BoundOf
from .dtypes import AnyTensor
from .refusing import expect

COPY, INFER, COPY_REST, MERGE, SPLIT = 0, -1, -2, -3, -4
_END: Any = None  # the rule sees the rank in its place
Codes = Annotated[Sequence[Size | int], Integers(low=1, codes=range(COPY, SPLIT - 1, -1))]


def reshaped(
    shape: Sizes, newshape: Sequence[Size | int], allowzero: bool = False, positive: bool = False
) -> Sizes:
    """Reads reshape codes against a shape. A code is a plain int, and a literal is a `Size`.

    `positive` says that no literal can be 0.
    """
    entries, cursor = list(newshape), 0
    result: list[Size | None] = []
    literals: list[Size] = []
    tied: set[int] = set()

    def tie(count: int) -> Sizes:
        fits = count == 0 or cursor + count <= len(shape)
        require(fits, "newshape {new} must not read past the end of {old}", new=newshape, old=shape)
        tied.update(range(cursor, cursor + count))
        return shape[cursor : cursor + count]

    while entries:
        entry, advance = entries.pop(0), 1
        if isinstance(entry, Size) or (entry == COPY and allowzero):
            literals.append(Size(entry))
            result.append(Size(entry))
        elif entry == INFER:
            result.append(None)
        elif entry == SPLIT:
            result += _halves(tie(1)[0], entries[:2])
            del entries[:2]
        else:
            advance = {COPY: 1, MERGE: 2, COPY_REST: len(shape[cursor:])}[entry]
            result += [product(tie(advance))] if entry == MERGE else tie(advance)
        cursor += advance

    inferred = sum(size is None for size in result)
    require(inferred <= 1, "the new shape {new} must have at most one free -1", new=newshape)
    sizes = [size for size in result if size is not None]
    if not inferred:
        _require_same_count(sizes, shape)
        return tuple(sizes)
    # Tied sizes are left out on both sides, so that -1 is well defined for an empty tensor too.
    free = product(size for axis, size in enumerate(shape) if axis not in tied)
    given = product(literals)
    if not positive:
        require(given != 0, "for -1 to be inferred, no other size of {new} may be 0", new=newshape)
    message = "for -1, {given} must divide the {free} elements that are left"
    require(free % given == 0, message, given=given, free=free)
    return tuple(free // given if size is None else size for size in result)


def _require_same_count(new: Sequence[Size], old: Sizes) -> None:
    message = "the output {new} must have as many elements as the input {old}"
    require(product(new) == product(old), message, new=new, old=old)


def _halves(size: Size, parts: Sequence[Size | int]) -> list[Size]:
    known = [part for part in parts if isinstance(part, Size)]
    is_pair = len(parts) == 2 and known and all(isinstance(x, Size) or x == INFER for x in parts)
    require(bool(is_pair), "-4 must be followed by two sizes, of which one may be -1")
    halves = [part if isinstance(part, Size) else size // known[0] for part in parts]
    require(
        product(halves) == size, "-4 must split {size} exactly: {parts}", size=size, parts=parts
    )
    return halves


def copy_in_order(out: Array, data: Array, *_: Array) -> None:
    out.view(*data.flat.shape).assign(data.flat)


def count_is_kept(out: Tensor, data: Tensor, *_: Tensor) -> Condition:
    return product(data.shape) == product(out.shape)


@operator
def reshape(data: AnyTensor, *, newshape: Codes, allowzero: bool = False) -> Tensor:
    """Gives the elements a new shape, read from `newshape` with a cursor on the input's axes.

    A positive entry is a size. 0 copies the size at the cursor (with `allowzero` it is a literal
    0), -1 is inferred, -2 copies all the remaining sizes, -3 merges two, and `-4, a, b` splits one.
    Sizes that a code read are left out when -1 is inferred, so it works on empty tensors too.

    Differs from TVM: the division for -1 must be exact, even for an empty tensor.
    """
    return data.like(reshaped(data.shape, newshape, allowzero))


@reshape.law("each entry is obeyed")
def obeys_entries(
    out: Tensor, data: Tensor, *, newshape: Codes, allowzero: bool = False
) -> Iterator[Condition]:
    """Each entry takes its axes off the front of both shapes, and says how they relate."""
    old, new, entries = iter(data.shape), iter(out.shape), iter(newshape)
    untied_old, untied_new, is_inferring = [], [], False
    for entry in entries:
        if isinstance(entry, Size) or entry == INFER or (entry == COPY and allowzero):
            untied_old.append(next(old, Size(1)))
            untied_new.append(next(new))
            is_inferring |= _is_inferred(entry)
            yield Condition(_is_inferred(entry) or untied_new[-1] == entry)
        elif entry == SPLIT:
            halves = list(zip(islice(new, 2), islice(entries, 2), strict=True))
            yield product(size for size, _ in halves) == next(old)
            yield all_of(_is_inferred(part) or size == part for size, part in halves)
        elif entry == COPY_REST:
            yield all_of(size == next(new) for size in old)
        else:
            yield next(new) == product(islice(old, 2 if entry == MERGE else 1))
    yield Condition(not list(new))
    yield implies(is_inferring, product(untied_new) == product([*untied_old, *old]))


def _is_inferred(entry: Size | int) -> bool:
    return isinstance(entry, int) and entry == INFER


@reshape.reference
def reshape_reference(data: Data, *, newshape: list[int], allowzero: bool = False) -> Data:
    left, codes, shape = list(data.shape), iter(newshape), []
    free, given = 1, 1
    for code in codes:
        expect(code >= -4, "unknown code")
        if code > 0 or code == -1 or (code == 0 and allowzero):
            free *= left.pop(0) if left else 1
            given *= 1 if code == -1 else code
            shape.append(code)
        elif code == 0:
            shape.append(left.pop(0))
        elif code == -2:
            shape, left = shape + left, []
        elif code == -3:
            shape.append(left.pop(0) * left.pop(0))
        else:
            pair = [next(codes), next(codes)]
            expect(all(part > 0 or part == -1 for part in pair), "bad entry after -4")
            shape += np.empty(left.pop(0), bool).reshape(pair).shape
    if -1 in shape:
        expect(shape.count(-1) == 1, "more than one -1")
        shape[shape.index(-1)], remainder = divmod(free * prod(left), given)
        expect(remainder == 0, "-1 is not whole")
    return data.reshape(shape)


@operator
def contrib_reverse_reshape(data: AnyTensor, *, newshape: Codes) -> Tensor:
    """`reshape` with both shapes read from the right, so a split is written `a, b, -4`.

    The elements keep their order.
    """
    return data.like(reshaped(data.shape[::-1], newshape[::-1], positive=True)[::-1])


@contrib_reverse_reshape.law("each entry is obeyed")
def _(out: Tensor, data: Tensor, *, newshape: Codes) -> Iterator[Condition]:
    mirrored = (tensor.like(tensor.shape[::-1]) for tensor in (out, data))
    return obeys_entries(*mirrored, newshape=newshape[::-1])


@contrib_reverse_reshape.reference
def _(data: Data, *, newshape: list[int]) -> Data:
    return data.reshape(reshape_reference(data.T, newshape=newshape[::-1]).T.shape)


@operator
def reshape_like(
    data: AnyTensor,
    shape_like: AnyTensor,
    *,
    lhs_begin: Annotated[int, BoundOf("data")] = 0,
    lhs_end: Annotated[int, BoundOf("data", begin="lhs_begin")] = _END,
    rhs_begin: Annotated[int, BoundOf("shape_like")] = 0,
    rhs_end: Annotated[int, BoundOf("shape_like", begin="rhs_begin")] = _END,
) -> Tensor:
    """Replaces a range of the axes of `data` by a range of those of `shape_like`.

    A null end is the rank, and a negative bound has the rank added.

    Differs from TVM: each range must lie within its rank, and may be empty but not reversed.
    """
    old, taken = data.shape, shape_like.shape[rhs_begin:rhs_end]
    new = (*old[:lhs_begin], *taken, *old[lhs_end:])
    _require_same_count(new, old)
    return data.like(new)


@reshape_like.law("only the range changes")
def _(out: Tensor, data: Tensor, shape_like: Tensor, **bounds: int) -> Condition:
    sizes = list(data.shape)
    taken = range(bounds["rhs_begin"], bounds["rhs_end"])
    sizes[bounds["lhs_begin"] : bounds["lhs_end"]] = [shape_like.shape[axis] for axis in taken]
    return same_sizes(out.shape, sizes)


@reshape_like.reference
def _(data: Data, shape_like: Data, **bounds: int | None) -> Data:
    def axes(side: str, rank: int) -> slice:
        begin, end = bounds[f"{side}_begin"], bounds[f"{side}_end"]
        expect(all(abs(bound or 0) <= rank for bound in (begin, end)), "a bound is out of range")
        chosen = range(rank)[begin:end]
        expect(chosen.start <= chosen.stop, "a range is reversed")
        return slice(begin, end)

    shape = list(data.shape)
    shape[axes("lhs", data.ndim)] = shape_like.shape[axes("rhs", shape_like.ndim)]
    return data.reshape(shape)


NewAxes = Annotated[int, Enumerated(lambda site: range(site.bound + 1), "<= {bound} new axes")]


@operator
def expand_dims(data: AnyTensor, *, axis: NewAxis, num_newaxis: NewAxes = 1) -> Tensor:
    """Inserts `num_newaxis` axes of size 1, the first of them at `axis`."""
    message = "num_newaxis must be from 0 to {most}, not {count}"
    require(0 <= num_newaxis <= MAX_RANK, message, most=MAX_RANK, count=num_newaxis)
    return data.like([*data.shape[:axis], *[1] * num_newaxis, *data.shape[axis:]])


@expand_dims.law("squeeze undoes it")
def _(out: Tensor, data: Tensor, *, axis: int, num_newaxis: int) -> Condition:
    return same_sizes(squeeze(out, axis=range(axis, axis + num_newaxis)).shape, data.shape)


@expand_dims.reference
def _(data: Data, *, axis: int, num_newaxis: int) -> Data:
    expect(0 <= num_newaxis <= 64, "not a number of axes")
    first = normalize_axis_index(axis, data.ndim + 1)
    return np.expand_dims(data, tuple(range(first, first + num_newaxis)))


@operator
def squeeze(data: AnyTensor, *, axis: AxisSet | None = None) -> Tensor:
    """Removes the listed axes, each of size 1, or with null all the axes of size 1."""
    if axis is None:
        return data.like([size for size in data.shape if not decide(size == 1)])
    for position in axis:
        size = data.shape[position]
        require(size == 1, "axis {axis} must have size 1, not {size}", axis=position, size=size)
    return data.like([size for position, size in enumerate(data.shape) if position not in axis])


@squeeze.law("only ones go")
def _(out: Tensor, data: Tensor, *, axis: Sequence[int] | None) -> Iterator[Condition]:
    kept = Size(0)
    for position, size in enumerate(data.shape):
        goes = size == 1 if axis is None else Condition(position in axis)
        is_next = any_of((kept == x) & (size == other) for x, other in enumerate(out.shape))
        yield (goes & (size == 1)) | (~goes & is_next)
        kept += select(goes, 0, 1)
    yield kept == out.rank


@squeeze.reference
def _(data: Data, *, axis: list[int] | None) -> Data:
    if axis is None:
        return data.squeeze()
    return data.squeeze(tuple({normalize_axis_index(position, data.ndim) for position in axis}))


for _operator in (reshape, contrib_reverse_reshape, reshape_like, expand_dims, squeeze):
    _operator.compute(copy_in_order)
    _operator.law("element count kept")(count_is_kept)
