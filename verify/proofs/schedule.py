"""The `schedule` obligation over the cases of an operator.

Nearly all of its goals hold for any tensors at all, whatever the rule requires. They are shown
once, with no case in sight, so that all cases and operators share the work.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

from ...codegen import ir
from ...codegen.rewriting import free_names, parts
from ...ops.calls import Structure
from ...ops.tracing import Trace
from ...shapes import DType
from ...shapes.limits import INT64_MAX, INT64_MIN
from ...shapes.symbolic.nodes import (
    AtMost,
    Equal,
    Expr,
    Less,
    conjuncts,
    memoised,
    names_in,
    negate,
    symbol,
)
from ...shapes.symbolic.polynomials import multiply
from ...shapes.symbolic.solver import BUDGET, QUICK_BUDGET, connected, solve
from .cases import Case, Fault, Goal, Model
from .schedule_goals import compare
from .schedule_spaces import Goals, Known
from .solving import Query

PREMISES = ("well-formed", "in-bounds", "no-overflow")
"""What must be proved of the compute for these goals to say anything."""
_MOST_KEPT = 512


class ScheduleGoals:
    """The goals of a case that need its rule. The others go into `shown`."""

    def __init__(self) -> None:
        self.shown: dict[Query, None] = {}
        self.calls_blas = False
        self._tiled_for: set[tuple[DType, int]] = set()
        # These come from caches, and are dear to hash. An entry keeps its key's id from reuse.
        self._programs: dict[int, tuple[ir.Program, list[Goal]]] = {}
        self._groups: dict[tuple[int, _Facts], tuple[Goals, list[Goal]]] = {}

    def at_every_width(self, case: Case) -> Iterator[Case]:
        """The case and, if its tiles depend on a dtype, the same at each other item size.

        The other obligations need only the narrowest dtype, unless the operator reads it.
        """
        waiting, seen = [case], {case.trace.structure}
        for each in waiting:
            trace, self._tiled_for = each.trace, set()
            yield each
            for structure in _wider(trace, self._tiled_for):
                if structure not in seen:
                    seen.add(structure)
                    wider = Trace(trace.operator, structure, tuple(trace.answers))
                    waiting += [Case(wider, case.pinned)] if wider.refusal is None else []

    def __call__(self, case: Case) -> Iterator[Goal]:
        trace = case.trace
        assert trace.program is not None
        for name in trace.operator.schedules or [None]:
            scheduled = trace.scheduled(name)
            self._tiled_for |= scheduled.tiled_for
            for goal in self._remaining(trace.program, scheduled):
                sizes = (Equal(symbol(x), size) for x, size in trace.output_sizes.items())
                explain = partial(_under, name or "default", goal)
                yield Goal(goal.claim, (*goal.given, *sizes, *case.facts), explain)

    def _remaining(self, plain: ir.Program, scheduled: ir.Program) -> list[Goal]:
        if len(self._programs) > _MOST_KEPT:
            self._programs.clear()
            self._groups.clear()
        if id(scheduled) not in self._programs:
            loops = (each for each in ir.statements(scheduled.body) if isinstance(each, ir.Loop))
            self.calls_blas = self.calls_blas or any(each.kind == "blas" for each in loops)
            shapes = tuple(each.shape for each in plain.buffers if each.role != "scratch")
            shares = tuple(share for team in scheduled.teams for share in team.shares)
            facts = _facts(shapes, shares, frozenset(free_names(plain.body)))
            groups = filter(None, compare(plain, scheduled))
            remaining = [x for each in groups for x in self._unshown(each, facts)]
            self._programs[id(scheduled)] = scheduled, remaining
        return self._programs[id(scheduled)][1]

    def _unshown(self, goals: Goals, facts: "_Facts") -> list[Goal]:
        if (key := (id(goals), facts)) not in self._groups:
            self._groups[key] = goals, (remaining := [])
            for goal in goals:
                if (queries := _show(goal.claim, goal.given, facts)) is not None:
                    self.shown |= queries
                else:
                    given = (*goal.given, *facts.about((goal.claim, *goal.given)))
                    remaining.append(replace(goal, given=given))
        return self._groups[key][1]


def _wider(trace: Trace, tiled_for: set[tuple[DType, int]]) -> Iterator[Structure]:
    present = trace.structure.dtypes
    for (position, slot), (own, alike) in product(enumerate(trace.slots), tiled_for):
        is_enumerated = own in trace.recording.dtypes_read
        if slot.leader == position and present[position] == own and not is_enumerated:
            for size, dtype in {each.itemsize: each for each in slot.spec.dtypes}.items():
                pairs = zip(trace.slots, present, strict=True)
                changed = tuple(dtype if each.leader == position else old for each, old in pairs)
                if size > max(own.itemsize, alike):
                    yield replace(trace.structure, dtypes=changed)


def _under(name: str, goal: Goal, model: Model) -> Fault | None:
    fault = goal.explain(model)
    return fault and replace(fault, problem=f"under the {name} schedule, {fault.problem}")


@memoised
def _facts(shapes: tuple[Known, ...], shares: Known, arguments: frozenset[str]) -> "_Facts":
    """What is true whenever a kernel runs: its tensors exist, and its arguments are int64."""
    lowest = dict.fromkeys(map(symbol, sorted(arguments)), INT64_MIN)
    lowest |= {size: 0 for shape in shapes for size in shape} | dict.fromkeys(shares, 1)
    # The limit counts an empty axis as 1, so it bounds any run of axes.
    runs = (shape[a:b] for shape in shapes for b in range(len(shape) + 1) for a in range(b - 1))
    lowest |= dict.fromkeys((multiply(*each) for each in runs), 0)
    return _Facts({x: (AtMost(low, x), AtMost(x, INT64_MAX)) for x, low in lowest.items()})


@dataclass(frozen=True, eq=False)
class _Facts:
    bounds: Mapping[Expr, Known]

    def about(self, conditions: Known) -> Known:
        found = dict.fromkeys(x for each in conditions for x in parts(each) if x in self.bounds)
        return tuple(x for each in found for x in self.bounds[each])


@memoised
def _show(claim: Expr, known: Known, facts: _Facts) -> dict[Query, None] | None:
    """The queries by which Z3 shows a claim, if it does so quickly."""
    queries = [_query(each, known, facts) for each in conjuncts(claim)]
    return None if None in queries else dict.fromkeys(filter(None, queries))


def _query(claim: Expr, known: Known, facts: _Facts) -> Query | None:
    if claim in known:
        return Query("unsat", (claim,), claim)
    for budget in (QUICK_BUDGET, BUDGET // 10):
        for some in _tiers(claim, known):
            hypotheses = (*some, *facts.about((claim, *some)))
            if solve([negate(claim), *hypotheses], budget).verdict == "unsat":
                return Query("unsat", hypotheses, claim)
    return None


def _tiers(claim: Expr, known: Known) -> Iterator[Known]:
    """First just the loops that a claim mentions, and those that their extents mention."""
    names = names_in(claim)
    for each in reversed(known):
        if isinstance(each, Less) and each.args[0].is_Symbol and each.args[0].name in names:
            names |= names_in(each)
    yield tuple(each for each in known if names_in(each) <= names)
    yield tuple(connected(known, names) if names else known)
