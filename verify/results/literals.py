"""Values as Python source, for reproducers."""

import math
from typing import Any

from ...ops import Data
from ..fuzzing.data import LONGEST_LISTED, PERIOD, SHORT_PERIOD, repeated


def array_source(array: Data | None) -> str:
    """Returns a Python expression for an argument, given `np`."""
    if array is None:
        return "None"
    shape, dtype = list(array.shape), array.dtype.name
    if array.size == 0:
        return f"np.zeros({shape}, {dtype!r})"
    if (pattern := pattern_of(array)).size < array.size:
        return f"np.resize({array_source(pattern)}, {shape})"
    return f"np.array({source(array.tolist())}, {dtype!r})"


def source(value: Any) -> str:
    """Returns a Python expression for an attribute or an element."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(source, value))}]"
    is_literal = not isinstance(value, float) or math.isfinite(value)
    return repr(value) if is_literal else f"float('{value}')"


def pattern_of(array: Data) -> Data:
    """Returns the elements, or those that a large array repeats."""
    flat = array.ravel()
    for period in (SHORT_PERIOD, PERIOD) if flat.size > LONGEST_LISTED else ():
        if flat.tobytes() == repeated(flat[:period], flat.shape).tobytes():
            return flat[:period]
    return flat
