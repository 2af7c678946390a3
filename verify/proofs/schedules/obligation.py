"""The checks of an operator's scheduled loops: `schedule` and `disjoint-writes`.

Nearly all the goals of `schedule` hold for any tensors at all, whatever the rule requires. They are
shown once, with no case in sight, so that all cases and operators share the work.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, product
from typing import NamedTuple

from ....codegen import ir
from ....codegen.rewriting import free_names, parts
from ....ops.calls import Structure
from ....ops.tracing import Trace, with_dtype
from ....reports.records import Status
from ....shapes import DType
from ....shapes.limits import INT64_MAX, INT64_MIN
from ....shapes.symbolic.nodes import (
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
from ....shapes.symbolic.polynomials import multiply
from ....shapes.symbolic.solver import BUDGET, QUICK_BUDGET, connected, solve
from ...scopes.modes import modes_of
from ..case_proofs import CaseProof
from ..cases import ProofCase
from ..errors import blaming
from ..goals import Assumptions, Goal, Known, about
from ..races import disjoint_writes
from ..solving import Query
from ..walk import writable_accesses
from .comparison import compare
from .launches import Launches
from .spaces import Goals

PREMISES = ("well-formed", "in-bounds", "no-overflow")
"""What must be proved of the compute for the goals of `schedule` to say anything."""
_MOST_KEPT = 512


class Scheduled(NamedTuple):
    case: ProofCase
    name: str
    program: ir.Program

    @property
    def facts(self) -> Known:
        """A scheduled program takes the outputs' sizes, and the threads' shares, as arguments."""
        sizes = (Equal(symbol(name), size) for name, size in self.case.formulas.items())
        shares = (AtMost(1, share) for team in self.program.teams for share in team.shares)
        return (*shares, *sizes, *self.case.facts)


class _OfSchedules(CaseProof):
    def consider(self, case: ProofCase) -> None:
        self.cases += 1
        for scheduled in _scheduled(case):
            self.subject = scheduled.case
            self.check(scheduled)
            if self.violation is not None:
                problem = f"under the {scheduled.name} schedule, {self.violation.problem}"
                self.violation = replace(self.violation, problem=problem)
                self.call = scheduled.case.call(self.model)
            if self.is_settled:
                break

    def check(self, scheduled: Scheduled) -> None:
        raise NotImplementedError


class DisjointWrites(_OfSchedules):
    def check(self, scheduled: Scheduled) -> None:
        if not any(loop.kind in ir.CONCURRENT for loop in _loops(scheduled.program)):
            return
        case, facts = scheduled.case, scheduled.facts
        known = Assumptions(facts, case.inputs, case.outputs, case.integers, {}, case.exclusions)
        accesses = writable_accesses(scheduled.program, lambda size: size)
        self.decide(disjoint_writes(facts, accesses), known)

    def conclude(self, others: Mapping[str, CaseProof]) -> None:
        if not self.counts["goals"]:
            self.settle("skipped", "no loop runs in parallel")


class ScheduleProof(_OfSchedules):
    """It says that the scheduled loops match the compute's, so it rests on the compute's proofs."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._shown: dict[Query, None] = {}
        self._calls_blas = False
        self._launches = Launches()
        self._built: set[frozenset[str]] = set()
        # These come from caches, and are dear to hash. An entry keeps its key's id from reuse.
        self._programs: dict[int, tuple[ir.Program, list[Goal]]] = {}
        self._groups: dict[tuple[int, _Facts], tuple[Goals, list[Goal]]] = {}

    def consider(self, case: ProofCase) -> None:
        """Once for each set of modes, the kernel is also built at the dtypes that were not read.

        An operation such as `&`, or a step of a schedule, can fail on those alone.
        """
        super().consider(case)
        trace = case.trace
        modes = frozenset(modes_of(trace.operator.signature, trace.structure))
        if self.is_settled or case.pinned or modes in self._built:
            return
        if not any(_loops(case.programs()[-1])):
            return
        self._built.add(modes)
        for other in _at_unread_dtypes(trace):
            other.programs()
            for name in trace.operator.schedules:
                with blaming(f"the {name} schedule", other.valid_call):
                    self._launches.require(other.trace.scheduled(name), other.trace.recording.taken)

    def check(self, scheduled: Scheduled) -> None:
        case, name, program = scheduled
        is_new = id(program) not in self._programs
        remaining = self._remaining(case.programs()[-1], program)
        self.decide((x._replace(given=(*x.given, *scheduled.facts)) for x in remaining), case)
        if is_new and not self.is_settled:
            with blaming(f"lowering the {name} schedule", case.valid_call):
                self._launches.require(program, case.trace.recording.taken)

    def conclude(self, others: Mapping[str, CaseProof]) -> None:
        if self.queries is not None:
            self.queries["any tensors"] = list(self._shown)
        self.counts["goals"] += len(self._shown)
        if self._calls_blas and self.status == "proved":
            self.reason = "the inside of a BLAS call is skipped"
        for premise in (others[name] for name in PREMISES):
            if self.status == "proved" and premise.status != "proved":
                status: Status = "skipped" if premise.status == "refuted" else "unknown"
                self.settle(status, f"it rests on {premise.name}, which is {premise.status}")

    def _remaining(self, plain: ir.Program, scheduled: ir.Program) -> list[Goal]:
        """Returns the goals that need the rule. The others are shown here."""
        if len(self._programs) > _MOST_KEPT:
            self._programs.clear()
            self._groups.clear()
        if id(scheduled) not in self._programs:
            self._calls_blas |= any(loop.kind == "blas" for loop in _loops(scheduled))
            shapes = tuple(buffer.shape for buffer in plain.buffers if buffer.role != "scratch")
            shares = tuple(share for team in scheduled.teams for share in team.shares)
            arguments = frozenset(free_names(plain.body))
            facts = _facts(shapes, shares, arguments)
            groups = filter(None, compare(plain, scheduled, arguments))
            remaining = [goal for group in groups for goal in self._unshown(group, facts)]
            self._programs[id(scheduled)] = scheduled, remaining
        return self._programs[id(scheduled)][1]

    def _unshown(self, goals: Goals, facts: "_Facts") -> list[Goal]:
        if (key := (id(goals), facts)) not in self._groups:
            self._groups[key] = goals, (remaining := [])
            for goal in goals:
                if (queries := _show(goal.claim, goal.given, facts)) is not None:
                    self._shown |= queries
                else:
                    given = (*goal.given, *facts.about((goal.claim, *goal.given)))
                    remaining.append(goal._replace(given=given))
        return self._groups[key][1]


@lru_cache(maxsize=1)
def _scheduled(first: ProofCase) -> list[Scheduled]:
    """Returns each schedule of a case and, if tiles depend on a dtype, of each other item size.

    The other obligations need only the narrowest dtype, unless the operator reads it.
    """
    waiting, seen, found = [first], {first.trace.structure}, []
    for case in waiting:
        trace, _ = case.trace, case.programs()
        for name in trace.operator.schedules or ["default"]:
            with blaming(f"the {name} schedule", case.valid_call):
                found.append(Scheduled(case, name, program := trace.scheduled(name)))
            for structure in () if case.pinned else _wider(trace, program.tiled_for):
                if structure not in seen:
                    seen.add(structure)
                    wider = Trace(trace.operator, structure, tuple(trace.answers))
                    waiting += [ProofCase(wider, case.pinned)] if wider.refusal is None else []
    return found


def _loops(program: ir.Program) -> Iterator[ir.Loop]:
    return (x for x in ir.statements(program.body) if isinstance(x, ir.Loop))


def _at_unread_dtypes(trace: Trace) -> Iterator[ProofCase]:
    for position, (slot, own) in enumerate(zip(trace.slots, trace.structure.dtypes, strict=True)):
        is_unread = slot.leader == position and own not in trace.recording.dtypes_read
        for dtype in slot.spec.dtypes if is_unread else ():
            other = Trace(trace.operator, with_dtype(trace, position, dtype), tuple(trace.answers))
            yield from [ProofCase(other, {})] if other.refusal is None else []


def _wider(trace: Trace, tiled_for: frozenset[tuple[DType, int]]) -> Iterator[Structure]:
    present = trace.structure.dtypes
    for (position, slot), (own, alike) in product(enumerate(trace.slots), tiled_for):
        is_enumerated = own in trace.recording.dtypes_read
        if slot.leader == position and present[position] == own and not is_enumerated:
            for size, dtype in {dtype.itemsize: dtype for dtype in slot.spec.dtypes}.items():
                if size > max(own.itemsize, alike):
                    yield with_dtype(trace, position, dtype)


@memoised
def _facts(shapes: tuple[Known, ...], shares: Known, arguments: frozenset[str]) -> "_Facts":
    """Returns what holds whenever a kernel runs: its tensors exist, and its arguments are int64."""
    lowest = dict.fromkeys(map(symbol, sorted(arguments)), INT64_MIN)
    lowest |= {size: 0 for shape in shapes for size in shape} | dict.fromkeys(shares, 1)
    # The limit counts an empty axis as 1, so it bounds any run of axes.
    runs = (shape[a:b] for shape in shapes for b in range(len(shape) + 1) for a in range(b - 1))
    lowest |= dict.fromkeys((multiply(*run) for run in runs), 0)
    return _Facts({x: (AtMost(low, x), AtMost(x, INT64_MAX)) for x, low in lowest.items()})


@dataclass(frozen=True, eq=False)
class _Facts:
    bounds: Mapping[Expr, Known]

    def about(self, conditions: Known) -> Known:
        return tuple(dict.fromkeys(chain.from_iterable(map(self._about, conditions))))

    @memoised
    def _about(self, condition: Expr) -> Known:
        return tuple(x for part in parts(condition) for x in self.bounds.get(part, ()))


@memoised
def _show(claim: Expr, known: Known, facts: _Facts) -> dict[Query, None] | None:
    """Returns the queries by which Z3 shows a claim, if it does so quickly."""
    queries = [_query(part, known, facts) for part in conjuncts(claim)]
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
    for variable, used in _loop_bounds(known):
        if variable in names:
            names |= used
    yield about(names, known)
    yield tuple(connected(known, names) if names else known)


@lru_cache(maxsize=1 << 8)
def _loop_bounds(known: Known) -> list[tuple[str, frozenset[str]]]:
    """Returns each loop's variable, innermost first, with the names in its upper bound."""
    bounds = (x for x in reversed(known) if isinstance(x, Less) and x.args[0].is_Symbol)
    return [(bound.args[0].name, names_in(bound)) for bound in bounds]
