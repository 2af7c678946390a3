"""What ONNX's operator schemas say, and how a schema lines up with one of our rules."""

from collections.abc import Collection
from functools import cache

import numpy as np
from numpy.typing import DTypeLike
from onnx import TensorProto, defs, helper

from ...shapes import ANY, DType, ShapeError
from ...shapes.dtypes import DTypes

PREFIX = "onnx."
TEXT = DType("uint8")
"""Stands for strings in a rule."""

_STAND_INS: dict[int, str] = {
    TensorProto.UNDEFINED: "float32",
    TensorProto.BFLOAT16: "float16",
    TensorProto.COMPLEX64: "float64",
}

Formal = defs.OpSchema.FormalParameter


@cache
def schema_of(op_type: str, opset: int | None = None) -> defs.OpSchema | None:
    """The definition that is in force at an opset of the default domain, by default the newest."""
    version = defs.onnx_opset_version() if opset is None else opset
    return defs.get_schema(op_type, version) if defs.has(op_type, version) else None


def tensor_formals(schema: defs.OpSchema, attributes: Collection[str]) -> list[Formal]:
    """The inputs that a rule takes as tensors. It takes the others' values as attributes."""
    wanted = (each for each in schema.inputs if not is_left_out(schema, each))
    return [each for each in wanted if each.name.lower() not in attributes]


def is_left_out(schema: defs.OpSchema, formal: Formal) -> bool:
    """The six scales and zero points of a quantised product cannot affect its shape."""
    return schema.name.startswith("QLinear") and formal.name.endswith(("_scale", "_zero_point"))


def code_of(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def type_name(code: int) -> str:
    """An element type as schemas spell it."""
    return f"tensor({TensorProto.DataType.Name(code).lower()})"


def dtypes_of(formal: Formal) -> DTypes:
    allowed = formal.types
    return tuple(each for each in ANY if type_name(code_of(each)) in allowed) or (TEXT,)


@cache
def stand_in(code: int) -> DType:
    """The dtype under which a rule sees an element type. Rules know twelve, and ONNX many more."""
    for dtype in ANY:
        if code_of(dtype) == code:
            return dtype
    if code not in TensorProto.DataType.values():
        raise ShapeError(f"there is no element type {code}")
    return DType(_STAND_INS.get(code, TEXT))
