"""The interpreter's arithmetic, with wraps noted, and with floats that behave as on a GPU."""

import sys
from collections.abc import Callable
from dataclasses import replace
from types import FrameType
from typing import Any

import ml_dtypes
import numpy as np
import triton.language as tl
from triton._C.libtriton import ir
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

from ....ops import Data
from . import libdevice
from .accesses import Line
from .shadows import ORIGIN, WRAP, blurred, derived, inherit, lanes, moving

IN_AUTHORS_KERNEL = "__authors_kernel__"
"""A global of each rewritten function that is not Triton's own."""
_SIGNS = {np.add: "+", np.subtract: "-", np.multiply: "*", np.left_shift: "<<"}
_LANES = 1 << 21
"""More than any block has. A wrap's number is made of its operation's and its lane's."""
_DTYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(dtype)
    for name, dtype in {
        "int1": bool,
        **{f"{u}int{bits}": f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)},
        **{f"fp{bits}": f"float{bits}" for bits in (16, 32, 64)},
        "bf16": ml_dtypes.bfloat16,
        "fp8e5": ml_dtypes.float8_e5m2,
        "fp8e4nv": ml_dtypes.float8_e4m3fn,
    }.items()
}


def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    """Triton's own table holds bfloat16 as uint16, and then adds the bits."""
    scalar = dtype.scalar
    return _DTYPES["uint64" if scalar.is_ptr() else scalar.name]


def current_line() -> Line:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and IN_AUTHORS_KERNEL not in frame.f_globals:
        frame = frame.f_back
    return Line("", 0) if frame is None else Line(frame.f_code.co_filename, frame.f_lineno)


class Arithmetic(InterpreterBuilder):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.options: Any = replace(self.options, sanitize_overflow=False)
        self.wraps: list[tuple[Line, Callable[[int], str]]] = []

    def wrap_in(self, handle: Any, active: Any = True) -> tuple[Line, str] | None:
        """Returns a wrap that one of the active lanes depends on: its line, and what it was."""
        if WRAP not in handle.attr:
            return None
        numbers = np.where(active, lanes(handle, WRAP), 0)
        if not numbers.any():
            return None
        operation, lane = divmod(int(numbers[numbers > 0].min()), _LANES)
        line, describe = self.wraps[operation - 1]
        return line, describe(lane)

    def _note_wraps(self, result: Any, exact: Data, formula: Callable[[int], str]) -> Any:
        if (wrapped := np.asarray(exact != result.data, bool)).any():

            def describe(lane: int) -> str:
                value = f"{formula(lane)}{exact.flat[lane]}"
                return f"{value}, which wraps to {result.data.flat[lane]} in {result.dtype}"

            self.wraps.append((current_line(), describe))
            numbers = len(self.wraps) * _LANES + np.arange(wrapped.size).reshape(wrapped.shape)
            earlier = lanes(result, WRAP)
            result.attr[WRAP] = np.where(wrapped & (earlier == 0), numbers, earlier)
        return result

    def binary_op(self, lhs: Any, rhs: Any, op: Any) -> Any:
        output = op(lhs.data, rhs.data)
        if output.dtype == bool:
            return inherit(TensorHandle(output, tl.int1), lhs, rhs)
        output = output.astype(lhs.data.dtype, copy=False)
        result = inherit(TensorHandle(output, lhs.dtype.scalar), lhs, rhs)
        if op not in _SIGNS or output.dtype.kind not in "iu":
            return result
        left, right = lhs.data, rhs.data
        scale = np.exp2(right.clip(0, 64), dtype=float) if op is np.left_shift else right
        estimate = (np.multiply if op is np.left_shift else op)(left, scale, dtype=float)
        is_signed, bits = output.dtype.kind == "i", 8 * output.itemsize
        if np.abs(estimate).max() < 2.0 ** (bits - 2) and (is_signed or estimate.min() > 2**12):
            return result
        left, right = np.broadcast_arrays(left, right.clip(0, 64) if scale is not right else right)
        exact = op(left.astype(object), right.astype(object))
        return self._note_wraps(
            result, exact, lambda lane: f"{left.flat[lane]} {_SIGNS[op]} {right.flat[lane]} = "
        )

    def cast_impl(self, src: Any, dst_type: Any) -> Any:
        data, dtype = src.data, numpy_dtype(dst_type)
        if dst_type.scalar.is_fp8():  # a GPU saturates
            largest = float(ml_dtypes.finfo(dtype).max)  # type: ignore[no-untyped-call]
            data = data.astype(np.float32).clip(-largest, largest)
        result = inherit(TensorHandle(data.astype(dtype), dst_type.scalar), src)
        # A negative number is made unsigned on purpose, to test both ends of a range at once.
        loses_bits = dtype.itemsize < data.itemsize + (data.dtype.kind + dtype.kind == "ui")
        if data.dtype.kind in "iu" and dtype.kind in "iu" and loses_bits:
            return self._note_wraps(result, data, lambda _: "")
        return result

    def create_fp_to_fp(self, src: Any, dst_type: Any, rounding_mode: Any) -> Any:
        result = self.cast_impl(src, dst_type)
        if rounding_mode == ir.ROUNDING_MODE.RTZ:
            bits = result.data.view(f"u{result.data.itemsize}")
            bits -= abs(result.data.astype(float)) > abs(src.data.astype(float))
        return result

    def get_bf16(self, value: float) -> Any:
        return TensorHandle(np.array([value], ml_dtypes.bfloat16), tl.bfloat16)

    def create_bitcast(self, src: Any, dst_type: Any) -> Any:
        return derived(super().create_bitcast(src, dst_type), src)

    def create_addptr(self, ptr: Any, offset: Any) -> Any:
        return derived(super().create_addptr(ptr, offset), ptr, offset)

    def create_idiv(self, lhs: Any, rhs: Any) -> Any:
        return inherit(super().create_idiv(lhs, rhs), lhs, rhs)

    def create_iabs(self, arg: Any) -> Any:
        return inherit(super().create_iabs(arg), arg)

    def create_gather(self, src: Any, indices: Any, axis: int) -> Any:
        return blurred(super().create_gather(src, indices, axis), src, indices)

    def create_select(self, cond: Any, lhs: Any, rhs: Any) -> Any:
        result = super().create_select(cond, lhs, rhs)
        for key in {ORIGIN, WRAP} & {*lhs.attr, *rhs.attr}:
            result.attr[key] = np.where(cond.data, lanes(lhs, key), lanes(rhs, key))
        return inherit(result, result, cond)

    def create_minnumf(self, lhs: Any, rhs: Any) -> Any:
        return self.binary_op(lhs, rhs, np.fmin)

    def create_maxnumf(self, lhs: Any, rhs: Any) -> Any:
        return self.binary_op(lhs, rhs, np.fmax)

    def create_fma(self, x: Any, y: Any, z: Any) -> Any:
        exact = x.data.astype(float) * y.data.astype(float) + z.data.astype(float)
        return TensorHandle(exact.astype(z.data.dtype), z.dtype.scalar)

    def create_erf(self, arg: Any) -> Any:
        return self.create_extern_elementwise("", "", "erf", [arg], arg.dtype, True)

    def create_dot(self, a: Any, b: Any, d: Any, *_: Any) -> Any:
        wide = np.promote_types(d.data.dtype, np.float32) if d.dtype.is_floating() else d.data.dtype
        total = a.data.astype(wide) @ b.data.astype(wide) + d.data
        return TensorHandle(total.astype(d.data.dtype), d.dtype.scalar)

    def create_extern_elementwise(
        self, library: str, path: str, symbol: str, operands: list[Any], result: Any, is_pure: bool
    ) -> Any:
        data = libdevice.evaluate(symbol, [x.data for x in operands], numpy_dtype(result))
        return inherit(TensorHandle(data, result.scalar), *operands)

    create_reshape = moving(InterpreterBuilder.create_reshape)
    create_trans = moving(InterpreterBuilder.create_trans)
    create_expand_dims = moving(InterpreterBuilder.create_expand_dims)
    create_broadcast = moving(InterpreterBuilder.create_broadcast)
    create_splat = moving(InterpreterBuilder.create_splat)
    create_unsplat = moving(InterpreterBuilder.create_unsplat)
    create_cat = moving(InterpreterBuilder.create_cat)
    create_join = moving(InterpreterBuilder.create_join)
    create_split = moving(InterpreterBuilder.create_split)
