"""PyTorch: eager CPU kernels, meta and fake tensors, and TorchScript's shape functions."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import ACCEPTED, WRONG_VALUE, Case, Convention, Route, Row, Target
from . import shorthand
from .shorthand import is_well_conditioned, overflows

EAGER = Route("eager")
META = Route("meta", infers=True, kernel=EAGER)
FAKE = Route("fake", infers=True, kernel=EAGER, like=META, share=0.25)
SHAPE_FUNCTION = Route("shape function", infers=True, kernel=EAGER, takes_shapes=True)

FLOATS = ["float16", "float32", "float64"]
# Moving data is the same for every dtype of one size.
MOVED = ["bool", "float16", "float32", "int64"]
SHAPE_FUNCTIONS = {
    "where": "broadcast_three(condition, x, y)",
    "reshape": "view(data, newshape)",
    "expand_dims": "unsqueeze(data, axis)",
    "strided_slice": "slice(data, *axes, *begin, *end, *strides)",
    "concatenate": "cat(list(tensors), axis)",
    "cinn.transpose": "permute(x, axis)",
    "broadcast_to": "expand(data, shape)",
    "paddle.matmul": "matmul(x, y)",
    "paddle.mv": "mv(x, vec)",
}
"""By our operator, TorchScript's shape function for the kernel in its row."""


def allows(reason: str, when: Callable[[Case], Any]) -> Convention:
    return Convention(ACCEPTED, when, reason)


def fits_inside(case: Case) -> bool:
    """Says whether the indices are as `gather` and `scatter` ask."""
    indices, updates = case.indices.shape, case.named.get("updates", case.indices).shape
    if not len(indices) == len(updates) == case.data.ndim > case.axis >= -len(indices):
        return False
    room = np.array(case.data.shape)
    room[case.axis] = indices[case.axis]
    return not case.by_values and bool((indices <= np.minimum(room, updates)).all())


def as_in_python(function: Callable[..., Any], formula: Callable[..., Any]) -> Convention:
    def differs(case: Case) -> Any:
        is_float = case.a.dtype.kind == "f"
        return is_float and np.asarray(function(case.a, case.b) != formula(case.a, case.b))

    return Convention(WRONG_VALUE, differs, "floats divide as in Python, not by a rounded formula")


SCALAR_AXIS = allows(
    "a scalar counts as having one axis, of size 1",
    lambda c: any(x.ndim == 0 for x in c.inputs) and set(np.ravel(c.axis)) <= {0, -1},
)
INDEXING = [
    SCALAR_AXIS,
    allows("the indices may be smaller than the other inputs", fits_inside),
    allows("with empty indices nothing more is checked", lambda c: c.indices.size == 0),
]
SCALAR_INDEX = allows("a scalar index counts as a vector", lambda c: c.index.ndim == 0)
HALVES = Convention(WRONG_VALUE, lambda c: c.a.dtype == "float16", "float16 divides in float32")
NO_WEIGHTS = [
    Convention(
        kind, lambda c: c.x.shape == (0,), "an empty input gives zeros, whatever the weights"
    )
    for kind in (ACCEPTED, WRONG_VALUE)
]
NOTHING_READ = allows(
    "indices are not checked where nothing is read or written",
    lambda c: c.by_values and any(x.size == 0 for x in c.inputs),
)


def row(op: str, code: str, *conventions: Convention, name: str = "", **details: Any) -> Row:
    """By default a method of the first input is named as PyTorch's function."""
    if not name and (method := re.match(r"(?:data|x)\.(\w+)", code)):
        name = f"torch.{method[1]}"
    return shorthand.row(op, code, *conventions, name=name, **details)


def moving(op: str, code: str, *conventions: Convention, **details: Any) -> Row:
    return row(op, code, *conventions, dtypes=MOVED, **details)


def binary(op: str, name: str, *conventions: Convention, **details: Any) -> Row:
    return row(op, f"torch.{name}(a, b)", *conventions, effort=0.5, **details)


def with_shapes(kernel: Row) -> list[Row]:
    """Returns a row, and one for the shape function of its kernel if there is one."""
    if (function := SHAPE_FUNCTIONS.get(kernel.op)) is None:
        return [kernel]
    code = {SHAPE_FUNCTION: f"shape_functions.{function}", EAGER: str(kernel.code)}
    name = f"torch.jit._shape_functions.{function.partition('(')[0]}"
    own = replace(kernel, framework_op=name, code=code, routes=[SHAPE_FUNCTION])
    return [kernel, replace(own, dtypes=["float32"], effort=0.5)]


def is_one_slice(case: Case) -> bool:
    return len(case.begin) == len(case.end) == len(case.strides or []) == 1


ELEMENTWISE = [
    binary("add", "add"),
    binary("subtract", "sub"),
    binary("multiply", "mul"),
    binary("divide", "div", dtypes=FLOATS),
    row("trunc_divide", "torch.div(a, b, rounding_mode='trunc')", HALVES, effort=2),
    binary(
        "floor_divide",
        "floor_divide",
        HALVES,
        as_in_python(np.floor_divide, lambda a, b: np.floor(a / b)),
    ),
    binary(
        "floor_mod",
        "remainder",
        HALVES,
        as_in_python(np.remainder, lambda a, b: a - np.floor(a / b) * b),
    ),
    row("mod", "torch.fmod(a, b)"),
    binary("power", "pow"),
    binary("log_add_exp", "logaddexp"),
    binary("left_shift", "bitwise_left_shift"),
    binary("right_shift", "bitwise_right_shift"),
    binary("equal", "eq"),
    *(binary(x, x) for x in ("maximum", "minimum", "atan2", "not_equal", "less", "greater_equal")),
    *(binary(x, x) for x in ("bitwise_and", "bitwise_xor", "logical_or")),
    moving("where", "torch.where(condition.bool(), x, y)", max_rank=3),
    row(
        "cast_like",
        "data.to(dtype_like.dtype)",
        Convention(
            WRONG_VALUE,
            lambda c: overflows(c.data, c.dtype_like.dtype),
            "a float that an integer cannot hold is undefined",
        ),
        name="Tensor.to",
    ),
]

MOVEMENT = [
    moving(
        "reshape",
        "data.view(newshape)",
        name="Tensor.view",
        attrs={"allowzero": True},
        only=lambda c: not {-2, -3, -4} & set(c.newshape),
    ),
    moving("expand_dims", "data.unsqueeze(axis)", attrs={"num_newaxis": 1}),
    moving(
        "squeeze",
        "data.squeeze(axis)",
        SCALAR_AXIS,
        allows(
            "an axis of another size than 1 stays",
            lambda c: all(-c.data.ndim <= axis < c.data.ndim for axis in c.axis),
        ),
        only=lambda c: c.axis is not None,
    ),
    moving(
        "strided_slice",
        "torch.ops.aten.slice(data, *axes, *begin, *end, *strides)",
        name="aten.slice",
        attrs={"slice_mode": "end", "axes": [0]},
        only=is_one_slice,
        max_rank=2,
    ),
    moving(
        "split",
        "data.tensor_split(indices_or_sections, axis)",
        allows(
            "sections need not be equal, and points are the bounds of Python's slices",
            lambda c: isinstance(c.indices_or_sections, list) or c.indices_or_sections > 0,
        ),
    ),
    moving(
        "sliding_window",
        "data.unfold(axis, *window_shape, *strides)",
        SCALAR_AXIS,
        allows("a window may be empty", lambda c: c.window_shape == [0]),
        name="Tensor.unfold",
        attrs={"axis": -1},
        only=lambda c: len(c.window_shape) == len(c.strides) == 1,
    ),
    moving(
        "concatenate",
        "torch.cat(tensors, axis)",
        allows("an input of shape [0] is left out", lambda c: (0,) in map(np.shape, c.tensors)),
    ),
    moving("stack", "torch.stack(tensors, axis)"),
    moving(
        "tile", "torch.tile(data, reps)", allows("a count may be 0", lambda c: min(c.reps) == 0)
    ),
    moving(
        "repeat",
        "data.repeat_interleave(repeats, axis)",
        SCALAR_AXIS,
        allows("a count may be 0", lambda c: c.repeats == 0),
    ),
    moving("cinn.transpose", "x.permute(axis)"),
    moving("cinn.reverse", "torch.flip(x, axis)", SCALAR_AXIS),
    moving("meshgrid", "torch.meshgrid(*tensors, indexing=indexing)"),
    moving(
        "broadcast_to",
        "data.expand(shape)",
        allows("-1 keeps a size", lambda c: min(c.shape, default=0) == -1),
        name="Tensor.expand",
    ),
]

INDEXED = [
    moving(
        "take", "torch.take(data, indices)", attrs={"axis": None, "batch_dims": 0, "mode": "fast"}
    ),
    moving("gather", "torch.gather(data, axis, indices)", *INDEXING),
    moving("adv_index", "torch.ops.aten.index(data, index)", NOTHING_READ, name="aten.index"),
    moving(
        "cinn.gather",
        "x.index_select(axis, index)",
        SCALAR_AXIS,
        NOTHING_READ,
        only=lambda c: c.index.ndim == 1,
    ),
    moving("scatter", "data.scatter(axis, indices, updates)", *INDEXING),
    row("scatter_add", "data.scatter_add(axis, indices, updates)", *INDEXING),
    row(
        "cinn.scatter_add",
        "x.index_add(axis, index, updates)",
        SCALAR_INDEX,
        SCALAR_AXIS,
        NOTHING_READ,
    ),
    moving(
        "cinn.scatter_assign",
        "x.index_copy(axis, index.long(), updates)",
        SCALAR_INDEX,
        SCALAR_AXIS,
        NOTHING_READ,
    ),
    moving(
        "trilu",
        "(torch.triu if upper else torch.tril)(data, int(k))",
        name="torch.triu",
        routes=[EAGER],
        only=lambda c: c.k.ndim == 0,
    ),
    moving("argwhere", "torch.argwhere(condition).int()", routes=[EAGER]),
]

SUMS = [
    row(
        "collapse_sum_to",
        "data.sum_to_size(shape)",
        name="Tensor.sum_to_size",
        dtypes=[*FLOATS, "int64"],
    ),
    *(
        row(
            x,
            f"data.{x}(axis, dtype=data.dtype)",
            SCALAR_AXIS,
            attrs={"exclusive": False, "dtype": None},
            only=lambda c: c.axis is not None,
            dtypes=["int8", "int64", "float32", "float64"],
        )
        for x in ("cumsum", "cumprod")
    ),
    row(
        "paddle.matmul",
        "x @ y",
        name="torch.matmul",
        attrs={"trans_x": False, "trans_y": False},
        only=lambda c: not c.x.ndim == c.y.ndim == 1,
    ),
    row("paddle.mv", "torch.mv(x, vec)"),
    row("paddle.dot", "torch.dot(x, y)[None]", only=lambda c: c.x.ndim != 2),
    row(
        "paddle.cross",
        "torch.linalg.cross(x, y, dim=axis)",
        allows("the other axes broadcast", lambda c: c.x.shape != c.y.shape),
        only=lambda c: c.axis is not None,
    ),
    row("paddle.bincount", "torch.bincount(x, weights, minlength)", *NO_WEIGHTS, routes=[EAGER]),
    row(
        "paddle.triangular_solve",
        "torch.linalg.solve_triangular(x, y, upper=upper, unitriangular=unitriangular)",
        attrs={"transpose": False},
        only=is_well_conditioned(5),
    ),
]

TARGET = Target(
    "torch",
    Path(__file__).with_name("torch_code.py"),
    ["torch"],
    [EAGER, META, FAKE],
    [x for kernel in (*ELEMENTWISE, *MOVEMENT, *INDEXED, *SUMS) for x in with_shapes(kernel)],
    dtypes=["bool", "uint8", "int8", "int16", "int32", "int64", *FLOATS],
    index_dtypes=["int64"],
    preload=["torch._dynamo"],
    internal_error="INTERNAL ASSERT FAILED",
)
