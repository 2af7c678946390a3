"""Values to and from ONNX's messages."""

from collections.abc import Callable
from typing import Any

import onnx
from onnx import AttributeProto, helper, numpy_helper

from ....shapes import ShapeError
from ..schemas import CODES, dtype_of
from .values import INDICES, Dim, Gap, OptionalInfo, SequenceInfo, TensorInfo, ValueInfo

MAX_INDICES = 1 << 16
"""The size of the largest constant of which the least and the greatest element are read."""
Dimension = onnx.TensorShapeProto.Dimension


def attribute_value(attribute: onnx.AttributeProto) -> Any:
    kind = attribute.type
    if kind == AttributeProto.TENSOR:
        return from_tensor(attribute.t)
    if kind == AttributeProto.SPARSE_TENSOR:
        return from_sparse(attribute.sparse_tensor)
    if kind == AttributeProto.STRING:
        return attribute.s.decode(errors="replace")
    return helper.get_attribute_value(attribute)


def from_tensor(tensor: onnx.TensorProto) -> TensorInfo:
    """Weights are never read, and nothing at all is read from another file."""
    value = TensorInfo(dtype_of(tensor.data_type), tuple(tensor.dims))
    if min(tensor.dims, default=0) < 0:
        raise ShapeError(f"the constant {tensor.name!r} has the shape {list(tensor.dims)}")
    if tensor.data_location == tensor.EXTERNAL:
        return value
    try:
        value = value.with_constant(lambda: numpy_helper.to_array(tensor).ravel().tolist())
        if value.elements is None and value.dtype in INDICES and (value.size or 0) <= MAX_INDICES:
            indices = numpy_helper.to_array(tensor)
            return value._replace(ranges=((int(indices.min()), int(indices.max())),))
        return value
    except ValueError:  # its data was stripped
        return value


def from_sparse(tensor: onnx.SparseTensorProto) -> TensorInfo:
    return TensorInfo(dtype_of(tensor.values.data_type), tuple(tensor.dims))


def from_type(
    declared: onnx.TypeProto, size: Callable[[int, Dimension], Any], gap: Gap
) -> ValueInfo:
    """Returns the value that a type declares, with None for the length of a sequence."""
    kind = declared.WhichOneof("value")
    if kind == "optional_type":
        return OptionalInfo(from_type(declared.optional_type.elem_type, size, gap), None)
    if kind == "sequence_type":
        item = from_type(declared.sequence_type.elem_type, _static_size, gap)
        if isinstance(item, TensorInfo):
            return SequenceInfo(item.dtype, None, item)
    tensor = declared.sparse_tensor_type if kind == "sparse_tensor_type" else declared.tensor_type
    if tensor.elem_type not in onnx.TensorProto.DataType.values():
        raise ShapeError(f"{gap.node} has the unknown element type {tensor.elem_type}")
    if not tensor.HasField("shape"):
        return TensorInfo(dtype_of(tensor.elem_type), None, gap=gap)
    shape = tuple(size(axis, dim) for axis, dim in enumerate(tensor.shape.dim))
    return TensorInfo(dtype_of(tensor.elem_type), shape)


def _static_size(_: int, dim: Dimension) -> int | None:
    """The items of a sequence may differ even in a size that has a name."""
    return dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None


def to_type(value: ValueInfo, show: Callable[[Dim], int | str]) -> onnx.TypeProto | None:
    """Returns None if the dtype is not known, without which a type is not valid."""
    if isinstance(value, OptionalInfo):
        inner = to_type(value.inner, show)
        return inner and helper.make_optional_type_proto(inner)
    if isinstance(value, SequenceInfo):
        item = to_type(value.item or TensorInfo(value.dtype, None), show)
        return item and helper.make_sequence_type_proto(item)
    if value.dtype is None:
        return None
    shape = value.shape and [size if size is None else show(size) for size in value.shape]
    return helper.make_tensor_type_proto(CODES[value.dtype], shape)
