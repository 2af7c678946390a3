"""ONNX's inference and onnxruntime's symbolic tool, against onnxruntime's CPU kernels."""

from pathlib import Path
from typing import Any

from .. import Case, Route, Row, Target

# ONNX leaves it to whoever makes a model to make a valid one, so nothing need be refused.
RUNTIME = Route("onnxruntime", refuses="nothing")
INFERENCE = Route("onnx inference", infers=True, kernel=RUNTIME, refuses="nothing")
TOOL = Route(
    "symbolic tool", infers=True, kernel=RUNTIME, like=INFERENCE, refuses="nothing", share=0.6
)
SYMBOLS = Route(
    "symbolic tool on symbols", infers=True, kernel=RUNTIME, like=TOOL, refuses="nothing", share=0.4
)

FLOAT32 = ["float32"]
WINDOW = "strides pads dilations auto_pad"


def rule(
    op_types: str, operands: str, attributes: str = "", more: str = "", **details: Any
) -> list[Row]:
    """Rows for our `onnx.*` rules. They know no values, and take their reference from the runtime."""
    keywords = [f"{name}={name}" for name in attributes.split()]
    arguments = ", ".join(filter(None, [operands, *keywords, more]))
    details = {"dtypes": FLOAT32, "effort": 0.5, "uses_reference": False} | details
    return [Row(f"onnx.{x}", x, f"node({x!r}, {arguments})", **details) for x in op_types.split()]


def values(op: str, op_type: str, arguments: str = "a, b", **details: Any) -> Row:
    """A row for one of our own operators, whose reference gives the values."""
    return Row(
        op,
        op_type,
        f"node({op_type!r}, {arguments})",
        routes=[RUNTIME],
        **{"effort": 0.5} | details,
    )


def has_one_padding(case: Case) -> bool:
    """The specification forbids `pads` together with `auto_pad`."""
    return case.pads is None or case.auto_pad == "NOTSET"


WINDOWED: dict[str, Any] = {"only": has_one_padding, "effort": 2}

ROWS = [
    *rule("Add Mul Pow Equal Less", "a, b", effort=0.3),
    *rule("And", "a, b", dtypes=["bool"], effort=0.3),
    *rule("Max Sum Mean", "*tensors", effort=0.3),
    *rule("Relu Identity", "x", effort=0.3),
    *rule("Where", "condition, x, y"),
    *rule("PRelu", "x, slope"),
    *rule("Clip", "x, low, high"),
    *rule("Cast", "x", more="to=code(to)", effort=0.3),
    *rule("Reshape", "data, shape", "allowzero", effort=2),
    *rule("Flatten", "x", "axis"),
    *rule("Squeeze Unsqueeze", "data, axes"),
    *rule("Transpose", "data", "perm"),
    *rule("Expand", "x, shape"),
    *rule("Tile", "x, repeats"),
    *rule("Concat", "*tensors", "axis"),
    *rule(
        "Split",
        "x, split",
        "axis num_outputs",
        "outputs=len(split or []) or num_outputs",
        only=lambda c: (c.split is None) != (c.num_outputs is None),
        effort=2,
    ),
    *rule("Slice", "data, starts, ends, axes, steps", effort=2),
    *rule("Pad", "data, pads, None, axes", "mode", effort=2),
    *rule("CenterCropPad", "x, shape", "axes"),
    *rule("DepthToSpace SpaceToDepth", "x", "blocksize"),
    *rule("Trilu", "x, diagonal"),
    *rule("ReverseSequence", "x, sequence_lens", "batch_axis time_axis"),
    *rule("Shape", "data", "start end"),
    *rule("Size", "data", effort=0.3),
    *rule("ConstantOfShape", "input"),
    *rule("Range", "start, limit, delta"),
    *rule("EyeLike", "x", attrs={"dtype": None}, effort=0.3),
    *rule("Gather GatherElements", "data, indices", "axis"),
    *rule("GatherND", "data, indices", "batch_dims"),
    *rule("ScatterElements", "data, indices, updates", "axis"),
    *rule("ScatterND", "data, indices, updates"),
    *rule("OneHot", "indices, depth, values", "axis"),
    *rule("TopK", "x, [k]", "axis", "outputs=2"),
    *rule("NonZero", "x", effort=0.3),
    *rule("Compress", "x, condition", "axis"),
    *rule("Unique", "x", "axis", "outputs=4"),
    *rule(
        "ReduceSum ReduceMean ReduceMax ReduceProd ReduceL2 ReduceLogSumExp",
        "data, axes",
        "keepdims noop_with_empty_axes",
        family="Reduce",
    ),
    *rule("ArgMax ArgMin", "data", "axis keepdims", family="ArgMax"),
    *rule("Softmax LogSoftmax Hardmax LpNormalization", "x", "axis", effort=0.3),
    *rule("CumSum", "x, axis", effort=0.3),
    *rule("MatMul", "a, b", effort=1),
    *rule("Gemm", "a, b, c", "transA transB"),
    *rule("Det", "x"),
    *rule("Einsum", "*tensors", "equation", effort=1),
    *rule("Conv", "x, w, bias", f"{WINDOW} kernel_shape group", **WINDOWED),
    *rule("ConvTranspose", "x, w, bias", f"{WINDOW} output_padding output_shape group", **WINDOWED),
    *rule("AveragePool LpPool", "x", f"{WINDOW} kernel_shape ceil_mode", family="Pool", **WINDOWED),
    *rule(
        "MaxPool", "x", f"{WINDOW} kernel_shape ceil_mode", "outputs=2", family="Pool", **WINDOWED
    ),
    *rule("MaxUnpool", "x, indices, output_shape", "kernel_shape strides pads"),
    *rule("GlobalAveragePool GlobalMaxPool", "x", effort=0.3, family="GlobalPool"),
    *rule("Col2Im", "x, image_shape, block_shape", "strides pads dilations"),
    *rule("Resize", "x, None, scales, sizes", "axes keep_aspect_ratio_policy", effort=2),
    *rule("GridSample", "x, grid"),
    *rule("InstanceNormalization", "x, scale, bias"),
    *rule("LayerNormalization", "x, scale, bias", "axis", "outputs=3"),
    *rule("BatchNormalization", "x, scale, bias, mean, variance", attrs={"training_mode": False}),
    values("divide", "Div"),
    values("mod", "Mod", "a, b, fmod=1"),
    values("floor_mod", "Mod", dtypes=["int8", "uint8", "int32", "int64", "uint64"]),
    values("maximum", "Max"),
    values("minimum", "Min"),
    values("power", "Pow"),
    values(
        "where",
        "Where",
        "condition, x, y",
        only=lambda c: c.condition.dtype == bool,
        dtypes=["bool", "float32"],
    ),
    values("trilu", "Trilu", "data, k, upper=upper"),
]

TARGET = Target(
    "onnx",
    Path(__file__).with_name("onnx_code.py"),
    ["onnx", "onnxruntime"],
    [RUNTIME, INFERENCE, TOOL, SYMBOLS],
    ROWS,
    index_dtypes=["int64"],
)
