"""Sets of iterations, and the goals which show that a schedule's steps keep them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from ....codegen import ir
from ....codegen.rewriting import replacing
from ....codegen.schedules.reindexings import instance
from ....shapes import evaluate
from ....shapes.limits import INT64_MAX
from ....shapes.symbolic.nodes import (
    FALSE,
    All,
    Any,
    AtMost,
    Equal,
    Expr,
    Less,
    conjuncts,
    is_condition,
    memoised,
    names_in,
    negate,
    symbol,
)
from ....shapes.symbolic.polynomials import add, expand, subtract
from ....shapes.symbolic.solver import BUDGET, solve
from ..goals import Goal, Known, Model, Violation, stating
from ..obligations import no_overflow, nonzero_divisors
from ..walk import Place, Use

Iteration = tuple[tuple[Expr, Expr], ...]
"""Each loop variable of the compute, in terms of the present ones."""
Goals = tuple[Goal, ...]
Move = Callable[[Expr], Expr]
Trail = tuple[ir.Step, ...]


class Space(NamedTuple):
    """The iterations of some loops on which some conditions hold."""

    axes: tuple[ir.Axis, ...] = ()
    conditions: tuple[Expr, ...] = ()

    @property
    def known(self) -> tuple[Expr, ...]:
        return (*self.conditions, *ranges(self.axes))


@memoised
def ranges(axes: tuple[ir.Axis, ...]) -> tuple[Expr, ...]:
    return tuple(x for index, size in axes for x in (AtMost(0, index), Less(index, size)))


def never(known: tuple[Expr, ...], problem: str) -> Goal:
    """Returns the goal that a place is not reached."""
    return Goal(negate(known[-1]) if known else FALSE, known[:-1], stating(problem))


@memoised
def same_space(wanted: Space, found: Space, point: Iteration) -> Goals:
    """That two spaces have the same iterations: each implies all that the other says."""
    if sorted(x.variable.name for x in wanted.axes) != sorted(x.variable.name for x in found.axes):
        problem = "a statement is not in the loops that the schedule's steps lead to"
        return never(wanted.known, problem), never(found.known, problem)
    missed = partial(_at, "the scheduled loops skip", point)
    extra = partial(_at, "the scheduled loops take an iteration too many, at", point)
    sides = ((wanted.known, found.known, missed), (found.known, wanted.known, extra))
    return tuple(
        Goal(claim, given, explain)
        for given, claims, explain in sides
        for claim in _without(claims, set(given))
    )


def _without(conditions: Known, others: set[Expr]) -> Known:
    return tuple(condition for condition in conditions if condition not in others)


class End(NamedTuple):
    """Where some steps lead."""

    space: Space
    point: Iteration
    move: Move
    """From an expression of the compute to what it is there."""


@memoised
def follow(space: Space, trails: tuple[Trail, ...]) -> tuple[list[End | None], Goals]:
    """Returns where each trail ends, and the goals for the ends to share out the space."""
    ends: list[End | None] = [None] * len(trails)

    def visit(place: End, present: list[int], depth: int) -> Iterator[Goal]:
        steps = [trails[trail][depth : depth + 1] for trail in present]
        if steps == [()]:
            ends[present[0]] = place._replace(move=memoised(place.move))
        elif not steps:
            yield never(place.space.known, "a statement of the compute is left out")
        elif not all(steps) or any(step[0][:2] != steps[0][0][:2] for step in steps):
            yield never(place.space.known, "a statement of the compute runs more than once")
        elif any(step.piece >= len(step.reindexing.pieces) for (step,) in steps):
            yield never(place.space.known, "a statement is in a piece that does not exist")
        else:
            (first,) = steps[0]
            yield from _lemma(first.reindexing)
            for piece in range(len(first.reindexing.pieces)):
                own = [x for x, (step,) in zip(present, steps, strict=True) if step.piece == piece]
                step = trails[own[0]][depth] if own else ir.Step(*first[:2], piece)
                part, point, move, goals = _advance(place.space, place.point, step)
                yield from goals
                yield from visit(End(part, point, _then(place.move, move)), own, depth + 1)

    start = End(space, tuple((axis.variable, axis.variable) for axis in space.axes), replacing({}))
    return ends, tuple(visit(start, list(range(len(trails))), 0))


def _then(first: Move, second: Move) -> Move:
    return lambda expression: second(first(expression))


@memoised
def _advance(space: Space, point: Iteration, step: ir.Step) -> tuple[Space, Iteration, Move, Goals]:
    """Returns the piece that a step takes, and the goals for the pieces to make up the space."""
    change = instance(step)
    piece, old = change.pieces[step.piece], {x.variable.name: x for x in change.axes}
    others = tuple(axis for axis in space.axes if axis.variable.name not in old)
    if not _is_hygienic(step, Space(others, space.conditions)):
        reused = never(space.known, f"a {change.name} reuses a loop's variable")
        return space, point, replacing({}), (reused,)
    # The step may know the extents in a simpler form.
    before = Space((*others, *change.axes), space.conditions)
    goals = list(same_space(space, before, point))
    around = tuple(fact for fact in before.known if names_in(fact).isdisjoint(old))
    goals += [Goal(need, around, partial(_unmet, change)) for need in conjuncts(change.given)]
    if not _lemma(step.reindexing):
        goals += _bijection(change, around)
    forward = {x.variable: y for x, y in zip(change.axes, piece.forward, strict=True)}
    move, simplify = replacing(forward), replacing(forward | dict(step.simplified))
    conditions = (*map(move, space.conditions), *conjuncts(piece.condition))
    moved = Space((*(ir.Axis(x, move(y)) for x, y in others), *piece.axes), conditions)
    # In a bijection, the way back leads to the iteration that one came from.
    back = zip(piece.backward, (axis.variable for axis in piece.axes), strict=True)
    evident = set(back) if len(change.pieces) == 1 else set()
    for first, second in step.simplified:
        if (first, second) not in evident:
            goals += same_values((move(first),), (second,), moved.known, "uses ")
    return moved, tuple((x, move(y)) for x, y in point), simplify, tuple(goals)


@memoised
def same_values(wanted: Known, found: Known, known: Known, verb: str) -> Goals:
    def explain(model: Model) -> Violation:
        numbers = defaultdict(int, model)
        right, wrong = ([evaluate(x, numbers) for x in sizes] for sizes in (wanted, found))
        return Violation(f"the kernel {verb}{wrong} in place of {right}")

    goals = []
    for old, new in zip(wanted, found, strict=True):
        if old != new:
            alike = (All(old, new), All(negate(old), negate(new))) if is_condition(old) else ()
            goals += [Goal(Any(*alike) if alike else Equal(old, new), known, explain)]
            goals += exact(new, known)
    return tuple(goals)


@memoised
def exact(expression: Expr, known: Known) -> Goals:
    """That the kernel's 64-bit arithmetic gives an expression its true value."""
    use = [Use(Place(known), expression)]
    return (*nonzero_divisors((), use), *no_overflow((), use)) if expression.args else ()


def _is_hygienic(step: ir.Step, rest: Space) -> bool:
    """Says whether the step's variables are distinct, and in nothing that it takes to be fixed."""
    general, change = step.reindexing, instance(step)
    sides = [change.axes, *(piece.axes for piece in change.pieces)]
    old, *new = ({axis.variable.name for axis in side} for side in sides)
    bound = {x.variable.name for x in chain(general.axes, *(y.axes for y in general.pieces))}
    fixed = set().union(*(names_in(value) for name, value in step.arguments if name not in bound))
    present = set().union(*map(names_in, rest.known)) - old
    are_distinct = all(len(x) == len(y) for x, y in zip((old, *new), sides, strict=True))
    return (
        are_distinct and fixed.isdisjoint(old.union(*new)) and present.isdisjoint(set().union(*new))
    )


@memoised
def _lemma(general: ir.Reindexing) -> Goals:
    """Returns the goals of a reindexing, if Z3 shows them for any values of its symbols."""
    goals = tuple(_bijection(general, ()))
    is_shown = all(solve([negate(x.claim), *x.given], BUDGET).verdict == "unsat" for x in goals)
    return goals if is_shown else ()


def _bijection(change: ir.Reindexing, around: Known) -> Iterator[Goal]:
    """The new iterations stay in the old range, no two meet, and each old one is reached."""
    given, old = (*around, *conjuncts(change.given)), [axis.variable for axis in change.axes]
    reaching = []
    for position, piece in enumerate(change.pieces):
        inside, point = _inside(piece), tuple(zip(old, piece.forward, strict=True))
        outside = partial(_at, f"a {change.name} leaves its loop's range, at", point)
        for bound in ranges(change.axes):
            yield Goal(replacing(dict(point))(bound), (*given, *inside), outside)
        # So each variable, old or new, stays within int64 as long as the compute's do.
        fitting = (*given, *inside, *(AtMost(axis.extent, INT64_MAX) for axis in change.axes))
        huge = partial(_at, f"a {change.name} makes a loop too long for int64, at", point)
        yield from (Goal(AtMost(axis.extent, INT64_MAX), fitting, huge) for axis in piece.axes)
        for other in change.pieces[: position + 1]:
            # A second iteration, as its distance from the first: Z3 finds that far easier.
            gaps = {x: symbol(f"{x.name} gap") for x, _ in other.axes}
            twin = replacing({x: add(x, gap) for x, gap in gaps.items()})
            ends = zip(piece.forward, map(twin, other.forward), strict=True)
            meet = (*map(twin, _inside(other)), *(Equal(expand(subtract(*x)), 0) for x in ends))
            claims = [Equal(gap, 0) for gap in gaps.values()] if other is piece else [FALSE]
            twice = partial(_at, f"a {change.name} repeats", point)
            for count, claim in enumerate(claims):
                yield Goal(claim, (*given, *inside, *meet, *claims[:count]), twice)
        back = replacing(dict(zip((x for x, _ in piece.axes), piece.backward, strict=True)))
        reaching.append(All(*map(back, inside), *(Equal(back(y), x) for x, y in point)))
    skipped = partial(_at, f"a {change.name} skips", tuple(zip(old, old, strict=True)))
    for claim in conjuncts(Any(*reaching)):
        yield Goal(claim, (*given, *ranges(change.axes)), skipped)


def _inside(piece: ir.Piece) -> Known:
    return (*conjuncts(piece.condition), *ranges(piece.axes))


def _unmet(change: ir.Reindexing, model: Model) -> Violation:
    return _at(f"a {change.name} needs `{change.given}`, which fails at", (), model)


def _at(problem: str, point: Iteration, model: Model) -> Violation:
    numbers = defaultdict(int, model)
    values = ", ".join(f"{variable} = {evaluate(value, numbers)}" for variable, value in point)
    return Violation(f"{problem} {values or 'these sizes'}")
