"""The tolerance of an operator that has declared nothing about its floats."""

from dataclasses import dataclass

import numpy as np

from ...ops import Data
from ...shapes import DType
from ..judging.tolerance import RELATIVE, Tolerance, is_float, largest_of

_PROBES = 8


@dataclass(frozen=True)
class UndeclaredTolerance(Tolerance):
    def differs(self, got: Data, wanted: Data, position: int = 0) -> Data:
        """The inputs are finite, so a reference that gives NaN has no answer there."""
        with np.errstate(all="ignore"):
            if got.dtype.kind == "c":
                allowed = 64 * RELATIVE[got.real.dtype.name] * largest_of(wanted)
                return np.asarray(abs(got - wanted) > allowed)
            if is_float(got):
                got = np.where(np.isnan(wanted), wanted, got) if self.is_reference else got
                return super().differs(got, wanted, position)
            wrong = super().differs(got, wanted, position) & ((got == got) | (wanted == wanted))
            return np.asarray(wrong & ~self._on_edges(wanted, position) if wrong.any() else wrong)

    def _on_edges(self, wanted: Data, position: int) -> Data:
        """Returns the integers that a rounding of the floats behind them would change.

        Whole numbers are not rounded, so the reference decides which side of an edge they are on.
        """
        moved, generator = np.zeros(wanted.shape, bool), np.random.default_rng(0)
        is_exact = self.is_reference and all((x == np.rint(x)).all() for x in self._reals)
        steps = [4 * float(DType(array.dtype).limits.eps) for array in self._reals]

        def perturbed(array: Data) -> Data:
            noise = generator.choice([-1, 1], array.shape) * max(steps)
            return np.asarray(array.astype(np.float64) * (1 + noise)).astype(array.dtype)

        for _ in range(_PROBES if steps and not is_exact else 0):
            results = self.rerun([perturbed(x) if is_float(x) else x for x in self.inputs]) or ()
            if position < len(results) and results[position].shape == wanted.shape:
                moved |= results[position] != wanted
        return moved
