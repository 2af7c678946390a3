"""What runs a model of one node."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import onnx

from ...ops import Data
from ...ops.onnx.schemas import dtype_of
from ...shapes import ANY, DType
from .models import NodeCall

_STRING = DType("string")
NUMPY_DTYPES = {*ANY, _STRING}
"""Those that onnxruntime takes and gives as arrays."""
_NO_KERNEL = "NOT_IMPLEMENTED|Type Error|not support double|Unsupported data type"
Runner = Callable[[onnx.ModelProto, dict[str, Data]], Any]


def filled(shape: tuple[int, ...], dtype: DType, value: int = 0) -> Data:
    return np.full(shape, str(value) if dtype is _STRING else value, dtype)


def run_with(runner: Runner, opset: int | None, call: NodeCall) -> list[Data]:
    """Only what the runner raises is a refusal, and not an error in making the model."""
    model = call.model(opset, with_shapes=False)
    try:
        return list(map(np.asarray, runner(model, call.feeds)))
    except Exception as error:
        has_no_kernel = re.search(_NO_KERNEL, str(error))
        is_unsupported = has_no_kernel or isinstance(error, NotImplementedError | MemoryError)
        raise (NotImplementedError if is_unsupported else ValueError)(str(error)) from None


def by_evaluator(model: onnx.ModelProto, feeds: dict[str, Data]) -> Any:
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(model).run(None, feeds)


def by_onnxruntime(model: onnx.ModelProto, feeds: dict[str, Data]) -> Any:
    return _session(model.SerializeToString()).run(None, feeds)


def by_sharing_caches(model: onnx.ModelProto, feeds: dict[str, Data]) -> Any:
    """SparseAttention's present keys and values must be the very memory of its past ones."""
    from onnxruntime import OrtValue

    session, node = _session(model.SerializeToString()), model.graph.node[0]
    binding, values = (
        session.io_binding(),
        {x: OrtValue.ortvalue_from_numpy(feeds[x]) for x in feeds},
    )
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
    binding.bind_output(node.output[0])
    for present, past in zip(node.output[1:], node.input[3:], strict=False):
        binding.bind_ortvalue_output(present, values[past])
    session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()


def by_sparse_input(model: onnx.ModelProto, feeds: dict[str, Data]) -> Any:
    """Gives the first input as a sparse tensor, of the second's dtype, that stores one element."""
    from onnxruntime import OrtDevice, OrtValue, SparseTensor

    (sparse, dense), (first, second) = feeds.values(), model.graph.input
    first.type.sparse_tensor_type.elem_type = second.type.tensor_type.elem_type
    stored = np.array(sparse.shape), np.ones(1, dense.dtype), np.zeros((1, 2), np.int64)
    tensor = SparseTensor.sparse_coo_from_numpy(*stored, OrtDevice.make("cpu", 0))
    values = OrtValue.ort_value_from_sparse_tensor(tensor), OrtValue.ortvalue_from_numpy(dense)
    session = _session(model.SerializeToString())
    return [
        x.numpy() for x in session.run_with_ort_values(None, dict(zip(feeds, values, strict=True)))
    ]


def by_typing_scores(model: onnx.ModelProto, feeds: dict[str, Data]) -> Any:
    """onnxruntime cannot infer the dtype of the last output, which is that of the queries."""
    model.graph.output[-1].type.CopyFrom(model.graph.input[0].type)
    return by_onnxruntime(model, feeds)


def by_type_inference(model: onnx.ModelProto, _: dict[str, Data]) -> list[Data]:
    """Returns an empty array of each output's dtype."""
    typed = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    return [np.zeros(0, dtype_of(x.type.tensor_type.elem_type)) for x in typed.graph.output]


@lru_cache(maxsize=64)
def _session(model: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
