"""What ONNX itself says of a node: its schema, its defaults, and its body if it is a function."""

from functools import cache
from typing import Any, cast

import onnx
from onnx import AttributeProto, defs

from ....shapes import ShapeError
from ...declaration.operator import Operator, declared
from ..rules.declaring import RULES
from ..schemas import rule_name, runtime_schema, schema_of
from .node import GraphNode
from .protos import attribute_value, to_type

_UNCOVERED: dict[str, dict[str, Any]] = {
    "Attention": {"past_present_share_buffer": 0},
    "CausalConvWithState": {
        "ndim": 1,
        "state_window": 0,
        "state_length": 0,
        "state_channels_last": -1,
        "state_update_capacity": 0,
        "input_channels": 0,
    },
    "ConvTransposeWithDynamicPads": {"auto_pad": "NOTSET"},
    "GatedAdd": {"gate_weight": None},
    "LinearAttention": {"state_window": 0},
    "MoEGroupRouter": {"projection_weight": None},
    "QAttention": {"past_present_share_buffer": 0},
}
"""Attributes and inputs that bear on shapes, and the one value of each that rules cover."""


@cache
def schema_for(op_type: str, opset: int | None) -> defs.OpSchema | None:
    """Returns None for forms that are obsolete: broadcasting before opset 7, and Scan before 9."""
    if opset is None and "." not in op_type:
        raise ShapeError("the model imports no opset of the default domain")
    schema, first = schema_of(op_type, opset), {"PRelu": 7, "Scan": 9}.get(op_type, 0)
    return (
        None if not schema or "broadcast" in schema.attributes or (opset or 0) < first else schema
    )


def users_rule(op_type: str) -> Operator | None:
    latest = declared.get(rule_name(op_type), [None])[-1]
    return None if latest is RULES.get(op_type) else latest


def is_beyond(node: GraphNode, schema: defs.OpSchema, outputs: int) -> bool:
    """Returns whether a node uses a part of onnxruntime's operator that its rule does not cover.

    onnxruntime extends these without a new version, and an addition may change a shape.
    """
    if schema is not runtime_schema(node.op_type):
        return False
    attrs, inputs = node.attrs, zip(schema.inputs, node.inputs, strict=False)
    given = {formal.name: value for formal, value in inputs} | attrs
    return (
        any(node.inputs[schema.max_input :])
        or outputs > schema.max_output
        or any(not name.startswith("_") for name in attrs.keys() - schema.attributes.keys())
        or any(given.get(x, usual) != usual for x, usual in _UNCOVERED.get(schema.name, {}).items())
        or (schema.name.endswith("MultiHeadAttention") and not node.input(2))  # packed, for a GPU
        # The pools leave the dilations out of this padding, which may be mended one day.
        or ("SAME" in str(attrs.get("auto_pad")) and max(attrs.get("dilations") or [1]) > 1)
    )


@cache
def defaults_of(schema: defs.OpSchema) -> dict[str, Any]:
    defaults = (formal.default_value for formal in schema.attributes.values())
    return {default.name: attribute_value(default) for default in defaults if default.type}


@cache
def _attribute_types(schema: defs.OpSchema) -> list[tuple[str, int, bool]]:
    return [(x.name, int(cast(int, x.type)), x.required) for x in schema.attributes.values()]


def check_node(node: GraphNode, schema: defs.OpSchema, attributes: list[AttributeProto]) -> None:
    given = {attribute.name: attribute.type for attribute in attributes}
    for name, wanted, is_required in _attribute_types(schema):
        if is_required and name not in given:
            raise ShapeError(f"the attribute {name!r} is required")
        if given.get(name, wanted) != wanted:
            spelling = AttributeProto.AttributeType.Name(wanted)
            raise ShapeError(f"the attribute {name!r} must be of type {spelling}")
    if len(node.inputs) < schema.min_input or any(node.inputs[schema.max_input :]):
        raise ShapeError(f"it cannot have {len(node.inputs)} inputs")
    if not node.output_count:
        raise ShapeError("it has no outputs")


def function_body(node: GraphNode, schema: Any, proto: onnx.NodeProto) -> onnx.FunctionProto | None:
    """Returns the body of an operator that ONNX defines as a function."""
    if schema.has_function:
        return cast(onnx.FunctionProto, schema.function_body)
    if not schema.has_context_dependent_function:
        return None
    # It is chosen by element types and ranks. Our symbols would mean nothing to it.
    types = [x and to_type(x, lambda dim: dim if isinstance(dim, int) else "") for x in node.inputs]
    encoded = [known.SerializeToString() if known else b"" for known in types]
    try:
        body = schema.get_context_dependent_function(proto.SerializeToString(), encoded)
    except onnx.shape_inference.InferenceError as error:
        raise ShapeError(str(error)) from None
    except (ValueError, RuntimeError):
        return None
    return onnx.FunctionProto.FromString(body) if body else None
