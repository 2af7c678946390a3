"""One call of an ONNX operator, as a model of one node."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.helper import make_tensor_value_info

from ...ops import Data, Operator
from ...ops.declaration.operator import require_few_outputs
from ...ops.onnx.schemas import CODES, PREFIX, is_left_out, schema_of, tensor_formals
from ...shapes import DType


@dataclass(frozen=True)
class NodeCall:
    """A call of an ONNX rule, valid or not. An omitted input is None."""

    operator: Operator
    arrays: Sequence[Data | None]
    attrs: Mapping[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.attrs.get(name)

    @property
    def op_type(self) -> str:
        return self.operator.name.removeprefix(PREFIX)

    @property
    def feeds(self) -> dict[str, Data]:
        return {f"input{at}": array for at, array in enumerate(self.arrays) if array is not None}

    @property
    def has_outside_cache(self) -> bool:
        """Attention that is given `nonpad_kv_seqlen` must omit its present keys and values."""
        return self.op_type == "Attention" and self.input(6) is not None

    def input(self, position: int) -> Data | None:
        return self.arrays[position] if position < len(self.arrays) else None

    def shape(self, position: int = 0) -> tuple[int, ...]:
        return getattr(self.input(position), "shape", ())

    def map_arrays(self, change: Callable[[Data], Data]) -> "NodeCall":
        return replace(self, arrays=[x if x is None else change(x) for x in self.arrays])

    def model(self, opset: int | None = None, with_shapes: bool = True) -> onnx.ModelProto:
        """Returns the model that makes this call when it is given `feeds`.

        An attribute that ONNX takes as an input becomes an initializer. The outputs have no types,
        and without `with_shapes` the inputs have no shapes, so nothing is checked before the run.
        Raises NotImplementedError if the opset cannot state the call, which does not refuse it.
        """
        schema, attributes = schema_of(self.op_type, opset), self.operator.signature.attributes
        if schema is None:
            raise NotImplementedError(f"ONNX has no operator {self.op_type} at opset {opset}")
        given = {name: x for name, x in self.attrs.items() if not _is_absent(schema, name, x)}
        formals = [formal.name for formal in tensor_formals(schema, attributes)]
        names = ["" if array is None else f"input{at}" for at, array in enumerate(self.arrays)]
        wired, constants = dict(zip(formals, names, strict=False)), []
        results = [f"output{position}" for position in range(_output_count(schema, given))]
        if self.has_outside_cache:
            results[1:3] = "", ""
        for formal in schema.inputs:
            if (name := formal.name.lower()) in given:
                constant = _as_input(name, given.pop(name))
            elif is_left_out(schema, formal):
                operand = self.feeds["input1" if name[0] in "wb" else "input0"]
                constant = np.ones((), np.float32 if name.endswith("scale") else operand.dtype)
            else:
                continue
            wired[formal.name] = name
            constants.append(numpy_helper.from_array(constant, name))
        for name in given.keys() - schema.attributes.keys():
            if given.pop(name) != attributes[name].default:
                raise NotImplementedError(
                    f"{self.op_type} has no attribute {name!r} at opset {opset}"
                )
        if self.op_type == "RegexFullMatch":
            given["pattern"] = ".*"
        inputs = [wired.get(formal.name, "") for formal in schema.inputs] + names[len(formals) :]
        while inputs and not inputs[-1]:
            inputs.pop()
        node = helper.make_node(self.op_type, inputs, results)
        node.attribute.extend(_as_attribute(schema.attributes[x], given[x]) for x in given)
        declared = [
            make_tensor_value_info(name, CODES[DType(x.dtype)], x.shape if with_shapes else None)
            for name, x in self.feeds.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in results if name]
        graph = helper.make_graph([node], self.op_type, declared, outputs, constants)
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
        value = CODES[DType(value)] if isinstance(value, str) else int(value)
    return helper.make_attribute(formal.name, value, attr_type=kind)
