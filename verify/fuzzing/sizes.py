"""Calls with the sizes at which tiles, blocks and narrow counters end, and other axes small."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

from ...ops.calls import Call, size_names
from ...shapes import DType
from ...shapes.symbolic.nodes import AtMost, Equal, conjuncts, symbol
from .calls import Generator
from .choices import Choices
from .data import LARGE, Example, fill
from .scales import SCALES, Scale
from .tally import InputAxis, Tally

PAST_POWERS = [2**power + 1 for power in range(4, 14)]
_MULTIPLES = (24, 48, 96, 192, 384, 768, 1000, 1536, 3072, 5120)
SIZES = sorted({*(2**power + step for power in range(1, 14) for step in (-1, 0, 1)), *_MULTIPLES})
FEW_SIZES = (33, 129, 1025, 8193)
TOGETHER = ((35, 67, 41), (131, 69, 75), (129, 197, 135), (195, 131, 141), (128, 256, 128))
"""Tiles of 32, 64 and 128 are ragged in the first four, and of different numbers on two axes."""
_MOST_ELEMENTS = 1 << 20
_MOST_VARIANTS = 24
_CHEAP_SECONDS, _CASE_SECONDS, _ALL_SECONDS = 0.05, 2.0, 3.0
"""Only cases that are not cheap count towards the other two, so time moves no usual kernel's."""


class _Group(NamedTuple):
    """The axes of a call that its rule wants equal."""

    axes: tuple[InputAxis, ...]

    @property
    def inputs(self) -> set[str]:
        return {axis.input for axis in self.axes}

    @property
    def names(self) -> list[str]:
        return [size_names(axis.input, axis.rank)[axis.position] for axis in self.axes]


class LargeSizes:
    """Each stage starts from the calls compared so far, and leaves out what has been tried."""

    def __init__(self, generator: Generator, tally: Tally, pick: Choices) -> None:
        self._generator, self._tally, self._pick = generator, tally, pick
        self._calls = list(dict.fromkeys(filter(generator.is_modest, tally.compared_calls)))
        self._having: defaultdict[InputAxis, list[Call]] = defaultdict(list)
        for call in self._calls:
            for axis in tally.axes_of(call):
                self._having[axis].append(call)
        self._longest: dict[InputAxis, int] = {}
        """The size up to which an axis can go, and is affordable."""
        self._spent = 0.0

    def stated(self, sizes: Sequence[int]) -> Iterator[Example]:
        """Yields these sizes on every axis, and an input's own on each of its axes."""
        slots = (x for call in self._calls for x in call.slots(self._generator.signature))
        wanted = {slot.name: (*sizes, *slot.spec.sizes) for slot in slots}
        for axis in self._having:
            for size in wanted[axis.input]:
                yield from self._with_size(axis, size, attempts=4)
        tried = set().union(*self._tally.sizes.values())
        if missed := sorted(set().union(*wanted.values()) - tried):
            self._tally.omit(f"no call with a size of {' or '.join(map(str, missed))} was compared")

    def stages(self, is_thorough: bool) -> Iterator[Iterable[Example]]:
        """Yields the most telling first, since a slow kernel does not get all of the last three."""
        yield self._past_each_block(PAST_POWERS if is_thorough else FEW_SIZES)
        yield self._together(TOGETHER if is_thorough else TOGETHER[2:3])
        if is_thorough:
            yield self._affordable(self._long_reductions())
            yield self._affordable(self._every_variant())
            yield self._affordable(self._every_size())

    def _past_each_block(self, sizes: Sequence[int]) -> Iterator[Example]:
        for axis in self._having:
            failures = 0
            for size, following in zip(sizes, [*sizes[1:], 0], strict=True):
                self._tally.last_seconds = 0.0
                yield from self._with_size(axis, size, is_exact=False)
                if max(self._tally.sizes[axis]) >= size:
                    self._longest[axis] = size
                elif (failures := failures + 1) == 3:
                    break
                # Time and memory may grow with the square of a size, as those of attention do.
                seconds = self._tally.last_seconds
                if seconds > _CHEAP_SECONDS and seconds * (following / size) ** 2 > _CASE_SECONDS:
                    self._tally.omit("some large sizes were left out, since they take too long")
                    break

    def _every_size(self) -> Iterator[Example]:
        for size in SIZES:
            for axis in self._having:
                if size <= self._longest.get(axis, PAST_POWERS[0]):
                    yield from self._with_size(axis, size)

    def _long_reductions(self) -> Iterator[Example]:
        """Yields the elements that go wrong only along a long axis, in each float dtype.

        A sum in 16 bits stalls on terms of one sign, and one block's maximum misses a late spike.
        """
        if self._generator.domain.operator.floats == "exact":
            return
        firsts: dict[DType, Call] = {}
        for call in sorted(self._calls, key=_distance_from_a_matrix):
            firsts |= {x: call for x in call.dtypes if x.kind == "f" and x not in firsts}
        for call in dict.fromkeys(firsts.values()):
            slots = zip(call.slots(self._generator.signature), call.dtypes, strict=True)
            floats = [slot.name for slot, dtype in slots if dtype.kind == "f"]
            for group in self._groups(call):
                spikes = [Scale("spiked", at) for at, x in enumerate(floats) if x in group.inputs]
                if size := self._longest.get(group.axes[0]):
                    for scale in (Scale("positive", 0), *spikes[:1]):
                        yield from self._example(call, {group: size}, False, scale)

    def _every_variant(self) -> Iterator[Example]:
        """Yields the longest axes for each dtype and option, which may have code of its own."""
        seen: set[object] = set()
        variants = []
        for call in sorted(self._calls, key=_distance_from_a_matrix):
            structure = call.split(self._generator.signature)[0]
            if new := {*enumerate(call.dtypes), *structure.attributes, call.absent} - seen:
                seen |= new
                variants.append(call)
        for call in variants[:_MOST_VARIANTS]:
            groups = [group for group in self._groups(call) if group.axes[0] in self._longest]
            for group in groups:
                size = self._longest[group.axes[0]]
                yield from self._example(call, {group: size}, is_exact=False)
            if len(groups) > 1:
                sizes = dict(zip(groups[-3:], TOGETHER[0], strict=False))
                yield from self._example(call, sizes, is_exact=False)

    def _together(self, levels: Sequence[Sequence[int]]) -> Iterator[Example]:
        """Yields each two sizes large at once, and the three of each product of matrices."""
        found: defaultdict[object, list[tuple[Call, tuple[_Group, ...]]]] = defaultdict(list)
        for call in self._calls:
            groups = [group for group in self._groups(call) if group.axes[0] in self._longest]
            for chosen in (*_products(groups), *combinations(groups, 2)):
                found[_key(chosen)].append((call, chosen))
        for sizes in levels:
            # Products come first, and a slow kernel gets at least those.
            for options in sorted(found.values(), key=lambda options: -len(options[0][1])):
                call, chosen = self._pick(options)
                wanted = dict(zip(chosen, sizes, strict=False))
                examples = self._example(call, wanted, is_exact=False)
                is_needed = len(chosen) > 2 and sizes in TOGETHER[:3]
                yield from examples if is_needed else self._affordable(examples)
        self._spent = 0.0

    def _affordable(self, examples: Iterable[Example]) -> Iterator[Example]:
        for example in examples:
            if self._spent > _ALL_SECONDS:
                self._tally.omit("some large sizes were left out, since they take too long")
                return
            yield example
            if self._tally.last_seconds > _CHEAP_SECONDS:
                self._spent += self._tally.last_seconds

    def _with_size(
        self, axis: InputAxis, size: int, is_exact: bool = True, attempts: int = 2
    ) -> Iterator[Example]:
        """Yields an example, and another if that one is not compared."""
        for _ in range(attempts):
            if size in self._tally.sizes[axis]:
                return
            call, before = self._pick(self._having[axis]), self._tally.counts["compared"]
            group = next(group for group in self._groups(call) if axis in group.axes)
            yield from self._example(call, {group: size}, is_exact)
            if self._tally.counts["compared"] > before:
                return

    def _example(
        self, call: Call, sizes: Mapping[_Group, int], is_exact: bool, scale: Scale | None = None
    ) -> Iterator[Example]:
        """Yields a call of this structure with these sizes or else, unless `is_exact`, larger."""
        pick, domain = self._pick, self._generator.domain
        # Equal sizes stay equal, since the rule may want that in some less plain way.
        small = {size: pick([2, 2, 3, 1]) for shape in call.shapes for size in shape}
        tied = zip(self._generator.sizes_of(call), sum(call.shapes, ()), strict=True)
        wanted = {name: size for group, size in sizes.items() for name in group.names}
        start = self._generator.with_numbers(call, {x.name: small[n] for x, n in tied} | wanted)
        held = {group.names[0]: size for group, size in sizes.items()}
        least = [AtMost(size, symbol(name)) for name, size in held.items()]
        for most in (LARGE, max(_MOST_ELEMENTS, 4 * max(held.values()))):
            generator = Generator(domain, most)
            found = start if generator.is_full(start) else generator.meeting(start, [], held=held)
            if found := found or (None if is_exact else generator.meeting(start, least)):
                if scale is None and not pick.one_in(2):
                    scale = Scale(pick(SCALES), pick(range(6)))
                yield fill(domain.operator, found, pick, "distinct", scale)
                return

    def _groups(self, call: Call) -> list[_Group]:
        groups = [_Group((axis,)) for axis in self._tally.axes_of(call)]
        trace = self._generator.trace(call)
        stated = trace.recording.requirements if trace else ()
        for part in (x for requirement in stated for x in conjuncts(requirement.condition)):
            if isinstance(part, Equal) and all(side.is_Symbol for side in part.args):
                names = {side.name for side in part.args}
                if len(joined := [x for x in groups if names.intersection(x.names)]) == 2:
                    groups[groups.index(joined[0])] = _Group(joined[0].axes + joined[1].axes)
                    groups.remove(joined[1])
        return groups


def _distance_from_a_matrix(call: Call) -> int:
    return abs(max(map(len, call.shapes or [()])) - 2)


def _products(groups: Sequence[_Group]) -> Iterator[tuple[_Group, ...]]:
    """Yields a size that two inputs share, with one that each of them has and the other lacks."""
    for inner in groups:
        for left, right in combinations(sorted(inner.inputs), 2):
            rows = [x for x in groups if x.inputs & {left, right} == {left}]
            columns = [x for x in groups if x.inputs & {left, right} == {right}]
            yield from product(rows, columns, [inner])


def _key(groups: Sequence[_Group]) -> object:
    """Axes of different inputs count from the end, or each mix of ranks would have its own."""
    axes = [group.axes[0] for group in groups]
    if len({axis.input for axis in axes}) == 1:
        return tuple(axes)
    return tuple((axis.input, axis.position - axis.rank) for axis in axes)
