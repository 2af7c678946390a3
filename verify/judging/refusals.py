"""Telling a refusal of a call's values, which a rule cannot foresee, from one of its shapes."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from ...ops import Operator
from ..fuzzing.choices import Choices
from ..fuzzing.data import Example, fill
from ..isolation.memory import SEALED, SIDES, Placement
from .outcomes import Outcome

_REFILLS = 6


def cause_of_refusal(
    operator: Operator, example: Example, refusal: str, run: Callable[[Example, Placement], Outcome]
) -> Literal["values", "shapes", "unclear"]:
    """Runs the one that refused on other values, and then on values that it cannot read."""
    arrays = example.arrays
    if any(x.size == 0 for x in arrays) and any(x.size and x.dtype.kind in "iu" for x in arrays):
        return "values"  # no position lies within an empty axis
    refusals = {refusal}
    for other in _with_other_values(operator, example):
        if (said := run(other, SIDES[0]).refusal) is None:
            return "values"
        refusals.add(said)
    if len(refusals) > 1:
        return "values"
    return "shapes" if run(example, SEALED).refusal == refusal else "unclear"


def with_plain_values(example: Example) -> Iterator[Example]:
    """Yields those that are likeliest to be valid: 0, 1, and counting up from either."""
    for start, step in ((0, 0), (0, 1), (1, 0), (1, 1)):
        counted = (start + step * np.arange(x.size).reshape(x.shape) for x in example.arrays)
        pairs = zip(counted, example.arrays, strict=True)
        yield Example(example.call, tuple(np.asarray(new, old.dtype) for new, old in pairs))


def _with_other_values(operator: Operator, example: Example) -> Iterator[Example]:
    yield from with_plain_values(example)
    for serial in range(_REFILLS):
        yield fill(operator, example.call, Choices(f"refusal {serial}"), "distinct")
