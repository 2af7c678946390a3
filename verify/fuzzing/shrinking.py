"""Shrinking in ways that draws cannot: directed examples, fitted numbers, and elements.

A step is kept if the same kind of fault is still there.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from ...ops import Data
from ...ops.calls import Call
from ...reports.layouts import DENSE
from .calls import Generator, extent
from .choices import Choices
from .data import (
    LARGE,
    PERIOD,
    SHORT_PERIOD,
    Example,
    Style,
    fill,
    is_in_range,
    needs_gentle_floats,
    plain_elements,
    repeated,
)

Fails = Callable[[Example], bool]
_STYLES: tuple[Style, ...] = ("distinct", "extreme", "few", "wild")
_MOST_TRIALS, _LONGEST_SLICED = 1500, 32


class Shrinker:
    def __init__(self, generator: Generator, example: Example, fails: Fails) -> None:
        self.best, self._generator, self._fails = example, generator, fails
        self._domain, self._signature = generator.domain, generator.signature
        self._pick = Choices("shrinking")
        self._tried: set[Call] = set()
        self._trials = 0
        self._keeps_ranges = is_in_range(self._domain.operator, example)

    def shrink(self, is_drawn: bool = False) -> Example:
        """Returns the smallest failing example. Hypothesis has redrawn one that `is_drawn`."""
        self._descend()
        if not is_drawn and any(map(self._try_call, self._lower_ranks())):
            self._descend()
        return self._with_plain_elements()

    def _descend(self) -> None:
        while any(map(self._try_call, self._neighbours(self.best.call))) or any(
            map(self._try, self._without_a_slice())
        ):
            pass

    def _without_a_slice(self) -> Iterator[Example]:
        """The elements that show a fault may lie anywhere, and must stay lined up."""
        best, shapes = self.best, self.best.call.shapes
        for size in sorted({x for shape in shapes for x in shape if 1 < x <= _LONGEST_SLICED}):
            axes = [(p, a) for p, x in enumerate(shapes) for a in range(len(x)) if x[a] == size]
            for group in dict.fromkeys([tuple(axes), *((axis,) for axis in axes)]):
                for index in range(size):
                    arrays = list(best.arrays)
                    for position, axis in group:
                        arrays[position] = np.delete(arrays[position], index, axis)
                    call = replace(best.call, shapes=tuple(array.shape for array in arrays))
                    if self._generator.refusal(call) != self._generator.refusal(best.call):
                        break
                    yield replace(best, call=call, arrays=tuple(arrays))

    def _weight(self, call: Call) -> tuple[int, ...]:
        numbers = [abs(x) + (x < 0) for x in _integers(list(call.attrs.values()))]
        sizes = [size for shape in call.shapes for size in shape]
        parts = len(call.shapes) + len(sizes) + len(numbers)
        return parts, sum(map(extent, call.shapes)), sum(sizes) + sum(numbers), len(str(call.attrs))

    def _try_call(self, call: Call) -> bool:
        if self._weight(call) >= self._weight(self.best.call):
            return False
        if call in self._tried:  # with other data, so the present data may still do
            is_tiny = all(x.size <= 1 for x in self.best.arrays) and self._generator.is_small(call)
            return is_tiny and self._try_data(call, self._cut_down(call))
        self._tried.add(call)
        is_large = max(map(extent, self.best.call.shapes), default=0) > LARGE
        if self._generator.is_small(self.best.call) and not self._generator.is_small(call):
            return False
        has_positions = any(tensor.spec.positions for tensor in self._signature.inputs)
        styles = () if is_large else _STYLES if has_positions else _STYLES[:2]
        fresh = (fill(self._domain.operator, call, self._pick, style).arrays for style in styles)
        return self._try_data(call, chain(self._cut_down(call), fresh))

    def _try_data(self, call: Call, options: Iterable[tuple[Data, ...]]) -> bool:
        return any(self._try(replace(self.best, call=call, arrays=arrays)) for arrays in options)

    def _try(self, example: Example) -> bool:
        if self._keeps_ranges and not is_in_range(self._domain.operator, example):
            return False
        # A large example costs as much as hundreds of small ones.
        self._trials += 1 + sum(array.size for array in example.arrays) // (1 << 20)
        if self._trials > _MOST_TRIALS or not self._fails(example):
            return False
        self.best = example
        return True

    def _cut_down(self, call: Call) -> Iterator[tuple[Data, ...]]:
        """Yields the present data from its start and its end, since a value may show the fault."""
        if call.dtypes == self.best.call.dtypes[: len(call.dtypes)]:
            flats = [array.ravel() for array in self.best.arrays]
            yield tuple(
                repeated(x[: extent(s)], s) for x, s in zip(flats, call.shapes, strict=False)
            )
            if 1 < max((flat.size for flat in flats), default=0) <= LARGE:
                pairs = zip(flats, call.shapes, strict=False)
                yield tuple(repeated(x[-extent(shape) :], shape) for x, shape in pairs)

    def _neighbours(self, call: Call) -> Iterator[Call]:
        yield from self._with_fewer_parts(call)
        yield from self._with_smaller_numbers(call)
        pins = self._domain.pins
        for name, attribute in self._signature.attributes.items():
            value = call.attrs[name]
            plainer = [0, value - 1, -value - 1] if type(value) is int else []
            for candidate in () if name in pins else [attribute.default, *plainer]:
                if _parses(attribute.kind.parse, candidate):
                    yield _with_attrs(call, {name: candidate})

    def _with_fewer_parts(self, call: Call) -> Iterator[Call]:
        pins = self._domain.pins
        lists = {k: v for k, v in call.attrs.items() if isinstance(v, tuple) and k not in pins}
        if (len(call.shapes) - 1, call.absent) in self._domain.arities:
            yield replace(call, shapes=call.shapes[:-1], dtypes=call.dtypes[:-1])
        longest = max(map(len, [*call.shapes, *lists.values()]), default=0)
        for at in (*range(longest), *range(-1, -longest - 1, -1)):
            shapes = tuple(without(shape, at) for shape in call.shapes)
            shorter = {name: without(entries, at) for name, entries in lists.items()}
            yield _with_attrs(replace(call, shapes=shapes), shorter)
            yield replace(call, shapes=shapes)
            yield _with_attrs(call, shorter)
            for position, shape in enumerate(shapes):
                yield replace(
                    call, shapes=(*call.shapes[:position], shape, *call.shapes[position + 1 :])
                )

    def _with_smaller_numbers(self, call: Call) -> Iterator[Call]:
        """Equal numbers go down together, and then each alone, with the others refitted to it."""
        free = self._generator.free_integers(call)
        alike = dict.fromkeys(tuple(k for k in free if free[k] == v) for v in free.values())
        changed = [
            self._generator.with_numbers(call, dict.fromkeys(names, value))
            for names in dict.fromkeys([*alike, *((name,) for name in free)])
            for value in below(free[names[0]])
        ]
        yield from changed
        # A fault may lie in a quotient, such as a size over a stride.
        for name, step in ((x, abs(y)) for x, y in free.items() if abs(y) > 1):
            for other in (x for x in free if abs(free[x]) > step):
                divided = {name: free[name] // step, other: -(-free[other] // step)}
                yield self._generator.with_numbers(call, divided)
        if max(map(extent, call.shapes), default=0) <= LARGE:
            yield from filter(
                None, (self._generator.refit(x, self._pick, "any") for x in changed[:40])
            )

    def _lower_ranks(self) -> list[Call]:
        """Returns fresh calls, since axes and layouts cannot be cut down one part at a time."""
        best, found = self.best.call, []
        for rank in range(min(max(map(len, best.shapes), default=0), 3) + 1):
            generator = Generator(replace(self._domain, max_rank=rank), most_elements=64)
            drawn = (generator.mixed(self._pick) for _ in range(10 + 25 * rank))
            found += [
                replace(call, dtypes=best.dtypes[: len(call.dtypes)])
                for call in drawn
                if len(call.dtypes) <= len(best.dtypes)
                and call.absent == best.absent
                and self._weight(call)[0] < self._weight(best)[0]
            ]
        return sorted(found, key=self._weight)

    def _with_plain_elements(self) -> Example:
        if self.best.optimised or self.best.schedule:
            self._try(replace(self.best, optimised=False, schedule=None))
        for position in range(len(self.best.layouts)):
            layouts = self.best.layouts
            self._try(
                replace(self.best, layouts=(*layouts[:position], DENSE, *layouts[position + 1 :]))
            )
        # Large elements could overflow in a kernel that is right, once this fault is mended.
        period = SHORT_PERIOD if needs_gentle_floats(self._domain.operator) else PERIOD
        for position, array in enumerate(self.best.arrays):
            if 0 < array.size <= LARGE:
                counting = repeated(plain_elements(np.arange(period) + 1, array.dtype), array.shape)
                is_plain = self._try(self.best.with_array(position, counting))
                for at in np.ndindex(array.shape) if not is_plain and array.size <= 64 else ():
                    changed = self.best.arrays[position].copy()
                    changed[at] = plain_elements(np.zeros((), int), array.dtype)
                    self._try(self.best.with_array(position, changed))
        return self.best


def below(number: int) -> list[int]:
    size, sign = abs(number), -1 if number < 0 else 1
    steps = [size - (size >> shift) for shift in (1, 2, 4)] if size > 8 else []
    power = 1 << max(size.bit_length() - 1, 0)
    smaller = (
        x for x in (0, 1, 2, 3, power, power + 1, power + 2, *steps, size - 1) if 0 <= x < size
    )
    return [*(sign * value for value in sorted(set(smaller))), *[size] * (number < 0 and size < 99)]


def _integers(value: Any) -> list[int]:
    if isinstance(value, list | tuple):
        return [number for entry in value for number in _integers(entry)]
    return [value] if type(value) is int else []


def without(entries: tuple[Any, ...], at: int) -> tuple[Any, ...]:
    if not -len(entries) <= at < len(entries):
        return entries
    return entries[:at] + entries[at % len(entries) + 1 :]


def _with_attrs(call: Call, changed: dict[str, Any]) -> Call:
    return replace(call, attributes=tuple((call.attrs | changed).items()))


def _parses(parse: Callable[[Any], Any], value: Any) -> bool:
    try:
        return bool(parse(value) == value)
    except (ValueError, TypeError):
        return False
