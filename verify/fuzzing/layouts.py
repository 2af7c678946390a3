"""Examples whose inputs are not dense, for kernels that can receive them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...ops.calls import Call
from ...reports.layouts import DENSE, EXPANDED, LAYOUTS, LEAST_RANKS, differs_from_dense
from ...shapes.symbolic.nodes import AtMost, Equal
from .calls import Generator
from .choices import Choices
from .data import Example, fill

_ATTEMPTS = 8
_VECTORISED = 33


def laid_out_examples(
    generator: Generator, calls: Sequence[Call], pick: Choices, rounds: int
) -> Iterator[Example]:
    """Yields, in each round, every layout on each input alone and on all of them, and a mixture."""
    full = [x for x in dict.fromkeys(calls) if x.shapes and all(map(all, x.shapes))]
    full = list(filter(generator.is_small, full))
    count = min(max((len(call.shapes) for call in full), default=0), 6)
    targets = [[position] for position in range(count)] + [list(range(count))] * (count > 1)
    for serial in range(-(-rounds // max(len(targets), 1))):
        for positions in targets:
            for layout in LAYOUTS[1:]:
                fitting = [call for call in full if _rank(call, positions) >= LEAST_RANKS[layout]]
                wanted = [layout if at in positions else DENSE for at in range(count)]
                attempts = (
                    _example(generator, pick(fitting), wanted, serial % 3 == 1, pick)
                    for _ in range(_ATTEMPTS if fitting else 0)
                )
                if example := next(filter(None, attempts), None):
                    yield example
        for _ in range(len(LAYOUTS) if count > 1 else 0):
            mixed = [pick(LAYOUTS) for _ in range(count)]
            if example := _example(generator, pick(full), mixed, False, pick):
                yield example


def _rank(call: Call, positions: Sequence[int]) -> int:
    return max((len(x) for at, x in enumerate(call.shapes) if at in positions), default=-1)


def _example(
    generator: Generator, call: Call, layouts: Sequence[str], is_long: bool, pick: Choices
) -> Example | None:
    """Returns the call with sizes at which its layouts matter, unless they cannot."""
    sizes, start = generator.sizes_of(call), 0
    wanted = []
    for shape, layout in zip(call.shapes, layouts, strict=False):
        own, start = sizes[start : start + len(shape)], start + len(shape)
        if own and layout == "odd-strided":
            wanted.append(Equal(pick(own), 1))
        elif own and layout != DENSE:
            wanted += [AtMost(2, size) for size in own] + [AtMost(_VECTORISED, own[-1])] * is_long
    call = generator.meeting(call, wanted) or call
    example = fill(generator.domain.operator, call, pick, "distinct")
    for position, (array, layout) in enumerate(zip(example.arrays, layouts, strict=False)):
        if layout == EXPANDED and array.ndim:
            first = array.take([0], pick([None, *range(array.ndim), *range(array.ndim)]))
            example = example.with_array(position, np.broadcast_to(first, array.shape).copy())
    if any(map(differs_from_dense, example.arrays, layouts)):
        return replace(example, layouts=tuple(layouts))
    return None
