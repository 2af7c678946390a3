"""Operators that replace the elements in a region: after a length, or around a diagonal."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from ...codegen import Array, Computed, Value, as_index, compute, where
from ...shapes import (
    INTEGER,
    Condition,
    Size,
    Sizes,
    clamp,
    every,
    implies,
    maximum,
    minimum,
    require,
    require_same_shape,
    same_sizes,
    select,
)
from .. import Data, Enumerated, Input, Integer, Tensor, operator
from .converting import converted
from .dtypes import ANY, NUMERIC
from .laws import shape_is_kept
from .refusing import expect

Matrices = Annotated[Tensor, Input(ANY, min_rank=2)]
Offset = Annotated[Size | int, Integer()]


@operator
def sequence_mask(
    data: Matrices,
    valid_length: Annotated[Tensor, Input(NUMERIC, rank=1, positions=True)],
    *,
    mask_value: float = 0.0,
    axis: Annotated[int, Enumerated(lambda _: (0, 1))] = 0,
) -> Tensor:
    """Replaces the elements of batch entry b by `mask_value`, from time `valid_length[b]` on.

    `axis`, the time axis, is 0 or 1, and the other of the two is the batch axis.
    """
    require(axis in (0, 1), "axis must be 0 or 1, not {axis}", axis=axis)
    require_same_shape(valid_length.shape, (data.shape[1 - axis],))
    return data.like(data.shape)


@sequence_mask.compute
def _(out: Array, data: Array, valid_length: Array, *, mask_value: Value, axis: int) -> Computed:
    def element(at: Sizes) -> Value:
        is_over = valid_length[at[1 - axis]] <= at[axis]
        return where(is_over, mask_value.cast(data.dtype), data[at])

    return compute(out.shape, element)


@sequence_mask.law("one length a batch entry")
def _(out: Tensor, data: Tensor, valid_length: Tensor, *, axis: int) -> Condition:
    return same_sizes(valid_length.shape, [out.shape[0 if axis else 1]])


@sequence_mask.reference
def _(data: Data, valid_length: Data, *, mask_value: float, axis: int) -> Data:
    expect(axis in (0, 1), "no time axis")
    out = data.copy()
    steps = np.moveaxis(out, (axis, 1 - axis), (0, 1))
    expect(valid_length.shape == steps.shape[1:2], "not one length a batch entry")
    if out.size:
        is_over = np.arange(len(steps))[:, None] >= valid_length
        steps[is_over] = converted(np.array(mask_value, np.float64), data.dtype)
    return out


@operator
def trilu(
    data: Matrices,
    k: Annotated[Tensor, Input(INTEGER, rank=0, positions=True)],
    *,
    upper: bool = True,
) -> Tensor:
    """In each matrix, keeps diagonal `k` and those above it (or below it), and zeroes the rest."""
    return data.like(data.shape)


@trilu.compute
def _(out: Array, data: Array, k: Array, *, upper: bool) -> Computed:
    edge = as_index(k[()])

    def element(at: Sizes) -> Value:
        diagonal = at[-1] - at[-2]
        return where(diagonal >= edge if upper else diagonal <= edge, data[at], 0)

    return compute(out.shape, element)


@trilu.reference
def _(data: Data, k: Data, *, upper: bool) -> Data:
    expect(data.ndim >= 2 and k.ndim == 0, "not matrices and a scalar")
    edge = min(max(int(k), -data.size), data.size)
    return (np.triu if upper else np.tril)(data, edge) if data.size else data


@operator
def matrix_set_diag(
    data: Matrices,
    diagonal: Annotated[Tensor, Input(like="data", min_rank=1)],
    *,
    k1: Offset = 0,
    k2: Offset = 0,
    super_diag_right_align: bool = True,
    sub_diag_right_align: bool = False,
) -> Tensor:
    """Replaces the diagonals `k1` to `k2` of each matrix.

    `diagonal` has a row for each, from `k2` down, as long as the longest; it has no such axis if
    `k1 == k2`. A shorter diagonal takes the right or the left end of its row, as the flags say.
    """
    *batch, rows, columns = data.shape
    message = "the diagonals {k1} to {k2} must be in order, above -{rows} and below {columns}"
    is_band = (-rows < k1) & (Size(k1) <= k2) & (columns > k2)
    require(is_band, message, k1=k1, k2=k2, rows=rows, columns=columns)
    is_single = diagonal.rank < data.rank
    message = "diagonal must have rank {rank} if k1 == k2, else one more, but it has rank {given}"
    require((Size(k1) == k2) == is_single, message, rank=data.rank - 1, given=diagonal.rank)
    longest = minimum(rows + minimum(k2, 0), columns - maximum(k1, 0))
    require_same_shape(diagonal.shape, (*batch, *[Size(k2) - k1 + 1] * (not is_single), longest))
    return data.like(data.shape)


@matrix_set_diag.compute
def _(
    out: Array,
    data: Array,
    diagonal: Array,
    *,
    k1: Size,
    k2: Size,
    super_diag_right_align: bool,
    sub_diag_right_align: bool,
) -> Computed:
    def element(at: Sizes) -> Value:
        *batch, i, j = at
        k, row = j - i, [k2 - (j - i)] * (diagonal.rank == data.rank)
        # An element is so many from the start of its diagonal, and so many from its end.
        left = minimum(i, j)
        right = diagonal.shape[-1] - minimum(data.shape[-2] - i, data.shape[-1] - j)
        above = right if super_diag_right_align else left
        below = right if sub_diag_right_align else left
        band = diagonal[*batch, *row, select(k >= 0, above, below)]
        return where((k1 <= k) & (k <= k2), band, data[at])

    return compute(out.shape, element)


@matrix_set_diag.law("the band fits exactly")
def _(out: Tensor, data: Tensor, diagonal: Tensor, *, k1: Size, k2: Size) -> Iterator[Condition]:
    *batch, rows, columns = out.shape
    count = diagonal.shape[-2] if diagonal.rank == out.rank else Size(1)
    yield same_sizes(diagonal.shape[: len(batch)], batch) & (k1 + count - 1 == k2)
    yield (count >= 1) & (k1 + rows >= 1) & (k2 + 1 <= columns)
    nearest, step = clamp(0, k1, k2), every("step")
    is_inside = (step + maximum(-nearest, 0) < rows) & (step + maximum(nearest, 0) < columns)
    yield implies(step >= -1, (step < diagonal.shape[-1]) == is_inside)


@matrix_set_diag.reference
def _(
    data: Data,
    diagonal: Data,
    *,
    k1: int,
    k2: int,
    super_diag_right_align: bool,
    sub_diag_right_align: bool,
) -> Data:
    *batch, rows, columns = data.shape
    expect(-rows < k1 <= k2 < columns, "not a band")
    longest = data.diagonal(sorted([k1, 0, k2])[1], -2, -1).shape[-1]
    band = diagonal[..., None, :] if k1 == k2 else diagonal
    expect(band.shape == (*batch, k2 - k1 + 1, longest), "not the shape of the band")
    out = data.copy()
    for k in range(k1, k2 + 1) if data.size else ():
        i, j = np.nonzero(np.eye(rows, columns, k))
        is_right = super_diag_right_align if k >= 0 else sub_diag_right_align
        out[..., i, j] = band[..., k2 - k, slice(-len(i), None) if is_right else slice(len(i))]
    return out


for _operator in (sequence_mask, trilu, matrix_set_diag):
    _operator.law("shape kept")(shape_is_kept)
