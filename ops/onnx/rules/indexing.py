"""Operators that read or write at positions which a tensor gives, and those that find them."""

from typing import Annotated, Literal

from ....shapes import (
    Size,
    all_of,
    any_of,
    decide_among,
    minimum,
    product,
    require,
    same_sizes,
    unknown,
)
from ...declaration.structural import Axis, Enumerated, NewAxis
from ...declaration.tensor import Input, Tensor
from .declaring import (
    Channels,
    Count,
    Positions,
    PositionVector,
    Positive,
    Ranked,
    Vector,
    require_shape,
    rule,
)

Tuples = Annotated[Tensor, Input(min_rank=1, positions=True)]


def _require_targets(indices: Tensor, *sizes: Size) -> None:
    is_empty = any_of(size == 0 for size in indices.shape)
    fits = is_empty | all_of(size >= 1 for size in sizes)
    require(fits, "an axis that is indexed must not be empty: {sizes}", sizes=sizes)


@rule("Gather")
def gather(data: Ranked, indices: Positions, *, axis: Axis = 0) -> Tensor:
    """Replaces an axis of `data` by the axes of `indices`, which say what to read on it."""
    _require_targets(indices, data.shape[axis])
    return data.like([*data.shape[:axis], *indices.shape, *data.shape[axis + 1 :]])


@rule("GatherElements")
def gather_elements(data: Ranked, indices: Tuples, *, axis: Axis = 0) -> Tensor:
    """Reads `data` at each position of `indices`, with the index for its coordinate on `axis`."""
    pairs = enumerate(zip(indices.shape, data.shape, strict=False))
    fits = indices.rank == data.rank and all_of(a <= b for at, (a, b) in pairs if at != axis)
    message = "the indices {indices} must fit inside {data}, except on the axis"
    require(fits, message, indices=indices.shape, data=data.shape)
    _require_targets(indices, data.shape[axis])
    return data.like(indices.shape)


@rule("GatherND")
def gather_nd(
    data: Ranked,
    indices: Tuples,
    *,
    batch_dims: Annotated[int, Enumerated(lambda site: range(min(site.ranks.values())))] = 0,
) -> Tensor:
    """Reads the slabs of `data` at the tuples that run along the last axis of `indices`."""
    message = "batch_dims must be >= 0 and below both ranks, not {given}"
    require(0 <= batch_dims < min(data.rank, indices.rank), message, given=batch_dims)
    batches = data.shape[:batch_dims], indices.shape[:batch_dims]
    require(same_sizes(*batches), "the batch sizes {batches} must be equal", batches=batches)
    length, most = indices.shape[-1], data.rank - batch_dims
    message = "a tuple must have 1 to {most} entries, not {length}"
    require((length >= 1) & (length <= most), message, most=most, length=length)
    end = batch_dims + decide_among(length, range(1, most + 1))
    _require_targets(indices, *data.shape[batch_dims:end])
    return data.like([*indices.shape[:-1], *data.shape[end:]])


@rule("Scatter ScatterElements")
def scatter_elements(data: Ranked, indices: Tuples, updates: Ranked, *, axis: Axis = 0) -> Tensor:
    """A copy of `data`, with `updates` where GatherElements would read."""
    require_shape("updates", updates, gather_elements(data, indices, axis=axis).shape)
    return data.like(data.shape)


@rule("ScatterND")
def scatter_nd(data: Ranked, indices: Tuples, updates: Tensor) -> Tensor:
    """A copy of `data`, with `updates` where GatherND would read."""
    # The rank of the updates tells the length of a tuple, so that may be a symbol.
    length = data.rank + indices.rank - 1 - updates.rank
    message = "updates of rank {rank} do not fit tuples of length {length}"
    fits = 0 <= length <= data.rank and indices.shape[-1] == length
    require(fits, message, rank=updates.rank, length=indices.shape[-1])
    require_shape("updates", updates, [*indices.shape[:-1], *data.shape[length:]])
    _require_targets(indices, *data.shape[:length])
    return data.like(data.shape)


@rule("TensorScatter")
def tensor_scatter(
    past_cache: Channels,
    update: Channels,
    write_indices: PositionVector | None = None,
    *,
    axis: Axis = -2,
    mode: Literal["linear", "circular"] = "linear",
) -> Tensor:
    """A copy of a cache, with a run of entries replaced in each batch."""
    require(axis != 0, "axis must not be the batch axis")
    require(update.rank == past_cache.rank, "the cache and the update must have one rank")
    length, room = update.shape[axis], past_cache.shape[axis]
    require_shape("update", update, past_cache.resized(axis, length).shape)
    require(length <= room, "{length} entries do not fit in {room}", length=length, room=room)
    require_shape("write_indices", write_indices, past_cache.shape[:1])
    return past_cache.like(past_cache.shape)


@rule("OneHot")
def one_hot(indices: Tuples, values: Vector, *, depth: Positive, axis: NewAxis = -1) -> Tensor:
    """Adds an axis of size `depth`, on which only the indexed position is on."""
    require_shape("values", values, [2])
    return values.like([*indices.shape[:axis], depth, *indices.shape[axis:]])


@rule("TopK")
def top_k(x: Ranked, *, k: Count, axis: Axis = -1) -> list[Tensor]:
    """The `k` largest or smallest elements along an axis, and their positions."""
    require(k <= x.shape[axis], "k, {k}, must not exceed the size {size}", k=k, size=x.shape[axis])
    values = x.resized(axis, k)
    return [values, Tensor(values.shape, "int64")]


@rule("NonZero")
def non_zero(x: Ranked) -> Tensor:
    """The coordinates of each element that is not zero, a column each."""
    return Tensor([x.rank, unknown("nonzero", 0, product(x.shape))], "int64")


@rule("Compress")
def compress(x: Ranked, condition: Vector, *, axis: Axis | None = None) -> Tensor:
    """Keeps the slices along an axis, or else the elements, where `condition` is true."""
    size = product(x.shape) if axis is None else x.shape[axis]
    kept = unknown("kept", 0, minimum(size, condition.shape[0]))
    return x.like([kept]) if axis is None else x.resized(axis, kept)


@rule("Unique")
def unique(x: Tensor, *, axis: Axis | None = None) -> list[Tensor]:
    """The distinct slices or elements, their first positions, the inverse map and their counts."""
    size = product(x.shape) if axis is None else x.shape[axis]
    count = unknown("distinct", minimum(size, 1), size)
    distinct = x.like([count]) if axis is None else x.resized(axis, count)
    return [distinct, *(Tensor([length], "int64") for length in (count, size, count))]
