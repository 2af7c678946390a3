"""One call of an ONNX operator, as a model of one node."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...shapes import ShapeError
from ..declaration.operator import Operator, require_few_outputs
from ..declaration.tensor import Data
from ..registry import get
from .schemas import PREFIX, code_of, is_left_out, schema_of, tensor_formals


def one_node_model(
    operator: str | Operator,
    arrays: Sequence[Data],
    attrs: Mapping[str, Any],
    opset: int | None = None,
    with_shapes: bool = True,
) -> onnx.ModelProto:
    """The model that makes this call, valid or not. Its inputs are `arrays`, in order.

    An attribute that ONNX takes as an input becomes an initializer. The outputs have no types, and
    without `with_shapes` the inputs have no shapes, so a runtime has nothing to check in advance.
    """
    found = get(operator)
    op_type = found.name.removeprefix(PREFIX)
    schema = schema_of(op_type, opset)
    if schema is None:
        raise ShapeError(f"ONNX has no operator {op_type}" + f" at opset {opset}" * bool(opset))
    given = {name: value for name, value in attrs.items() if not _is_absent(schema, name, value)}
    formals = [each.name for each in tensor_formals(schema, found.signature.attributes)]
    names = [f"input{position}" for position in range(len(arrays))]
    wired, constants = dict(zip(formals, names, strict=False)), []
    count = _output_count(schema, given)
    for formal in schema.inputs:
        if (name := formal.name.lower()) in given:
            constant = _as_input(name, given.pop(name))
        elif is_left_out(schema, formal):
            partner = arrays[name[0] in "wb"]
            constant = np.ones((), np.float32 if name.endswith("scale") else partner.dtype)
        else:
            continue
        wired[formal.name] = name
        constants.append(numpy_helper.from_array(constant, name))
    for name in given.keys() - schema.attributes.keys():
        if given.pop(name) != found.signature.attributes[name].default:
            raise ShapeError(f"{op_type} has no attribute {name!r} at opset {opset}")
    if op_type == "RegexFullMatch":
        given["pattern"] = ".*"
    inputs = [wired.get(each.name, "") for each in schema.inputs] + names[len(formals) :]
    while inputs and not inputs[-1]:
        inputs.pop()
    node = helper.make_node(op_type, inputs, [f"output{position}" for position in range(count)])
    node.attribute.extend(_as_attribute(schema.attributes[x], value) for x, value in given.items())
    declared = [
        helper.make_tensor_value_info(name, code_of(x.dtype), x.shape if with_shapes else None)
        for name, x in zip(names, arrays, strict=True)
    ]
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
    graph = helper.make_graph([node], op_type, declared, outputs, constants)
    imports = [helper.make_opsetid("", opset or max(schema.since_version, 11))]
    return helper.make_model_gen_version(graph, opset_imports=imports)


def _output_count(schema: onnx.defs.OpSchema, attrs: Mapping[str, Any]) -> int:
    if schema.name == "Split":
        count = len(attrs.get("split", ())) or attrs.get("num_outputs", 1)
        require_few_outputs(count)
        return int(count)
    if schema.name == "BatchNormalization":
        return 3 if attrs.get("training_mode") else 1
    return len(schema.outputs)


def _is_absent(schema: onnx.defs.OpSchema, name: str, value: Any) -> bool:
    """An empty list says nothing, where the specification has another way to say that."""
    formal = schema.attributes.get(name)
    is_optional = name in ("split", "sizes", "scales") or (
        formal is not None and not formal.required
    )
    return value is None or (is_optional and isinstance(value, list | tuple) and not value)


def _as_input(name: str, value: Any) -> Data:
    array = np.array(value, np.float32 if name == "scales" else np.int64)
    return array.reshape(1) if name == "k" else array


def _as_attribute(formal: onnx.defs.OpSchema.Attribute, value: Any) -> onnx.AttributeProto:
    kind: Any = int(cast(int, formal.type))
    if kind == onnx.AttributeProto.INT:
        value = code_of(np.dtype(value)) if isinstance(value, str) else int(value)
    return helper.make_attribute(formal.name, value, attr_type=kind)
