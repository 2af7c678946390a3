"""Shape inference beside other tools, as a Markdown table: python benchmarks/onnx_models.py

It needs onnxruntime and onnx-shape-inference. The true shapes are recorded by running each model
of tests/ops/onnx/models at four sizes. It exits 1 if one of our shapes is wrong, or is missing in
an exported model, or if over 1% are missing in the deployed ones.
"""

import contextlib
import json
import logging
import math
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

import numpy as np
import onnx
import onnx_ir
import onnxruntime
from onnx_shape_inference import infer_symbolic_shapes
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

from shapeproof.ops.onnx import infer_model
from shapeproof.shapes import ShapeError

MODELS = Path(__file__).parent.parent / "tests" / "ops" / "onnx" / "models"
TITLES = {MODELS: "exported", MODELS / "deployed": "deployed"}
Shapes = dict[str, tuple[int, ...]]
Tool = Callable[[onnx.ModelProto], onnx.ModelProto]


def by_onnxruntime(model: onnx.ModelProto) -> onnx.ModelProto:
    """What it has found by the time it gives up counts too. It then leaves a file behind."""
    tool = SymbolicShapeInference(2**31 - 1, auto_merge=True, guess_output_rank=False, verbose=0)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        tool._preprocess(model)
        with contextlib.suppress(Exception):
            while tool.run_:
                tool._infer_impl()
    tool._update_output_from_vi()
    return tool.out_mp_


TOOLS: dict[str, Tool] = {
    "shapeproof": lambda model: infer_model(model).model,
    "onnxruntime": by_onnxruntime,
    "onnx-shape-inference": lambda x: onnx_ir.to_proto(
        infer_symbolic_shapes(onnx_ir.from_proto(x))
    ),
    "onnx": lambda model: onnx.shape_inference.infer_shapes(model, data_prop=True),
}
FUNCTIONS = {"floor": math.floor, "ceiling": math.ceil, "Min": min, "Max": max}
FUNCTIONS |= {"min": min, "max": max, "Mod": lambda a, b: a % b}


def true_shapes(model: onnx.ModelProto, sizes: dict[str, int]) -> Shapes:
    probe = onnx.ModelProto.FromString(model.SerializeToString())
    names = [name for node in model.graph.node for name in node.output if name]
    del probe.graph.output[:]
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    feeds = {}
    for info in model.graph.input:
        tensor = info.type.tensor_type
        shape = [sizes.get(dim.dim_param, dim.dim_value) for dim in tensor.shape.dim]
        feeds[info.name] = np.ones(shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    arrays = onnxruntime.InferenceSession(probe.SerializeToString()).run(None, feeds)
    return {x: y.shape for x, y in zip(names, arrays, strict=True) if isinstance(y, np.ndarray)}


def value_of(dim: onnx.TensorShapeProto.Dimension, sizes: dict[str, int]) -> Fraction | None:
    if dim.HasField("dim_value"):
        return Fraction(dim.dim_value)
    try:
        return Fraction(eval(dim.dim_param, {x: Fraction(n) for x, n in sizes.items()} | FUNCTIONS))
    except (NameError, SyntaxError):
        return None


def verdict(stated: onnx.TypeProto, runs: list[tuple[dict[str, int], tuple[int, ...]]]) -> str:
    if not stated.tensor_type.HasField("shape"):
        return "unknown"
    dims = stated.tensor_type.shape.dim
    if any(len(dims) != len(shape) for _, shape in runs):
        return "wrong"
    pairs = [
        (value_of(x, sizes), n) for sizes, shape in runs for x, n in zip(dims, shape, strict=True)
    ]
    if any(value not in (None, size) for value, size in pairs):
        return "wrong"
    return "unknown" if any(value is None for value, _ in pairs) else "exact"


def refuses(model: onnx.ModelProto, sizes: dict[str, int]) -> bool:
    try:
        infer_model(model).bind(sizes)
    except ShapeError:
        return True
    return False


def compare(folder: Path) -> tuple[Counter[str], list[bool]]:
    """Prints a row for each tool. Returns our counts, and whether we refuse each bad size."""
    totals = {name: Counter[str]() for name in TOOLS}
    refused = []
    for name, sizes in json.loads((folder / "sizes.json").read_text()).items():
        model = onnx.load(folder / f"{name}.onnx")
        runs = [(binding, true_shapes(model, binding)) for binding in sizes["valid"]]
        for tool, annotate in TOOLS.items():
            graph, copy = onnx.GraphProto(), onnx.ModelProto.FromString(model.SerializeToString())
            started = time.process_time()
            with contextlib.suppress(Exception):  # a tool that gives up knows nothing
                graph = annotate(copy).graph
            totals[tool]["microseconds"] += round(1e6 * (time.process_time() - started))
            types = {info.name: info.type for info in (*graph.value_info, *graph.output)}
            for tensor in runs[0][1].keys() - sizes["data_dependent"]:
                observed = [(bound, shapes[tensor]) for bound, shapes in runs]
                totals[tool][verdict(types.get(tensor, onnx.TypeProto()), observed)] += 1
        refused += [refuses(model, binding) for binding in sizes["invalid"]]
    ours = totals["shapeproof"]
    for tool, total in totals.items():
        ratio = total["microseconds"] / ours["microseconds"]
        counts = " | ".join(f"{total[column]:,}" for column in ("exact", "unknown", "wrong"))
        print(f"| {TITLES[folder]} | {tool} | {counts} | {ratio:.2f} |")
    return ours, refused


def main() -> int:
    logging.disable(logging.CRITICAL)
    onnxruntime.set_default_logger_severity(4)
    print("| Models | Tool | Exact | Unknown | Wrong | CPU time, ours = 1 |\n" + "|---" * 6 + "|")
    (exported, first), (deployed, second) = map(compare, TITLES)
    refused = first + second
    print(f"\nshapeproof refuses {sum(refused)} of {len(refused)} sizes at which a model fails.")
    is_short = exported["unknown"] or deployed["unknown"] > deployed["exact"] / 100
    return bool(exported["wrong"] or deployed["wrong"] or is_short or not all(refused))


if __name__ == "__main__":
    sys.exit(main())
