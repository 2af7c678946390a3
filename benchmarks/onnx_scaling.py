"""The time that a node takes in short and long graphs: python benchmarks/onnx_scaling.py

No two blocks of a graph have the same shapes, so that memoising is no help. It exits 1 if a node,
an input or a loop of the long graph takes more than twice as long as one of the short.
"""

import sys
import time
from functools import partial

import onnx

from shapeproof.ops.onnx import infer_model

CONSTANTS = "int64[6] pads = {0, 0, 3, 0, 0, 0}, float[1, 1, 2] w = {1, 1}"
BLOCKS = {
    "growing sizes": "a{k} = Pad(x{k}, pads) x{next} = Conv(a{k}, w)",
    "computed shapes": (
        "a{k} = Pad(x{k}, pads) b{k} = Shape(a{k}) c{k} = Reshape(a{k}, b{k}) x{next} = Relu(c{k})"
    ),
    "a requirement a node": "x{next} = Conv(x{k}, w)",
    "a fresh size a block": (
        "a{k} = NonZero(x{k}) b{k} = Cast<to = 1>(a{k}) c{k} = ReduceSum(b{k})"
        " x{next} = Add(x0, c{k})"
    ),
    "a branch a block": (
        "a{k} = NonZero(x{k}) x{next} = If(flag)"
        " <then_branch = t () => (float[] p) {{ p = Neg(x{k}) }},"
        " else_branch = e () => (float[] q) {{ q = Relu(x{k}) }}>"
    ),
}


def blocks(block: str, nodes: int) -> str:
    count = nodes // sum(f"{name} = " in block for name in ("a{k}", "b{k}", "c{k}", "x{next}"))
    body = " ".join(block.format(k=k, next=k + 1) for k in range(count))
    return f"(float[1, 1, N{nodes}] x0, bool flag) => (float x{count}) <{CONSTANTS}> {{ {body} }}"


def batches(step: str, count: int) -> str:
    """Each input has a batch symbol of its own."""
    inputs = ", ".join(f"float[B{count}_{k}, 8] x{k}" for k in range(count + 1))
    body = " ".join(f"y{k + 1} = {step}(y{k}, x{k + 1})" for k in range(count))
    return f"({inputs}) => (float y{count}) {{ y0 = Relu(x0) {body} }}"


def nested_loops(innermost: str, depth: int) -> onnx.ModelProto:
    """Each loop runs N times. It is built inside out, since the parser limits nesting."""
    nodes = list(parsed(f"(float[] s0) => (float[] t0) {{ t0 = {innermost} }}").graph.node)
    for k in range(depth):
        loop = f"""t{k + 1} = Loop(n, "", s{k + 1}) <body = step (int64 i{k}, bool go{k},
            float[] s{k}) => (bool on{k}, float[] t{k}) {{ on{k} = Identity(go{k}) }}>"""
        (outer,) = parsed(f"(float[] x) => (float[] y) {{ {loop} }}").graph.node
        outer.attribute[0].g.node.extend(nodes)
        nodes = [outer]
    start = f"n = Size(x) s{depth} = Relu(x)"
    model = parsed(f"(float[N{depth}] x) => (float[] t{depth}) {{ {start} }}")
    model.graph.node.extend(nodes)
    return model


def parsed(graph: str) -> onnx.ModelProto:
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> main {graph}')


def microseconds(model: str | onnx.ModelProto) -> float:
    model = parsed(model) if isinstance(model, str) else model
    started = time.process_time()
    inference = infer_model(model)
    _ = inference.model, inference.requires
    return 1e6 * (time.process_time() - started)


GRAPHS = {
    **{name: (partial(blocks, block), "nodes", 5_000, 50_000) for name, block in BLOCKS.items()},
    "added batches": (partial(batches, "Add"), "inputs", 100, 1_000),
    "joined batches": (partial(batches, "Concat<axis = 1>"), "inputs", 100, 1_000),
    "nested loops that append": (partial(nested_loops, "Concat<axis = 0>(s0, x)"), "loops", 6, 30),
    "nested loops that double": (partial(nested_loops, "Concat<axis = 0>(s0, s0)"), "loops", 6, 30),
}


def main() -> int:
    """Any words on the command line select the graphs whose names have them."""
    print("| Graph | Short | Long | µs each, short | long | Ratio |\n|---|---|---|---|---|---|")
    ratios = []
    for name, (build, unit, *counts) in GRAPHS.items():
        if all(word in name for word in sys.argv[1:]):
            microseconds(build(4))  # the first run loads the operators' schemas
            short, long = (microseconds(build(count)) / count for count in counts)
            ratios.append(long / short)
            sizes = f"{counts[0]:,} {unit} | {counts[1]:,}"
            print(
                f"| {name} | {sizes} | {short:,.0f} | {long:,.0f} | {long / short:.2f} |",
                flush=True,
            )
    return max(ratios) > 2


if __name__ == "__main__":
    sys.exit(main())
