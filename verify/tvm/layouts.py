"""How a buffer lies in memory, and the view of it that a fused loop walks."""

from dataclasses import replace
from typing import Any

from tvm import tirx

from ...codegen import ir
from ...shapes.symbolic.nodes import Expr, FloorDiv, Mod
from ...shapes.symbolic.polynomials import exact_quotient, multiply
from .errors import NotModelledError

Element = tuple[ir.Buffer, tuple[Expr, ...]]


def require_dense(variable: Any) -> None:
    declared = variable.ty
    is_offset = isinstance(declared.elem_offset, tirx.IntImm) and declared.elem_offset.value != 0
    is_plain = declared.layout is None or declared.layout.is_trivial()
    if declared.strides or is_offset or not is_plain or declared.dtype.dtype.lanes != 1:
        raise NotModelledError(f"the layout of {variable.name}", variable)


def merged(buffer: ir.Buffer, at: tuple[Expr, ...]) -> Element:
    """Returns the same element, with one axis for any whose coordinates are one number's digits.

    The goals about `x[k // n, k % n]` are then those about `k`, which Z3 finds far easier.
    """
    shape, coordinates = list(buffer.shape), list(at)
    for axis in reversed(range(1, len(at))):
        if (whole := _joined(coordinates[axis - 1], coordinates[axis], shape[axis])) is not None:
            coordinates[axis - 1 : axis + 1] = [whole]
            shape[axis - 1 : axis + 1] = [multiply(*shape[axis - 1 : axis + 1])]
    if len(shape) == len(at):
        return buffer, at
    return replace(buffer, shape=tuple(shape), storage=buffer.shape), tuple(coordinates)


def _joined(high: Expr, low: Expr, size: Expr) -> Expr | None:
    """Returns `high * size + low`, if those are plainly a quotient and a remainder by `size`."""
    if not (isinstance(low, Mod) and low.args[1] == size):
        return None
    whole = low.args[0]
    if high == FloorDiv(whole, size):
        return whole
    if isinstance(high, Mod) and high.args[0] == FloorDiv(whole, size):
        return Mod(whole, multiply(high.args[1], size))
    if isinstance(high, FloorDiv) and high.args[1] == size and isinstance(high.args[0], Mod):
        dividend, modulus = high.args[0].args
        if dividend == whole and exact_quotient(modulus, size) is not None:
            return high.args[0]
    return None
