"""Auditing one row of a target. This runs in a worker, and only here is the framework loaded."""

import re
import time
from dataclasses import dataclass, field, replace

from ...ops import Operator
from ...reports.records import Check, Finding
from ..blame import blame
from ..counterexamples import from_trial
from ..fuzzing.choices import Choices
from ..fuzzing.outcomes import Fault, Outcome, Verdict
from ..modules import select
from ..settings import profile_named
from .adapters import HANG, WRONG_VALUE, Route, Row
from .baselines import Known
from .framework import Framework, shown
from .judging import Failure, Judge
from .questions import Oracle, Question, domain_of
from .scripts import script, shows_fault
from .targets import target_named
from .triage import Key, Triage

_MOST_HANGS = 8
_FEWEST_ANSWERED = 0.05
"""The share of its calls that a route must answer, for its check to pass."""


@dataclass(frozen=True)
class Job:
    target: str
    row: int
    profile: str
    seed: int
    known: tuple[Known, ...] = ()


@dataclass
class Audited:
    checks: list[Check] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    scripts: dict[str, str] = field(default_factory=dict)
    """By the path that a finding gives."""
    conventions: list[str] = field(default_factory=list)
    seconds: float = 0.0


def run_job(job: Job) -> Audited:
    started, target = time.perf_counter(), target_named(job.target)
    row, profile = target.rows[job.row], profile_named(job.profile)
    (operator,) = select([row.op])
    try:
        framework = Framework(target, row, operator)
    except Exception as error:
        raise ValueError(f"cannot load {row.framework_op}: {blame(error)}") from None
    with framework, Oracle(domain_of(target, row, operator, profile), row) as oracle:
        judge, audited = Judge(target, row, operator, framework), Audited()
        drawn = oracle.questions(profile, job.seed)
        known = [x for each in job.known if (x := oracle.question(each.example(operator)))]
        asked = {x: known + _sample(drawn, x, job.seed) for x in target.routes_of(row)}
        failures = [x for route in asked for x in _search(judge, route, asked[route])]
        answered, triage, doubts = judge.answered.copy(), Triage(oracle, judge), {}
        for key, shown_by in triage.distinct(failures).items():
            framework.patience = 0.2 if shown_by[0].kind == HANG else 1.0
            for failure in (triage.minimised(shown_by[0]), *shown_by[:2]):
                if shows_fault(text := script(target, row, operator, failure), failure):
                    audited.findings.append(finding := _finding(row, operator, key, failure))
                    audited.scripts[finding.reproducer] = text
                    break
            else:
                if failure.kind != HANG:  # it did return, given more time
                    call = _finding(row, operator, key, failure).counterexample
                    doubts[key[0]] = (
                        f"not seen in a fresh process: {call and call.call}: {failure.problem}"
                    )
    for route, questions in asked.items():
        check = Check("fuzz", f"{row.framework_op}, {route.name}", "passed", oracle.domain.scope())
        check = replace(check, cases=len(questions))
        if answered[route] <= _FEWEST_ANSWERED * len(questions):
            doubts[route] = f"only {answered[route]} valid calls ran, which is too few"
        if route in doubts:
            check = replace(check, status="unknown", reason=doubts[route])
        elif found := [each for each in audited.findings if each.route == route.name]:
            reason = ", ".join(each.id for each in found)
            check = replace(check, status="refuted", reason=reason)
        audited.checks.append(check)
    return replace(audited, conventions=list(judge.reasons), seconds=time.perf_counter() - started)


def _sample(questions: list[Question], route: Route, seed: int) -> list[Question]:
    questions = [each for each in questions if route.takes(each.case)]
    count = min(len(questions), max(round(len(questions) * route.share), 8))
    return Choices(f"{route.name} {seed}").random.sample(questions, count)


def _search(judge: Judge, route: Route, questions: list[Question]) -> list[Failure]:
    failures: list[Failure] = []
    for question in questions:
        failures += judge.failures(route, question)
        hangs = sum(each.kind == HANG for each in failures)
        judge.framework.patience = 0.2 if hangs else 1.0
        if hangs >= _MOST_HANGS:
            break
    judge.framework.patience = 1.0
    return failures


def _finding(row: Row, operator: Operator, key: Key, failure: Failure) -> Finding:
    (route, symptom, traits), question = key, failure.question
    place = row.family if row.family and failure.kind != WRONG_VALUE else row.framework_op
    parts = [place, route.name, symptom, *sorted(traits)]
    name = ":".join(re.sub(r"[^\w.=]+", "-", each).strip("-") for each in parts)
    path = "findings/" + re.sub(r"\W", "_", name) + ".py"
    verdict = Verdict(
        fault=Fault(failure.kind, failure.problem, failure.marked),
        rule=f"refuses: {question.message}" if question.types is None else shown(question.types),
        kernel=failure.answer,
        reference=None if question.outputs is None else Outcome(question.outputs),
    )
    call = replace(from_trial(operator, question.example, verdict), reproducer="")
    return Finding(
        row.op, failure.kind, path, name, row.framework_op, route.name, failure.problem, call
    )
