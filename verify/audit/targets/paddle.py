"""Paddle: eager CPU kernels, and a static graph's shapes and dtypes, with sizes of -1 too."""

from pathlib import Path

from .. import ACCEPTED, DISAGREES, WRONG_VALUE, Convention, Route, Row, Target

EAGER = Route("eager")
STATIC = Route("static", infers=True, kernel=EAGER)
FIRST_UNKNOWN = Route("first unknown", infers=True, kernel=EAGER, like=STATIC, refuses="nothing")
OTHERS_UNKNOWN = Route(
    "others unknown", infers=True, kernel=EAGER, like=FIRST_UNKNOWN, refuses="nothing"
)

COMPARISONS = ["less_than", "less_equal", "greater_than", "greater_equal", "equal", "not_equal"]
ARITHMETIC = ["add", "subtract", "multiply", "divide", "floor_divide", "remainder", "maximum", "minimum", "pow"]

ROWS = [
    *(Row("paddle.compare", f"paddle.{op}", f"paddle.{op}(x, y)", attrs={"op": op, "axis": -1}, family="paddle.compare") for op in COMPARISONS),
    *(Row("paddle.elementwise", f"paddle.{op}", f"paddle.{op}(x, y)", attrs={"op": op, "axis": -1}, family="paddle.elementwise") for op in ARITHMETIC),
    Row("paddle.compare_all", "paddle.equal_all", "kept(paddle.equal_all(x, y))"),
    Row("paddle.dot", "paddle.dot", "paddle.dot(x, y).unsqueeze(-1)"),
    Row("paddle.matmul", "paddle.matmul", "kept(paddle.matmul(x, y, trans_x, trans_y))"),
    Row("paddle.huber_loss", "smooth_l1_loss", "functional.smooth_l1_loss(input, label, 'none', delta), label - input"),
    Row("paddle.triangular_solve", "paddle.linalg.triangular_solve", "paddle.linalg.triangular_solve(x, y, upper, transpose, unitriangular)"),
    Row("paddle.index_sample", "paddle.index_sample", "paddle.index_sample(x, index)"),
    Row("paddle.cross", "paddle.cross", "paddle.cross(x, y, axis)"),
    Row("paddle.atan2", "paddle.atan2", "paddle.atan2(x, y)"),
    Row("paddle.bce_loss", "binary_cross_entropy", "functional.binary_cross_entropy(input, label, reduction='none')"),
    Row("paddle.bincount", "paddle.bincount", "paddle.bincount(x, weights, minlength)"),
    Row("paddle.dist", "paddle.dist", "kept(paddle.dist(x, y, p))"),
    Row("paddle.gather_nd", "paddle.gather_nd", "paddle.gather_nd(x, index)"),
    Row("paddle.gather_tree", "gather_tree", "functional.gather_tree(ids, parents)"),
    Row("paddle.mv", "paddle.mv", "paddle.mv(x, vec)"),
    Row("cinn.mul", "matmul_with_flatten", "_C_ops.matmul_with_flatten(x, y, x_num_col_dims % x.ndim, y_num_col_dims % y.ndim)", attrs={"is_infer": False}),
    Row("cinn.matmul", "paddle.matmul", "kept(paddle.matmul(a, b, trans_a, trans_b))", attrs={"alpha": 1.0}),
    Row("cinn.reshape", "paddle.reshape", "paddle.reshape(x, shape)"),
    Row("cinn.concat", "paddle.concat", "paddle.concat(tensors, axis)"),
    Row("cinn.reverse", "paddle.flip", "paddle.flip(x, axis)"),
    Row("cinn.transpose", "paddle.transpose", "paddle.transpose(x, axis)"),
    Row("cinn.split", "paddle.split", "paddle.split(x, num_or_sections[0] if len(num_or_sections) == 1 else num_or_sections, axis)"),
    Row("cinn.slice", "paddle.strided_slice", "paddle.strided_slice(x, *bounds(starts, ends, axes, strides))", attrs={"decrease_axis": []}),
    Row("cinn.slice", "paddle.slice", "paddle.slice(x, *bounds(starts, ends, axes, strides)[:3])", attrs={"decrease_axis": [], "strides": []}),
    Row("cinn.slice_assign", "paddle.slice_scatter", "paddle.slice_scatter(x, assign, *bounds(starts, ends, axes, strides))"),
    Row("cinn.gather", "paddle.take_along_axis", "paddle.take_along_axis(x, index, axis)", only=lambda c: c.index.ndim == c.x.ndim),
    Row("cinn.gather", "paddle.gather", "paddle.gather(x, index, axis)", only=lambda c: c.index.ndim == 1),
    Row("cinn.scatter_assign", "paddle.scatter", "paddle.scatter(x, index, updates)", attrs={"axis": 0}),
    Row("cinn.scatter_add", "paddle.index_add", "paddle.index_add(x, index, axis, updates)"),
]

TARGET = Target(
    "paddle",
    Path(__file__).with_name("paddle_code.py"),
    ["paddlepaddle"],
    [EAGER, STATIC, FIRST_UNKNOWN, OTHERS_UNKNOWN],
    ROWS,
)
