"""The ways into ONNX and onnxruntime. Each takes a model of one node."""

import contextlib
import tempfile
from typing import Any

import numpy as np
import onnx
import onnxruntime as runtime
import sympy
from onnx import helper, numpy_helper
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference


def node(op_type: str, *operands: Any, outputs: int = 1, **attributes: Any) -> Any:
    """An array is an input of the model, a number or a list is a constant, and None is absent."""
    names = ["" if operand is None else f"x{at}" for at, operand in enumerate(operands)]
    inputs, constants = [], []
    for name, operand in zip(names, operands, strict=True):
        if isinstance(operand, np.ndarray):
            inputs.append(helper.make_tensor_value_info(name, code(operand.dtype), operand.shape))
        elif operand is not None:
            is_real = np.size(operand) and np.array(operand).dtype.kind == "f"
            constant = np.array(operand, "float32" if is_real else "int64")
            constants.append(numpy_helper.from_array(constant, name))
    while names and not names[-1]:
        names.pop()
    made = helper.make_node(op_type, names, [f"y{at}" for at in range(outputs)])
    for name, value in attributes.items():
        if value is not None:
            kind = onnx.AttributeProto.INTS if isinstance(value, list) else None
            made.attribute.append(helper.make_attribute(name, value, attr_type=kind))
    results = [onnx.ValueInfoProto(name=name) for name in made.output]
    graph = helper.make_graph([made], op_type, inputs, results, constants)
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 23)])


def code(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def onnxruntime(call: Any, inputs: Any, attrs: Any) -> Any:
    model = call(*inputs, **attrs)
    for declared in model.graph.input:  # so that the kernel answers, and not ONNX's inference
        declared.type.tensor_type.ClearField("shape")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = runtime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {x.name: y for x, y in zip(model.graph.input, inputs, strict=True)})


def output_types(model: Any, size_of: Any = lambda formula: None) -> Any:
    types = []
    for tensor in (declared.type.tensor_type for declared in model.graph.output):
        sizes = [
            dim.dim_value if dim.HasField("dim_value") else size_of(dim.dim_param)
            for dim in tensor.shape.dim
        ]
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type).name if tensor.elem_type else None
        types.append((sizes if tensor.HasField("shape") else None, dtype))
    return types


def onnx_inference(call: Any, inputs: Any, attrs: Any) -> Any:
    model = call(*inputs, **attrs)
    return output_types(onnx.shape_inference.infer_shapes(model, strict_mode=True))


def run_tool(model: Any) -> Any:
    # It gives up by raising anything at all, and then leaves a file in the current folder.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        try:
            return SymbolicShapeInference.infer_shapes(model)
        except Exception as error:
            raise NotImplementedError(error) from error


def symbolic_tool(call: Any, inputs: Any, attrs: Any) -> Any:
    return output_types(run_tool(call(*inputs, **attrs)))


def symbolic_tool_on_symbols(call: Any, inputs: Any, attrs: Any) -> Any:
    """The tool takes a symbol to be neither 0 nor broadcast, so only sizes above 1 get one."""
    model, sizes = call(*inputs, **attrs), {}
    for tensor in model.graph.input:
        for dim in tensor.type.tensor_type.shape.dim:
            if (size := dim.dim_value) > 1:
                dim.dim_param = f"n{size}"
                sizes[dim.dim_param] = sympy.Integer(size)

    def size_of(formula: str) -> Any:
        value = sympy.sympify(formula or "unknown", sizes)
        return int(value) if value.is_Integer else float(value) if value.is_number else None

    return output_types(run_tool(model), size_of)
