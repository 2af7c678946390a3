"""How far a float result may be from the expected one. Each case is measured for its own answer."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import prod, sqrt

import numpy as np

from ...ops import Data
from ...ops.declaration.operator import Floats
from ...ops.declaration.tolerances import StatedTolerance
from ...shapes import DType

RELATIVE = {"bfloat16": 1.6e-2, "float16": 2e-3, "float32": 1e-5, "float64": 1e-12}
_PROBES, _PROBES_WHEN_LARGE, _LARGE = 16, 4, 1 << 20
_TINY_STEPS = (2.0**-48, 2.0**-32)

Rerun = Callable[[Sequence[Data]], Sequence[Data] | None]
"""Returns the results that whatever gave the expected ones gives for other inputs, if any."""
Probe = Callable[[Callable[[Data], Data]], Data | None]
"""Returns the elements in question, after a change to each float input."""


@dataclass(frozen=True)
class Tolerance:
    """The allowance of one case. The coarsest float among its inputs and output sets it."""

    floats: Floats = "exact"
    inputs: Sequence[Data] = ()
    rerun: Rerun = lambda _: None
    is_reference: bool = False
    """Whether `rerun` is a reference, which can be given float64 too."""
    is_between_runs: bool = False
    """Whether both results are one kernel's, so that only the order of its roundings may differ."""
    stated: StatedTolerance = field(default_factory=StatedTolerance)
    rerun_kernel: Rerun | None = None
    """The same as `rerun`, for whatever gave the results that are judged."""
    _known: dict[tuple[int, int], Data] = field(default_factory=dict, init=False)

    def differs(self, got: Data, wanted: Data, position: int = 0) -> Data:
        """Returns a mask of a result's wrong elements. NaN equals NaN, and -0 equals 0."""
        if got.dtype.kind == "b":
            return np.asarray(got.view(np.uint8) != wanted.view(np.uint8).astype(bool))
        with np.errstate(all="ignore"):
            wrong = np.array(got != wanted)
            if not is_float(got):
                return wrong
            wrong &= ~(np.isnan(got) & np.isnan(wanted))
            if got.size > _LARGE and self.floats != "exact" and not self.stated:
                # What is left is measured in float64, several times over.
                near = abs(got - wanted) < RELATIVE[got.dtype.name] / 2 * abs(wanted)
                wrong &= ~near
            if self.floats == "exact" or not wrong.any():
                return wrong
            if (key := (position, hash((got.tobytes(), wanted.tobytes())))) not in self._known:
                wrong[wrong.copy()] = self._exceeds(got, wanted, wrong, position)
                self._known[key] = wrong
        return self._known[key]

    def coarsest(self, result: Data) -> str:
        return max((array.dtype.name for array in (result, *self._reals)), key=RELATIVE.__getitem__)

    def _exceeds(self, got: Data, wanted: Data, unequal: Data, position: int) -> Data:
        """Returns which of the `unequal` elements are wrong. Most need no further run to pass."""
        name, largest = self.coarsest(wanted), largest_of(wanted)
        actual, right = got[unequal].astype(np.float64), wanted[unequal].astype(np.float64)
        error, size = _distance(actual, right), _finite(abs(right))
        rtol, atol = self.stated.of(name)
        if (rtol, atol) != (None, None):
            allowed = (RELATIVE[name] if rtol is None else rtol) * size + (atol or 0)
            if not self.is_between_runs:
                return np.asarray(error > allowed)
            error[error <= allowed] = 0
        if self.is_between_runs and self._may_overflow(name):
            error[error == np.inf] = 0
        # Sums of 16-bit floats are expected in float32, but a kernel need only agree with itself.
        working = _epsilon(name if self.is_between_runs or name == "float64" else "float32")
        terms = self._count_of_terms(wanted)
        is_exact = largest * working < 2**-8 and all(map(_is_whole, (got, wanted, *self._reals)))
        # A running sum rounds once a term, and equal terms round alike. Small integers never do.
        drift = 0 if is_exact else min(working * (2 * sqrt(terms) + terms / 8), 0.25)
        allowed = (RELATIVE[name] + drift) * size + self._underflow(wanted, terms)
        if (error <= allowed).all():
            return np.zeros(error.shape, bool)

        def probe_of(rerun: Rerun, change: Callable[[Data], Data]) -> Data | None:
            results = rerun([change(x) if is_float(x) else x for x in self.inputs]) or ()
            is_alike = position < len(results) and results[position].shape == wanted.shape
            return results[position][unequal].astype(np.float64) if is_alike else None

        probe = partial(probe_of, self.rerun)
        # What gives another answer each time must not get an allowance for that.
        if not self.is_reference and _moved(right, [probe(lambda x: x)]).any():
            return np.asarray(error > allowed)
        step = 2 * _epsilon(name) + drift
        spread = self._spread(probe, right, step, needed=(error - allowed) / 2)
        is_far = spread > 16 * step * np.maximum(size, min(largest, 1))
        if self.is_reference and is_far.any():
            spread[is_far & _jumps(probe, spread)] = 0
        allowed += 2 * spread
        if self.floats == "summed":  # a zero by symmetry, as in a Fourier transform, does not move
            is_noise = np.maximum(size, spread) <= 64 * _epsilon("float64") * largest
            allowed += (is_noise | (not self._reals)) * (64 * working + drift) * largest
        can_widen = self.is_reference and (error > allowed).any()
        if can_widen and (precise := probe(_widened)) is not None:
            precise = precise.astype(wanted.dtype).astype(np.float64)
            error = np.minimum(error, _distance(actual, precise))
            allowed += _finite(2 * abs(right - precise))
            allowed += RELATIVE[name] * _finite(abs(precise)) * ~np.isfinite(right)
        if (error > allowed).any():
            cancelled = self._cancelled(probe)
            allowed += 4 * working * cancelled + _epsilon(name) * (cancelled > 0)
        if self.rerun_kernel and (error > allowed).any():
            most = self._most_jitter(spread, working)
            if (error <= allowed + most).all():
                own = partial(probe_of, self.rerun_kernel)
                jitter = self._spread(own, actual, step, needed=(error - allowed) / 2)
                allowed += np.minimum(2 * jitter, most)
        return np.asarray(error > allowed)

    def _spread(self, probe: Probe, right: Data, step: float, needed: Data) -> Data:
        """Returns how far the answer moves as the inputs do by `step`, or else that is `needed`."""
        generator, spread = np.random.default_rng(0), np.zeros(right.shape)

        def perturbed(most: float, array: Data) -> Data:
            noise = generator.uniform(-step, most, array.shape)
            moved = np.asarray(array.astype(np.float64) * (1 + noise)).astype(array.dtype)
            return np.where(np.isfinite(moved), moved, array)

        is_large = max([right.size, *(array.size for array in self.inputs)]) > _LARGE
        for serial in range((_PROBES_WHEN_LARGE if is_large else _PROBES) * bool(self._reals)):
            # Some probes only shrink the elements, so that a probability of 1 stays valid.
            moved = probe(partial(perturbed, step * (serial % 4 < 3)))
            spread = np.maximum(spread, _moved(right, [moved]))
            if (spread >= needed).all():
                break
        return spread

    def _most_jitter(self, spread: Data, working: float) -> float:
        """Returns how far the kernel's own result may jitter, as its inputs are perturbed.

        An element may happen to be well conditioned among others that are not. Along an axis of 1
        or 2, all may be: normalising gives 0 or 1 for any input, from terms that are far larger.
        """
        has_short_axis = any(size <= 2 for array in self._reals for size in array.shape)
        return 2 * largest_of(spread) + 2048 * working * self._largest_input * has_short_axis

    def _cancelled(self, probe: Probe) -> Data | float:
        """Returns the size of the terms of which a small result may be the difference.

        GELU, softplus and log-softmax are tiny where they would be as large as the inputs if those
        were negated, and their usual formulas cancel there. Softmax and expm1 are not like that.
        """
        if (mirrored := probe(np.negative)) is None:
            return 0.0
        size = abs(mirrored)
        return np.where((size > 1) & (size <= 4 * self._largest_input), size, 0)

    def _underflow(self, wanted: Data, terms: int) -> float:
        """Returns what is lost if a factor underflows. Only float16 is never flushed to zero."""
        limits = {x.dtype.name: DType(x.dtype.name).limits for x in (wanted, *self._reals)}.items()
        unit = max(float(y.smallest_subnormal if x == "float16" else y.tiny) for x, y in limits)
        products = sqrt(terms) if len(self._reals) > 1 else 1
        return unit * min(max(self._largest_input, 1), 1024) * products

    def _may_overflow(self, name: str) -> bool:
        is_finite = all(np.isfinite(array).all() for array in self._reals)
        return not is_finite or self._largest_input > sqrt(float(DType(name).limits.max))

    def _count_of_terms(self, wanted: Data) -> int:
        """Returns a guess, from the shapes, at the length of the sum behind one element."""
        shapes = [array.shape for array in self.inputs]
        counts = [size for shape in shapes for size in shape]
        counts += [prod(shape[1:]) for shape in shapes if self.floats == "summed"]
        # Not the broadcast of the shapes, by which a row times a column would have n * n terms.
        return max([1, *(prod(shape) // wanted.size for shape in shapes), *counts])

    @cached_property
    def _reals(self) -> list[Data]:
        return list(filter(is_float, self.inputs))

    @cached_property
    def _largest_input(self) -> float:
        return max(map(largest_of, self._reals), default=0.0)


EXACT = Tolerance()


def is_float(array: Data) -> bool:
    """NumPy gives bfloat16 the kind "V", so this goes by name."""
    return array.dtype.name in RELATIVE


def largest_of(array: Data) -> float:
    """Returns the largest magnitude that is finite."""
    return float(np.abs(array[np.isfinite(array)]).max(initial=0))


def _jumps(probe: Probe, spread: Data) -> Data:
    """Returns where the answer moves as far for a tiny step as for a larger one, as at a tie.

    Such inputs lie exactly on an edge, and which side that belongs to is no matter of rounding.
    """

    def nudged(step: float) -> Data | None:
        generator = np.random.default_rng(0)
        return probe(lambda x: np.asarray(_widened(x) * (1 + step * generator.random(x.shape))))

    if (precise := probe(_widened)) is None:
        return np.zeros(spread.shape, bool)
    near, far = (_moved(precise, [nudged(step), nudged(-step)]) for step in _TINY_STEPS)
    return np.asarray(4 * near >= np.maximum(far, spread))


def _moved(start: Data, others: Iterable[Data | None]) -> Data:
    distances = [_distance(start, other) for other in others if other is not None]
    return np.asarray(np.max(distances, 0)) if distances else np.zeros(start.shape)


def _distance(left: Data, right: Data) -> Data:
    is_same = (left == right) | (np.isnan(left) & np.isnan(right))
    return np.where(is_same, 0, np.nan_to_num(abs(left - right), nan=np.inf, posinf=np.inf))


def _finite(array: Data) -> Data:
    return np.where(np.isfinite(array), array, 0)


def _is_whole(array: Data) -> bool:
    return bool((array == np.rint(array)).all())


def _widened(array: Data) -> Data:
    return array.astype(np.float64)


def _epsilon(name: str) -> float:
    return float(DType(name).limits.eps)
