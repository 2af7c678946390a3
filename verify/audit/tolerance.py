"""An audit's tolerance is a formula, so that a stand-alone script can state it in numbers."""

from math import prod

import numpy as np

from ...ops import Data
from ...shapes import DType
from ..judging.tolerance import EXACT, RELATIVE, Tolerance, is_float


class FixedTolerance(Tolerance):
    def differs(self, got: Data, wanted: Data, position: int = 0) -> Data:
        if not (wrong := EXACT.differs(got, wanted)).any() or not is_float(got):
            return wrong
        with np.errstate(all="ignore"):
            left, right = got.astype(np.float64), wanted.astype(np.float64)
            is_near = np.isfinite(right) & (abs(left - right) <= self.allowance(wanted))
        return np.asarray(wrong & ~is_near)

    def allowance(self, wanted: Data) -> Data | float:
        if self.floats == "exact":
            return 0.0
        sizes = np.abs(wanted.astype(np.float64))
        reals = list(filter(is_float, self.inputs))
        coarsest = self.coarsest(wanted)
        if self.floats == "rounded":
            return np.asarray(RELATIVE[coarsest] * (1 + sizes))
        epsilon = float(DType(coarsest).limits.eps)
        largest = float(sizes.max(initial=0, where=sizes < np.inf))
        if coarsest in ("bfloat16", "float16"):
            return 4 * epsilon * largest  # a share of all the terms would hide a whole one
        terms = sum(float(np.abs(x).sum(dtype=np.float64, where=np.isfinite(x))) for x in reals)
        # A running sum rounds once a term, and equal terms round alike. Small integers never do.
        is_exact = largest * epsilon < 2**-8 and np.array_equal(sizes, sizes.round(), True)
        roundings = 64 if is_exact else 64 + self._count_of_elements() / max(wanted.size, 1) / 8
        return epsilon * (roundings * largest + 4 * terms)

    def _count_of_elements(self) -> int:
        try:
            return prod(np.broadcast_shapes(*(array.shape for array in self.inputs)))
        except ValueError:
            return max(array.size for array in self.inputs)
