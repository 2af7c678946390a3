"""Operators that find positions: of elements that are not zero, of distinct values, of indices."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from ...codegen import (
    Array,
    Local,
    Value,
    checked_index,
    confined,
    guard,
    limit,
    loop,
    loops,
    otherwise,
    reduce_sum,
    scratch,
    when,
)
from ...shapes import INTEGER, Condition, Sizes, all_of, product, same_sizes, unknown
from .. import Data, Input, Tensor, operator
from .dtypes import ANY, AnyTensor
from .indexing import is_empty
from .laws import shape_is_kept
from .refusing import expect
from .sorting import sorted_positions

_INT32_MAX = 2**31 - 1


def _limit_to_int32(shape: Sizes) -> None:
    fits = is_empty(shape) | all_of(size <= _INT32_MAX for size in shape)
    limit(fits, "the shape {shape} is too large for int32 positions", shape=shape)


@operator
def argwhere(condition: AnyTensor) -> Tensor:
    """The int32 coordinates of each element that is not zero, a row each, in row-major order.

    NaN is not zero, and -0.0 is. The number of rows depends on the values.

    Differs from TVM: it works at any rank, and refuses an axis too long for int32.
    """
    if condition.values is None:
        return Tensor([unknown("nonzero", 0, product(condition.shape)), condition.rank], "int32")
    return Tensor([int(np.count_nonzero(condition.values)), condition.rank], "int32")


@argwhere.sizing
def _(condition: Array) -> Value:
    _limit_to_int32(condition.shape)
    return reduce_sum(condition.shape, lambda at: (condition[at] != 0).cast("int64"))


@argwhere.compute
def _(out: Array, condition: Array) -> None:
    found = Local(0)
    with loops(condition.shape) as at, when(condition[at]):
        row = confined(found.value, out.shape[0])
        for axis, coordinate in enumerate(at):
            out[row, axis] = coordinate
        found.value += 1


@argwhere.law("at most a row an element")
def _(out: Tensor, condition: Tensor) -> Condition:
    rows, columns = out.shape
    return (rows >= 0) & (rows <= product(condition.shape)) & (columns == condition.rank)


@argwhere.reference
def _(condition: Data) -> Data:
    return np.argwhere(condition).astype(np.int32)


@operator
def unique(
    data: Annotated[Tensor, Input(ANY, rank=1)], *, sorted: bool = True, return_counts: bool = False
) -> list[Tensor]:
    """The distinct values: ascending if `sorted`, else in order of first appearance.

    The outputs are the values; where each first appears; for each element, the position of its
    value in the first output; the number of values, as `[1]`; and with `return_counts`, how often
    each occurs. All but the first are int32, and all but the fourth have the shape of `data`.

    Differs from TVM: the entries past the last value are zero. Every NaN is distinct, and sorts
    last; -0.0 equals 0.0. An input too long for int32 is refused.
    """
    positions = Tensor(data.shape, "int32")
    counts = [positions] if return_counts else []
    return [data.like(data.shape), positions, positions, Tensor([1], "int32"), *counts]


def _first_appearances(data: Array, order: Array) -> Array:
    """Returns the first position of each element's value. A stable sort puts that at the front."""
    (size,) = data.shape
    firsts, first = scratch([size], "int32"), Local(np.int32(0))
    with loop(size) as step:
        position = confined(order[step], size)
        with when(data[position] != data[confined(first.value, size)]):
            first.value = position
        firsts[position] = first.value
    return firsts


@unique.compute
def _(out: list[Array], data: Array, *, sorted: bool) -> None:
    (size,), (values, appearances, inverse, distinct, *counts) = data.shape, out
    _limit_to_int32(data.shape)
    for output in out:
        output.fill(lambda _: 0)
    order = sorted_positions(data)
    firsts = _first_appearances(data, order)
    with loop(size) as step:
        position = confined(order[step], size) if sorted else step
        with when(firsts[position] == position):
            new = confined(distinct[0], size)
            values[new], appearances[new], inverse[position] = data[position], position, new
            distinct[0] += 1
        with otherwise():
            inverse[position] = inverse[confined(firsts[position], size)]
        for count in counts:
            count[confined(inverse[position], size)] += 1


@unique.law("room for every element")
def _(out: list[Tensor], data: Tensor, *, return_counts: bool) -> Iterator[Condition]:
    yield Condition(len(out) == 4 + return_counts)
    for position, output in enumerate(out):
        yield same_sizes(output.shape, [1] if position == 3 else data.shape)


@unique.reference
def _(data: Data, *, sorted: bool, return_counts: bool) -> list[Data]:
    expect(data.ndim == 1, "not a vector")
    _, firsts, inverse, counts = np.unique(data, True, True, True, equal_nan=False)
    order = np.arange(len(firsts)) if sorted else np.argsort(firsts)
    padding = (0, len(data) - len(order))
    positions = [np.pad(firsts[order], padding), np.argsort(order)[inverse], np.array([len(order)])]
    positions += [np.pad(counts[order], padding)] * return_counts
    return [np.pad(data[firsts[order]], padding), *(array.astype(np.int32) for array in positions)]


@operator
def invert_permutation(data: Annotated[Tensor, Input(INTEGER, rank=1, positions=True)]) -> Tensor:
    """The permutation that undoes `data`: `out[data[i]] = i`.

    Differs from TVM: anything but a permutation of `0` to `n - 1` is refused.
    """
    return data.like(data.shape)


@invert_permutation.compute
def _(out: Array, data: Array) -> None:
    seen = scratch(data.shape, "bool")
    seen.fill(lambda _: False)
    with loops(data.shape) as at:
        target = checked_index(data[at], data.shape[0], at, negatives=False)
        message = "the index {index} at position {at} must not repeat an earlier one"
        guard(~seen[target], message, index=data[at], at=at)
        seen[target], out[target] = True, at[0]


invert_permutation.law("shape kept")(shape_is_kept)


@invert_permutation.values
def _(generator: np.random.Generator, data: Data) -> list[Data]:
    return [generator.permutation(data.size).astype(data.dtype).reshape(data.shape)]


@invert_permutation.reference
def _(data: Data) -> Data:
    expect(data.ndim == 1 and sorted(data.tolist()) == list(range(len(data))), "no permutation")
    return np.argsort(data).astype(data.dtype)
