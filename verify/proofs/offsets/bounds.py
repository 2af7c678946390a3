"""The goals of `in-bounds` for offsets: each is that of an element, and not of a gap."""

from collections.abc import Iterable, Iterator
from functools import partial

from ....shapes.symbolic.nodes import (
    ONE,
    All,
    Any,
    AtMost,
    Equal,
    FloorDiv,
    Less,
    Mod,
    negate,
)
from ....shapes.symbolic.polynomials import subtract
from ..goals import Goal, Model, Strided, Violation
from ..walk import Access
from .layouts import guesses, layout_of
from .tables import value_at, violation_at


def in_bounds(accesses: Iterable[Access], assumptions: Strided) -> Iterator[Goal]:
    for access in accesses:
        (offset,), layout = access.coordinates, layout_of(access.buffer)
        claims = tuple(guess.claim for guess in guesses(offset, layout, assumptions))
        flat = layout.flattened()
        last = flat.offset(subtract(size, ONE) for size in flat.shape)
        is_empty = Any(*(AtMost(size, 0) for size in layout.shape))
        failures = [Any(Less(offset, 0), Less(last, offset), is_empty)]
        if flat.strides not in ((), (ONE,)):
            rest, digits = offset, []
            for stride in flat.strides:
                digits.append(FloorDiv(rest, stride))
                rest = Mod(rest, stride)
            failures.append(All(flat.is_nested(), negate(All(flat.inside(digits), Equal(rest, 0)))))
            failures.append(negate(claims[0]))
        given, explain = (*assumptions.facts, *access.place.known), partial(_outside, access)
        yield Goal(
            Any(*claims), given, explain, points=(access,), guesses=claims, failures=(*failures,)
        )


def _outside(access: Access, model: Model) -> Violation | None:
    buffer, offset = access.buffer, value_at(access.coordinates[0], model)
    if layout_of(buffer).flattened().element(offset, model).verdict != "unsat":
        return None
    shape = [value_at(size, model) for size in buffer.shape]
    problem = f"the kernel {access.verb} offset {offset} of {buffer.name}, of shape {shape}"
    return violation_at(f"{problem}, where it has no element", model, access)
