"""Running obligations over all the cases of an operator, and at any rank where that is possible."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from ...ops import Operator
from ...ops.calls import Call
from ...ops.tracing import trace_for
from ...reports.records import Status
from ...shapes.rules.axes import RankNeeded
from ..scopes.domain import Domain
from ..sources.blame import blame
from .cases import Case, Fault, Goal, cases
from .coverage import covered
from .laws import law_goals
from .obligations import in_bounds, no_overflow, well_formed
from .schedule import PREMISES, ScheduleGoals
from .solving import Query, decide, satisfy
from .walk import Access

Goals = Callable[[Case], Iterable[Goal]]
ANY_RANK = "any rank"
OBLIGATIONS: dict[str, Goals] = {
    "satisfiable": lambda _: (),
    "well-formed": well_formed,
    "in-bounds": in_bounds,
    "covered": covered,
    "no-overflow": no_overflow,
    "schedule": lambda _: (),
}
_MOST_UNDECIDED = 3


@dataclass
class Proof:
    """The state of one obligation, as the cases go by."""

    name: str
    goals: Goals
    status: Status = "proved"
    scope: str = ""
    reason: str = ""
    cases: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    refutation: tuple[Call, Fault] | None = None
    undecided: int = 0
    is_settled: bool = False
    """Whether no later case can change the status."""
    queries: dict[str, list[Query]] | None = None
    """What the status rests on, under an outline of each case, if that is kept."""

    def log(self, case: Case) -> list[Query]:
        return [] if self.queries is None else self.queries.setdefault(_outline(case), [])

    def consider(self, case: Case) -> None:
        self.cases += 1
        log = self.log(case)
        for goal in self.goals(case):
            self.counts["goals"] += 1
            # A few hard goals settle that this is no proof. The rest would only cost time.
            is_patient = not goal.excuse and self.undecided < _MOST_UNDECIDED
            status, model = decide(goal, case, is_patient, log)
            if model is not None and not case.hidden and (fault := goal.explain(model)):
                self.refutation = case.call(model), fault
                return self.settle("refuted", "")
            if status != "proved" and case.hidden:
                return self.settle("unknown", "")
            if status != "proved":
                self._leave_open(case, goal)
        if self.name == "in-bounds":
            accesses = [x for points in case.points for x in points if isinstance(x, Access)]
            self.counts["accesses"] += sum(each.buffer.role != "local" for each in accesses)
            self.counts["guarded_accesses"] += sum(each.depends_on_values for each in accesses)
        return None

    def settle(self, status: Status, reason: str) -> None:
        self.status, self.reason, self.is_settled = status, reason, True

    def _leave_open(self, case: Case, goal: Goal) -> None:
        if goal.excuse and self.status == "proved":
            self.status, self.reason = "skipped", goal.excuse
        elif not goal.excuse:
            self.undecided += 1
            if self.status != "unknown":
                self.status = "unknown"
                self.reason = f"Z3 could not decide `{str(goal.claim)[:300]}` for {_outline(case)}"


class _Satisfiable(Proof):
    """Counts the cases that some call meets. A requirement that is in none of them is a fault."""

    def __init__(self) -> None:
        super().__init__("satisfiable", OBLIGATIONS["satisfiable"])
        self.met: set[str] = set()
        self.unmet: dict[str, Case] = {}

    def consider(self, case: Case) -> None:
        verdict = satisfy((*case.facts, *case.single_limits), self.log(case))
        templates = [each.template for each in case.trace.recording.requirements]
        self.counts["goals"] += 1
        if verdict == "sat":
            self.cases += 1
            self.met.update(templates)
        elif verdict == "unsat":
            self.unmet = dict.fromkeys(templates, case) | self.unmet
        else:
            self.settle("unknown", f"Z3 could not find a valid call for {_outline(case)}")

    def conclude(self) -> None:
        never = [case for template, case in self.unmet.items() if template not in self.met]
        if never and not self.is_settled:
            case = min(never, key=lambda each: len(each.symbols))
            stated = "; ".join(map(str, case.requirements))
            self.refutation = case.call({}), Fault(f"no sizes meet the requirements: {stated}")
            self.settle("refuted", "")


class _Schedule(Proof):
    """It says that the scheduled loops match the compute's, so it rests on the compute's proofs."""

    def __init__(self, is_one_call: bool) -> None:
        self.own, self.is_one_call = ScheduleGoals(), is_one_call
        super().__init__("schedule", self.own)

    def consider(self, case: Case) -> None:
        for each in [case] if self.is_one_call else self.own.at_every_width(case):
            if not self.is_settled:
                super().consider(each)

    def conclude(self, others: Mapping[str, Proof]) -> None:
        if self.queries is not None:
            self.queries["any tensors"] = list(self.own.shown)
        self.counts["goals"] += len(self.own.shown)
        if self.own.calls_blas and self.status == "proved":
            self.reason = "the inside of a BLAS call is skipped"
        for premise in (others[name] for name in PREMISES):
            if self.status == "proved" and premise.status != "proved":
                status: Status = "skipped" if premise.status == "refuted" else "unknown"
                self.settle(status, f"it rests on {premise.name}, which is {premise.status}")


def skip_reason(operator: Operator, name: str) -> str:
    """Why an obligation does not apply to an operator, if it does not."""
    if name not in ("in-bounds", "covered", "no-overflow", "schedule"):
        return ""
    if operator.statements.kernel is not None:
        return "the kernel is not in our loop IR, so it is only fuzzed"
    if operator.is_view:
        return "" if name in ("in-bounds", "no-overflow") else "a view has no kernel"
    if operator.statements.compute is None:
        return "it needs a kernel in our loop IR"
    return ""


def prove(
    domain: Domain, names: Sequence[str], at: Call | None = None, keeps_queries: bool = False
) -> list[Proof]:
    """The named obligations and laws of an operator: for the whole domain, or only `at` a call."""
    operator = domain.operator
    found = {
        name: Proof(name, OBLIGATIONS[name], "skipped", "none", reason)
        for name in names
        if (reason := skip_reason(operator, name))
    }
    for subject, goals in _by_subject(operator, names).items():
        own = domain if subject is operator else Domain(subject, domain.max_rank)
        found |= _prove_at(subject, goals, at) if at else _prove_all(own, goals, keeps_queries)
    return [found[name] for name in names]


def first_refuted(domain: Domain, names: Sequence[str]) -> str | None:
    """One of the named checks that has a counterexample. The search ends at the first."""
    for subject, goals in _by_subject(domain.operator, names).items():
        own = domain if subject is domain.operator else Domain(subject, domain.max_rank)
        proofs = _run(cases(own), goals, "", stops_at_a_fault=True)
        if refuted := [name for name, each in proofs.items() if each.status == "refuted"]:
            return refuted[0]
    return None


def _by_subject(operator: Operator, names: Sequence[str]) -> dict[Operator, dict[str, Goals]]:
    """The goals of the checks that apply, under the operator whose calls they range over."""
    wanted: dict[Operator, dict[str, Goals]] = {}
    laws = {law.name: law for law in operator.laws}
    for name in (each for each in names if not skip_reason(operator, each)):
        if name in OBLIGATIONS:
            wanted.setdefault(operator, {})[name] = OBLIGATIONS[name]
        else:
            wanted.setdefault(laws[name].subject, {})[name] = partial(law_goals, laws[name])
    return wanted


def _prove_all(domain: Domain, goals: Mapping[str, Goals], keeps_queries: bool) -> dict[str, Proof]:
    proofs = _run(cases(domain), goals, scope := domain.scope(), keeps_queries)
    for proof in [each for each in proofs.values() if each.status == "proved"]:
        proof.scope = scope
        if proof.name not in OBLIGATIONS and not proof.counts["goals"]:
            proof.settle("unknown", "the law states no condition for any call in this scope")
    # Any rank is claimed only on top of the bounded proof, which also checks the lifting.
    proved = {name: goals[name] for name, each in proofs.items() if each.status == "proved"}
    proved.pop("schedule", None)
    if proved and _may_hide_ranks(domain):
        lifted = _run(cases(domain, hidden=True), proved, ANY_RANK, keeps_queries)
        for name in (name for name, each in lifted.items() if each.status == "proved"):
            queries = {f"{ANY_RANK}: {x}": log for x, log in (lifted[name].queries or {}).items()}
            proofs[name].scope = ANY_RANK
            proofs[name].queries = queries | (proofs[name].queries or {})
    return proofs


def _prove_at(operator: Operator, goals: Mapping[str, Goals], call: Call) -> dict[str, Proof]:
    def only() -> Iterable[Case]:
        structure, numbers = call.split(operator.signature)
        trace = trace_for(operator, structure, numbers)
        if trace.refusal is None:
            # Whether any sizes meet the requirements is no question about these sizes.
            yield Case(trace, {} if "satisfiable" in goals else numbers)

    return _run(only(), goals, "one call", needs_a_valid_call=False)


def _may_hide_ranks(domain: Domain) -> bool:
    has_any_rank = any(tensor.spec.takes_any_rank for tensor in domain.signature.inputs)
    return has_any_rank and domain.may_hide_ranks and not domain.pins


def _run(
    every: Iterable[Case],
    goals: Mapping[str, Goals],
    scope: str,
    keeps_queries: bool = False,
    needs_a_valid_call: bool = True,
    stops_at_a_fault: bool = False,
) -> dict[str, Proof]:
    satisfiable = _Satisfiable()
    proofs = {name: Proof(name, each) for name, each in goals.items()}
    if satisfiable.name in proofs:
        proofs[satisfiable.name] = satisfiable
    if (schedule := _Schedule(is_one_call=not needs_a_valid_call)).name in proofs:
        proofs = {name: Proof(name, OBLIGATIONS[name]) for name in PREMISES} | proofs
        proofs[schedule.name] = schedule
    for proof in proofs.values() if keeps_queries else ():
        proof.queries = {}
    has_valid_call = not needs_a_valid_call
    try:
        for case in every:
            has_valid_call = has_valid_call or satisfy(case.facts) == "sat"
            for proof in [each for each in proofs.values() if not each.is_settled]:
                try:
                    proof.consider(case)
                except (Exception, RankNeeded) as error:
                    proof.settle("unknown", f"on symbols, {_outline(case)} raised {blame(error)}")
            if stops_at_a_fault and any(proofs[name].refutation for name in goals):
                return {name: proofs[name] for name in goals}
            if all(each.is_settled for each in proofs.values()):
                break
        satisfiable.conclude()
    except (Exception, RankNeeded) as error:
        for proof in [each for each in proofs.values() if not each.is_settled]:
            proof.settle("unknown", f"on symbols, the rule raised {blame(error)}")
    for proof in proofs.values():
        proof.scope = scope
        if not has_valid_call and not proof.is_settled:
            is_fault = proof is satisfiable
            proof.settle("refuted" if is_fault else "unknown", "no call in this scope is valid")
    if schedule.name in proofs:
        schedule.conclude(proofs)
    return {name: proofs[name] for name in goals}


def _outline(case: Case) -> str:
    structure = case.trace.structure
    attrs = "".join(f", {name}={value}" for name, value in structure.attributes)
    return f"ranks {list(structure.ranks)}{attrs}"
