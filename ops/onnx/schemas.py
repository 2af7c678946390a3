"""What ONNX's schemas and type codes say, and how a schema lines up with one of our rules."""

from collections.abc import Collection
from contextlib import suppress
from functools import cache

from onnx import TensorProto, defs, helper

from ...shapes import DType, ShapeError
from ...shapes.dtypes import INFERENCE_ONLY, RUNNABLE, DTypes

PREFIX = "onnx."
Formal = defs.OpSchema.FormalParameter


@cache
def schema_of(op_type: str, opset: int | None = None) -> defs.OpSchema | None:
    """Returns the default domain's definition at an opset, by default the newest."""
    version = defs.onnx_opset_version() if opset is None else opset
    return defs.get_schema(op_type, version) if defs.has(op_type, version) else None


def tensor_formals(schema: defs.OpSchema, attributes: Collection[str]) -> list[Formal]:
    """Returns the inputs that a rule takes as tensors. The others' values are its attributes."""
    wanted = (formal for formal in schema.inputs if not is_left_out(schema, formal))
    return [formal for formal in wanted if formal.name.lower() not in attributes]


def is_left_out(schema: defs.OpSchema, formal: Formal) -> bool:
    """The six scales and zero points of a quantised product cannot affect its shape."""
    return schema.name.startswith("QLinear") and formal.name.endswith(("_scale", "_zero_point"))


@cache
def dtype_of(code: int) -> DType | None:
    """Returns None for an element type that is undefined, or newer than our list of dtypes."""
    if code not in TensorProto.DataType.values():
        raise ShapeError(f"there is no element type {code}")
    with suppress(KeyError, ShapeError):
        return DType(helper.tensor_dtype_to_np_dtype(code))
    return None


CODES = {dtype: code for code in TensorProto.DataType.values() if (dtype := dtype_of(code))}
_SPELLINGS = {
    dtype: f"tensor({TensorProto.DataType.Name(CODES[dtype]).lower()})"
    for dtype in RUNNABLE + INFERENCE_ONLY
    if dtype in CODES
}


def dtypes_of(formal: Formal) -> DTypes:
    allowed = formal.types
    return tuple(dtype for dtype, spelling in _SPELLINGS.items() if spelling in allowed)
