"""TVM: topi and Relax, with fixed and with symbolic sizes, inferred and compiled for LLVM."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import ACCEPTED, CRASH, MEMORY_FAULT, WRONG_VALUE, Case, Convention, Route, Row, Target
from . import layers
from .shorthand import NO_QUOTIENT, accepted, is_valid, overflows

Pair = tuple[Route, Route]


def _routes(
    name: str, share: float, like: Pair | None = None, only: Any = is_valid, prim_func: str = ""
) -> Pair:
    """Returns a kernel, and its inference. TVM assumes that buffers are aligned to 64 bytes."""
    built, inferred = like or (None, None)
    kernel = Route(
        f"{name} kernel",
        like=built,
        only=only,
        share=share,
        seconds=8,
        is_rough=True,
        allocates=True,
        alignment=64,
        prim_func=prim_func,
    )
    return kernel, Route(f"{name} shapes", infers=True, kernel=kernel, like=inferred, only=only)


# topi leaves it to its caller to check a call. Relax checks what fixed sizes show, and no values.
TOPI = _routes("topi", 0.1)
RELAX = _routes("relax", 0.03, TOPI, only=lambda case: not case.by_values)
SYMBOLIC_TOPI = _routes("symbolic topi", 0.03, TOPI, prim_func="symbolic_topi_function")
SYMBOLIC_RELAX = _routes("symbolic relax", 0.05, RELAX)


def _row(
    op: str,
    topi: str | None,
    relax: str | None,
    *conventions: Convention,
    symbolic: bool = True,
    **more: Any,
) -> Row:
    """An empty `op` stands for our operator of the same name as TVM's function."""
    code = dict.fromkeys(TOPI + SYMBOLIC_TOPI * symbolic, topi) if topi else {}
    code |= dict.fromkeys(RELAX + SYMBOLIC_RELAX * symbolic, relax) if relax else {}
    name = str(topi or relax).partition("(")[0].rpartition(".")[2]
    usual: dict[str, Any] = {"effort": 0.5, "max_rank": 3}
    return Row(op or name, name, code, conventions=conventions, **usual | more)


def _topi(call: str, *conventions: Convention, **more: Any) -> Row:
    return _row("", f"topi.{call}", None, *conventions, **more)


def _relax(call: str, *conventions: Convention, **more: Any) -> Row:
    return _row("", None, f"R.{call}", *conventions, **more)


def _both(call: str, *conventions: Convention, op: str = "", **more: Any) -> Row:
    """Returns a row for a call that topi and Relax spell alike."""
    return _row(op, f"topi.{call}", f"R.{call}", *conventions, **more)


def _binary(op: str, *conventions: Convention, **more: Any) -> Row:
    """These share the code that broadcasts, so only `add` is compiled in all four ways."""
    routes = None if op == "add" else [*TOPI, *RELAX, SYMBOLIC_TOPI[1], SYMBOLIC_RELAX[1]]
    usual: dict[str, Any] = {"family": "broadcasting", "effort": 0.4, "max_rank": 2}
    return _both(f"{op}(a, b)", *conventions, routes=routes, **usual | more)


def _undefined(when: Callable[[Case], Any], reason: str) -> list[Convention]:
    return [Convention(kind, when, reason) for kind in (MEMORY_FAULT, CRASH, WRONG_VALUE)]


def _converting(when: Callable[[Case], Any]) -> Convention:
    reason = "a float that does not fit an integer dtype is undefined, as in C"
    return Convention(WRONG_VALUE, when, reason)


NEGATIVE_INDEX = _undefined(
    lambda c: bool((c.indices < 0).any()) and c.named.get("mode") not in ("clip", "wrap"),
    "the caller must keep an index within [0, n): TVM neither checks nor wraps it",
)
LONG_SHIFT = Convention(
    WRONG_VALUE,
    lambda c: (c.b < 0) | (c.b >= 8 * c.b.itemsize),
    "a shift count outside [0, bits) is undefined, as in C, and TVM refuses such a constant",
)
KEEPS_AXIS = accepted("must have size 1", "it skips an axis whose size is not 1, as PyTorch does")
LOOSE_SPLIT = [
    accepted("must divide", "the last section may be smaller"),
    accepted(
        "must rise strictly", "a point may be anywhere, and leaves an empty part, as in NumPy"
    ),
]
NO_COPIES = accepted(
    ">= 1",
    "a count of 0 gives an empty tensor, as in NumPy",
    lambda c: min(_counts(c)) == 0,
)
SIZE_FROM_THE_END = Convention(
    WRONG_VALUE,
    lambda c: (
        c.slice_mode == "size" and any(b < 0 <= b + n for b, n in zip(c.begin, c.end, strict=False))
    ),
    "the count is added to a negative begin before the size is, as in TVM's test reference",
)
ONE_AXIS = accepted("must differ", "nothing requires the sequence and batch axes to differ")
FEWER_INDICES = accepted(
    "must have the sizes of",
    "as in ONNX, the indices may be smaller than the data on the other axes",
    lambda c: np.delete(np.less_equal(c.indices.shape, c.data.shape), c.axis).all(),
)
WHOLE_BOOL = Convention(
    WRONG_VALUE,
    lambda c: c.data.dtype == bool and 0 < abs(c.mask_value) < 1,
    "a constant for a bool tensor is made an integer first",
)
AMBIGUOUS_SIZE = Convention(
    WRONG_VALUE,
    lambda c: c.data.size == 0 and {0, -1} <= set(c.newshape),
    "beside a copied size of 0, any size will do for -1",
)
SCANS = [
    _converting(lambda c: bool(np.any(overflows(c.data, c.dtype)))),
    accepted("a bool input", "it scans bool too"),
]


EMPTY_TUPLE = accepted(
    "tuple of indices", "a tuple of no indices selects everything", lambda c: not len(c.indices)
)


def _has_safe_indices(case: Case) -> bool:
    """If the shapes are invalid, an index out of range must not be what makes the kernel stray."""
    indices = case.index if "index" in case.named else [case.indices]
    least = min(case.data.shape, default=1)
    return is_valid(case) or all(((index >= 0) & (index < least)).all() for index in indices)


def _counts(case: Case) -> list[int]:
    return list(case.reps) if "reps" in case.named else [case.repeats]


def _shows_counts(case: Case) -> bool:
    """A size of 0 would hide a negative count."""
    return case.data.size > 0 or min(_counts(case), default=0) >= 0


def _is_exact_range(case: Case) -> bool:
    """TVM works out the length in the dtype itself, and we in float64 or with no limit."""
    return is_valid(case) and all(abs(float(x)) < 1024 and x % 0.25 == 0 for x in case.inputs)


def _has_sizes(case: Case) -> bool:
    """A negative number is no size that Relax can be given."""
    return bool(min(case.shape, default=0) >= 0)


def _stft(name: str, dtype: str, **attrs: Any) -> Row:
    code = "stft(data, window, n_fft, hop_length, win_length, normalized, onesided)"
    more: Any = {"dtypes": [dtype], "attrs": attrs, "effort": 0.3}
    row = _row("stft", code, None, symbolic=False, only=lambda c: c.data.ndim == 2, **more)
    return replace(row, framework_op=name)


def _is_finite(case: Case) -> bool:
    """TVM multiplies the zeros that it pads and dilates with, which would spread a NaN."""
    return all(np.isfinite(x).all() for x in case.inputs)


def _fills_each_window(case: Case) -> bool:
    """A window that holds only padding has neither a largest element nor a mean."""
    attrs = {name: value for name, value in case.named.items() if name != "x"}
    is_within_reach = np.less(case.pads, case.kernel * 2).all()
    return bool(
        is_within_reach and layers.windows(np.ones_like(case.x), 0, 0, **attrs).any(0).all()
    )


def _layer(
    op: str, topi: str, relax: str, only: Callable[[Case], bool] = _is_finite, **more: Any
) -> Row:
    """`only` is for valid calls. The ranges of the attributes are ours, and bind nobody else."""

    def is_stated(case: Case) -> bool:
        is_of_ranges = str(case.refusal).startswith(("each entry of", "the length of", "groups"))
        return only(case) if is_valid(case) else not is_of_ranges

    usual: dict[str, Any] = {"max_rank": 5, "effort": 0.5, "only": is_stated}
    row = _row(f"nn.{op}", topi, relax, EMPTY_AXIS, NO_WINDOW, **usual | more)
    return replace(row, framework_op=op)


def _pool(kind: str, flag: str) -> Row:
    topi = f"kernel, strides, dilations, pads, '{kind}', ceil_mode, count_include_pad={flag}"
    relax = f"kernel, strides, pads, dilations, ceil_mode, {flag}"
    return _layer(
        f"{kind}_pool",
        f"spatial(topi.nn, 'pool{{}}d', x, {topi})",
        f"spatial(R.nn, '{kind}_pool{{}}d', x, {relax})",
        only=_fills_each_window,
        family="pool",
    )


def _product(name: str, code: str, rank: int) -> Row:
    def only(case: Case) -> bool:
        return bool(case.x.ndim == case.y.ndim == rank)

    row = _row("paddle.matmul", code, None, only=only, max_rank=rank, effort=0.3, family="matmul")
    return replace(row, framework_op=name)


EMPTY_AXIS = accepted("must not be empty", "an empty axis gives an empty result, or only padding")
NO_WINDOW = Convention(
    ACCEPTED,
    lambda c: any(words in str(c.refusal) for words in ("must fit in", "must leave an output")),
    "where there is room for no window, a size of 0 is an answer too",
)

_PLAIN = """
    subtract multiply maximum minimum power atan2 log_add_exp
    bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor
    equal not_equal less less_equal greater greater_equal
"""

ROWS = [
    _binary("add", effort=1, max_rank=4),
    *map(_binary, _PLAIN.split()),
    *(_binary(op, NO_QUOTIENT) for op in ("divide", "floor_divide", "mod", "floor_mod")),
    *(_binary(op, LONG_SHIFT) for op in ("left_shift", "right_shift")),
    _topi(
        "reshape(data, newshape)",
        attrs={"allowzero": True},
        only=lambda c: min(c.newshape, default=0) >= 0,
    ),
    _relax(
        "reshape(data, newshape)",
        AMBIGUOUS_SIZE,
        attrs={"allowzero": False},
        only=lambda c: min(c.newshape, default=0) >= -1,
    ),
    _topi("expand_dims(data, axis, num_newaxis)"),
    _relax("expand_dims(data, axis)", attrs={"num_newaxis": 1}),
    _both("squeeze(data, axis)", KEEPS_AXIS),
    _topi("strided_slice(data, begin, end, strides, axes, slice_mode, False)", SIZE_FROM_THE_END),
    # Chance seldom gives a backward slice with no end.
    _topi(
        "strided_slice(data, begin, end, strides)",
        attrs={"end": [], "strides": [-1], "axes": None, "slice_mode": "end"},
        routes=TOPI,
        effort=0.1,
    ),
    _relax(
        "strided_slice(data, axes, begin, end, strides or None)",
        attrs={"slice_mode": "end"},
        only=lambda c: c.axes is not None,
    ),
    # At a higher rank, or with symbolic sizes, one build takes seconds.
    _topi(
        "strided_set(data, v, begin, end, strides)",
        index_dtypes=["int32"],
        symbolic=False,
        max_rank=1,
        effort=2,
    ),
    _both("split(data, indices_or_sections, axis)", *LOOSE_SPLIT),
    _topi(
        "sliding_window(data, axis, window_shape, strides)",
        only=lambda c: max(c.strides, default=0) < 2**31,
    ),
    _row("concatenate", "topi.concatenate(tensors, axis)", "R.concat(tensors, axis)"),
    _both("stack(tensors, axis)"),
    _both("tile(data, reps)", NO_COPIES, only=_shows_counts),
    _both("repeat(data, repeats, axis)", NO_COPIES, only=_shows_counts),
    _row("transpose", "topi.transpose(data, axes)", "R.permute_dims(data, axes)"),
    _both("flip(data, axis)", op="reverse"),
    _both("reverse_sequence(data, seq_lengths, seq_axis, batch_axis)", ONE_AXIS),
    _both("meshgrid(tensors, indexing)"),
    _topi("layout_transform(data, src_layout, dst_layout)", max_rank=4),
    _both("broadcast_to(data, shape)", only=_has_sizes, effort=1.5),
    _row(
        "collapse_sum_to",
        "topi.collapse_sum(data, shape)",
        "R.collapse_sum_to(data, shape)",
        only=_has_sizes,
        effort=1.5,
    ),
    _row(
        "collapse_sum_like",
        "topi.collapse_sum(data, collapse_type.shape)",
        "R.collapse_sum_like(data, collapse_type)",
    ),
    _row(
        "where",
        "topi.where(condition, x, y)",
        "R.where(R.astype(condition, 'bool'), x, y)",
        only=lambda c: not np.isnan(c.condition).any(),
    ),
    _row(
        "full",
        "topi.full(shape, dtype or fill_value.dtype, fill_value())",
        "R.full(shape, fill_value, dtype)",
        _converting(lambda c: overflows(c.fill_value, c.dtype)),
        only=_has_sizes,
    ),
    _row(
        "full_like",
        "topi.full_like(data, fill_value())",
        "R.full_like(data, fill_value)",
        _converting(lambda c: overflows(c.fill_value, c.data.dtype)),
    ),
    *(
        _both(
            "arange(*map(constant, (start, stop, step)), dtype)",
            symbolic=False,
            attrs={"dtype": dtype},
            dtypes=[dtype],
            only=_is_exact_range,
        )
        for dtype in ("int64", "float32")
    ),
    _row(
        "one_hot",
        "topi.one_hot(indices, on_value(), off_value(), depth, axis, dtype)",
        "R.one_hot(indices, constant(on_value, dtype), constant(off_value, dtype), depth, axis)",
        _converting(lambda c: overflows(c.on_value, c.dtype) | overflows(c.off_value, c.dtype)),
    ),
    _row(
        "cast",
        "topi.cast(data, dtype)",
        "R.astype(data, dtype)",
        _converting(lambda c: overflows(c.data, c.dtype)),
        effort=1,
    ),
    _topi("reinterpret(data, dtype)"),
    _topi("take(data, indices, axis, batch_dims, mode)", *NEGATIVE_INDEX),
    _relax(
        "take(data, indices, axis, mode)",
        *NEGATIVE_INDEX,
        attrs={"batch_dims": 0},
        only=_has_safe_indices,
    ),
    _row(
        "gather",
        "topi.gather(data, axis, indices)",
        "R.gather_elements(data, indices, axis)",
        *NEGATIVE_INDEX,
        FEWER_INDICES,
        only=_has_safe_indices,
    ),
    _row(
        "gather_nd",
        "topi.gather_nd(data, indices, batch_dims)",
        "R.gather_nd(data, tuples_last(indices), batch_dims)",
        *NEGATIVE_INDEX,
        EMPTY_TUPLE,
        attrs={"index_rank": None},
        index_dtypes=["int64"],
        only=_has_safe_indices,
    ),
    _row(
        "adv_index",
        "topi.adv_index(data, index)",
        "R.index_tensor(data, index)",
        only=_has_safe_indices,
    ),
    _both("scatter_elements(data, indices, updates, axis)", op="scatter", only=_has_safe_indices),
    _both(
        "scatter_elements(data, indices, updates, axis, 'add')",
        op="scatter_add",
        only=_has_safe_indices,
    ),
    _row(
        "scatter_nd",
        "topi.scatter_nd(data, indices, updates, mode)",
        "R.scatter_nd(data, tuples_last(indices), updates, mode)",
        *NEGATIVE_INDEX,
        EMPTY_TUPLE,
        only=_has_safe_indices,
        symbolic=False,
    ),
    _topi(
        "sequence_mask(data, valid_length, mask_value, axis)",
        _converting(lambda c: overflows(c.mask_value, c.data.dtype)),
        WHOLE_BOOL,
    ),
    _row(
        "trilu", "topi.trilu(data, k(), upper)", "(R.triu if upper else R.tril)(data, constant(k))"
    ),
    _topi(
        "matrix_set_diag(data, diagonal, (k1, k2),"
        " alignment(super_diag_right_align, sub_diag_right_align))"
    ),
    # With three symbolic sizes, one build can take longer than a hang.
    _both("cumsum(data, axis, dtype, exclusive)", *SCANS, family="scan", max_rank=2),
    _both("cumprod(data, axis, dtype, exclusive)", *SCANS, family="scan", max_rank=2),
    # The time that TVM takes to simplify grows steeply with the length of the shape.
    # The result is always int32.
    _topi(
        "unravel_index(indices, shape)",
        symbolic=False,
        only=lambda c: c.shape.size <= 3,
        index_dtypes=["int32"],
    ),
    _topi("sparse_to_dense(sparse_indices, output_shape, sparse_values, default_value())"),
    _stft("stft", "float32"),
    _stft("stft of float64", "float64", win_length=None),
    _product("matmul", "topi.matmul(x, y, trans_x, trans_y)", 2),
    _product("nn.matmul", "topi.nn.matmul(x, y, None, None, trans_x, trans_y)", 2),
    _product("batch_matmul", "topi.nn.batch_matmul(x, y, None, None, trans_x, trans_y)", 3),
    # Two vectors give a scalar, where our operator gives the shape [1].
    _row(
        "paddle.matmul",
        None,
        "R.matmul(x, y)",
        attrs={"trans_x": False, "trans_y": False},
        only=lambda c: c.x.ndim + c.y.ndim > 2,
        max_rank=4,
        effort=1,
    ),
    _layer(
        "conv",
        "topi.nn.conv(x, w, strides, pads, dilations, groups, channels_first(x))",
        "spatial(R.nn, 'conv{}d', x, w, strides, pads, dilations, groups)",
    ),
    _layer(
        "conv_transpose",
        "conv_transpose(x, w, strides, pads, extras, dilations, groups)",
        "spatial(R.nn, 'conv{}d_transpose', x, w, strides, pads, extras, dilations, groups)",
    ),
    _pool("max", "False"),
    _pool("avg", "count_include_pad"),
    _layer(
        "adaptive_avg_pool",
        "adaptive_pool(x, sizes)",
        "spatial(R.nn, 'adaptive_avg_pool{}d', x, sizes)",
        effort=0.3,
    ),
]

TARGET = Target(
    "tvm",
    Path(__file__).with_name("tvm_code.py"),
    ["apache-tvm"],
    [*TOPI, *RELAX, *SYMBOLIC_TOPI, *SYMBOLIC_RELAX],
    ROWS,
)
