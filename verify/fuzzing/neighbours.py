"""Calls that differ from a small valid one in one part, to see if the rule refuses too much.

Every other valid call comes from the rule, so only the reference can speak for these.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, product

from ...ops.calls import Call
from ...shapes import ShapeError
from .calls import Generator

_MOST_STRUCTURES = 300
"""Of one attribute. That is every list of up to three entries, with six choices for each."""
_FARTHEST = 1 << 10


def neighbours(generator: Generator, valid: Sequence[Call]) -> Iterator[Call]:
    """Starts from the valid calls of the lowest ranks, of ranks near 2, and of the highest."""
    if not (calls := [x for x in valid if all(map(all, x.shapes)) and generator.is_modest(x)]):
        return
    lowest, middle, highest = (
        _with_ones(generator, min(calls, key=partial(_distance, rank)))
        for rank in (0, 2, generator.domain.max_rank)
    )
    for call in dict.fromkeys([lowest, middle, highest]):
        yield from _other_ranks(generator, call)
        yield from _at_limits(generator, call)
    for call in dict.fromkeys([lowest, middle]):
        yield from _other_structures(generator, call)


def _distance(rank: int, call: Call) -> int:
    return sum(abs(len(shape) - rank) for shape in call.shapes)


def _with_ones(generator: Generator, call: Call) -> Call:
    """Numbers that are all 1 meet most requirements, whatever the structure becomes."""
    ones = generator.with_numbers(call, dict.fromkeys(generator.free_integers(call), 1))
    return ones if generator.accepts(ones) else generator.meeting(ones, []) or call


def _other_ranks(generator: Generator, call: Call) -> Iterator[Call]:
    """Yields each rank in each input alone, and in all at once, whatever the signature says."""
    every = range(len(call.shapes))
    for rank in range(generator.domain.max_rank + 1):
        for changed in (*([position] for position in every), every):
            shapes = list(call.shapes)
            for position in changed:
                shapes[position] = (*shapes[position], *[1] * rank)[:rank]
            yield replace(call, shapes=tuple(shapes))


def _other_structures(generator: Generator, call: Call) -> Iterator[Call]:
    """Yields the first structures of each attribute in turn, both valid and invalid."""
    site = generator.site_of(call)
    for name, attribute in generator.signature.attributes.items():
        if name not in generator.domain.pins:
            values = islice(attribute.kind.structures(site), _MOST_STRUCTURES)
            yield from (_with_attribute(call, name, value) for value in values)


def _at_limits(generator: Generator, call: Call) -> Iterator[Call]:
    """Yields, for each integer of the attributes, the last valid values and those past them.

    A trace shows only the limits on numbers. These include any on an integer that sets a rank.
    """
    signature, pins = generator.signature, generator.domain.pins
    numbers = signature.numbers(call.attrs).keys()
    structural = {name: x for name, x in call.attributes if name not in {*numbers, *pins}}

    def with_value(name: str, value: int) -> Call:
        if name in numbers:
            return generator.with_numbers(call, {name: value})
        return _with_attribute(call, name, signature.attributes[name].kind.parse(value))

    free = {name: x for name, x in generator.free_integers(call).items() if name in numbers}
    for (name, start), step in product((free | structural).items(), (1, -1)):
        if type(start) is int:
            with suppress(ShapeError):  # it is one of a few choices, and no other can be written
                values = range(start, start + step * _FARTHEST, step)
                yield from _around_refusal(generator, partial(with_value, name), values)


def _around_refusal(
    generator: Generator, with_value: Callable[[int], Call], values: range
) -> Iterator[Call]:
    """The first of the values is valid. Bisection finds one that is, before one that is not."""

    def is_refused(value: int) -> bool:
        return not generator.accepts(with_value(value))

    if is_refused(values[1]):
        first = 1
    elif is_refused(values[-1]):
        first = bisect_left(values, True, 2, key=is_refused)
    else:
        return
    # A limit of the toolkit's own, such as that on ranks, is no claim of the rule's.
    if generator.refusal(past := with_value(values[first])):
        yield from (with_value(values[first - 1]), past)


def _with_attribute(call: Call, name: str, value: object) -> Call:
    return replace(call, attributes=tuple((call.attrs | {name: value}).items()))
