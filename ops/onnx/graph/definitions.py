"""What ONNX itself says of a node: its schema, its defaults, and its body if it is a function."""

from functools import cache
from typing import Any, cast

import onnx
from onnx import AttributeProto, defs

from ....shapes import ShapeError
from ..schemas import schema_of
from .node import Node
from .protos import attribute_value, to_type


def schema_for(op_type: str, opset: int | None) -> defs.OpSchema | None:
    if opset is None:
        raise ShapeError("the model imports no opset of the default domain")
    schema = schema_of(op_type, opset)
    # Before opset 7, broadcasting had rules of its own, which are not supported.
    return None if schema is None or _has_old_broadcasting(schema) else schema


@cache
def _has_old_broadcasting(schema: defs.OpSchema) -> bool:
    return "broadcast" in schema.attributes or (schema.name == "PRelu" and schema.since_version < 7)


@cache
def defaults_of(schema: defs.OpSchema) -> dict[str, Any]:
    given = ((name, each.default_value) for name, each in schema.attributes.items())
    return {name: attribute_value(each) for name, each in given if each.type}


@cache
def _attribute_types(schema: defs.OpSchema) -> tuple[dict[str, int], frozenset[str]]:
    formals = schema.attributes.items()
    required = frozenset(name for name, each in formals if each.required)
    return {name: int(cast(int, each.type)) for name, each in formals}, required


def check_node(node: Node, schema: defs.OpSchema, attributes: list[onnx.AttributeProto]) -> None:
    types, required = _attribute_types(schema)
    for name in required - node.attrs.keys():
        raise ShapeError(f"the attribute {name!r} is required")
    for each in attributes:
        if types.get(each.name, each.type) != each.type:
            wanted = AttributeProto.AttributeType.Name(types[each.name])
            raise ShapeError(f"the attribute {each.name!r} must be of type {wanted}")
    if not schema.min_input <= len(node.inputs) <= schema.max_input:
        raise ShapeError(f"it cannot have {len(node.inputs)} inputs")
    if not node.output_count:
        raise ShapeError("it has no outputs")


def function_body(node: Node, schema: Any, proto: onnx.NodeProto) -> onnx.FunctionProto | None:
    """The body of an operator that ONNX defines as a function."""
    if schema.has_function:
        return cast(onnx.FunctionProto, schema.function_body)
    if not schema.has_context_dependent_function:
        return None
    # It is chosen by element types and ranks. Our symbols would mean nothing to it.
    types = [
        each and to_type(each, lambda x: x if isinstance(x, int) else "") for each in node.inputs
    ]
    encoded = [each.SerializeToString() if each else b"" for each in types]
    try:
        body = schema.get_context_dependent_function(proto.SerializeToString(), encoded)
    except onnx.shape_inference.InferenceError as error:
        raise ShapeError(str(error)) from None
    except (ValueError, RuntimeError):
        return None
    return onnx.FunctionProto.FromString(body) if body else None
