"""One call of an ONNX operator, as a model of one node."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ...shapes import ShapeError
from ..declaration.operator import Operator
from ..declaration.tensor import Data
from ..registry import get
from .schemas import PREFIX, code_of, schema_of, tensor_formals

_OUTPUT_COUNTS = {
    "Split": lambda _, attrs: len(attrs.get("split", ())) or attrs.get("num_outputs", 1),
    "BatchNormalization": lambda _, attrs: 3 if attrs.get("training_mode") else 1,
}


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
    given = {name: value for name, value in attrs.items() if value is not None}
    formals = [each.name for each in tensor_formals(schema, found.signature.attributes)]
    names = [f"input{position}" for position in range(len(arrays))]
    wired, constants = dict(zip(formals, names, strict=False)), []
    count = _OUTPUT_COUNTS.get(op_type, lambda *_: len(schema.outputs))(arrays, given)
    for formal in schema.inputs:
        if (name := formal.name.lower()) in given:
            wired[formal.name] = name
            constants.append(numpy_helper.from_array(_as_input(name, given.pop(name)), name))
    inputs = [wired.get(each.name, "") for each in schema.inputs] + names[len(formals) :]
    while inputs and not inputs[-1]:
        inputs.pop()
    node = helper.make_node(op_type, inputs, [f"output{position}" for position in range(count)])
    node.attribute.extend(
        _as_attribute(schema.attributes[name], value)
        for name, value in given.items()
        if name in schema.attributes
    )
    declared = [
        helper.make_tensor_value_info(name, code_of(x.dtype), x.shape if with_shapes else None)
        for name, x in zip(names, arrays, strict=True)
    ]
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
    graph = helper.make_graph([node], op_type, declared, outputs, constants)
    imports = [helper.make_opsetid("", opset or max(schema.since_version, 11))]
    return helper.make_model_gen_version(graph, opset_imports=imports)


def _as_input(name: str, value: Any) -> Data:
    array = np.array(value, np.float32 if name == "scales" else np.int64)
    return array.reshape(1) if name == "k" else array


def _as_attribute(formal: onnx.defs.OpSchema.Attribute, value: Any) -> onnx.AttributeProto:
    kind: Any = int(formal.type)
    if kind == onnx.AttributeProto.INT:
        value = code_of(np.dtype(value)) if isinstance(value, str) else int(value)
    return helper.make_attribute(formal.name, value, attr_type=kind)
