"""Operators that put the same elements in another order."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...codegen import Array, Computed, Value, as_index, compute
from ...shapes import (
    INTEGER,
    Condition,
    Size,
    Sizes,
    clamp,
    marks,
    per_axis,
    require,
    same_sizes,
    select,
)
from .. import Axes, Axis, Data, Input, Operator, Tensor, operator, run
from .dtypes import AnyTensor
from .laws import Conditions, has_shape, shape_is_kept
from .refusing import expect

Positions = Annotated[Tensor, Input(INTEGER, rank=1, positions=True)]


@operator
def transpose(data: AnyTensor, *, axes: Axes | None = None) -> Tensor:
    """Axis i of the output is axis `axes[i]` of the input. Null reverses the axes."""
    if axes is None:
        return data.like(data.shape[::-1])
    message = "{axes} must name each of the {rank} axes"
    require(len(axes) == data.rank, message, axes=axes, rank=data.rank)
    return data.like([data.shape[axis] for axis in axes])


@transpose.compute
def permuted(out: Array, data: Array, *, axes: Sequence[int] | None) -> Computed:
    order = range(data.rank)[::-1] if axes is None else axes
    return compute(out.shape, lambda at: data[[at[order.index(x)] for x in range(data.rank)]])


@transpose.law("sizes follow their axes")
def sizes_follow(out: Tensor, data: Tensor, *, axes: Sequence[int] | None) -> Iterator[Condition]:
    yield Condition(out.rank == data.rank)
    for position, size in enumerate(out.shape):
        yield size == data.shape[-1 - position if axes is None else axes[position]]


def _inverse(axes: Sequence[int] | None) -> list[int] | None:
    return None if axes is None else sorted(range(len(axes)), key=lambda x: axes[x] % len(axes))


@transpose.law("the inverse undoes it")
def _(out: Tensor, data: Tensor, *, axes: Sequence[int] | None) -> Condition:
    return same_sizes(transpose(out, axes=_inverse(axes)).shape, data.shape)


@transpose.value_law("the inverse undoes it, on values")
def _(data: Data, *, axes: list[int] | None) -> tuple[Data, Data]:
    return run(transpose, run(transpose, data, axes=axes), axes=_inverse(axes)), data


@transpose.reference
def _(data: Data, *, axes: list[int] | None) -> Data:
    return data.transpose(None if axes is None else normalize_axis_tuple(axes, data.ndim))


def reverses(declared: Operator) -> Operator:
    """Completes an operator that reverses its `axis`, be that one or a list."""

    @declared.compute
    def _(out: Array, data: Array, *, axis: int | Sequence[int]) -> Computed:
        def mirrored(is_chosen: Condition, size: Size, index: Size) -> Size:
            return select(is_chosen, size - 1 - index, index)

        chosen = marks(data.shape, axis)
        return compute(out.shape, lambda at: data[per_axis(mirrored, chosen, data.shape, at)])

    @declared.law("twice is the identity")
    def _(out: Tensor, data: Tensor, *, axis: int | Sequence[int]) -> Conditions:
        return has_shape(declared(out, axis=axis), data.shape)

    @declared.value_law("twice is the identity, on values")
    def _(data: Data, **attrs: Any) -> tuple[Data, Data]:
        return run(declared, run(declared, data, **attrs), **attrs), data

    declared.law("shape kept")(shape_is_kept)
    declared.reference(lambda data, *, axis: np.flip(data, axis))
    return declared


@reverses
@operator
def reverse(data: AnyTensor, *, axis: Axis) -> Tensor:
    """Reverses the order of the elements along an axis."""
    return data.like(data.shape)


@operator
def reverse_sequence(
    data: AnyTensor, seq_lengths: Positions, *, seq_axis: Axis = 1, batch_axis: Axis = 0
) -> Tensor:
    """For each batch entry b, reverses the first `seq_lengths[b]` elements along `seq_axis`.

    A length is clamped to the size of that axis.

    Differs from TVM: the two axes must differ.
    """
    message = "seq_axis and batch_axis must differ, but both are {axis}"
    require(seq_axis != batch_axis, message, axis=seq_axis)
    wanted = [data.shape[batch_axis]]
    message = "seq_lengths must have the shape {wanted}, not {shape}"
    require(same_sizes(seq_lengths.shape, wanted), message, wanted=wanted, shape=seq_lengths.shape)
    return data.like(data.shape)


@reverse_sequence.compute
def _(out: Array, data: Array, seq_lengths: Array, *, seq_axis: int, batch_axis: int) -> Computed:
    def element(at: Sizes) -> Value:
        length = clamp(as_index(seq_lengths[at[batch_axis]]), 0, data.shape[seq_axis])
        source = select(at[seq_axis] < length, length - 1 - at[seq_axis], at[seq_axis])
        return data[*at[:seq_axis], source, *at[seq_axis + 1 :]]

    return compute(out.shape, element)


reverse_sequence.law("shape kept")(shape_is_kept)


@reverse_sequence.law("one length a batch entry")
def _(out: Tensor, data: Tensor, seq_lengths: Tensor, *, batch_axis: int) -> Conditions:
    return has_shape(seq_lengths, (out.shape[batch_axis],))


@reverse_sequence.reference
def _(data: Data, seq_lengths: Data, *, seq_axis: int, batch_axis: int) -> Data:
    out = data.copy()
    batches = np.moveaxis(out, (batch_axis, seq_axis), (0, 1))
    expect(seq_lengths.shape == batches.shape[:1], "not one length a batch entry")
    for sequence, length in zip(batches, seq_lengths.tolist(), strict=True):
        head = sequence[: max(length, 0)]
        head[...] = head[::-1].copy()
    return out
