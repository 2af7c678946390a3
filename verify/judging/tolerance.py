"""How far a float result may be from the expected one."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from ...ops import Data
from ...ops.declaration.operator import Floats
from ...shapes import DType

_ROUNDED = {"bfloat16": 1.6e-2, "float16": 2e-3, "float32": 1e-5, "float64": 1e-12}


@dataclass(frozen=True)
class Tolerance:
    """The allowance of one case. The coarsest float among its inputs and output sets it."""

    floats: Floats = "exact"
    inputs: Sequence[Data] = ()

    def differs(self, got: Data, wanted: Data) -> Data:
        """Returns a mask of the wrong elements. NaN equals NaN, and a zero's sign is ignored."""
        if got.dtype.kind == "b":
            return np.asarray(got.view(np.uint8) != wanted.view(np.uint8).astype(bool))
        if not is_float(got):
            return np.asarray(got != wanted)
        with np.errstate(all="ignore"):
            left, right = got.astype(np.float64), wanted.astype(np.float64)
            is_same = (left == right) | (np.isnan(left) & np.isnan(right))
            is_near = np.isfinite(right) & (abs(left - right) <= self.allowance(wanted))
        return np.asarray(~(is_same | is_near))

    def allowance(self, wanted: Data) -> Data | float:
        if self.floats == "exact":
            return 0.0
        sizes = np.abs(wanted.astype(np.float64))
        reals = list(filter(is_float, self.inputs))
        coarsest = max((array.dtype.name for array in (wanted, *reals)), key=_ROUNDED.__getitem__)
        if self.floats == "rounded":
            return np.asarray(_ROUNDED[coarsest] * (1 + sizes))
        epsilon = float(DType(coarsest).limits.eps)
        largest = float(sizes.max(initial=0, where=sizes < np.inf))
        if coarsest in ("bfloat16", "float16"):
            return 4 * epsilon * largest  # a share of all the terms would hide a whole one
        terms = sum(float(np.abs(x).sum(dtype=np.float64, where=np.isfinite(x))) for x in reals)
        # A running sum rounds once a term, and equal terms round alike. Small integers never do.
        is_exact = largest * epsilon < 2**-8 and np.array_equal(sizes, sizes.round(), True)
        roundings = 64 if is_exact else 64 + self._count_of_terms() / max(wanted.size, 1) / 8
        return epsilon * (roundings * largest + 4 * terms)

    def _count_of_terms(self) -> int:
        try:
            return prod(np.broadcast_shapes(*(array.shape for array in self.inputs)))
        except ValueError:
            return max(array.size for array in self.inputs)


EXACT = Tolerance()


def is_float(array: Data) -> bool:
    """NumPy gives bfloat16 the kind "V", so this goes by name."""
    return array.dtype.name in _ROUNDED
