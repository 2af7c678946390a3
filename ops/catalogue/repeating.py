"""Operators that repeat or reorder elements."""

from typing import Annotated

import numpy as np

from ...codegen import Array, Computed, compute
from ...shapes import Condition, Size, Sizes, along, per_axis
from .. import Data, Integers, Tensor, operator
from .refusing import expect


@operator
def tile(data: Tensor, *, reps: Annotated[Sizes, Integers(low=1)]) -> Tensor:
    """Repeats the whole tensor `reps[i]` times along axis i.

    The shorter of the shape and `reps` is padded with 1s on the left. Unlike NumPy, 0 is invalid.
    """
    return data.like(per_axis(lambda size, times: size * times, data.shape, reps))


@tile.compute
def _(out: Array, data: Array) -> Computed:
    return compute(out.shape, lambda at: data[along(data.shape, lambda size, i: i % size, at)])


@tile.law("whole copies")
def _(out: Tensor, data: Tensor, *, reps: Sizes) -> tuple[Condition, ...]:
    def holds_copies(tiled: Size, size: Size, times: Size) -> Condition:
        is_exact = (tiled % size == 0) & (tiled // size == times)
        return ((size == 0) & (tiled == 0)) | ((size > 0) & is_exact)

    return per_axis(holds_copies, out.shape, data.shape, reps)


@tile.reference
def _(data: Data, *, reps: list[int]) -> Data:
    expect(all(times >= 1 for times in reps), "reps must be positive")
    return np.tile(data, reps)
