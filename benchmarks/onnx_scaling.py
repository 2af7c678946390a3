"""The time that a node takes in short and long graphs: python benchmarks/onnx_scaling.py

No two blocks of a graph have the same shapes, so that memoising is no help. It exits 1 if a node
of the long graph takes more than twice as long as one of the short.
"""

import sys
import time

import onnx

from shapeproof.ops.onnx import infer_model

SHORT, LONG = 5_000, 50_000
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


def microseconds_a_node(block: str, nodes: int) -> float:
    count = nodes // sum(f"{name} = " in block for name in ("a{k}", "b{k}", "c{k}", "x{next}"))
    body = " ".join(block.format(k=k, next=k + 1) for k in range(count))
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 21]> main (float[1, 1, N{nodes}] x0, bool flag)'
        f" => (float x{count}) <{CONSTANTS}> {{ {body} }}"
    )
    started = time.process_time()
    inference = infer_model(model)
    _ = inference.model, inference.requires
    return 1e6 * (time.process_time() - started) / nodes


def main() -> int:
    print(f"| Graph | µs a node, of {SHORT:,} | of {LONG:,} | Ratio |\n|---|---|---|---|")
    ratios = []
    for name, block in BLOCKS.items():
        short, long = (microseconds_a_node(block, nodes) for nodes in (SHORT, LONG))
        ratios.append(long / short)
        print(f"| {name} | {short:.0f} | {long:.0f} | {long / short:.2f} |", flush=True)
    return max(ratios) > 2


if __name__ == "__main__":
    sys.exit(main())
