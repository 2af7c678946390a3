"""The factors by which CINN splits an axis for vector instructions."""

from typing import Any

from ...shapes import ShapeError, TensorType
from ...shapes.dtypes import DType


def vector_lanes(dtype: object = "float32", word_bits: int | None = 64) -> int:
    """Returns the elements in a vector of 8 words. None is a word size that is not known."""
    if word_bits not in (32, 64, None):
        raise ShapeError(f"word_bits must be 32, 64 or None, not {word_bits!r}")
    bits = DType(dtype).bits
    return 1 if word_bits is None else 8 * word_bits // bits


def mul_factor(size: Any, dtype: object = "float32", word_bits: int | None = 64) -> int:
    """Returns the largest divisor of `size` up to the lanes; 1 if the size is 0 or not known."""
    return _largest_divisor(size, vector_lanes(dtype, word_bits))


def packing_factor(size: Any, dtype: object = "float32", word_bits: int | None = 64) -> int:
    """Returns the same as `mul_factor`, but up to the square of the number of lanes."""
    return _largest_divisor(size, vector_lanes(dtype, word_bits) ** 2)


def _largest_divisor(size: Any, most: int) -> int:
    (checked,) = TensorType([size]).shape
    known = int(checked) if checked.is_Integer else 0
    return max((x for x in range(1, min(known, most) + 1) if known % x == 0), default=1)
