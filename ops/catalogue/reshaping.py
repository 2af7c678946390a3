"""Operators that keep the elements in row-major order."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Annotated

import numpy as np

from ...codegen import Array
from ...shapes import Condition, Size, Sizes, product, require
from .. import Data, Integers, Tensor, operator
from .refusing import expect

COPY, INFER, COPY_REST, MERGE, SPLIT = 0, -1, -2, -3, -4
Codes = Annotated[Sequence[Size | int], Integers(low=1, codes=range(COPY, SPLIT - 1, -1))]


def reshaped(shape: Sizes, newshape: Sequence[Size | int], allowzero: bool = False) -> Sizes:
    """Read reshape codes against a shape. A code is a plain int, and a literal is a `Size`."""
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
            advance = {COPY: 1, MERGE: 2, COPY_REST: max(len(shape) - cursor, 0)}[entry]
            result += [product(tie(advance))] if entry == MERGE else tie(advance)
        cursor += advance

    inferred = sum(size is None for size in result)
    require(inferred <= 1, "newshape {new} must have at most one free -1", new=newshape)
    sizes = [size for size in result if size is not None]
    if not inferred:
        message = "the output {new} must have as many elements as the input {old}"
        require(product(sizes) == product(shape), message, new=sizes, old=shape)
        return tuple(sizes)
    # Tied sizes are left out on both sides, so that -1 is well defined for an empty tensor too.
    free = product(size for axis, size in enumerate(shape) if axis not in tied)
    given = product(literals)
    require(given != 0, "newshape {new} must not have both -1 and a literal 0", new=newshape)
    message = "for -1, {given} must divide the {free} elements that are left"
    require(free % given == 0, message, given=given, free=free)
    return tuple(free // given if size is None else size for size in result)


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
    out.flat.assign(data.flat)


def count_is_kept(out: Tensor, data: Tensor, *_: Tensor) -> Condition:
    return product(out.shape) == product(data.shape)


@operator
def reshape(data: Tensor, *, newshape: Codes, allowzero: bool = False) -> Tensor:
    """Gives the elements a new shape, read from `newshape` with a cursor on the input's axes.

    A positive entry is a size. 0 copies the size at the cursor (with `allowzero` it is a literal
    0), -1 is inferred, -2 copies all the remaining sizes, -3 merges two, and `-4, a, b` splits one.
    Sizes that a code read are left out when -1 is inferred, so it works on empty tensors too.

    Differs from TVM: the division for -1 must be exact, even for an empty tensor.
    """
    return data.like(reshaped(data.shape, newshape, allowzero))


reshape.compute(copy_in_order)
reshape.law("element count kept")(count_is_kept)


@reshape.law("leading entries kept")
def _(out: Tensor, data: Tensor, *, newshape: Codes, allowzero: bool) -> Iterator[Condition]:
    for axis, entry in enumerate(newshape):
        if isinstance(entry, Size) or entry == COPY:
            is_copy = not isinstance(entry, Size) and not allowzero
            yield out.shape[axis] == (data.shape[axis] if is_copy else entry)
        elif entry != INFER:
            return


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
            expect(all(each > 0 or each == -1 for each in pair), "bad entry after -4")
            shape += np.empty(left.pop(0), bool).reshape(pair).shape
    if -1 in shape:
        expect(shape.count(-1) == 1, "more than one -1")
        shape[shape.index(-1)], remainder = divmod(free * prod(left), given)
        expect(remainder == 0, "-1 is not whole")
    return data.reshape(shape)
