"""Values to and from ONNX's messages."""

from collections.abc import Callable
from typing import Any

import onnx
from onnx import AttributeProto, helper

from ....shapes import ShapeError
from .values import Dense, Dim, Gap, Listed, Maybe, Value, from_tensor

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


def from_sparse(tensor: onnx.SparseTensorProto) -> Dense:
    return Dense(tensor.values.data_type, tuple(tensor.dims))


def from_type(declared: onnx.TypeProto, size: Callable[[int, Dimension], Any], gap: Gap) -> Value:
    """The value that a type declares. A sequence's length, and maybe `size`, leave None."""
    kind = declared.WhichOneof("value")
    if kind == "optional_type":
        return Maybe(from_type(declared.optional_type.elem_type, size, gap), None)
    if kind == "sequence_type":
        item = from_type(declared.sequence_type.elem_type, _static_size, gap)
        return (
            Listed(None, item, None, item.element)
            if isinstance(item, Dense)
            else Dense(0, None, gap=gap)
        )
    tensor = declared.sparse_tensor_type if kind == "sparse_tensor_type" else declared.tensor_type
    if tensor.elem_type not in onnx.TensorProto.DataType.values():
        raise ShapeError(f"{gap.node} has the unknown element type {tensor.elem_type}")
    if not tensor.HasField("shape"):
        return Dense(tensor.elem_type, None, gap=gap)
    return Dense(tensor.elem_type, tuple(size(*each) for each in enumerate(tensor.shape.dim)))


def _static_size(_: int, dim: Dimension) -> int | None:
    """The items of a sequence may differ even in a size that has a name."""
    return dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None


def to_type(value: Value, show: Callable[[Dim], int | str]) -> onnx.TypeProto | None:
    """None if the element type is not known, without which a type is not valid."""
    if isinstance(value, Maybe):
        inner = to_type(value.inner, show)
        return inner and helper.make_optional_type_proto(inner)
    if isinstance(value, Listed):
        item = to_type(value.item or Dense(value.element, None), show)
        return item and helper.make_sequence_type_proto(item)
    if not value.element:
        return None
    shape = value.shape and [size if size is None else show(size) for size in value.shape]
    return helper.make_tensor_type_proto(value.element, shape)
