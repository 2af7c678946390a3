"""ONNX's inference and onnxruntime's symbolic tool, against onnxruntime's CPU kernels."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ....shapes import ANY
from .. import DISAGREES, Case, Convention, Route, Row, Target
from .shorthand import NO_QUOTIENT

# ONNX leaves it to whoever makes a model to make a valid one, so nothing need be refused.
RUNTIME = Route("onnxruntime", refuses="nothing")
INFERENCE = Route("onnx inference", infers=True, kernel=RUNTIME, refuses="nothing")
TOOL = Route(
    "symbolic tool",
    infers=True,
    kernel=RUNTIME,
    like=INFERENCE,
    only=lambda c: not c.refusal,
    share=0.7,
)
SYMBOLS = replace(TOOL, name="symbolic tool on symbols", like=TOOL, share=0.5)

# Split is no such case: its specification forbids no number of outputs.
NEGATIVE_SIZE = Convention(
    DISAGREES,
    lambda c: "negative" in c.problem and c.refusal and "cannot be cut" not in c.refusal,
    "inference is no checker of models, so an invalid one may get a negative size",
)
POSITIVE_K = Convention(DISAGREES, lambda c: c.k == 0, "the specification asks for a positive k")

FLOAT32 = ["float32"]
WINDOW = "strides pads dilations auto_pad"


def rule(
    op_types: str, operands: str, attributes: str = "", more: str = "", **details: Any
) -> list[Row]:
    """Returns rows for our `onnx.*` rules, whose reference is the runtime itself."""
    keywords = [f"{name}={name}" for name in attributes.split()]
    arguments = ", ".join(filter(None, [operands, *keywords, more]))
    details = {"dtypes": FLOAT32, "effort": 0.5, "uses_reference": False, **details}
    return [Row(f"onnx.{x}", x, f"node({x!r}, {arguments})", **details) for x in op_types.split()]


def values(op: str, op_type: str, arguments: str = "a, b", **details: Any) -> Row:
    """Returns a row for one of our own operators, whose reference gives the values."""
    code = f"node({op_type!r}, {arguments})"
    return Row(op, op_type, code, routes=[RUNTIME], **details)


def is_plain_window(case: Case) -> bool:
    """`pads` excludes `auto_pad`, the SAME modes have one size, and a huge window is just slow."""
    lists = (value for value in case.named.values() if isinstance(value, list))
    is_small = all(abs(number) < 1000 for entries in lists for number in entries)
    modes = ("NOTSET",) if case.pads is not None else ("NOTSET", "VALID", "SAME_UPPER")
    return is_small and case.auto_pad in modes


def is_plain_einsum(case: Case) -> bool:
    """By the specification only ellipses broadcast, and each stands for as many axes."""
    terms = list(zip(case.equation.partition("->")[0].split(","), case.tensors, strict=False))
    sizes = set[tuple[str, int]]()
    for term, tensor in terms:
        before, _, after = term.partition("...")
        sizes.update(zip(before, tensor.shape, strict=False))
        sizes.update(zip(after[::-1], tensor.shape[::-1], strict=False))
    widths = {tensor.ndim - len(term) for term, tensor in terms if "..." in term}
    return len(widths) <= 1 and len(sizes) == len(dict(sizes))


def is_plain_resize(case: Case) -> bool:
    """Scales exclude a policy, and the tool prints one that is not exact with too few digits."""
    policies = ("stretch",) if case.scales else ("stretch", "not_larger")
    is_exact = all((2 * scale).is_integer() for scale in case.scales or [])
    is_filled = case.x.size > 0 or case.axes is None
    return is_exact and is_filled and case.keep_aspect_ratio_policy in policies


WINDOWED: dict[str, Any] = {"only": is_plain_window, "effort": 1}

ROWS = [
    *rule("Add Mul Pow Equal Less", "a, b", effort=0.3),
    *rule("And", "a, b", dtypes=["bool"], effort=0.3),
    *rule("Max Sum Mean", "*tensors", effort=0.3),
    *rule("Relu Identity", "x", effort=0.3),
    *rule("Where", "condition, x, y"),
    *rule("PRelu", "x, slope"),
    *rule("Clip", "x, low, high"),
    *rule("Cast", "x", more="to=code(to)", only=lambda c: c.to in ANY, effort=0.3),
    *rule("Reshape", "data, shape", "allowzero", effort=1.5),
    *rule("Flatten", "x", "axis"),
    # Our rule follows the runtime, which takes no axes for all. The row of `squeeze` judges that.
    *rule("Squeeze", "data, axes", only=lambda c: c.axes != []),
    *rule("Unsqueeze", "data, axes"),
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
        effort=1.5,
    ),
    *rule("Slice", "data, starts, ends, axes, steps", effort=1),
    *rule("Pad", "data, pads, None, axes", "mode", effort=1),
    *rule("CenterCropPad", "x, shape", "axes", only=lambda c: c.axes != []),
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
    *rule("TopK", "x, [k]", "axis", "outputs=2", conventions=[POSITIVE_K]),
    *rule("NonZero", "x", effort=0.3),
    *rule("Compress", "x, condition", "axis"),
    *rule("Unique", "x", "axis", "outputs=4"),
    *rule(
        "ReduceSum ReduceMean ReduceMax ReduceProd ReduceL2 ReduceLogSumExp",
        "data, axes",
        "keepdims noop_with_empty_axes",
    ),
    *rule("ArgMax ArgMin", "data", "axis keepdims", family="ArgMax"),
    *rule("Softmax LogSoftmax Hardmax LpNormalization", "x", "axis", effort=0.3),
    *rule("CumSum", "x, axis", effort=0.3),
    *rule("MatMul", "a, b", effort=1),
    *rule("Gemm", "a, b, c", "transA transB", only=lambda c: c.a.ndim != 1),
    *rule("Det", "x"),
    *rule("Einsum", "*tensors", "equation", effort=1, only=is_plain_einsum),
    *rule("Conv", "x, w, bias", f"{WINDOW} kernel_shape group", **WINDOWED),
    *rule("ConvTranspose", "x, w, bias", f"{WINDOW} output_padding output_shape group", **WINDOWED),
    *rule("AveragePool LpPool", "x", f"{WINDOW} kernel_shape ceil_mode", family="Pool", **WINDOWED),
    *rule(
        "MaxPool", "x", f"{WINDOW} kernel_shape ceil_mode", "outputs=2", family="Pool", **WINDOWED
    ),
    # Chance seldom gives a symbolic size that is less than the stride.
    *rule(
        "AveragePool",
        "x",
        f"{WINDOW} kernel_shape",
        attrs={
            "auto_pad": "SAME_UPPER",
            "strides": [3],
            "pads": None,
            "dilations": None,
            "ceil_mode": False,
        },
        routes=[SYMBOLS],
        family="Pool",
        only=is_plain_window,
        effort=0.2,
    ),
    *rule("MaxUnpool", "x, indices, output_shape", "kernel_shape strides pads"),
    *rule("GlobalAveragePool GlobalMaxPool", "x", effort=0.3, family="GlobalPool"),
    *rule("Col2Im", "x, image_shape, block_shape", "strides pads dilations"),
    *rule(
        "Resize",
        "x, None, scales, sizes",
        "axes keep_aspect_ratio_policy",
        only=is_plain_resize,
        effort=1,
    ),
    *rule("GridSample", "x, grid"),
    *rule("InstanceNormalization", "x, scale, bias"),
    *rule("LayerNormalization", "x, scale, bias", "axis", "outputs=3"),
    *rule("BatchNormalization", "x, scale, bias, mean, variance", attrs={"training_mode": False}),
    values("squeeze", "Squeeze", "data, axis", attrs={"axis": []}, dtypes=FLOAT32, effort=0.2),
    values("divide", "Div", conventions=[NO_QUOTIENT]),
    values("mod", "Mod", "a, b, fmod=1", conventions=[NO_QUOTIENT]),
    values(
        "floor_mod",
        "Mod",
        dtypes=["int8", "uint8", "int32", "int64", "uint64"],
        conventions=[NO_QUOTIENT],
    ),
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
    conventions=[NEGATIVE_SIZE],
)
