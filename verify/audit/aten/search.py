"""The audit of one overload: finding valid calls, trying their neighbours, and the findings."""

import logging
import re
import time
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Any

import torch

from ....reports.records import Check, Finding
from ...fuzzing.choices import Choices
from ...isolation.sandbox import Sandbox, SandboxError
from ...judging.faults import Fault, FaultKind
from ...judging.outcomes import Symbolic, Verdict
from ...pytorch.arguments import Arguments, arguments_of
from ...pytorch.cases import Case
from ...pytorch.discovery import Discovery
from ...pytorch.kernel import SchemaKernel
from ...pytorch.probing import Prober
from ...results.counterexamples import listed_values, record_of
from ...scopes.profiles import profile_named
from ..baselines import BaselineEntry
from ..jobs import RowResult
from . import conventions, routes
from .calls import FilledCall
from .examining import FAKE, META, SYMBOLIC, Answer, Disagreement, Examiner, Trial
from .jobs import OverloadJob
from .overloads import (
    callers_of,
    functional_of,
    is_internal,
    operator_of,
    outs_of,
    overload_named,
    reason_to_leave_out,
)
from .scripts import new_runner, script, shows_fault
from .sweeps import laid_out, plainest_forms, swept, wandered, widened
from .triage import Failure, distinct

CHECK = "meta and fake"
_BATCH, _MOST_CRASHES, _MOST_ELEMENTS = 32, 6, 1 << 13
_SECONDS, _USUAL_SECONDS = 6.0, 2.5


def audit_overload(job: OverloadJob) -> RowResult:
    started, overload = time.perf_counter(), overload_named(job.op)
    if reason := reason_to_leave_out(overload):
        return RowResult(conventions=[f"left out, since {reason}"])
    _warm_up()
    functional = functional_of(overload)
    callers = callers_of(functional) if is_internal(overload) else []
    for source in dict.fromkeys([*callers[:3], functional, overload]):
        search = _Search(job, overload, source)
        with search.sandbox:
            if search.run() or source is overload:
                break
    with search.sandbox:
        return replace(search.conclude(), seconds=time.perf_counter() - started)


@cache
def _warm_up() -> None:
    """PyTorch loads much on first use, which would be again in each sandbox."""
    with warnings.catch_warnings(action="ignore"):
        for route in (routes.meta, routes.fake, routes.symbolic):
            route(lambda x: (x + x).sum(0), [(torch.float32, [2, 3], None, None)])


class _Prober(Prober):
    """PyTorch's kernels are not in Python, and a trace of the fake costs a hundred calls."""

    def traces(self, arguments: Arguments) -> list[Symbolic]:
        return []


class _Search:
    def __init__(self, job: OverloadJob, overload: Any, source: Any) -> None:
        self._job, self._overload, self._source = job, overload, source
        self._is_derived, self._pick = source is not overload, Choices(f"{job.op} {job.seed}")
        is_simple = torch.Tag.pointwise in overload.tags or outs_of(overload) or "foreach" in job.op
        self._effort = profile_named(job.profile).cases // (60 if is_simple else 30)
        self._examiner = Examiner(overload, source)
        self.sandbox = Sandbox(self._timed)
        self._seconds = 0.0
        self._seen: set[object] = set()
        self._valid: list[tuple[Trial, Answer]] = []
        self._failures: list[Failure] = []
        self._conventions: list[str] = []
        self._counts: Counter[str] = Counter()
        self._advice = ""

    def run(self) -> bool:
        """Returns whether a valid call was reached."""
        valid, refused, self._advice = _discovered(self._source, self._job.profile, self._job.seed)
        self._follow(map(Case, valid[: self._effort * 15]))
        if self._full():
            self._explore()
            self._try(Trial(Case(call)) for call in refused if not self._is_derived)
        self._try(map(self._stored, self._job.known))
        return bool(self._full())

    def _explore(self) -> None:
        effort, pick = self._effort, self._pick
        self._follow(case for form in plainest_forms(self._full())[:3] for case in widened(form))
        forms = plainest_forms(self._full())
        self._follow(case for form in forms[: effort + 1] for case in laid_out(form))
        self._follow(case for form in forms[:effort] for case in swept(form))
        for _ in range(2 * effort - 1):
            pools = [forms, list(self._full())]
            self._follow(wandered(pick, pick(pick(pools))) for _ in range(_BATCH))
        others = (pick(self._valid)[0].case for _ in range(effort - 2))
        for case in [Case(forms[0]), *islice(laid_out(forms[0]), effort > 1), *others]:
            self._try([Trial(case, self._is_derived, (META, FAKE, SYMBOLIC), is_insistent=True)])
        own = {x.call.arguments: x.shapes for _, x in self._valid if x.call and self._is_derived}
        self._try(
            Trial(case) for form in plainest_forms(own)[: effort // 2 or 1] for case in swept(form)
        )

    def _full(self) -> dict[Arguments, list[list[int]]]:
        """Returns the source's valid calls that are not empty, with the shapes of the outputs."""
        calls = ((trial.case.arguments, x.shapes) for trial, x in self._valid if not trial.stored)
        return {call: shapes for call, shapes in calls if not call.is_empty}

    def _follow(self, cases: Iterable[Case]) -> None:
        self._try(Trial(case, self._is_derived) for case in cases)

    def _stored(self, entry: BaselineEntry) -> Trial:
        example, parts = entry.example(), entry.id.split(":")
        try:
            arguments = arguments_of(operator_of(self._overload).parameters, example.call)
        except (LookupError, StopIteration, TypeError):
            raise ValueError(f"the baseline's {entry.id} does not fit {entry.op}") from None
        call, ways = FilledCall(arguments, example), (META, FAKE, SYMBOLIC)
        taken = tuple(route for route in ways if route in parts)
        return Trial(Case(arguments), False, taken, call, "unchecked" in parts, is_insistent=True)

    def _try(self, trials: Iterable[Trial]) -> None:
        new = filter(self._is_new, trials)
        while batch := list(islice(new, _BATCH)):
            for trial, answer in zip(batch, self._answers(batch), strict=True):
                self._counts.update([answer.validity, *["compared"] * bool(answer.compared)])
                self._conventions += answer.conventions
                if answer.call:
                    self._valid += [(trial, answer)] * (answer.validity == "valid")
                    self._failures += (Failure(trial, answer.call, x) for x in answer.disagreements)

    def _is_new(self, trial: Trial) -> bool:
        case, count = trial.case, len(self._seen)
        self._seen.add(
            (case.arguments.key, case.seed, case.layouts, trial.is_derived, trial.routes)
        )
        is_new = len(self._seen) > count and case.arguments.extent <= _MOST_ELEMENTS
        # The meta kernel of a few is a long decomposition. They get a sample of the calls.
        is_affordable = self._seconds < _USUAL_SECONDS * self._effort or len(self._seen) % 8 == 0
        is_open = is_affordable and self._counts["crashes"] < _MOST_CRASHES
        return bool(trial.stored) or (is_new and is_open)

    def _answers(self, trials: Sequence[Trial]) -> list[Answer]:
        try:
            answers, seconds = self.sandbox.call(_SECONDS, trials)
        except (Fault, SandboxError) as error:
            if len(trials) > 1:
                return [answer for trial in trials for answer in self._answers([trial])]
            is_crash = isinstance(error, Fault) and error.kind == FaultKind.CRASH
            self._counts["crashes"] += 1 if is_crash else _MOST_CRASHES // 2
            return [self._crashed(trials[0], str(error)) if is_crash else Answer()]
        self._seconds += seconds
        return list(answers)

    def _timed(self, trials: Sequence[Trial]) -> tuple[list[Answer], float]:
        logging.disable()  # PyTorch logs each refusal with its traceback
        started = time.process_time()
        return list(map(self._examiner.examine, trials)), time.process_time() - started

    def _crashed(self, trial: Trial, problem: str) -> Answer:
        if conventions.is_unchecked(self._overload._opname):
            return Answer(conventions=[conventions.TRUSTS_MEMORY])
        if is_internal(self._overload):
            return Answer(conventions=[conventions.TRUSTS_CALLER])
        if trial.is_derived:
            return Answer()  # the source's own audit has it
        found = [Disagreement(FaultKind.CRASH, x, "crash", problem) for x in ("cpu", META)]
        try:
            self.sandbox.call(_SECONDS, [replace(trial, routes=())])
        except (Fault, SandboxError):
            found.reverse()
        return Answer("none", self._examiner.call_for(trial), disagreements=found[1:])

    def conclude(self) -> RowResult:
        result, doubts = RowResult(conventions=list(dict.fromkeys(self._conventions))), []
        with new_runner() as runner:
            for failure in distinct(self._failures, lambda trial: self._answers([trial])[0]):
                finding, is_fatal = self._finding(failure), failure.found.kind == FaultKind.CRASH
                text = script(self._overload, failure.call, failure.found)
                if shows_fault(runner, text, is_fatal):
                    result.findings.append(finding)
                    result.scripts[finding.reproducer] = text
                elif finding.kind == FaultKind.DISAGREES:
                    doubts.append(f"its script did not show this: {finding.problem}")
        counts = {key: self._counts[key] for key in ("valid", "invalid", "compared")}
        scope = "small calls that the CPU runs, and their neighbours"
        check = Check(
            "fuzz", CHECK, "passed", scope, "", counts["valid"] + counts["invalid"], counts=counts
        )
        if not self._full():
            check = replace(
                check, status="unknown", reason=f"no valid call was reached{self._advice}"
            )
        elif doubts:
            check = replace(check, status="unknown", reason=doubts[0])
        elif result.findings:
            check = replace(check, status="refuted", reason=result.findings[0].id)
        elif not counts["compared"]:
            check = replace(check, status="skipped", reason=result.conventions[0])
        return replace(result, checks=[check])

    def _finding(self, failure: Failure) -> Finding:
        op, found, example = self._job.op, failure.found, failure.call.example
        name = ":".join([op, *(part.replace(" ", "-") for part in failure.name)])
        path = "findings/" + re.sub(r"\W", "_", name.replace(".", "__"))[:200] + ".py"
        layouts = list(example.layouts) if any(failure.call.strides) else []
        details = {"kind": found.kind, "problem": found.problem, "layouts": layouts}
        call = record_of(op, example.call, Verdict(), values=listed_values(example), **details)
        return Finding(op, found.kind, path, name, op, found.route, found.problem, call)


@cache
def _discovered(
    overload: Any, profile: str, seed: int
) -> tuple[list[Arguments], list[Arguments], str]:
    """Returns valid calls, one for each refusal, and what the kernel said if none was valid."""
    with _Prober(SchemaKernel(operator_of(overload))) as prober:
        discovery = Discovery(prober, f"{overload} {seed}", 4)
        for guesses in (2, 8):
            if all(call.is_empty for call in discovery.valid):
                discovery.search(guesses * profile_named(profile).cases)
    refused = [refusal.calls[0][0] for refusal in islice(discovery.refusals.values(), 40)]
    said = "".join(f"; {x}" for x in discovery.advice()[:1] if x.startswith("it refuses"))
    return discovery.valid, refused, said[:200]
