"""Shape inference on ONNX's own node tests: python benchmarks/onnx_node_tests.py

These are the tests whose outputs are all tensors. An input of rank <= 1 with at most 16 elements is
made a constant. It exits 1 if a shape or dtype is wrong, or under 95% of the tests are exact.
"""

import sys
import warnings
from collections import Counter
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

from shapeproof.ops.onnx import infer_model
from shapeproof.shapes import ShapeError


def as_array(value: Any) -> Any:
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def verdict(model: onnx.ModelProto, inputs: list[Any], outputs: list[Any]) -> str:
    graph = model.graph
    for declared, array in zip(graph.input, map(as_array, inputs), strict=True):
        if declared.type.HasField("tensor_type") and np.ndim(array) <= 1 and np.size(array) <= 16:
            graph.initializer.append(numpy_helper.from_array(np.asarray(array), declared.name))
    elements = [info.type.tensor_type.elem_type for info in graph.output]
    del graph.value_info[:]
    for info in graph.output:
        info.ClearField("type")
    try:
        inferred = infer_model(model).model.graph.output
    except ShapeError:
        return "wrong"
    found = set()
    for stated, array, element in zip(inferred, map(as_array, outputs), elements, strict=True):
        tensor = stated.type.tensor_type
        sizes = [dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim]
        is_ranked, pairs = tensor.HasField("shape"), zip(sizes, np.shape(array), strict=False)
        is_off = is_ranked and (
            len(sizes) != np.ndim(array) or any(a not in (None, b) for a, b in pairs)
        )
        if is_off or tensor.elem_type not in (0, element):
            return "wrong"
        found.add("exact" if is_ranked and None not in sizes else "unknown")
    return max(found)


def main() -> int:
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    counts = Counter(
        verdict(case.model, *case.data_sets[0])
        for case in cases
        if all(info.type.HasField("tensor_type") for info in case.model.graph.output)
    )
    share = counts["exact"] / counts.total()
    print(
        f"Of {counts.total():,} node tests, {counts['exact']:,} are exact ({share:.1%}), "
        f"{counts['unknown']} unknown and {counts['wrong']} wrong."
    )
    return counts["wrong"] > 0 or share < 0.95


if __name__ == "__main__":
    sys.exit(main())
