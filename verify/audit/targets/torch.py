"""PyTorch: eager CPU kernels, meta and fake tensors, and TorchScript's shape functions."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import Case, Route, Row, Target

EAGER = Route("eager")
META = Route("meta", infers=True, kernel=EAGER)
FAKE = Route("fake", infers=True, kernel=EAGER, like=META, share=0.3)
SHAPE_FUNCTION = Route("shape function", infers=True, kernel=EAGER, takes_shapes=True)

FLOATS = ["float16", "float32", "float64"]
WIDE = ["float32", "float64"]


def binary(op: str, name: str, mode: str = "", **details: Any) -> Row:
    label, keyword = (f"({mode})", f", rounding_mode={mode!r}") if mode else ("", "")
    code = f"torch.{name}(a, b{keyword})"
    return Row(op, f"torch.{name}{label}", code, effort=0.5, **details)


def with_shape_function(row: Row, name: str, arguments: str) -> list[Row]:
    """The row, and one for the shape function that TorchScript has for its kernel."""
    code = {SHAPE_FUNCTION: f"shape_functions.{name}({arguments})", EAGER: str(row.code)}
    changes = {"routes": [SHAPE_FUNCTION], "dtypes": ["float32"], "family": ""}
    label = f"torch.jit._shape_functions.{name}"
    return [row, replace(row, framework_op=label, code=code, **changes)]


def is_one_slice(case: Case) -> bool:
    return len(case.axes or []) == len(case.begin) == len(case.end) == len(case.strides or []) == 1


def has_plain_entries(case: Case) -> bool:
    return not {-2, -3, -4} & set(case.newshape)


ROWS = [
    binary("add", "add"),
    binary("subtract", "sub"),
    binary("multiply", "mul"),
    binary("divide", "div", dtypes=FLOATS),
    binary("trunc_divide", "div", "trunc"),
    binary("floor_divide", "floor_divide"),
    binary("mod", "fmod"),
    binary("floor_mod", "remainder"),
    binary("maximum", "maximum"),
    binary("minimum", "minimum"),
    binary("power", "pow"),
    binary("atan2", "atan2"),
    binary("log_add_exp", "logaddexp"),
    binary("left_shift", "bitwise_left_shift"),
    binary("right_shift", "bitwise_right_shift"),
    *(binary(f"{x}_{y}", f"{x}_{y}") for x in ("bitwise", "logical") for y in ("and", "or", "xor")),
    *(binary(x, x) for x in ("not_equal", "less", "less_equal", "greater", "greater_equal")),
    binary("equal", "eq"),
    *with_shape_function(
        Row(
            "reshape",
            "Tensor.view",
            "data.view(newshape)",
            attrs={"allowzero": True},
            only=has_plain_entries,
            effort=1.5,
        ),
        "view",
        "data, newshape",
    ),
    *with_shape_function(
        Row("expand_dims", "torch.unsqueeze", "data.unsqueeze(axis)", attrs={"num_newaxis": 1}),
        "unsqueeze",
        "data, axis",
    ),
    *with_shape_function(
        Row("squeeze", "torch.squeeze", "data.squeeze(axis)", only=lambda c: c.axis is not None),
        "squeeze_dims",
        "data, axis",
    ),
    *with_shape_function(
        Row(
            "strided_slice",
            "aten.slice",
            "torch.ops.aten.slice(data, *axes, *begin, *end, *strides)",
            attrs={"slice_mode": "end", "axes": [0]},
            only=is_one_slice,
        ),
        "slice",
        "data, *axes, *begin, *end, *strides",
    ),
    Row("split", "torch.tensor_split", "data.tensor_split(indices_or_sections, axis)"),
    Row(
        "cinn.split",
        "torch.split_with_sizes",
        "x.split_with_sizes(num_or_sections, axis)",
        only=lambda c: len(c.num_or_sections) > 1 and -1 not in c.num_or_sections,
        effort=2,
    ),
    Row(
        "sliding_window",
        "Tensor.unfold",
        "data.unfold(axis, *window_shape, *strides)",
        attrs={"axis": -1},
        only=lambda c: len(c.window_shape) == len(c.strides) == 1,
    ),
    *with_shape_function(
        Row("concatenate", "torch.cat", "torch.cat(tensors, axis)"), "cat", "list(tensors), axis"
    ),
    *with_shape_function(
        Row("stack", "torch.stack", "torch.stack(tensors, axis)"), "stack", "list(tensors), axis"
    ),
    Row("tile", "torch.tile", "torch.tile(data, reps)"),
    Row("repeat", "torch.repeat_interleave", "data.repeat_interleave(repeats, axis)"),
    *with_shape_function(
        Row("cinn.transpose", "torch.permute", "x.permute(axis)"), "permute", "x, axis"
    ),
    Row("cinn.reverse", "torch.flip", "torch.flip(x, axis)"),
    Row("meshgrid", "torch.meshgrid", "torch.meshgrid(*tensors, indexing=indexing)"),
    *with_shape_function(
        Row("broadcast_to", "Tensor.expand", "data.expand(shape)"), "expand", "data, shape"
    ),
    Row("collapse_sum_to", "Tensor.sum_to_size", "data.sum_to_size(shape)"),
    *with_shape_function(
        Row("where", "torch.where", "torch.where(condition.bool(), x, y)"),
        "broadcast_three",
        "condition, x, y",
    ),
    Row("cast_like", "Tensor.to", "data.to(dtype_like.dtype)"),
    Row("reinterpret", "Tensor.view(dtype)", "data.view(getattr(torch, dtype))"),
    Row(
        "take",
        "torch.take",
        "torch.take(data, indices)",
        attrs={"axis": None, "batch_dims": 0, "mode": "fast"},
    ),
    Row("gather", "torch.gather", "torch.gather(data, axis, indices)"),
    Row("adv_index", "Tensor.__getitem__", "data[index]"),
    *with_shape_function(
        Row(
            "cinn.gather",
            "torch.index_select",
            "x.index_select(axis, index)",
            only=lambda c: c.index.ndim == 1,
        ),
        "index_select",
        "x, axis, index",
    ),
    Row("scatter", "torch.scatter", "data.scatter(axis, indices, updates)"),
    Row("scatter_add", "torch.scatter_add", "data.scatter_add(axis, indices, updates)"),
    Row(
        "scatter_nd", "torch.index_put", "data.index_put(indices.unbind(), updates, mode == 'add')"
    ),
    Row("cinn.scatter_add", "torch.index_add", "x.index_add(axis, index, updates)"),
    Row("cinn.scatter_assign", "torch.index_copy", "x.index_copy(axis, index, updates)"),
    Row(
        "trilu",
        "torch.triu, torch.tril",
        "(torch.triu if upper else torch.tril)(data, int(k))",
        routes=[EAGER],
    ),
    Row(
        "matrix_set_diag",
        "torch.diagonal_scatter",
        "data.diagonal_scatter(diagonal, k1, -2, -1)",
        only=lambda c: c.k1 == c.k2,
        effort=2,
    ),
    *(
        Row(
            x,
            f"torch.{x}",
            f"data.{x}(axis, dtype=getattr(torch, dtype) if dtype else data.dtype)",
            attrs={"exclusive": False},
            only=lambda c: c.axis is not None,
        )
        for x in ("cumsum", "cumprod")
    ),
    Row("argwhere", "torch.argwhere", "torch.argwhere(condition).int()", routes=[EAGER]),
    Row(
        "stft",
        "torch.stft",
        "torch.view_as_real(data.stft(n_fft, hop_length, win_length, window.to(data.dtype), False, 'constant', normalized, onesided, True))",
        dtypes=WIDE,
    ),
    *with_shape_function(
        Row(
            "paddle.matmul",
            "torch.matmul",
            "x @ y",
            attrs={"trans_x": False, "trans_y": False},
            only=lambda c: not c.x.ndim == c.y.ndim == 1,
        ),
        "matmul",
        "x, y",
    ),
    *with_shape_function(Row("paddle.mv", "torch.mv", "torch.mv(x, vec)"), "mv", "x, vec"),
    *with_shape_function(
        Row("cinn.mul_base", "torch.nn.functional.linear", "torch.nn.functional.linear(a, b)"),
        "linear",
        "a, b, None",
    ),
    Row("paddle.dot", "torch.dot", "torch.dot(x, y)[None]", only=lambda c: c.x.ndim != 2),
    Row("paddle.cross", "torch.cross", "torch.cross(x, y, axis)"),
    Row("paddle.dist", "torch.dist", "torch.dist(x, y, p)[None]"),
    Row(
        "paddle.bincount", "torch.bincount", "torch.bincount(x, weights, minlength)", routes=[EAGER]
    ),
    Row(
        "paddle.bce_loss",
        "torch.nn.functional.binary_cross_entropy",
        "torch.nn.functional.binary_cross_entropy(input, label, reduction='none')",
    ),
    Row(
        "paddle.triangular_solve",
        "torch.linalg.solve_triangular",
        "torch.linalg.solve_triangular(x, y, upper=upper, unitriangular=unitriangular)",
        attrs={"transpose": False},
    ),
]

TARGET = Target(
    "torch",
    Path(__file__).with_name("torch_code.py"),
    ["torch"],
    [EAGER, META, FAKE],
    ROWS,
    dtypes=["bool", "uint8", "int8", "int16", "int32", "int64", *FLOATS],
    index_dtypes=["int64"],
    internal_error="INTERNAL ASSERT FAILED",
)
