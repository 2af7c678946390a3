"""TVM: topi and Relax, with fixed and with symbolic sizes, inferred and compiled for LLVM."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import ACCEPTED, CRASH, MEMORY_FAULT, WRONG_VALUE, Case, Convention, Route, Row, Target


def _is_valid(case: Case) -> bool:
    return case.refusal is None


def _routes(name: str, share: float, like: tuple[Route, Route] | None = None, **more: Any) -> tuple[Route, Route]:
    """A kernel, and the inference that goes with it. TVM assumes buffers aligned to 64 bytes."""
    kernel_like, shapes_like = like or (None, None)
    kernel = Route(f"{name} kernel", like=kernel_like, share=share, allocates=True, alignment=64, **more)
    return kernel, Route(f"{name} shapes", infers=True, share=1 if name == "relax" else 0.5, kernel=kernel, like=shapes_like, **more)


# topi leaves it to its caller to check a call. Relax checks what fixed sizes show, and no values.
TOPI = _routes("topi", 0.1, only=_is_valid)
RELAX = _routes("relax", 0.04, TOPI, only=lambda case: not case.by_values)
SYMBOLIC_TOPI = _routes("symbolic topi", 0.04, TOPI, only=_is_valid)
SYMBOLIC_RELAX = _routes("symbolic relax", 0.05, RELAX, only=_is_valid)


def _row(op: str, topi: str | None, relax: str | None = None, symbolic: bool = True, **more: Any) -> Row:
    code = dict.fromkeys(TOPI + SYMBOLIC_TOPI * symbolic, topi) if topi else {}
    code |= dict.fromkeys(RELAX + SYMBOLIC_RELAX * symbolic, relax) if relax else {}
    name = str(topi or relax).partition("(")[0].rpartition(".")[2]
    return Row(op, name, code, **more)


def _binary(op: str, **more: Any) -> Row:
    return _row(op, f"topi.{op}(a, b)", f"R.{op}(a, b)", **{"family": "broadcasting", "effort": 0.5} | more)


PLAIN = "add subtract multiply divide floor_divide mod floor_mod maximum minimum power atan2 log_add_exp left_shift right_shift bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor equal not_equal less less_equal greater greater_equal"

ROWS = [
    *map(_binary, PLAIN.split()),
    _row("reshape", None, "R.reshape(data, newshape)", attrs={"allowzero": False}, only=lambda c: min(c.newshape, default=0) >= -1),
    _row("reshape_like", "topi.reshape(data, shape_like.shape)", "R.reshape(data, shape_of(shape_like))", attrs={"lhs_begin": 0, "lhs_end": None, "rhs_begin": 0, "rhs_end": None}),
    _row("expand_dims", "topi.expand_dims(data, axis, num_newaxis)"),
    _row("expand_dims", None, "R.expand_dims(data, axis)", attrs={"num_newaxis": 1}),
    _row("squeeze", "topi.squeeze(data, axis)", "R.squeeze(data, axis)"),
    _row("strided_slice", "topi.strided_slice(data, begin, end, strides, axes, slice_mode, False)"),
    _row("strided_slice", None, "R.strided_slice(data, axes, begin, end, strides or None)", attrs={"slice_mode": "end"}, only=lambda c: c.axes is not None),
    _row("strided_set", "topi.strided_set(data, v, begin, end, strides)", index_dtypes=["int32"]),
    _row("split", "topi.split(data, indices_or_sections, axis)", "R.split(data, indices_or_sections, axis)"),
    _row("sliding_window", "topi.sliding_window(data, axis, window_shape, strides)"),
    _row("concatenate", "topi.concatenate(tensors, axis)", "R.concat(tensors, axis)"),
    _row("stack", "topi.stack(tensors, axis)", "R.stack(tensors, axis)"),
    _row("tile", "topi.tile(data, reps)", "R.tile(data, reps)"),
    _row("repeat", "topi.repeat(data, repeats, axis)", "R.repeat(data, repeats, axis)"),
    _row("transpose", "topi.transpose(data, axes)", "R.permute_dims(data, axes)"),
    _row("reverse", "topi.flip(data, axis)", "R.flip(data, axis)"),
    _row("reverse_sequence", "topi.reverse_sequence(data, seq_lengths, seq_axis, batch_axis)", "R.reverse_sequence(data, seq_lengths, seq_axis, batch_axis)"),
    _row("meshgrid", "topi.meshgrid(tensors, indexing)", "R.meshgrid(tensors, indexing)"),
    _row("layout_transform", "topi.layout_transform(data, src_layout, dst_layout)"),
    _row("broadcast_to", "topi.broadcast_to(data, shape)", "R.broadcast_to(data, shape)"),
    _row("broadcast_to_like", "topi.broadcast_to(data, broadcast_type.shape)", "R.broadcast_to(data, shape_of(broadcast_type))"),
    _row("collapse_sum_to", "topi.collapse_sum(data, shape)", "R.collapse_sum_to(data, shape)"),
    _row("collapse_sum_like", "topi.collapse_sum(data, collapse_type.shape)", "R.collapse_sum_like(data, collapse_type)"),
    _row("where", "topi.where(condition, x, y)", "R.where(condition, x, y)"),
    _row("full", "topi.full(shape, dtype or fill_value.dtype, fill_value())", "R.full(shape, fill_value, dtype)"),
    _row("full_like", "topi.full_like(data, fill_value())", "R.full_like(data, fill_value)"),
    _row("arange", "topi.arange(*map(constant, (start, stop, step)), dtype)", "R.arange(*map(constant, (start, stop, step)), dtype)", symbolic=False),
    _row("one_hot", "topi.one_hot(indices, on_value(), off_value(), depth, axis, dtype)", "R.one_hot(indices, constant(on_value, dtype), constant(off_value, dtype), depth, axis)"),
    _row("cast", "topi.cast(data, dtype)", "R.astype(data, dtype)"),
    _row("cast_like", "topi.cast(data, dtype_like.dtype)", "R.astype(data, dtype_like.ty.dtype)"),
    _row("reinterpret", "topi.reinterpret(data, dtype)"),
    _row("take", "topi.take(data, indices, axis, batch_dims, mode)"),
    _row("take", None, "R.take(data, indices, axis, mode)", attrs={"batch_dims": 0}),
    _row("gather", "topi.gather(data, axis, indices)", "R.gather_elements(data, indices, axis)"),
    _row("gather_nd", "topi.gather_nd(data, indices, batch_dims)", "R.gather_nd(data, tuples_last(indices), batch_dims)", attrs={"index_rank": None}),
    _row("adv_index", "topi.adv_index(data, index)", "R.index_tensor(data, index)"),
    _row("scatter", "topi.scatter_elements(data, indices, updates, axis)", "R.scatter_elements(data, indices, updates, axis)"),
    _row("scatter_add", "topi.scatter_elements(data, indices, updates, axis, 'add')", "R.scatter_elements(data, indices, updates, axis, 'add')"),
    _row("scatter_nd", "topi.scatter_nd(data, indices, updates, mode)", "R.scatter_nd(data, tuples_last(indices), updates, mode)"),
    _row("sequence_mask", "topi.sequence_mask(data, valid_length, mask_value, axis)"),
    _row("trilu", "topi.trilu(data, k(), upper)", "(R.triu if upper else R.tril)(data, constant(k))"),
    _row("matrix_set_diag", "topi.matrix_set_diag(data, diagonal, (k1, k2), alignment(super_diag_right_align, sub_diag_right_align))"),
    _row("cumsum", "topi.cumsum(data, axis, dtype, exclusive)", "R.cumsum(data, axis, dtype, exclusive)", family="scan"),
    _row("cumprod", "topi.cumprod(data, axis, dtype, exclusive)", "R.cumprod(data, axis, dtype, exclusive)", family="scan"),
    _row("unravel_index", "topi.unravel_index(indices, shape)"),
    _row("sparse_to_dense", "topi.sparse_to_dense(sparse_indices, output_shape, sparse_values, default_value())"),
    _row("sparse_reshape", "topi.sparse_reshape(sparse_indices, prev_shape, new_shape, [sparse_indices.shape[0], new_shape.shape[0]], new_shape.shape)"),
    _row("stft", "stft(data, window, n_fft, hop_length, win_length, normalized, onesided)", only=lambda c: c.data.ndim == 2),
]

TARGET = Target(
    "tvm",
    Path(__file__).with_name("tvm_code.py"),
    ["apache-tvm"],
    [*TOPI, *RELAX, *SYMBOLIC_TOPI, *SYMBOLIC_RELAX],
    ROWS,
)
