"""What several tables say."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import ACCEPTED, CRASH, Case, Convention, Row


def row(op: str, code: str, *conventions: Convention, name: str = "", **details: Any) -> Row:
    """By default the framework's operator has the name of the function that `code` calls."""
    called = code.removeprefix("kept(").removeprefix("functional.").partition("(")[0]
    return Row(op, name or called, code, conventions=conventions, **details)


def is_valid(case: Case) -> bool:
    return case.refusal is None


def accepted(words: str, reason: str, when: Callable[[Case], Any] = lambda _: True) -> Convention:
    """Returns a convention for calls that the framework takes, and we refuse in these words."""
    return Convention(ACCEPTED, lambda case: words in str(case.refusal) and when(case), reason)


def _has_no_quotient(case: Case) -> bool:
    dividend, divisor = case.inputs
    if "SIGFPE" not in case.problem or divisor.dtype.kind not in "iu":
        return False
    is_too_large = (dividend == np.iinfo(divisor.dtype).min).any() and (divisor == -1).any()
    return bool(is_too_large or not divisor.all())


NO_QUOTIENT = Convention(
    CRASH,
    _has_no_quotient,
    "dividing an integer by 0, or the least integer by -1, is undefined, as in C",
)


def is_well_conditioned(most_rows: int) -> Callable[[Case], Any]:
    """In a large or singular system `x`, the order of the operations decides the result."""
    return lambda c: c.refusal or (c.x.shape[-1] <= most_rows and c.x.diagonal(0, -2, -1).all())


def overflows(values: Any, dtype: Any) -> Any:
    """Returns which floats do not fit an integer dtype."""
    if np.asarray(values).dtype.kind != "f" or dtype is None or np.dtype(dtype).kind not in "iu":
        return False
    limits, whole = np.iinfo(dtype), np.trunc(np.asarray(values, float))
    return np.asarray(~((limits.min <= whole) & (whole < limits.max + 1.0)))
