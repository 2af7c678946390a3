"""The goals of `disjoint-writes` for offsets: two accesses to one element are one program's."""

from collections.abc import Iterator, Sequence
from functools import partial

from ....codegen import ir
from ....codegen.rewriting import parts
from ....shapes.symbolic.nodes import All, Division, Equal, Expr, conjuncts, negate
from ..goals import Goal, Known, Model, Strided, Violation
from ..walk import Access, Resolve, primed
from .layouts import Guess, Layout, guesses, guesses_in, layout_of
from .questions import shows
from .tables import value_at, violation_at


def disjoint_writes(accesses: Sequence[Access], assumptions: Strided) -> Iterator[Goal]:
    """An access that is a copy of a store, as a load before it often is, adds no goal."""
    kept: dict[object, Access] = {}
    for verb in ("writes", "reads"):
        for access in (access for access in accesses if access.verb == verb):
            loop = id(access.place.loops[0]) if access.place.loops else 0
            kept.setdefault((_memory(access), access.offset, access.place.known, loop), access)
    distinct = list(kept.values())
    for position, first in enumerate(distinct):
        for second in distinct[position:] if first.verb == "writes" else ():
            if _memory(first) == _memory(second):
                yield from _pair(first, second, assumptions)


def _memory(access: Access) -> str:
    assert access.buffer.placement is not None
    return access.buffer.placement.memory


def _pair(first: Access, second: Access, assumptions: Strided) -> Iterator[Goal]:
    shared = first.place.loops[: first.place.shared_depth(second.place)]
    kinds = [loop.kind in ir.CONCURRENT for loop in shared]
    if not any(kinds):
        return
    inner = second.place.loops[kinds.index(True) :]
    other = primed(second.place.bound.union(loop.variable.name for loop in inner))
    programs = (loop.variable for loop in shared if loop.kind in ir.CONCURRENT)
    claim = All(*(Equal(variable, other(variable)) for variable in programs))
    given = (*assumptions.facts, *first.place.known, *map(other, second.place.known))
    collide = Equal(first.offset, other(second.offset))
    moved = second._replace(coordinates=(*map(other, second.coordinates),))
    moved = moved._replace(place=second.place._replace(known=(*map(other, second.place.known),)))
    explain = partial(_race, first, moved)
    same = _same_coordinates(first, second, other, assumptions)
    given += (collide,) if same is None else same
    failures = (All(negate(claim), collide),)
    lemmas = partial(_equal_parts, first, other, claim)
    yield Goal(claim, given, explain, points=(first, second), lemmas=lemmas, failures=failures)


def _equal_parts(access: Access, other: Resolve, claim: Expr) -> Known:
    """Equal digits make equal dividends, which may be digits themselves."""
    divisions = [part for part in parts(access.offset) if isinstance(part, Division)]
    dividends = sorted({part.args[0] for part in divisions}, key=lambda x: (-len(parts(x)), str(x)))
    steps = dict.fromkeys((*divisions, *dividends))
    equal = [Equal(step, other(step)) for step in steps if other(step) != step]
    last = Equal(dividends[-1], other(dividends[-1])) if dividends else claim
    return (*(step for step in equal if step is not last), last, *conjuncts(claim))


def _same_coordinates(
    first: Access, second: Access, other: Resolve, assumptions: Strided
) -> Known | None:
    """Returns what it takes to be at one element, if both are in bounds of one layout."""
    layout, placement = layout_of(first.buffer), first.buffer.placement
    is_alike = placement == second.buffer.placement and layout == layout_of(second.buffer)
    if placement is None or placement.may_overlap or not is_alike:
        return None
    offsets = (first.coordinates[0], second.coordinates[0])
    likely = (next(guesses(offset, layout, assumptions)).layout for offset in offsets)
    for view in dict.fromkeys(likely):
        one, two = (_shown_in(access, view, assumptions) for access in (first, second))
        if one is not None and two is not None:
            at: tuple[Expr, ...] = (*map(other, two.coordinates),)
            return (*map(Equal, one.coordinates, at), view.inside(one.coordinates))
    return None


def _shown_in(access: Access, layout: Layout, assumptions: Strided) -> Guess | None:
    (offset,), given = access.coordinates, (*assumptions.facts, *access.place.known)
    found = guesses_in(offset, layout, assumptions)
    attempts = (*((guess, False) for guess in found), (found[0], True))
    return next((x for x, y in attempts if shows(x.claim, given, assumptions, y)), None)


def _race(first: Access, second: Access, model: Model) -> Violation:
    element = f"offset {value_at(first.coordinates[0], model)} of {first.buffer.name}"
    problem = f"one program writes {element}, and another {second.verb} it"
    return violation_at(problem, model, first, second)
