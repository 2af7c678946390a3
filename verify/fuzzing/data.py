"""The elements of the inputs, chosen so that a fault shows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from math import prod
from typing import Literal

import numpy as np

from ...ops import Data, Operator
from ...ops.calls import Call
from ...ops.declaration.operator import invoke
from ...shapes import DType
from ...shapes.dtypes import RUNNABLE
from ..scopes.domain import is_ours
from ..sources.blame import blame
from .choices import SEEDS, Choices
from .scales import SCALES, Scale, is_within, scale_of, scaled, within

Style = Literal["counting", "distinct", "extreme", "few", "wild", "paired"]
"""`counting` data is 1, 2, ... `wild` data is extreme, and takes no care that positions are in
range. `paired` data has each special value of one input against each of the next, along last axes
of `PAIRED` elements."""

_STYLES: tuple[Style, ...] = ("counting", *("distinct", "extreme", "few") * 2, "extreme", "wild")
_SIGNS = np.array([1, 1, -1])
_LONGEST_RAW = 6
LARGE = 1 << 16
PAIRED = 23 * 23
PERIOD = 251
"""A `LARGE` input repeats this many elements, so that a counterexample can be written down."""
SHORT_PERIOD = 8
LONGEST_LISTED = 1 << 10
"""A counterexample lists only one period of a longer input that has either of the two."""


@dataclass(frozen=True)
class Example:
    call: Call
    arrays: tuple[Data, ...]
    optimised: bool = False
    """Whether our own kernel runs in the build that users get, not in the checked one."""
    schedule: str | None = None
    """The name of the schedule, as `Engine` takes it."""
    is_about_validity: bool = False
    """Whether it only asks the rule and the reference to agree. It does not count as a case."""
    error: str = ""
    """What the operator's `values` function raised, if it did."""
    layouts: tuple[str, ...] = ()
    """How each input lies in memory in two more runs. The arrays here are dense all the same."""
    is_aliased: bool = False
    """Whether it is past 2^31 elements. Each array is then the one value that fills its input."""

    @property
    def digest(self) -> int:
        """Examples that differ have different digests, within one process."""
        elements = (array.tobytes() for array in self.arrays)
        return hash((repr(self.call), self.optimised, self.schedule, self.layouts, *elements))

    @property
    def arguments(self) -> list[Data | None]:
        """The inputs as a statement gets them: copies, since it may work in place."""
        return self.call.arguments(array.copy() for array in self.arrays)

    def with_array(self, position: int, array: Data) -> "Example":
        return replace(self, arrays=(*self.arrays[:position], array, *self.arrays[position + 1 :]))


def fill(
    operator: Operator,
    call: Call,
    pick: Choices,
    style: Style | None = None,
    scale: Scale | None = None,
) -> Example:
    """With a `scale`, floats are of that, and the style is for the other inputs."""
    style, is_gentle = style or pick(_STYLES), needs_gentle_floats(operator)
    generator = np.random.default_rng([pick(SEEDS), *map(prod, call.shapes)])
    slots = call.slots(operator.signature)
    data = [x for slot, x in zip(slots, call.shapes, strict=True) if not slot.spec.positions]
    sizes = [size for shape in data or call.shapes for size in shape] or [4]
    is_extreme = style in ("extreme", "wild")
    if scale is None and is_extreme and is_gentle and not is_ours(operator):
        scale = Scale(SCALES[generator.integers(len(SCALES))], int(generator.integers(6)))
    floats = [position for position, dtype in enumerate(call.dtypes) if dtype.kind == "f"]
    are_integers_summed = operator.floats == "summed" and _has_floats(call)
    arrays: list[Data] = []
    first = 1
    for slot, shape, dtype in zip(slots, call.shapes, call.dtypes, strict=True):
        count = prod(shape) if prod(shape) <= LARGE else PERIOD
        if dtype not in RUNNABLE:  # only its shape and dtype are ever judged
            flat = plain_elements(generator.integers(0, 2, count), dtype)
        elif slot.spec.positions and dtype.kind in "iu":
            flat = _positions(generator, count, dtype, style, pick([min(sizes), pick(sizes)]))
        elif scale and dtype.kind == "f":
            flat = scaled(generator, count, dtype, scale_of(scale, len(arrays), floats))
        elif style == "paired" and dtype.kind != "b" and shape:
            special = _specials(dtype, is_gentle)
            places = np.arange(count) % shape[-1] // len(special) ** (len(arrays) % 2)
            flat = special[places % len(special)]
        elif is_gentle if dtype.kind == "f" else are_integers_summed:
            flat = _summable(generator, count, dtype, style == "extreme" and _is_precise(call))
        else:
            flat = _elements(generator, count, dtype, style, first)
        flat = within(flat, slot.spec, generator, spans=is_extreme or scale is not None)
        arrays.append(repeated(flat, shape))
        first += count
    # A long sum may need its mending to stay well conditioned. Short ones show the refusals.
    is_raw = style == "wild" and (operator.floats != "summed" or max(sizes) <= _LONGEST_RAW)
    if (mend := operator.statements.values) and not is_raw:
        try:
            with np.errstate(all="ignore"):
                mended = invoke(mend, [generator, *call.arguments(arrays)], call.plain_attrs)
            types = zip((x for x in mended if x is not None), call.dtypes, call.shapes, strict=True)
            arrays = [np.array(array, dtype).reshape(shape) for array, dtype, shape in types]
        except Exception as error:  # it is written for valid calls, and this need not be one
            return Example(call, tuple(arrays), error=f"`values` raised {blame(error)}")
    return Example(call, tuple(arrays))


def needs_gentle_floats(operator: Operator) -> bool:
    """Returns whether a kernel may work in an order of its own, which decides what overflows.

    The catalogue's operators that only round are single functions, defined on every float.
    """
    return operator.floats == "summed" or (operator.floats != "exact" and not is_ours(operator))


def is_in_range(operator: Operator, example: Example) -> bool:
    slots = example.call.slots(operator.signature)
    return all(is_within(x, slot.spec) for x, slot in zip(example.arrays, slots, strict=True))


def corrupted(example: Example, pick: Choices) -> Iterator[Example]:
    """Yields the example with one integer input reversed, or with one of its elements changed.

    Wild values fail the first check that they meet. These reach the ones behind it.
    """
    for position, array in enumerate(example.arrays):
        if array.dtype.kind not in "iu" or not 0 < array.size <= LARGE:
            continue
        here, there = (pick(range(array.size)) for _ in range(2))
        own, other = int(array.flat[here]), int(array.flat[there])
        limits = np.iinfo(array.dtype)
        value = pick([x for x in (other, 0, -1, own - 1, own + 1) if limits.min <= x <= limits.max])
        changed = array.copy()
        changed.flat[here] = value
        for variant in (changed, np.flip(array, 0 if array.ndim else None).copy()):
            if not np.array_equal(variant, array):
                yield example.with_array(position, variant)


def plain_elements(integers: Data, dtype: object) -> Data:
    """Returns integers as elements of any dtype, strings included."""
    wanted = DType(dtype)
    return (integers.astype(str) if wanted.kind == "O" else integers).astype(wanted)


def repeated(flat: Data, shape: tuple[int, ...]) -> Data:
    """Returns a tensor that starts with these elements, and repeats them until it is full."""
    return flat.reshape(shape) if flat.size == prod(shape) else np.resize(flat, shape)


def _elements(
    generator: np.random.Generator, count: int, dtype: DType, style: Style, first: int
) -> Data:
    if dtype.kind == "b":
        return generator.random(count) < 0.5
    if style == "counting":
        return plain_elements(np.arange(first, first + count), dtype)
    if style == "few":
        return generator.integers(0 if dtype.kind == "u" else -2, 3, count).astype(dtype)
    distinct = generator.permutation(count) + first
    if dtype.kind != "u":
        distinct *= _SIGNS[generator.integers(0, 3, count)]
    flat: Data = (distinct / 4 if dtype.kind == "f" else distinct).astype(dtype)
    if style == "distinct":
        return flat
    extremes, is_extreme = _extremes(dtype), generator.random(count) < 0.6
    return np.where(is_extreme, extremes[generator.integers(0, len(extremes), count)], flat)


def _positions(
    generator: np.random.Generator, count: int, dtype: DType, style: Style, size: int
) -> Data:
    low = -size if style == "extreme" and dtype.kind == "i" else 0
    flat = generator.integers(low, max(size, 1), count).astype(dtype)
    if style == "wild" and count:
        near = np.array([size, size + 1, -size - 1, -size, -1, 0]).astype(dtype)
        flat[generator.integers(count)] = generator.choice([*near, *near, *_extremes(dtype)])
    return flat


def _summable(generator: np.random.Generator, count: int, dtype: DType, is_real: bool) -> Data:
    """Small integers add up exactly in any order. Reals show a sum in too narrow a type."""
    if is_real and dtype.kind == "f":
        return generator.uniform(-2, 2, count).astype(dtype)
    return generator.integers(-3 if dtype.kind in "if" else 0, 4, count).astype(dtype)


def _dtype_names(call: Call) -> list[str]:
    return [*map(str, call.dtypes), *(x for x in call.attrs.values() if isinstance(x, str))]


def _has_floats(call: Call) -> bool:
    return any("float" in name for name in _dtype_names(call))


def _is_precise(call: Call) -> bool:
    return {"float16", "bfloat16"}.isdisjoint(_dtype_names(call))


@cache
def _specials(dtype: DType, is_gentle: bool) -> Data:
    """Returns the extremes, and where powers, shifts and conversions change their behaviour."""
    if is_gentle and dtype.kind == "f":
        return np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 0.1, 0.5, -0.5, 1, -1, 2, -2], dtype)
    wide = [2.0**31, 2.0**63] * (float(dtype.limits.max) > 2.0**63)
    more = [1, 2, -2, 0.5, -0.5, *wide] if dtype.kind == "f" else [2, dtype.bits - 1, dtype.bits]
    return np.append(_extremes(dtype), np.array(more, dtype))


@cache
def _extremes(dtype: DType) -> Data:
    limits = dtype.limits
    if dtype.kind == "f":
        ends = [limits.max, limits.min, limits.tiny, limits.smallest_subnormal, 1 + limits.eps]
        return np.array([np.nan, np.nan, np.inf, -np.inf, 0.0, -0.0, 0.1, -1, 100, *ends], dtype)
    low, high = int(limits.min), int(limits.max)
    # One past a power of two is the first integer that a float of that precision loses.
    inner = [0, 1, -1, 2**11 + 1, 2**24 + 1, 2**31, 2**32 + 1, 2**53 + 1, -(2**53) - 1]
    return np.array([low, high, low + 1, high - 1, *(x for x in inner if low < x < high)], dtype)
