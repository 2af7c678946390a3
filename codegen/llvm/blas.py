"""The loops of a matrix product as one call of `gemm`, through SciPy's entry points."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ...shapes.symbolic.nodes import ZERO, All, AtMost, Expr
from .. import ir
from .emitter import Register, integer
from .scalars import ScalarLowering

_NAMES = {"float32": "sgemm", "float64": "dgemm"}
_INT32_MAX = 2**31 - 1


class GemmOperand(NamedTuple):
    corner: ir.Load
    is_transposed: bool


class Gemm(NamedTuple):
    """`total += left @ right`, for the sizes rows, depth and columns."""

    total: GemmOperand
    left: GemmOperand
    right: GemmOperand
    sizes: tuple[Expr, ...]


def as_product(loop: ir.Loop) -> Gemm | None:
    """Returns the `gemm` that a nest over depth, rows and columns amounts to, if any."""
    nest = ir.perfect_nest(loop)
    variables = [level.variable for level in nest]
    if len(nest) != 3 or any(level.extent.has(*variables) for level in nest):
        return None
    depth, row, column = variables
    match nest[-1].body:
        case (
            ir.Store(
                buffer,
                at,
                ir.Apply("add", (old, ir.Apply("multiply", (ir.Load() as a, ir.Load() as b)))),
            ),
        ) if old == ir.Load(buffer, at) and buffer.dtype.name in _NAMES:
            total = _matrix(ir.Load(buffer, at), row, column, depth)
            left, right = _matrix(a, row, depth, column), _matrix(b, depth, column, row)
            is_apart = buffer.name not in (a.buffer.name, b.buffer.name)
            if total and left and right and is_apart and not total.is_transposed:
                return Gemm(total, left, right, (nest[1].extent, nest[0].extent, nest[2].extent))
    return None


def _matrix(load: ir.Load, row: Expr, column: Expr, absent: Expr) -> GemmOperand | None:
    batch, last = load.coordinates[:-2], load.coordinates[-2:]
    moves = any(coordinate.has(row, column, absent) for coordinate in batch)
    if moves or last not in ((row, column), (column, row)):
        return None
    return GemmOperand(ir.Load(load.buffer, (*batch, ZERO, ZERO)), last != (row, column))


def lower(lowering: ScalarLowering, product: Gemm, otherwise: Callable[[], None]) -> None:
    """`otherwise` emits the loops, for sizes that BLAS's 32-bit integers cannot hold."""
    code, (total, left, right, (rows, depth, columns)) = lowering.code, product

    def pointer(value: Register) -> Register:
        code.store(value, slot := code.slot(value.type))
        return slot

    def size(expression: Expr) -> Register:
        return pointer(code.convert("trunc", lowering.indices.lower(expression), "i32"))

    def matrix(operand: GemmOperand) -> tuple[Register, Register]:
        buffer, coordinates = operand.corner.buffer, operand.corner.coordinates
        return lowering.address(buffer, coordinates, "reads"), size(buffer.shape[-1])

    def call() -> None:
        # Fortran's matrices are column-major, so this is total.T += right.T @ left.T.
        flags = [pointer(integer(ord("NT"[side.is_transposed]), 8)) for side in (right, left)]
        one = pointer(lowering.value(ir.Constant(1, total.corner.dtype)))
        sizes = map(size, (columns, rows, depth))
        operands = (*flags, *sizes, one, *matrix(right), *matrix(left), one, *matrix(total))
        code.call("void", lowering.routine(f"blas.{_NAMES[total.corner.dtype.name]}"), *operands)

    strides = [operand.corner.buffer.shape[-1] for operand in (total, left, right)]
    fits = [All(AtMost(1, size), AtMost(size, _INT32_MAX)) for size in (*product.sizes, *strides)]
    code.branch(lowering.indices.lower(All(*fits)), call, otherwise)


def _address(name: str) -> int:
    try:
        from scipy.linalg import cython_blas
    except ImportError:
        raise ImportError("a BLAS call needs SciPy: pip install scipy") from None
    capsule, api = cython_blas.__pyx_capi__[name], ctypes.pythonapi
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
    prototype = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.py_object, ctypes.c_char_p)
    return int(prototype(("PyCapsule_GetPointer", api))(capsule, name_of(capsule)))


ROUTINES = {f"blas.{name}": partial(_address, name) for name in _NAMES.values()}
