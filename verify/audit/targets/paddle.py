"""Paddle: eager CPU kernels, and a static graph's shapes and dtypes, with sizes of -1 too."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import ACCEPTED, DISAGREES, WRONG_VALUE, Case, Convention, Route, Row, Target
from .shorthand import NO_QUOTIENT, accepted, is_valid, is_well_conditioned, row

EAGER = Route("eager")
STATIC = Route("static", infers=True, kernel=EAGER)
DYNAMIC = Route("dynamic", infers=True, kernel=EAGER, like=STATIC, only=is_valid, share=0.5)
PARTLY_DYNAMIC = replace(DYNAMIC, name="partly dynamic", like=DYNAMIC)
ALIKE = [EAGER, STATIC, DYNAMIC]
"""For an operator with one input, or one that refuses -1 beside a fixed size."""

SLICE_SCATTER = "paddle.slice_scatter(x, assign, *bounds(starts, ends, axes, strides))"
MATMUL = "kept(paddle.matmul(x, y, trans_x, trans_y))"
FLOATS, INTEGERS = ["float32", "float64"], ["int32", "int64"]


def _is_inexact(case: Case) -> Any:
    literal, exact = case.x - np.floor(case.x / case.y) * case.y, np.remainder(case.x, case.y)
    return (literal != exact) & ~np.isnan(exact) & (case.x.dtype.kind == "f")


NEEDS_SIZES = Convention(
    DISAGREES,
    lambda c: "dynamic" in c.route and "inference refuses" in c.problem,
    "inference refuses, with a clear error, a size of -1 that it does not support",
)
SLACK = Convention(
    WRONG_VALUE,
    lambda c: (c.x != c.y) & (abs(c.x - c.y) < 1e-15) & (c.x.dtype.kind == "f"),
    "floats within 1e-15 of each other count as equal",
)
EXACT_REMAINDER = Convention(
    WRONG_VALUE,
    _is_inexact,
    "the remainder is exact, as NumPy's, where x - floor(x / y) * y rounds",
)
NOTHING_TO_DO = Convention(
    ACCEPTED,
    lambda c: not all(x.size for x in c.inputs),
    "given an empty input it returns nothing, or zeros, before it checks the rest",
)


LITERAL_ZERO = [
    Convention(
        kind,
        lambda c: c.x.size == 0 and 0 in c.shape,
        "for an empty input, a 0 in the shape is a size of 0",
    )
    for kind in (WRONG_VALUE, ACCEPTED)
]


def _deferred(words: str) -> Convention:
    reason = "static inference leaves this check to the kernel, which makes it"
    return accepted(words, reason, lambda c: c.route == STATIC.name)


def _binary(family: str, op: str, *conventions: Convention, dtypes: Any = None) -> Row:
    """Paddle 3 has no `axis`: it always broadcasts from the right."""
    more: Any = {"attrs": {"op": op, "axis": -1}, "dtypes": dtypes, "family": family}
    return row(family, f"paddle.{op}(x, y)", *conventions, effort=0.3, **more)


def _broadcast(case: Case) -> bool:
    pairs = zip(case.x.shape[::-1], case.y.shape[::-1], strict=False)
    return all(left == right or 1 in (left, right) for left, right in pairs)


def _is_plain(case: Case) -> bool:
    """Serves a row that leaves invalid calls and empty tensors to another."""
    return is_valid(case) and all(x.size for x in case.inputs)


def _stretches_x(case: Case) -> bool:
    shapes = (np.delete(x.shape, case.axis) for x in (case.x, case.index))
    return all(left == right or 1 in (left, right) for left, right in zip(*shapes, strict=True))


def _is_in_range(case: Case) -> bool:
    size = case.x.shape[case.axis]
    return bool(((-size <= case.index) & (case.index < size)).all())


def _has_spare_updates(case: Case) -> bool:
    if case.index.ndim != 1 or not -case.x.ndim <= case.axis < case.x.ndim == case.updates.ndim:
        return False
    ours, theirs = (np.delete(x.shape, case.axis) for x in (case.x, case.updates))
    return np.array_equal(ours, theirs) and case.updates.shape[case.axis] > len(case.index)


NEGATIVE_INDEX = accepted("out of range", "a negative index counts from the end", _is_in_range)
SPARE_UPDATES = accepted(
    "must be equal", "updates beyond the last index are ignored", _has_spare_updates
)

LOOSE_INDEX = accepted(
    "index must have rank",
    "the index may be a scalar or a column",
    lambda c: c.index.shape[1:] in ((), (1,)),
)
AXIS_TWICE = accepted("an axis twice", "nothing requires the axes to be distinct")
CLAMPED_AXES = [
    accepted(words, "its Python wrapper clamps each axis to the rank")
    for words in ("each entry of axes", "the length of starts")
]

ROWS = [
    *(
        _binary("paddle.compare", op)
        for op in ("less_than", "less_equal", "greater_than", "greater_equal")
    ),
    *(_binary("paddle.compare", op, SLACK) for op in ("equal", "not_equal")),
    *(
        _binary("paddle.elementwise", op)
        for op in ("add", "subtract", "multiply", "maximum", "minimum")
    ),
    # Paddle 3's `divide` converts integers to floats.
    *(_binary("paddle.elementwise", op, dtypes=FLOATS) for op in ("divide", "pow")),
    replace(
        _binary("paddle.elementwise", "floor_divide", NOTHING_TO_DO, NO_QUOTIENT),
        only=lambda c: c.x.dtype.kind == "i",
    ),
    _binary("paddle.elementwise", "remainder", NOTHING_TO_DO, EXACT_REMAINDER, NO_QUOTIENT),
    row(
        "paddle.compare_all",
        "kept(paddle.equal_all(x, y))",
        accepted("the rank of x", "tensors of different ranks are unequal"),
    ),
    row("paddle.dot", "paddle.dot(x, y).unsqueeze(-1)", NOTHING_TO_DO, routes=ALIKE),
    row("paddle.matmul", MATMUL, NOTHING_TO_DO, name="paddle.matmul", dtypes=FLOATS, effort=1.5),
    # Integers can corrupt the heap, which would show as faults among the other calls.
    row(
        "paddle.matmul",
        MATMUL,
        name="paddle.matmul of integers",
        dtypes=INTEGERS,
        routes=[EAGER],
        only=_is_plain,
        attrs={"trans_x": False, "trans_y": False},
        effort=0.5,
    ),
    row(
        "paddle.huber_loss", "functional.smooth_l1_loss(input, label, 'none', delta), label - input"
    ),
    row(
        "paddle.triangular_solve",
        "paddle.linalg.triangular_solve(x, y, upper, transpose, unitriangular)",
        only=is_well_conditioned(6),
    ),
    row(
        "paddle.index_sample",
        "paddle.index_sample(x, index)",
        NOTHING_TO_DO,
        _deferred("rows as x does"),
    ),
    row("paddle.cross", "paddle.cross(x, y, axis)", _deferred("an axis of size 3"), routes=ALIKE),
    row(
        "paddle.atan2",
        "paddle.atan2(x, y)",
        accepted("must be equal", "its Python wrapper broadcasts the inputs", _broadcast),
    ),
    row("paddle.bce_loss", "functional.binary_cross_entropy(input, label, reduction='none')"),
    row(
        "paddle.bincount",
        "paddle.bincount(x, weights, minlength)",
        NOTHING_TO_DO,
        _deferred("minlength"),
    ),
    row("paddle.dist", "kept(paddle.dist(x, y, p))", NOTHING_TO_DO, _deferred("broadcast")),
    row("paddle.gather_nd", "paddle.gather_nd(x, index)"),
    row("paddle.gather_tree", "functional.gather_tree(ids, parents)", NOTHING_TO_DO, routes=ALIKE),
    row("paddle.mv", "paddle.mv(x, vec)", routes=ALIKE),
    row(
        "cinn.mul",
        (
            "_legacy_C_ops.mul(x, y, 'x_num_col_dims', x_num_col_dims % x.ndim,"
            " 'y_num_col_dims', y_num_col_dims % y.ndim)"
        ),
        name="mul",
        attrs={"is_infer": False},
        only=is_valid,
        routes=[EAGER],
        dtypes=FLOATS,
    ),
    # Batches of different ranks are left to `paddle.matmul`, which is the same operator.
    row(
        "cinn.matmul",
        "kept(paddle.matmul(a, b, trans_a, trans_b))",
        attrs={"alpha": 1.0},
        effort=0.3,
        dtypes=FLOATS,
        only=lambda c: _is_plain(c) and (c.a.ndim == c.b.ndim or min(c.a.ndim, c.b.ndim) < 3),
        routes=[EAGER, STATIC],
    ),
    row(
        "cinn.mul_base",
        "paddle.matmul(a, b, transpose_y=True)",
        NOTHING_TO_DO,
        only=lambda c: c.a.ndim == c.b.ndim == 2,
        effort=0.3,
        dtypes=FLOATS,
    ),
    row("cinn.reshape", "paddle.reshape(x, shape)", *LITERAL_ZERO, routes=ALIKE),
    row("cinn.concat", "paddle.concat(tensors, axis)", NOTHING_TO_DO),
    row("cinn.reverse", "paddle.flip(x, axis)", AXIS_TWICE, routes=ALIKE),
    row("cinn.transpose", "paddle.transpose(x, axis)", routes=ALIKE),
    row(
        "cinn.split",
        "paddle.split(x, sections(num_or_sections), axis)",
        NOTHING_TO_DO,
        routes=ALIKE,
        only=lambda c: -c.x.ndim <= c.axis < c.x.ndim or min(c.num_or_sections, default=1) > 0,
    ),
    row(
        "cinn.slice",
        "paddle.strided_slice(x, *bounds(starts, ends, axes, strides))",
        AXIS_TWICE,
        accepted("the length of starts", "a slice of no axes is the whole", lambda c: not c.starts),
        attrs={"decrease_axis": []},
        routes=ALIKE,
    ),
    row(
        "cinn.slice",
        "paddle.slice(x, *bounds(starts, ends, axes, strides)[:3])",
        AXIS_TWICE,
        *CLAMPED_AXES,
        attrs={"decrease_axis": [], "strides": []},
        routes=ALIKE,
    ),
    row(
        "cinn.slice_assign",
        SLICE_SCATTER,
        name="paddle.slice_scatter",
        only=lambda c: is_valid(c) and min(c.axes, default=0) >= 0,
    ),
    # A negative axis corrupts the heap, which would show as many faults among the other calls.
    row(
        "cinn.slice_assign",
        SLICE_SCATTER,
        name="paddle.slice_scatter",
        attrs={"axes": [-1], "strides": []},
        only=is_valid,
        routes=[EAGER],
        dtypes=INTEGERS,
        max_rank=1,
        effort=0.1,
    ),
    row(
        "cinn.gather",
        "paddle.take_along_axis(x, index, axis)",
        NOTHING_TO_DO,
        NEGATIVE_INDEX,
        _deferred("must broadcast"),
        accepted("must broadcast", "x is broadcast to the index too", _stretches_x),
        only=lambda c: c.index.ndim == c.x.ndim,
    ),
    row(
        "cinn.gather",
        "paddle.gather(x, index, axis)",
        NEGATIVE_INDEX,
        only=lambda c: c.index.ndim == 1,
    ),
    row(
        "cinn.scatter_assign",
        "paddle.scatter(x, index, updates)",
        NOTHING_TO_DO,
        NEGATIVE_INDEX,
        SPARE_UPDATES,
        LOOSE_INDEX,
        _deferred("must be equal"),
        attrs={"axis": 0},
    ),
    row(
        "cinn.scatter_add",
        "paddle.index_add(x, index, axis, updates)",
        NOTHING_TO_DO,
        NEGATIVE_INDEX,
        SPARE_UPDATES,
        _deferred("must be equal"),
    ),
]

TARGET = Target(
    "paddle",
    Path(__file__).with_name("paddle_code.py"),
    ["paddlepaddle"],
    [EAGER, STATIC, DYNAMIC, PARTLY_DYNAMIC],
    ROWS,
    conventions=[NEEDS_SIZES],
)
