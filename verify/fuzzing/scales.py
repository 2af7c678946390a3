"""Floats of several magnitudes, and keeping elements within the range that an input states."""

from collections.abc import Callable
from math import ceil, floor, isfinite
from typing import NamedTuple

import numpy as np

from ...ops import Data, Input
from ...shapes import DType

_SCALES: dict[str, Callable[[Data, float], Data]] = {
    "unit": lambda normal, _: normal,
    "large": lambda normal, large: large * np.tanh(2 * normal),
    "small": lambda normal, _: normal / 512,
    "high": lambda normal, large: large + normal,
    "medium": lambda normal, _: 6 * normal,
    "low": lambda normal, large: -large + normal,
    "positive": lambda normal, _: np.abs(normal),
    "spiked": lambda normal, large: normal + large * _last_of_highest(normal),
}
"""Each makes elements of normally distributed ones, and of a number whose `exp` overflows."""
SCALES = tuple(_SCALES)
_SHARED = ("small", "positive")


class Scale(NamedTuple):
    """Only one float input is large at a time, so that sums of products fit even float16."""

    name: str
    choice: int
    """Which one that is, modulo their number."""


def scaled(generator: np.random.Generator, count: int, dtype: DType, scale: str) -> Data:
    # A kernel may well work on 16 bits in float32, so they get the magnitude of that.
    large = 800.0 if dtype.bits > 32 else 110.0
    return _SCALES[scale](generator.standard_normal(count), large).astype(dtype)


def scale_of(scale: Scale, position: int, floats: list[int]) -> str:
    """Returns the scale of the input at a position. `floats` has those of all float inputs."""
    is_chosen = position == floats[scale.choice % len(floats)]
    return scale.name if is_chosen or scale.name in _SHARED else "unit"


def is_within(array: Data, spec: Input) -> bool:
    return not _has_range(array, spec) or bool(_inside(array, spec).all())


def within(flat: Data, spec: Input, generator: np.random.Generator, spans: bool) -> Data:
    """Returns the elements, with others in place of those outside the input's range.

    With `spans`, they may instead cover all of the range, and have its ends among them.
    """
    if not _has_range(flat, spec):
        return flat
    dtype, count = DType(flat.dtype), flat.size
    low, high = (_end(end, inward, dtype) for end, inward in zip(spec.bounds, (1, -1), strict=True))
    is_bounded = all(map(isfinite, spec.bounds))
    with np.errstate(all="ignore"):
        if is_bounded:
            share = generator.random(count)
            others = float(low) * (1 - share) + float(high) * share
            others = others if dtype.kind == "f" else others.round()
        else:
            distance = np.abs(np.nan_to_num(flat.astype(np.float64)))
            others = float(low) + distance if isfinite(spec.bounds[0]) else float(high) - distance
        found = np.where(_inside(flat, spec), flat, others := others.astype(dtype))
        if spans and generator.random() < 0.5:
            ends = [end for end, given in ((low, spec.low), (high, spec.high)) if given is not None]
            chosen = generator.choice(np.array(ends, dtype), count)
            found = np.where(generator.random(count) < 0.2, chosen, others if is_bounded else found)
    return np.where(_inside(found, spec), found, high if spec.low is None else low)


def _last_of_highest(normal: Data) -> Data:
    """Marks a few, and the very last, which a kernel that reads only one block will miss."""
    marked = normal > 2.0
    marked[: marked.size * 3 // 4], marked[-1:] = False, True
    return marked


def _has_range(array: Data, spec: Input) -> bool:
    return (spec.low, spec.high) != (None, None) and DType(array.dtype).kind in "iuf"


def _inside(array: Data, spec: Input) -> Data:
    wide = array.astype(np.float64) if DType(array.dtype).kind == "f" else array
    return np.asarray((wide >= spec.bounds[0]) & (wide <= spec.bounds[1]))


def _end(end: float, inward: int, dtype: DType) -> Data:
    """Returns the element that is nearest to an end of a range, on its inner side."""
    limits = dtype.limits
    if dtype.kind != "f":
        held = min(max(end, int(limits.min)), int(limits.max))
        return np.array((ceil if inward > 0 else floor)(held), dtype)
    held = min(max(end, float(limits.min)), float(limits.max)) if isfinite(end) else end
    near = np.array(held, dtype)
    is_outside = (float(near) - held) * inward < 0
    return np.asarray(np.nextafter(near, np.array(inward * np.inf, dtype))) if is_outside else near
