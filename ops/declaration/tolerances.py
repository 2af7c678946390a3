"""The tolerances that a user may state, in place of those that each case would get."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from ...shapes.dtypes import DType

Bound = float | Mapping[Any, float] | None
"""One number, or one for each float dtype that has its own."""


@dataclass(frozen=True)
class StatedTolerance:
    rtol: Bound = None
    atol: Bound = None

    def __post_init__(self) -> None:
        for name, bound in (("rtol", self.rtol), ("atol", self.atol)):
            if isinstance(bound, Mapping):
                bound = {DType(dtype).name: number for dtype, number in bound.items()}
                object.__setattr__(self, name, bound)
            for number in bound.values() if isinstance(bound, Mapping) else [bound]:
                if number is not None and not (isinstance(number, Real) and number >= 0):
                    raise ValueError(f"{name} must be a number >= 0, or one by dtype: {number!r}")

    def __bool__(self) -> bool:
        return (self.rtol, self.atol) != (None, None)

    def of(self, dtype: str) -> tuple[float | None, float | None]:
        """Returns `rtol` and `atol` for a dtype."""
        rtol, atol = (x.get(dtype) if isinstance(x, Mapping) else x for x in (self.rtol, self.atol))
        return rtol, atol
