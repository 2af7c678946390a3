"""Operators that read a tensor at the positions that another one holds."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...codegen import (
    Array,
    Computed,
    Value,
    as_index,
    checked_index,
    compute,
    loops,
    when,
    wrapped_index,
)
from ...shapes import (
    Condition,
    Size,
    Sizes,
    any_of,
    clamp,
    implies,
    product,
    require,
    require_same_shape,
    same_sizes,
)
from .. import Axis, Data, Enumerated, Indices, Site, Tensor, operator
from .refusing import expect, expect_within

Mode = Literal["clip", "wrap", "fast"]


def is_empty(shape: Sizes) -> Condition:
    return any_of(size == 0 for size in shape)


def check_if_unread(out: Array, shape: Sizes, read: Callable[[Sizes], object]) -> None:
    """An empty output needs no index, but refuses a bad one: `read` each, for its guard."""
    with when(is_empty(out.shape)), loops(shape) as at:
        read(at)


def _batch_depths(site: Site) -> Sequence[int]:
    axis, rank = site.attrs["axis"], site.rank("indices")
    if axis is None:
        return [0]
    depths = range(min(axis % max(site.rank(), 1), rank) + 1)
    return [*depths, *(depth - rank for depth in depths if depth < rank)]


@operator
def take(
    data: Tensor,
    indices: Indices,
    *,
    axis: Axis | None = None,
    batch_dims: Annotated[int, Enumerated(_batch_depths)] = 0,
    mode: Mode = "clip",
) -> Tensor:
    """Replaces an axis of `data` by the axes of `indices`, which say what to read on it.

    A null `axis` flattens `data`. The first `batch_dims` axes of both tensors are shared. Mode
    "clip" clamps an index, so a negative one is 0; "wrap" takes its remainder; "fast" refuses one
    outside `[-n, n)`.

    Differs from TVM: "fast" checks its indices; a null `axis` needs `batch_dims` 0; nothing can be
    taken from an empty axis.
    """
    shape = data.shape
    if axis is None:
        require(
            batch_dims == 0, "with no axis, batch_dims must be 0, not {given}", given=batch_dims
        )
        shape, axis = (product(shape),), 0
    depth = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    message = "batch_dims, {given}, must not reach past the axis or the rank of indices"
    require(0 <= depth <= min(axis, indices.rank), message, given=batch_dims)
    require_same_shape(shape[:depth], indices.shape[:depth])
    message = "the axis is empty, so indices must be too, not {shape}"
    require((shape[axis] > 0) | is_empty(indices.shape), message, shape=indices.shape)
    return data.like([*shape[:axis], *indices.shape[depth:], *shape[axis + 1 :]])


@take.compute
def _(out: Array, data: Array, indices: Array, *, axis: int | None, mode: Mode) -> Computed:
    source, first = (data.flat, 0) if axis is None else (data, axis)
    size, last = source.shape[first], out.rank - (source.rank - first - 1)

    def position(at: Sizes) -> Size:
        if mode == "clip":
            return clamp(as_index(indices[at]), 0, size - 1)
        if mode == "wrap":
            return wrapped_index(indices[at], size)
        return checked_index(indices[at], size, at)

    def element(at: Sizes) -> Value:
        batch = at[: indices.rank - (last - first)]
        return source[*at[:first], position((*batch, *at[first:last])), *at[last:]]

    if mode == "fast":
        check_if_unread(out, indices.shape, position)
    return compute(out.shape, element)


@take.law("indices replace the axis")
def _(
    out: Tensor, data: Tensor, indices: Tensor, *, axis: int | None, batch_dims: int
) -> Iterator[Condition]:
    batch, taken = indices.shape[:batch_dims], indices.shape[batch_dims:]
    size = product(data.shape) if axis is None else data.shape[axis]
    yield implies(size == 0, product(indices.shape) == 0)
    if axis is None:
        yield same_sizes(out.shape, indices.shape)
    else:
        end = axis + len(taken)
        yield same_sizes(out.shape[: len(batch)], batch) & same_sizes(out.shape[axis:end], taken)
        yield same_sizes([*out.shape[:axis], size, *out.shape[end:]], data.shape)


@take.reference
def _(data: Data, indices: Data, *, axis: int | None, batch_dims: int, mode: Mode) -> Data:
    if axis is None:
        expect(batch_dims == 0, "batches with no axis")
        data, axis = data.ravel(), 0
    axis = normalize_axis_index(axis, data.ndim)
    batch, size = indices.shape[:batch_dims], data.shape[axis]
    expect(abs(batch_dims) <= indices.ndim and len(batch) <= axis, "too many batch axes")
    expect(data.shape[: len(batch)] == batch, "other batch sizes")
    exact = indices.astype(object)
    if mode != "fast":
        expect(size > 0 or indices.size == 0, "an empty axis")
        exact = np.clip(exact, 0, size - 1) if mode == "clip" else exact % size
    positions = expect_within(exact, -size, size)
    shape = data.shape[:axis] + indices.shape[len(batch) :] + data.shape[axis + 1 :]
    out = np.empty(shape, data.dtype)
    for at in np.ndindex(batch):
        out[at] = np.take(data[at], positions[at], axis - len(batch))
    return out
