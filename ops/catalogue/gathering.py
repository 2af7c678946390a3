"""Operators that read a tensor at the positions that another one holds."""

from collections.abc import Iterator, Sequence
from functools import partial
from operator import eq
from typing import Annotated, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...codegen import Array, Computed, Value, as_index, checked_index, compute, wrapped_index
from ...codegen.expressions.arrays import unbroadcast
from ...shapes import (
    Condition,
    Size,
    Sizes,
    TensorType,
    broadcast,
    clamp,
    decide_among,
    implies,
    product,
    require,
    require_same_shape,
    same_sizes,
)
from .. import Axis, Data, Enumerated, Indices, Site, Tensor, infer, operator, run
from .dtypes import AnyTensor
from .indexing import Tuples, check_if_unread, gather_tuples, is_empty, redirected, require_off_axis
from .laws import has_shape, holds_off_axis, holds_slabs, stretches_only_ones
from .refusing import expect, expect_tuples, expect_within

Mode = Literal["clip", "wrap", "fast"]


def _batch_depths(site: Site) -> Sequence[int]:
    axis, rank = site.attrs["axis"], site.rank("indices")
    if axis is None:
        return [0]
    depths = range(min(axis % max(site.rank(), 1), rank) + 1)
    return [*depths, *(depth - rank for depth in depths if depth < rank)]


@operator
def take(
    data: AnyTensor,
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


@operator
def gather(data: AnyTensor, indices: Indices, *, axis: Axis) -> Tensor:
    """Reads `data` at each position of `indices`, with the index for its coordinate on `axis`.

    The two shapes must be equal on every other axis. A negative index counts from the end.

    Differs from TVM: an index outside `[-n, n)` is refused, and `indices` may be empty on `axis`.
    """
    message = "the indices {shape} must have the sizes of {data}, except on the axis"
    require_off_axis(data, indices.shape, axis, eq, message)
    return data.like(indices.shape)


@gather.compute
def _(out: Array, data: Array, indices: Array, *, axis: int) -> Computed:
    return compute(out.shape, lambda at: data[redirected(data, indices, axis, at)])


gather.law("an element for each index")(lambda out, _, indices: has_shape(out, indices.shape))


@gather.law("other axes kept")
def _(out: Tensor, data: Tensor, indices: Tensor, *, axis: int) -> tuple[Condition, ...]:
    return holds_off_axis(eq, out, data, axis)


@gather.reference
def gather_reference(data: Data, indices: Data, *, axis: int) -> Data:
    size = data.shape[normalize_axis_index(axis, data.ndim)]
    expect(data.ndim == indices.ndim, "other ranks")
    expect(
        np.array_equal(np.delete(data.shape, axis), np.delete(indices.shape, axis)), "other sizes"
    )
    positions = expect_within(indices, -size, size)
    if indices.size == 0:
        return np.empty(indices.shape, data.dtype)
    return np.take_along_axis(data, positions, axis)


def _shared_depths(site: Site) -> Sequence[int]:
    return range(min(site.rank("data"), site.rank("indices")))


@operator
def gather_nd(
    data: AnyTensor,
    indices: Tuples,
    *,
    batch_dims: Annotated[int, Enumerated(_shared_depths)] = 0,
    index_rank: Size | None = None,
) -> Tensor:
    """Reads the slabs of `data` at the tuples that run along the *first* axis of `indices`.

    The next `batch_dims` axes of `indices` are shared with `data`. A negative index counts from the
    end. The length of a tuple sets the output's rank: where it is a symbol, give `index_rank`.

    Differs from TVM: an index outside `[-n, n)` is refused.
    """
    length, points, left = indices.shape[0], indices.shape[1:], data.rank - batch_dims
    message = "batch_dims, {given}, must be >= 0 and below the ranks of both inputs"
    require(0 <= batch_dims <= len(points) and left >= 1, message, given=batch_dims)
    require_same_shape(points[:batch_dims], data.shape[:batch_dims])
    if index_rank is not None:
        message = "index_rank, {given}, must be the length of a tuple, {length}"
        require(index_rank == length, message, given=index_rank, length=length)
        length = index_rank if isinstance(index_rank.value, int) else length
    indexed = decide_among(length, range(1, left + 1), "the length of a tuple of indices")
    return data.like([*points, *data.shape[batch_dims + indexed :]])


@gather_nd.compute
def _(out: Array, data: Array, indices: Array, *, batch_dims: int) -> Computed:
    return gather_tuples(out, data, indices, 0, batch_dims)


@gather_nd.law("a slab for each tuple")
def _(out: Tensor, data: Tensor, indices: Tensor, *, batch_dims: int) -> Iterator[Condition]:
    yield holds_slabs(out, indices.shape[1:], data, batch_dims + indices.shape[0])
    yield same_sizes(out.shape[:batch_dims], data.shape[:batch_dims]) & (indices.shape[0] > 0)


@gather_nd.value_law("index_rank stands in for a symbolic length")
def _(data: Data, indices: Data, *, batch_dims: int) -> tuple[Data, Data]:
    tuples = TensorType(["length", *indices.shape[1:]], indices.dtype)
    (out,) = infer(gather_nd, data, tuples, batch_dims=batch_dims, index_rank=len(indices)).outputs
    ran = run(gather_nd, data, indices, batch_dims=batch_dims)
    return np.array(out.shape, np.int64), np.array(ran.shape, np.int64)


@gather_nd.reference
def gather_nd_reference(
    data: Data, indices: Data, *, batch_dims: int, index_rank: int | None
) -> Data:
    points = indices.shape[1:]
    expect(0 <= batch_dims <= len(points) and index_rank in (None, len(indices)), "bad attribute")
    expect(1 <= len(indices) <= data.ndim - batch_dims, "bad length of a tuple")
    expect(points[:batch_dims] == data.shape[:batch_dims], "other batch sizes")
    columns = expect_tuples(indices, data.shape[batch_dims:])
    if indices.size == 0:
        return np.empty(points + data.shape[batch_dims + len(indices) :], data.dtype)
    return np.asarray(data[*np.indices(points)[:batch_dims], *columns])


@operator
def adv_index(data: AnyTensor, *index: Indices) -> Tensor:
    """NumPy's `data[index0, index1, ...]`, for integer tensors that broadcast together.

    Differs from TVM: an index outside `[-n, n)` is refused.
    """
    message = "there must be no more index tensors, {count}, than the rank of data"
    require(len(index) <= data.rank, message, count=len(index))
    return data.like([*broadcast(*(tensor.shape for tensor in index)), *data.shape[len(index) :]])


@adv_index.compute
def _(out: Array, data: Array, *index: Array) -> Computed:
    depth = out.rank - (data.rank - len(index))

    def position(axis: int, at: Sizes) -> Size:
        own = unbroadcast(index[axis].shape, at)
        return checked_index(index[axis][own], data.shape[axis], own)

    def element(at: Sizes) -> Value:
        return data[*(position(axis, at[:depth]) for axis in range(len(index))), *at[depth:]]

    for axis, tensor in enumerate(index):
        check_if_unread(out, tensor.shape, partial(position, axis))
    return compute(out.shape, element)


@adv_index.law("a slab for each position")
def _(out: Tensor, data: Tensor, *index: Tensor) -> Iterator[Condition]:
    points = out.shape[: max(tensor.rank for tensor in index)]
    yield from stretches_only_ones(out.like(points), *index)
    yield holds_slabs(out, points, data, Size(len(index)))


@adv_index.reference
def _(data: Data, *index: Data) -> Data:
    return np.asarray(data[*expect_tuples(index, data.shape)])
