"""One call of an ONNX operator, as a model of one node."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.helper import make_tensor_value_info

from ...ops import Data, Operator
from ...ops.declaration.operator import require_few_outputs
from ...ops.onnx.schemas import ARITIES, CODES, PREFIX, Formal, dtypes_of, schema_of, tensor_formals
from ...shapes import DType


@dataclass(frozen=True)
class NodeCall:
    """A call of an ONNX rule, valid or not. An omitted input is None."""

    operator: Operator
    arrays: Sequence[Data | None]
    attrs: Mapping[str, Any]
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Constant inputs and attributes by the schema's names, over the call's own. None omits one."""
    outputs: Sequence[int] | None = None
    """The positions of those to ask for. By default, all."""

    def __getitem__(self, name: str) -> Any:
        return self.attrs.get(name)

    @property
    def op_type(self) -> str:
        return self.operator.name.removeprefix(PREFIX)

    @property
    def short_name(self) -> str:
        return self.op_type.removeprefix("com.microsoft.").removeprefix("ai.onnx.ml.")

    @property
    def feeds(self) -> dict[str, Data]:
        return {f"input{at}": array for at, array in enumerate(self.arrays) if array is not None}

    @property
    def has_outside_cache(self) -> bool:
        """Attention that is given `nonpad_kv_seqlen` must omit its present keys and values."""
        return self.op_type == "Attention" and self.input(6) is not None

    def input(self, position: int | str) -> Data | None:
        """Takes a position among the rule's inputs, or the name of one."""
        if isinstance(position, str):
            position = [x.name for x in self.operator.signature.inputs].index(position)
        return self.arrays[position] if position < len(self.arrays) else None

    def shape(self, position: int | str = 0) -> tuple[int, ...]:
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
        stated = {**self.attrs, **self.extras}.items()
        given = {name: x for name, x in stated if not _is_absent(schema, name, x)}
        formals = [formal.name for formal in tensor_formals(schema, self.operator.signature)]
        names = ["" if array is None else f"input{at}" for at, array in enumerate(self.arrays)]
        wired, constants = dict(zip(formals, names, strict=False)), []
        results = [f"output{position}" for position in range(_output_count(schema, given))]
        if self.has_outside_cache:
            results[1:3] = "", ""
        if self.outputs is not None:
            results = [x if at in self.outputs else "" for at, x in enumerate(results)]
            del results[max(self.outputs) + 1 :]
        for formal in schema.inputs:
            if (name := formal.name if formal.name in given else formal.name.lower()) in given:
                constant = _as_input(formal, given.pop(name))
            elif formal.name not in wired and _is_needed_scale(schema, formal):
                alike = (wired.get(x.name) for x in schema.inputs if x.type_str == formal.type_str)
                operand = self.feeds[next((x for x in alike if x in self.feeds), "input0")]
                constant = np.ones((), np.float32 if name.endswith("scale") else operand.dtype)
            else:
                continue
            wired[formal.name] = formal.name
            constants.append(numpy_helper.from_array(constant, formal.name))
        for name in given.keys() - schema.attributes.keys():
            if given.pop(name) != attributes[name].default:
                raise NotImplementedError(
                    f"{self.op_type} has no attribute {name!r} at opset {opset}"
                )
        if self.op_type == "RegexFullMatch":
            given["pattern"] = ".*"
        inputs = [wired.get(formal.name, "") for formal in schema.inputs] + names[len(formals) :]
        if schema.name == "QLinearConcat":  # each input has its own scale and zero point
            inputs[2:] = [name for x in inputs[2:] for name in (x, *inputs[:2])]
        while inputs and not inputs[-1]:
            inputs.pop()
        node = helper.make_node(schema.name, inputs, results, domain=schema.domain)
        node.attribute.extend(_as_attribute(schema.attributes[x], given[x]) for x in given)
        declared = [
            make_tensor_value_info(name, CODES[DType(x.dtype)], x.shape if with_shapes else None)
            for name, x in self.feeds.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in results if name]
        graph = helper.make_graph([node], self.op_type, declared, outputs, constants)
        imports = [helper.make_opsetid("", opset or max(schema.since_version, 11))]
        if schema.domain:
            imports = [helper.make_opsetid(*x) for x in (("", 17), (schema.domain, opset or 1))]
            return helper.make_model(graph, opset_imports=imports, ir_version=10)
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


def _is_needed_scale(schema: onnx.defs.OpSchema, formal: Formal) -> bool:
    is_needed = formal.option == ARITIES[""] or schema.name.startswith("QLinear")
    return is_needed and formal.name.endswith(("_scale", "_zero_point"))


def _as_input(formal: Formal, value: Any) -> Data:
    if isinstance(value, np.ndarray):
        return value
    name, is_narrow = formal.name.lower(), dtypes_of(formal) == (DType("int32"),)
    array = np.array(value, np.float32 if name == "scales" else np.int64)
    array = array.astype(np.int32) if is_narrow else array
    return array.reshape(1) if name == "k" else array


def _as_attribute(formal: onnx.defs.OpSchema.Attribute, value: Any) -> onnx.AttributeProto:
    kind: Any = int(cast(int, formal.type))
    if kind == onnx.AttributeProto.INT:
        value = CODES[DType(value)] if isinstance(value, str) else int(value)
    return helper.make_attribute(formal.name, value, attr_type=kind)
