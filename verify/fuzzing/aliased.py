"""Examples with a tensor of more than 2^31 elements, where a 32-bit offset wraps."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from math import prod

import numpy as np

from ...ops import Data, Operator
from ...ops.calls import Call
from ...ops.inference import apply_rule
from ...shapes.symbolic.nodes import AtMost, Expr
from ..judging.trials import Trial
from .calls import Generator
from .data import Example

_PAST_INT32 = 2**31 + 2**22
_ROWS, _COLUMNS = 64, 4096
_MOST_CALLS, _CANDIDATES = 3, 4


def aliased_examples(
    generator: Generator, trial: Trial, calls: Sequence[Call]
) -> Iterator[Example]:
    """Yields a few, each of which has a tensor that large which none before it had."""
    roomy, operator = Generator(generator.domain, most_elements=2 * _PAST_INT32), trial.operator
    full = (
        call for call in dict.fromkeys(calls) if any(call.shapes) and all(map(all, call.shapes))
    )
    reached: list[set[int]] = []
    for call in sorted(full, key=_cost)[:_CANDIDATES]:
        sizes, ends = roomy.sizes_of(call), list(accumulate(map(len, call.shapes), initial=0))
        # Each input's first and last axis, and then those of an output such as a product's.
        axes = [(sizes[x], sizes[y - 1]) for x, y in pairwise(ends) if y > x]
        for rows, columns in dict.fromkeys([*axes, (sizes[0], sizes[-1])]):
            if len(reached) == _MOST_CALLS or not (pair := _grown(roomy, call, rows, columns)):
                continue
            counts = _element_counts(operator, pair[1])
            large = {position for position, count in enumerate(counts) if count > 2**31}
            if large.difference(*reached) and (values := _values(roomy, trial, *pair, rows)):
                reached.append(large)
                yield Example(pair[1], values, is_aliased=True)
        if reached:
            return


def needs_aliasing(operator: Operator, call: Call) -> bool:
    return 2**31 < max(_element_counts(operator, call), default=0) <= 2 * _PAST_INT32


def _cost(call: Call) -> tuple[int, int, int]:
    """A matrix comes first, since it has both a count and a row's offset that can wrap."""
    rank = max(map(len, call.shapes))
    return rank - 2 if rank > 1 else 9, len(call.shapes), max(x.bits for x in call.dtypes)


def _grown(generator: Generator, call: Call, rows: Expr, columns: Expr) -> tuple[Call, Call] | None:
    """Returns a valid call with few rows, and the same with enough. All other sizes are least."""
    ones = generator.with_numbers(call, {size.name: 1 for size in generator.sizes_of(call)})
    wide = generator.meeting(ones, [AtMost(_COLUMNS, columns)]) if rows != columns else None
    kept = [AtMost(_COLUMNS, columns)] if wide else []
    base = wide or generator.meeting(ones, []) or call
    if not (small := generator.meeting(base, [AtMost(_ROWS, rows), *kept])):
        return None
    before, after = generator.free_integers(base), generator.free_integers(small)
    tied = [name for name in after if after[name] != before.get(name)]
    tied = tied or [name for name in after if after[name] == after[rows.name]]

    def scaled(factor: int) -> Call:
        return generator.with_numbers(small, {name: after[name] * factor for name in tied})

    def is_enough(factor: int) -> bool:
        return max(_element_counts(generator.domain.operator, scaled(factor))) >= _PAST_INT32

    large = scaled(bisect_left(range(_PAST_INT32 // _ROWS + 1), True, 1, key=is_enough))
    return (small, large) if generator.is_full(large) else None


def _values(
    generator: Generator, trial: Trial, small: Call, large: Call, rows: Expr
) -> tuple[Data, ...] | None:
    """Returns a value for each input, valid in the small call. Positions name the last row."""
    slots = small.slots(generator.signature)

    def values(position: int) -> tuple[Data, ...]:
        wanted = (position if slot.spec.positions else 1 for slot in slots)
        within = (
            min(max(x, slot.spec.bounds[0]), slot.spec.bounds[1])
            for x, slot in zip(wanted, slots, strict=True)
        )
        return tuple(np.array(x).astype(y) for x, y in zip(within, small.dtypes, strict=True))

    def is_valid(position: int) -> bool:
        arrays = tuple(map(np.full, small.shapes, values(position)))
        return trial.judge(Example(small, arrays)).validity == "valid"

    few, many = (generator.free_integers(call)[rows.name] for call in (small, large))
    positions = [x for slot, x in zip(slots, values(many - 1), strict=True) if slot.spec.positions]
    can_tell = positions and trial.operator.statements.reference is not None
    can_hold = all(int(position) == many - 1 for position in positions)
    if can_tell and can_hold and is_valid(few - 1) and not is_valid(few):
        return values(many - 1)
    return values(0) if is_valid(0) else None


def _element_counts(operator: Operator, call: Call) -> list[int]:
    """Returns those of the inputs, and of the outputs if the rule knows them."""
    try:
        outputs = apply_rule(operator, call.tensors(), call.attrs).outputs
    except Exception:  # the trial reports it
        outputs = ()
    known = [x.shape for x in outputs if all(size.is_Integer for size in x.shape)]
    return [prod(map(int, shape)) for shape in (*call.shapes, *known)]
