"""How references refuse a call. Rules and computes use nothing from here."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import Data


def expect(condition: object, reason: str) -> None:
    if not condition:
        raise ValueError(reason)


def expect_within(indices: Any, low: int, high: int) -> Data:
    """Returns the indices as int64, provided that each lies in `[low, high)`."""
    expect(all(low <= int(index) < high for index in np.ravel(indices)), "an index is out of range")
    return np.asarray(indices, np.int64)


def expect_tuples(columns: Any, sizes: Sequence[int]) -> list[Data]:
    """Returns the indices for each of the first few sizes, which must lie in `[-size, size)`."""
    return [expect_within(column, -sizes[axis], sizes[axis]) for axis, column in enumerate(columns)]
