"""What the rules and computes of the gathers and scatters have in common."""

from collections.abc import Callable, Sequence
from typing import Annotated

from ...codegen import Array, Computed, checked_index, compute, loops, when
from ...shapes import (
    INTEGER,
    Condition,
    Size,
    Sizes,
    along,
    any_of,
    marks,
    per_axis,
    require,
    select,
)
from .. import Input, Tensor

Tuples = Annotated[Tensor, Input(INTEGER, min_rank=1, positions=True)]


def is_empty(shape: Sizes) -> Condition:
    return any_of(size == 0 for size in shape)


def check_if_unread(out: Array, shape: Sizes, read: Callable[[Sizes], object]) -> None:
    """An empty output needs no index, but refuses a bad one: `read` each, for its guard."""
    with when(is_empty(out.shape)), loops(shape) as at:
        read(at)


def require_same_rank(left: Sizes, right: Sizes) -> None:
    def check(*sizes: Size | None) -> None:
        message = "the shapes {left} and {right} must have the same rank"
        require(all(size is not None for size in sizes), message, left=left, right=right)

    per_axis(check, left, right, fill=None)


def require_off_axis(
    data: Tensor, shape: Sizes, axis: int, fits: Callable[[Size, Size], Condition], message: str
) -> None:
    """Requires the rank of `data`, and `fits(size, the size of data)` on every axis but one."""

    def check(size: Size, own: Size, is_axis: Condition) -> None:
        require(is_axis | fits(size, own), message, shape=shape, data=data.shape)

    require_same_rank(shape, data.shape)
    per_axis(check, shape, data.shape, marks(data.shape, axis))


def redirected(data: Array, indices: Array, axis: int, at: Sizes, negatives: bool = True) -> Sizes:
    """Returns the position `at`, with `indices[at]` for its coordinate on one axis of `data`."""

    def on_axis(size: Size, is_axis: Condition, own: Size) -> Size:
        return select(is_axis, checked_index(indices[at], size, at, negatives, is_axis), own)

    return along(data.shape, on_axis, marks(data.shape, axis), at)


def index_tuple(indices: Array, axis: int, sizes: Sequence[Size], at: Sizes) -> list[Size]:
    """Returns the indices along one axis of `indices`, at the position `at` on the others."""
    places = [(*at[:axis], Size(entry), *at[axis:]) for entry in range(len(sizes))]
    return [checked_index(indices[x], size, x) for x, size in zip(places, sizes, strict=True)]


def gather_tuples(out: Array, data: Array, indices: Array, axis: int, batch: int = 0) -> Computed:
    """Returns the slab of `data` that each tuple of indices selects, past `batch` shared axes."""
    depth = indices.rank - 1
    indexed = data.shape[batch : data.rank - (out.rank - depth)]

    def locate(at: Sizes) -> list[Size]:
        return index_tuple(indices, axis, indexed, at[:depth])

    if indexed:
        check_if_unread(out, out.shape[:depth], locate)
    return compute(out.shape, lambda at: data[*at[:batch], *locate(at), *at[depth:]])
