"""Operators that move, find or look up elements."""

from typing import Annotated, Literal

from .....shapes import DType, Size, Sizes, maximum, minimum, product, require, unknown
from ....declaration.numeric import Integers
from ....declaration.structural import Axis, NewAxis
from ....declaration.tensor import Input, Tensor
from .. import creating, indexing, movement, resizing
from ..declaring import (
    ONE,
    Image,
    Matrix,
    Positions,
    PositionVector,
    Positive,
    Ranked,
    Vector,
    microsoft,
    require_shape,
)
from .normalising import Tokens

_UINT8 = DType("uint8")

microsoft("Trilu")(movement.triangle)


@microsoft("QLinearConcat")
def quantized_concat(
    *tensors: Annotated[Tensor, Input((_UINT8, DType("int8")))], axis: Axis
) -> Tensor:
    """Concat on 8-bit integers. In a model, each is followed by its scale and zero point."""
    joined: Tensor = movement.concat(*tensors, axis=axis)
    return joined


@microsoft("ExpandDims")
def expand_dims(x: Tensor, *, axis: NewAxis) -> Tensor:
    """Inserts an axis of size 1."""
    return x.like([*x.shape[:axis], 1, *x.shape[axis:]])


@microsoft("Pad")
def pad(
    data: Ranked,
    *,
    pads: Annotated[Sizes, Integers(lengths=lambda site: [2 * site.rank()])],
    mode: Literal["constant", "reflect", "edge"] = "constant",
) -> Tensor:
    """Adds elements before and after each axis. A negative amount removes them."""
    return movement.pad(data, pads=pads, mode=mode)


@microsoft("Range")
def range_(*, start: Size, limit: Size, delta: Size = ONE) -> Tensor:
    """Python's `range`. In a model, the three may be floats too."""
    return creating.range_(start=start, limit=limit, delta=delta)


@microsoft("UnfoldTensor")
def unfold(input: Ranked, *, size: Positive, step: Positive = ONE, dim: Axis = -1) -> Tensor:
    """The windows along an axis, with the elements of each on a new last axis."""
    length = input.shape[dim]
    require(size <= length, "a window of {size} must fit in {length}", size=size, length=length)
    return input.like([*input.resized(dim, (length - size) // step + 1).shape, size])


@microsoft("GatherND")
def gather_nd(data: Ranked, indices: indexing.Tuples) -> Tensor:
    """Reads the slabs of `data` at the tuples that run along the last axis of `indices`."""
    return indexing.gather_nd(data, indices)


@microsoft("GatherBlockQuantized")
def gather_quantized(
    data: Ranked,
    indices: Positions,
    scales: Tensor,
    *,
    gather_axis: Axis = 0,
    bits: Literal[4, 2, 8] = 4,
) -> Tensor:
    """Gather, dequantised. Each byte of uint8 data packs `8 // bits` elements of the last axis."""
    if data.dtype is _UINT8:
        require(gather_axis == 0, "packed bytes can be gathered only by rows")
        require(data.rank >= 2, "the packed axis cannot be the gathered one")
        data = data.resized(data.rank - 1, data.shape[-1] * (8 // bits))
    require(bits == 4 or data.dtype.name not in ("int4", "uint4"), "bits must be those of the data")
    before, after = data.shape[:gather_axis], data.shape[gather_axis + 1 :]
    return scales.like([*before, *indices.shape, *after])


@microsoft("GatherPacked")
def gather_packed(indices: Positions, *, K: Positive, output_dtype: DType | None = None) -> Tensor:
    """Reads rows of `K` elements from a packed table, and gives floats: by default bfloat16."""
    return Tensor([*indices.shape, K], output_dtype or "bfloat16")


@microsoft("Unique")
def unique(x: Vector) -> list[Tensor]:
    """The distinct elements as they first appear, the place of each among those, and the counts."""
    distinct, _, inverse, counts = indexing.unique(x)
    return [distinct, inverse, counts]


@microsoft("GridSample")
def grid_sample(x: Image, grid: Image) -> Tensor:
    """Reads each channel at the points of a grid."""
    return resizing.grid_sample(x, grid)


@microsoft("CropAndResize")
def crop_and_resize(
    x: Image,
    rois: Matrix,
    batch_indices: PositionVector,
    *,
    crop_size: Annotated[Sizes, Integers(low=1, lengths=lambda _: [2])],
) -> Tensor:
    """Resamples each region to a fixed size."""
    require_shape("rois", rois, [*batch_indices.shape, 4])
    return x.like([rois.shape[0], x.shape[1], *crop_size])


@microsoft("DynamicTimeWarping")
def dynamic_time_warping(input: Tokens) -> Tensor:
    """The rows and the columns of the cheapest path from one corner of a matrix to the other."""
    rows, columns = input.shape[-2:]
    require(product(input.shape[:-2]) == 1, "there must be one matrix of costs")
    require(minimum(rows, columns) >= 1, "the matrix of costs must not be empty")
    return Tensor([2, unknown("steps", maximum(rows, columns), rows + columns - 1)], "int32")
