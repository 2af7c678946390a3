import numpy as np
import onnx
import onnxruntime
import pytest

from shapeproof.ops.onnx import infer_model
from shapeproof.shapes import ShapeError, evaluate


def parse(graph, opset=21, functions=""):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    return onnx.parser.parse_model(f"{header} main {graph} {functions}")


def real_shapes(model, sizes, feeds=None):
    """The shape of each tensor that a node of the main graph makes, by onnxruntime."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    names = [name for node in model.graph.node for name in node.output if name]
    del probe.graph.output[:], probe.graph.value_info[:]
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    arrays = {}
    for info in model.graph.input:
        tensor = info.type.tensor_type
        shape = [sizes.get(dim.dim_param, dim.dim_value) for dim in tensor.shape.dim]
        arrays[info.name] = np.ones(shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(probe.SerializeToString(), options)
    results = zip(names, session.run(None, arrays | (feeds or {})), strict=True)
    return {name: array.shape for name, array in results if isinstance(array, np.ndarray)}


def inexact(inference, sizes, real):
    """The tensors that have no exact formula. Fails if any formula or bound is wrong."""
    sizes, found = dict(sizes), set()
    fresh = {gap.symbol for gap in inference.unknowns}
    for name, shape in real.items():
        stated = inference.types[name]
        if stated is None or any(size.free_symbols & fresh for size in stated.shape):
            found.add(name)
        for size, actual in zip(stated.shape, shape, strict=True) if stated else ():
            if size in fresh:
                sizes.setdefault(size.name, actual)
            assert evaluate(size, sizes) == actual, (name, stated, sizes)
    for gap in inference.unknowns:
        if str(gap.symbol) in sizes:
            size = sizes[gap.symbol.name]
            assert evaluate(gap.low, sizes) <= size
            assert gap.high is None or size <= evaluate(gap.high, sizes)
    return found


def confirmed(graph, *bindings, opset=21, functions="", feeds=None):
    """The inference for a graph, once onnxruntime has agreed with it at each of the bindings."""
    model = parse(graph, opset, functions)
    inference = infer_model(model)
    for sizes in bindings:
        try:
            real = real_shapes(model, sizes, feeds)
        except Exception:
            with pytest.raises(ShapeError):
                inference.bind(sizes)
            continue
        inexact(inference.bind(sizes), sizes, real)
        if all(evaluate(need.condition, sizes) for need in inference.requires):
            inexact(inference, sizes, real)
    return inference


for _helper in (parse, real_shapes, inexact, confirmed):
    globals()[f"_{_helper.__name__}"] = pytest.fixture(name=_helper.__name__)(
        lambda helper=_helper: helper
    )
