from dataclasses import replace
from pathlib import Path
from typing import Annotated

from shapeproof import ops
from shapeproof.verify.audit import ACCEPTED, WRONG_VALUE, Convention, Route, Row, Target

KERNEL = Route("kernel")
BRISK = Route("kernel", seconds=0.25)
ROUGH, SPARING = Route("kernel", is_rough=True), Route("kernel", share=0.01)
BUFFERED = Route("buffered", allocates=True, alignment=64)
INFERENCE = Route("inference", infers=True, kernel=KERNEL)
OTHER = Route("other inference", infers=True, kernel=KERNEL, like=INFERENCE)
SHAPE_FUNCTION = Route("shape function", infers=True, takes_shapes=True)

WRAPS = Convention(WRONG_VALUE, lambda c: (c.b < 0) | (c.b >= 8 * c.a.itemsize), "counts wrap")
ZERO = Convention(ACCEPTED, lambda c: 0 in c.reps, "a count may be 0")
FLATTENS = Convention(WRONG_VALUE, lambda c: True, "results are flat")
SHAPE = "mockframe.broadcast_shape(a, b)"

ROWS = [
    Row("maximum", "maximum", "mockframe.maximum(a, b)"),
    Row("left_shift", "shift", "mockframe.left_shift(a, b)", conventions=[WRAPS]),
    Row("reverse", "reverse", "mockframe.reverse(data, axis)"),
    Row(
        "collapse_sum_to",
        "collapse",
        {BUFFERED: "lambda allocate: mockframe.collapse_sum(data, shape, allocate)"},
    ),
    Row("stack", "stack", "mockframe.stack(tensors, axis)", only=lambda c: c.refusal is None),
    Row("transpose", "transpose", {BRISK: "mockframe.transpose(data)"}, attrs={"axes": None}),
    Row("invert_permutation", "invert", "mockframe.invert_permutation(data)", max_rank=1),
    Row("paddle.mv", "mv", "mockframe.mv(x, vec)"),
    Row("paddle.mv", "mv_shape", {SHAPE_FUNCTION: "mockframe.mv_shape(x, vec)"}),
    Row("tile", "tile", "mockframe.tile(data, reps)", conventions=[ZERO], dtypes=["bool", "int8"]),
    *(
        Row(op, op, {KERNEL: f"a {sign} b", INFERENCE: SHAPE, OTHER: SHAPE}, family="broadcast")
        for op, sign in (("add", "+"), ("subtract", "-"))
    ),
    Row("multiply", "misspelt", "mockframe.multiplie(a, b)", effort=0.2),
    Row("minimum", "elusive", "mockframe.only_in_the_audit(a, b)", effort=0.2, dtypes=["float32"]),
    Row("minimum", "rough", {ROUGH: "mockframe.only_in_the_audit(a, b)"}, dtypes=["float32"]),
    Row("equal", "reluctant", {SPARING: "mockframe.equal_after_ten_refusals(a, b)"}),
]

TARGET = Target(
    "mock",
    Path(__file__).with_name("mock_code.py"),
    ["mockframe"],
    [KERNEL],
    ROWS,
    dtypes=["float32", "int64"],
    internal_error="BUG:",
)
ABSENT = replace(TARGET, name="absent", packages=["no-such-framework"])

MISTYPED = replace(
    TARGET,
    name="mistyped",
    rows=[
        Row("add", "flat", "(a + b).ravel()", effort=0.3),
        Row("add", "wide", "(a + b).astype('float64')", effort=0.3),
        Row("add", "excused", "(a + b).ravel()", effort=0.3, conventions=[FLATTENS]),
        Row("reverse", "in_place", "mockframe.reverse_in_place(data, axis)", effort=0.3),
        Row("reverse", "stale", {BUFFERED: "mockframe.adding_to_output(data, axis)"}, effort=0.3),
    ],
)

Vector = Annotated[ops.Tensor, ops.Input("float32", rank=1)]


@ops.operator("mock.either")
def either(first: Vector | None, second: Vector):
    return second if first is None else first


@either.reference
def _(first, second):
    assert second.ndim == 1 and (first is None or first.ndim == 1)
    return second if first is None else first


EITHER = "mockframe.either(first, second)"
OPTIONAL = replace(
    TARGET,
    name="optional",
    routes=[Route("kernel", refuses="nothing")],
    rows=[Row("mock.either", "either", EITHER, only=lambda c: c.second is not None, effort=0.5)],
)
