"""The element types, and their spellings."""

import re
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np

from .errors import ShapeError


class DType:
    """An element type: `DType("bfloat16")`, `DType(np.int8)` or `DType(torch.float32)`.

    There is one object for each. NumPy takes it for its own dtype, which it equals.
    """

    name: str
    kind: str
    """NumPy's letter: b, i, u, f, c, or O for strings. Every float is f, unlike in `ml_dtypes`."""
    bits: int
    itemsize: int
    """The bytes that an element takes in an array, where an int4 takes a whole one."""
    dtype: np.dtype[Any]
    """That of the arrays which hold it. NumPy looks for an attribute of this name."""

    def __new__(cls, value: object) -> "DType":
        """Returns the dtype meant by a name (`float32`, `Float32`, `f32`) or by a library's own."""
        if isinstance(value, DType):
            return value
        if isinstance(value, np.dtype):
            if value in _BY_NUMPY:
                return _BY_NUMPY[value]
            name = "string" if value.kind in "STU" else value.name
        elif isinstance(value, type):
            return DType(np.dtype(value))
        else:
            name = value.strip().lower() if isinstance(value, str) else _foreign_name(value)
        if name not in _SPELLINGS:
            usual = dtype_names(RUNNABLE)
            raise ShapeError(f"unknown dtype {str(value)!r}; the usual are {usual}")
        return _SPELLINGS[name]

    @cached_property
    def limits(self) -> Any:
        """A number's `finfo` or `iinfo`. NumPy's own functions do not know bfloat16."""
        return (ml_dtypes.finfo if self.kind == "f" else ml_dtypes.iinfo)(self.dtype)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, DType) or other is None:  # to NumPy, None is float64
            return self is other
        return self.dtype == other or _SPELLINGS.get(_foreign_name(other)) is self

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.dtype, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return DType, (self.name,)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"DType({self.name!r})"


DTypes = tuple[DType, ...]
_SPELLINGS: dict[str, DType] = {}


def _define(kind: str, names: str) -> DTypes:
    for name in names.split():
        dtype = _SPELLINGS[name] = object.__new__(DType)
        dtype.name, dtype.kind = name, kind
        dtype.dtype = np.dtype("O" if kind == "O" else getattr(ml_dtypes, name, name))
        vars(dtype)["__numpy_dtype__"] = dtype.dtype  # NumPy 2.4 looks for this one first
        dtype.itemsize = dtype.dtype.itemsize
        dtype.bits = int(match[0]) if (match := re.search(r"\d+", name)) else 8 * dtype.itemsize
    return tuple(map(_SPELLINGS.__getitem__, names.split()))


BOOL = _define("b", "bool")
SIGNED = _define("i", "int8 int16 int32 int64")
UNSIGNED = _define("u", "uint8 uint16 uint32 uint64")
FLOAT = _define("f", "float16 float32 float64")
INTEGER = SIGNED + UNSIGNED
NUMERIC = INTEGER + FLOAT
ANY = BOOL + NUMERIC
BFLOAT16 = _define("f", "bfloat16")
"""It is in none of the groups above, so a signature has it only by naming it: `ANY + BFLOAT16`."""
RUNNABLE = ANY + BFLOAT16
"""Those that kernels compute with."""
INFERENCE_ONLY = (
    _define("f", "float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu")
    + _define("f", "float8_e3m4 float8_e4m3 float8_e4m3b11fnuz")
    + _define("f", "float6_e2m3fn float6_e3m2fn float4_e2m1fn")
    + _define("i", "int2 int4")
    + _define("u", "uint2 uint4")
    + _define("c", "complex64 complex128")
    + _define("O", "string")
)

_BY_NUMPY = {dtype.dtype: dtype for dtype in _SPELLINGS.values()}
# The short forms count bits, as in MLIR, Rust and Triton. NumPy's `i8` counts bytes.
_SPELLINGS |= {f"{dtype.kind}{dtype.bits}": dtype for dtype in NUMERIC}
_SPELLINGS |= {f"fp{dtype.bits}": dtype for dtype in FLOAT} | {"bf16": BFLOAT16[0]}


def _foreign_name(value: object) -> str:
    """Returns the name of a framework's dtype, such as `torch.float32`, which is never imported."""
    if isinstance(value, np.dtype) or not type(value).__name__.lower().endswith("type"):
        return ""
    return str(getattr(value, "name", value)).rpartition(".")[2].lower()


def is_among(dtype: DType, allowed: DTypes) -> bool:
    """Returns whether a dtype is allowed. `RUNNABLE` means any, so it serves inference on all."""
    return dtype in allowed or set(allowed) == set(RUNNABLE)


def dtype_names(dtypes: DTypes) -> str:
    return ", ".join(dtype.name for dtype in dtypes)
