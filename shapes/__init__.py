"""Symbolic sizes and tensor types on SymPy, and the language in which shape rules are written.

`symbolic` holds the expressions and `rules` the language. Only the names below are public.
"""

from .dtypes import ANY, BFLOAT16, BOOL, FLOAT, INTEGER, NUMERIC, SIGNED, UNSIGNED, DType
from .errors import ShapeError, Undecided
from .rules.axes import (
    along,
    broadcast,
    marks,
    per_axis,
    require_broadcasts_to,
    require_same_shape,
)
from .rules.recording import Requirement, Unknown
from .rules.size import (
    Condition,
    Size,
    Sizes,
    all_of,
    any_of,
    ceil_divide,
    clamp,
    implies,
    maximum,
    minimum,
    product,
    same_sizes,
    select,
    total,
    within,
)
from .rules.slices import from_end, python_slice
from .rules.statements import decide, decide_among, every, refuse, require, unknown
from .symbolic.evaluate import evaluate
from .symbolic.facts import simplify
from .symbolic.parser import parse_condition, parse_size
from .types import TensorType, parse_type

__all__ = [
    "ANY",
    "BFLOAT16",
    "BOOL",
    "FLOAT",
    "INTEGER",
    "NUMERIC",
    "SIGNED",
    "UNSIGNED",
    "Condition",
    "DType",
    "Requirement",
    "ShapeError",
    "Size",
    "Sizes",
    "TensorType",
    "Undecided",
    "Unknown",
    "all_of",
    "along",
    "any_of",
    "broadcast",
    "ceil_divide",
    "clamp",
    "decide",
    "decide_among",
    "evaluate",
    "every",
    "from_end",
    "implies",
    "marks",
    "maximum",
    "minimum",
    "parse_condition",
    "parse_size",
    "parse_type",
    "per_axis",
    "product",
    "python_slice",
    "refuse",
    "require",
    "require_broadcasts_to",
    "require_same_shape",
    "same_sizes",
    "select",
    "simplify",
    "total",
    "unknown",
    "within",
]
