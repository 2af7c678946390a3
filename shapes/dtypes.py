"""The twelve element types, and their spellings."""

from typing import Any

import numpy as np

from .errors import ShapeError

DType = np.dtype[Any]
DTypes = tuple[DType, ...]

BOOL: DTypes = (np.dtype("bool"),)
SIGNED: DTypes = tuple(np.dtype(f"int{bits}") for bits in (8, 16, 32, 64))
UNSIGNED: DTypes = tuple(np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64))
FLOAT: DTypes = tuple(np.dtype(f"float{bits}") for bits in (16, 32, 64))
INTEGER = SIGNED + UNSIGNED
NUMERIC = INTEGER + FLOAT
ANY = BOOL + NUMERIC

# The short forms count bits, as in MLIR and Rust. NumPy's `i8` counts bytes, so it is not asked.
_SPELLINGS = {dtype.name: dtype for dtype in ANY} | {
    f"{dtype.kind}{8 * dtype.itemsize}": dtype for dtype in NUMERIC
}
_NATIVE = {(dtype.kind, dtype.itemsize): dtype for dtype in ANY}


def as_dtype(value: object) -> DType:
    """The dtype meant by a name (`float32`, `Float32`, `f32`) or by a NumPy type."""
    found = None
    if isinstance(value, np.dtype):
        found = _NATIVE.get((value.kind, value.itemsize))
    elif isinstance(value, str):
        found = _SPELLINGS.get(value.strip().lower())
    elif isinstance(value, type):
        return as_dtype(np.dtype(value))
    if found is None:
        raise ShapeError(f"unknown dtype {str(value)!r}; the dtypes are {dtype_names(ANY)}")
    return found


def dtype_names(dtypes: DTypes) -> str:
    return ", ".join(dtype.name for dtype in dtypes)
