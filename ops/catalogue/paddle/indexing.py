"""Paddle's operators that read or count at the positions that a tensor holds."""

from typing import Annotated

import numpy as np

from ....codegen import (
    Array,
    Computed,
    Local,
    Value,
    arithmetic,
    as_index,
    checked_index,
    compute,
    confined,
    guard,
    loop,
    loops,
    reduce,
    when,
)
from ....shapes import (
    Condition,
    Size,
    Sizes,
    decide_among,
    maximum,
    minimum,
    refuse,
    require,
    require_same_shape,
    same_sizes,
    unknown,
)
from ... import Data, Input, Integer, Tensor, operator
from ..gathering import gather_nd_reference, gather_reference
from ..indexing import gather_tuples, is_empty, redirected
from ..laws import holds_slabs, refusals, shapes_agree
from ..refusing import expect, expect_within
from .dtypes import INTEGER, NUMERIC, Elements


@operator("paddle.index_sample")
def index_sample(
    x: Annotated[Tensor, Input(NUMERIC, rank=2)],
    index: Annotated[Tensor, Input(INTEGER, rank=2, positions=True)],
) -> Tensor:
    """`out[b, k] = x[b, index[b, k]]`. An index outside `[0, n)` is refused.

    Differs from Paddle: the numbers of rows are compared as soon as they are known.
    """
    rows, given = x.shape[0], index.shape[0]
    message = "index must have {rows} rows as x does, not {given}"
    require(given == rows, message, rows=rows, given=given)
    return x.like(index.shape, lod=index.lod)


@index_sample.compute
def _(out: Array, x: Array, index: Array) -> Computed:
    return compute(out.shape, lambda at: x[redirected(x, index, 1, at, negatives=False)])


@index_sample.law("an element for each index")
def _(out: Tensor, x: Tensor, index: Tensor) -> Condition:
    return same_sizes(out.shape, index.shape) & (out.shape[0] == x.shape[0])


@index_sample.reference
def _(x: Data, index: Data) -> Data:
    expect(x.ndim == 2 and (index >= 0).all(), "no matrix, or a negative index")
    return gather_reference(x, index, axis=1)


@operator("paddle.gather_nd")
def gather_nd(
    x: Elements, index: Annotated[Tensor, Input(INTEGER, min_rank=1, positions=True)]
) -> Tensor:
    """Reads the slabs of `x` at the tuples that run along the *last* axis of `index`.

    An empty tuple selects all of `x`, and a negative index counts from the end.

    Differs from Paddle: the length of a tuple sets the output's rank, so it must be known.
    """
    length = decide_among(index.shape[-1], range(x.rank + 1), "the length of a tuple of indices")
    return x.like([*index.shape[:-1], *x.shape[length:]], lod=x.lod)


@gather_nd.compute
def _(out: Array, x: Array, index: Array) -> Computed:
    return gather_tuples(out, x, index, index.rank - 1)


@gather_nd.law("a slab for each tuple")
def _(out: Tensor, x: Tensor, index: Tensor) -> Condition:
    return holds_slabs(out, index.shape[:-1], x, index.shape[-1])


@gather_nd.reference
def _(x: Data, index: Data) -> Data:
    if index.shape[-1] == 0:
        return np.broadcast_to(x, index.shape[:-1] + x.shape)
    return gather_nd_reference(x, np.moveaxis(index, -1, 0), batch_dims=0, index_rank=None)


@operator("paddle.gather_tree")
def gather_tree(
    ids: Annotated[Tensor, Input(INTEGER, rank=3)],
    parents: Annotated[Tensor, Input(like="ids", rank=3, positions=True)],
) -> Tensor:
    """Rebuilds the sequences of a beam search, whose axes are time, batch and beam.

    Each beam is followed back from the last step, through `parents`. A parent that is reached must
    be a beam; the others are not looked at.
    """
    require_same_shape(ids.shape, parents.shape)
    return ids.like(ids.shape)


@gather_tree.compute
def _(out: Array, ids: Array, parents: Array) -> None:
    steps, batch, width = out.shape
    with when(~is_empty(out.shape)), loops([batch, width]) as (entry, last):
        beam = Local(last)
        with loop(steps) as back:
            time = steps - 1 - back
            at = (time, entry, confined(beam.value, width))
            out[time, entry, last] = ids[at]
            with when(time > 0):
                beam.value = checked_index(parents[at], width, at, negatives=False)


gather_tree.law("shapes agree")(shapes_agree)


@gather_tree.reference
def _(ids: Data, parents: Data) -> Data:
    expect(ids.ndim == 3 and ids.shape == parents.shape, "other shapes")
    if len(ids) <= 1 or ids.size == 0:
        return ids
    out, beams = ids.copy(), np.indices(ids.shape[1:])[1]
    for time in range(len(ids) - 1, 0, -1):
        beams = expect_within(np.take_along_axis(parents[time], beams, 1), 0, ids.shape[2])
        out[time - 1] = np.take_along_axis(ids[time - 1], beams, 1)
    return out


_NEGATIVE = "the value {value} at position {at} must be >= 0"


@operator("paddle.bincount", floats="summed")
def bincount(
    x: Annotated[Tensor, Input(INTEGER, rank=1, positions=True)],
    weights: Annotated[Tensor, Input(NUMERIC, rank=1)] | None = None,
    *,
    minlength: Annotated[Size, Integer(low=0)] = 0,  # type: ignore[assignment]
) -> Tensor:
    """How often each value from 0 to the largest occurs in `x`, or the sum of its `weights`.

    The length depends on the values, and is at least `minlength`. Counts are int64; float32 weights
    give float32, and any others float64.
    """
    dtype = "int64"
    if weights is not None:
        require_same_shape(x.shape, weights.shape)
        dtype = "float32" if weights.dtype == "float32" else "float64"
    if x.values is None:
        length = unknown("bins", maximum(minlength, minimum(x.shape[0], 1)))
    else:
        for position in np.flatnonzero(x.values < 0):
            refuse(_NEGATIVE, value=x.values[position], at=[position])
        length = maximum(minlength, int(x.values.max(initial=-1)) + 1)
    return Tensor([length], dtype, lod=x.lod)


@bincount.sizing
def _(x: Array, *_: Array, minlength: Size) -> Size:
    def checked(at: Sizes) -> Value:
        guard(x[at] >= 0, _NEGATIVE, value=x[at], at=at)
        return x[at].cast("int64")

    largest = reduce(arithmetic.maximum, -1, x.shape, checked)
    return maximum(as_index(largest.cast("uint64") + 1), minlength)  # int64 could wrap


@bincount.compute
def _(out: Array, x: Array, weights: Array | None = None) -> None:
    out.fill(lambda _: 0)
    with loops(x.shape) as at:
        out[confined(x[at], out.shape[0])] += 1 if weights is None else weights[at].cast(out.dtype)


@bincount.law("enough bins")
def _(out: Tensor, x: Tensor, *_: Tensor, minlength: Size) -> Condition:
    (length,) = out.shape
    return (length >= minlength) & ((length > 0) | (x.shape[0] == 0))


@bincount.value_law("known values are refused as the kernel refuses them")
def _(x: Data, *weights: Data, minlength: int) -> list[Data]:
    return refusals(bincount, [(x - 1, *weights)], minlength=minlength)


@bincount.values
def _(generator: np.random.Generator, x: Data, *weights: Data) -> list[Data]:
    return [generator.integers(generator.choice([1, 3, 9]), size=x.shape, dtype=x.dtype), *weights]


@bincount.reference
def _(x: Data, weights: Data | None = None, *, minlength: int) -> Data:
    expect(x.ndim == 1 and (weights is None or weights.shape == x.shape), "bad shapes")
    expect(minlength >= 0 and (x >= 0).all(), "a negative number")
    dtype = np.int64 if weights is None else np.float32 if weights.dtype == "f4" else np.float64
    out = np.zeros(max([minlength, *(value + 1 for value in x.tolist())]), dtype)
    np.add.at(out, x, 1 if weights is None else weights.astype(dtype))
    return out
