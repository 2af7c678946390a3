"""The goals of `disjoint-writes`: no iteration of a concurrent loop touches what another writes.

Mostly each iteration keeps to a strip of the buffer, which Z3 shows quickly for one access at a
time. Where that guess fails, each two accesses are compared. An iteration has its own copy
of each local that is not used around the loop.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product

from ...codegen import ir
from ...codegen.rewriting import names_defined, parts
from ...shapes.symbolic import nodes
from ...shapes.symbolic.nodes import (
    All,
    Any,
    AtMost,
    Expr,
    Less,
    Unequal,
    memoised,
    names_in,
    substitute,
)
from ...shapes.symbolic.polynomials import add, expand
from .goals import Goal, Known, Model, Violation, about
from .obligations import evaluate_all
from .walk import Access, Place, Point, primed


def disjoint_writes(facts: Known, points: Iterable[Point]) -> Iterator[Goal]:
    loops: dict[int, ir.Loop] = {}
    shared: dict[tuple[int, str], list[Access]] = defaultdict(list)
    around: dict[str, list[Place]] = defaultdict(list)
    for point in points:
        if isinstance(point, Access) and point.buffer.role != "input":
            around[point.buffer.name].append(point.place)
            for loop in (loop for loop in point.place.loops if loop.kind in ir.CONCURRENT):
                loops[id(loop)] = loop
                shared[id(loop), point.buffer.name].append(point)
    for (loop_id, name), accesses in shared.items():
        first = accesses[0]
        depth = [*map(id, first.place.loops)].index(loop_id)
        is_shared = first.buffer.role != "local" or any(
            len(place.loops) == place.shared_depth(first.place) <= depth for place in around[name]
        )
        if is_shared and any(access.verb == "writes" for access in accesses):
            yield from _in_strips(facts, loops[loop_id], accesses)


def _in_strips(facts: Known, loop: ir.Loop, accesses: list[Access]) -> Iterator[Goal]:
    variable, varying = loop.variable, frozenset(names_defined((loop,)))
    positions, compare = _positions(variable, varying, accesses), partial(_pairs, facts, loop)
    in_order, is_later, start, stop = _strip(positions[0], variable, varying)
    goals = {(in_order, (*about(names_in(stop), facts), is_later)): list(accesses)}
    for access, position in zip(accesses, positions, strict=True):
        inside, names = _inside(position, start, stop)
        for inner, extent in reversed(access.place.axes):
            if inner.name in names:
                names |= names_in(extent)
        goals.setdefault((inside, about(names, facts + access.place.known)), []).append(access)
    for (claim, given), own in goals.items():
        yield Goal(claim, given, fallback=partial(compare, own, accesses))


@memoised
def _strip(position: Expr, variable: Expr, varying: frozenset[str]) -> Known:
    """Returns the claim that strips are in order, what it is given, and the ends of a strip."""
    start = substitute(position, dict.fromkeys(varying - {variable.name}, nodes.ZERO))
    stop = expand(substitute(start, {variable.name: add(variable, nodes.ONE)}))
    # A later iteration, as its distance from this one: Z3 finds that far easier.
    gap = nodes.symbol(f"{variable.name} gap")
    later = expand(substitute(start, {variable.name: add(variable, gap)}))
    return AtMost(stop, later), Less(0, gap), start, stop


@memoised
def _inside(position: Expr, start: Expr, stop: Expr) -> tuple[Expr, frozenset[str]]:
    return All(AtMost(start, position), Less(position, stop)), names_in(position) | names_in(stop)


@memoised
def _runs_along(coordinate: Expr, name: str) -> bool:
    moving = [x for x in parts(coordinate) if name in names_in(x)]
    return bool(moving) and not any(isinstance(part, nodes.Division) for part in moving)


def _positions(variable: Expr, varying: frozenset[str], accesses: list[Access]) -> list[Expr]:
    """Returns the accesses' coordinates on an axis that the loop runs along, or their offsets."""
    buffer = accesses[0].buffer
    is_fixed = buffer.strides is None and not any(names_in(x) & varying for x in buffer.shape)
    if is_fixed and [x.buffer for x in accesses].count(buffer) == len(accesses):
        for coordinates in zip(*(access.coordinates for access in accesses), strict=True):
            if _runs_along(coordinates[0], variable.name):
                return list(coordinates)
    return [access.offset for access in accesses]


def _pairs(facts: Known, loop: ir.Loop, some: list[Access], every: list[Access]) -> Iterator[Goal]:
    other, variable = primed(names_defined((loop,))), loop.variable
    for first, second in product(some, every):
        if "writes" not in (first.verb, second.verb):
            continue
        if first.buffer.strides is None and first.buffer.shape == (
            *map(other, second.buffer.shape),
        ):
            claim = Any(*map(Unequal, first.coordinates, map(other, second.coordinates)))
        else:
            claim = Unequal(first.offset, other(second.offset))
        known = (*first.place.known, *map(other, second.place.known))
        explain = partial(_race, (variable, other(variable)), first, second)
        yield Goal(claim, (*facts, *known, Unequal(variable, other(variable))), explain)


def _race(iterations: tuple[Expr, Expr], first: Access, second: Access, model: Model) -> Violation:
    model = defaultdict(int, model)
    one, other = evaluate_all(iterations, model)
    element = f"{first.buffer.name}{evaluate_all(first.coordinates, model)}"
    is_certain = all(x.place.is_exact and not x.depends_on_values for x in (first, second))
    return Violation(
        f"iteration {one} of {iterations[0]} {first.verb} {element} while iteration {other} "
        f"{second.verb} it{'' if is_certain else ', for some tensor values'}"
    )
