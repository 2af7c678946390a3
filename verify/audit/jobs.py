"""Auditing one row of a target. This runs in a worker, and only here is the framework loaded."""

import re
import time
from dataclasses import dataclass, field, replace
from itertools import chain, takewhile

from ... import ops
from ...ops import Operator
from ...reports.records import Check, Finding, Status
from ..fuzzing.data import Example
from ..judging.faults import FaultKind
from ..judging.outcomes import Verdict
from ..results.counterexamples import from_trial
from ..scopes.profiles import profile_named
from ..sources.blame import blame
from .adapters import Route, Row, Target
from .baselines import BaselineEntry
from .examining import Examiner, RouteFault
from .prim_funcs import proved
from .proving import searched
from .questions import Oracle, Question, domain_of
from .sampling import sample
from .scripts import script, shows_fault
from .targets import target_named
from .triage import Key, Triage

_MOST_HANGS = 8
_FEWEST_ANSWERED = 0.05
"""The share of its calls that a route must answer, for its check to pass."""


@dataclass(frozen=True)
class AuditJob:
    target: str
    row: int
    profile: str
    seed: int
    known: tuple[BaselineEntry, ...] = ()

    @property
    def op(self) -> str:
        return target_named(self.target).rows[self.row].op

    @property
    def framework_op(self) -> str:
        return target_named(self.target).rows[self.row].framework_op

    def run(self) -> "RowResult":
        return run_job(self)


@dataclass
class RowResult:
    checks: list[Check] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    scripts: dict[str, str] = field(default_factory=dict)
    """By the path that a finding gives."""
    conventions: list[str] = field(default_factory=list)
    seconds: float = 0.0


def run_job(job: AuditJob) -> RowResult:
    started, target = time.perf_counter(), target_named(job.target)
    row, profile = target.rows[job.row], profile_named(job.profile)
    operator = ops.get(row.op)
    try:
        examiner = Examiner(target, row, operator)
    except Exception as error:
        raise ValueError(f"cannot load {row.framework_op}: {blame(error)}") from None
    with examiner.harness, Oracle(domain_of(target, row, operator, profile), row) as oracle:
        audit = _Audit(target, row, oracle, examiner)
        drawn, known = oracle.questions(profile, job.seed), [x.example() for x in job.known]
        for route in target.routes_of(row):
            audit.search(route, known, *sample(drawn, route, job.seed))
        return replace(audit.conclude(), seconds=time.perf_counter() - started)


class _Audit:
    def __init__(self, target: Target, row: Row, oracle: Oracle, examiner: Examiner) -> None:
        self._target, self._row, self._oracle, self._examiner = target, row, oracle, examiner
        self._triage = Triage(oracle, examiner)
        self._failures: list[RouteFault] = []
        self._checks: dict[Route, Check] = {}
        self._result = RowResult()

    def search(
        self, route: Route, known: list[Example], drawn: list[Question], spare: list[Question]
    ) -> None:
        """The `spare` calls are tried only for as long as the route has answered too few."""
        name, domain = f"{self._row.framework_op}, {route.name}", self._oracle.domain
        if route.takes_shapes:
            proofs, found = searched(f"{name} proof", domain, self._examiner.drivers[route])
            self._result.checks.extend(proofs)
            known = [*known, *found]
        if route.prim_func:
            driver, valid = self._examiner.drivers[route], [*drawn, *spare]
            proofs, found = proved(name, domain.operator, driver, valid)
            self._result.checks.extend(proofs)
            known = [*known, *found]
        cases = hangs = 0
        more = takewhile(
            lambda _: self._examiner.answered[route] <= _FEWEST_ANSWERED * cases, spare
        )
        for question in chain(filter(None, map(self._oracle.question, known)), drawn, more):
            self._examiner.is_impatient = hangs > 0
            self._failures += (failures := self._examiner.failures(route, question))
            cases, hangs = cases + 1, hangs + any(x.category == FaultKind.HANG for x in failures)
            if hangs == _MOST_HANGS:
                break
        self._checks[route] = Check("fuzz", name, "passed", domain.scope(), cases=cases)
        if (answered := self._examiner.answered[route]) <= _FEWEST_ANSWERED * cases:
            self._mark(route, "unknown", f"only {answered} valid calls ran, which is too few")
        for cause in self._examiner.harness.setbacks[:1]:
            self._mark(route, "unknown", cause)

    def conclude(self) -> RowResult:
        for key, failures in self._triage.distinct(self._failures).items():
            self._confirm(key, [self._triage.minimised(failures[0]), *failures[:2]])
        checks = [*self._result.checks, *self._checks.values()]
        return replace(self._result, checks=checks, conventions=list(self._examiner.reasons))

    def _confirm(self, key: Key, failures: list[RouteFault]) -> None:
        """Reports the first of these whose script fails."""
        operator = self._oracle.operator
        for failure in failures:
            finding = _finding(self._row, operator, key, failure)
            if shows_fault(text := script(self._target, self._row, operator, failure), failure):
                self._result.findings.append(finding)
                self._result.scripts[finding.reproducer] = text
                return self._mark(failure.route, "refuted", finding.id)
        if (
            failure.category != FaultKind.HANG and not failure.route.is_rough
        ):  # a hang did return, given time
            call = finding.counterexample and finding.counterexample.call
            doubt = f"a fresh process did not show this: {call}: {failure.fault}"
            self._mark(failure.route, "unknown", doubt)
        return None

    def _mark(self, route: Route, status: Status, reason: str) -> None:
        """A doubt stays, since a baseline could otherwise accept it along with a finding."""
        if self._checks[route].status != "unknown":
            self._checks[route] = replace(self._checks[route], status=status, reason=reason)


def _finding(row: Row, operator: Operator, key: Key, failure: RouteFault) -> Finding:
    (route, symptom, traits), question = key, failure.question
    place = (
        row.family if row.family and failure.category != FaultKind.WRONG_VALUE else row.framework_op
    )
    parts = [place, route.name, symptom, *sorted(traits)]
    name = ":".join(re.sub(r"[^\w.=]+", "-", part).strip("-") for part in parts)
    path = "findings/" + re.sub(r"\W", "_", name) + ".py"
    ours, fault = question.answer, failure.fault
    rule = str(question.without_values)
    reference = None if ours.outputs is None else ours
    verdict = Verdict(fault=fault, rule=rule, kernel=failure.answer, reference=reference)
    call = replace(from_trial(operator, question.example, verdict), reproducer="")
    return Finding(row.op, fault.kind, path, name, row.framework_op, route.name, str(fault), call)
