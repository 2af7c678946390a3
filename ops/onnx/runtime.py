"""The reference of every ONNX rule: its one-node model, run by onnxruntime."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from ..declaration.operator import Operator
from ..declaration.tensor import Data
from .single import one_node_model


def run_reference(operator: Operator, arrays: Sequence[Data], attrs: Mapping[str, Any]) -> Any:
    model = one_node_model(operator, arrays, attrs, with_shapes=False)
    outputs = run_model(model, arrays)
    return outputs[0] if len(outputs) == 1 else outputs


def run_model(model: onnx.ModelProto, arrays: Sequence[Data]) -> list[Data]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feeds = {each.name: np.array(x) for each, x in zip(model.graph.input, arrays, strict=True)}
    return list(session.run(None, feeds))
