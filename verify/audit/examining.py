"""Putting a call to a route, and keeping those of the judge's faults that an audit reports."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from ...ops import Data, Operator
from ..implementations.harness import Harness
from ..isolation.memory import UNGUARDED
from ..judging.faults import Fault, FaultKind
from ..judging.judge import judge, judge_inference, wrong_value
from ..judging.outcomes import Outcome
from ..judging.types import has_negative_size
from .adapters import Route, Row, Target
from .drivers import Driver
from .questions import Question
from .tolerance import FixedTolerance

_BROADER: dict[str, str] = {
    FaultKind.WRONG_SHAPE: FaultKind.WRONG_VALUE,
    FaultKind.WRONG_DTYPE: FaultKind.WRONG_VALUE,
    FaultKind.MODIFIED_INPUT: FaultKind.MEMORY_FAULT,
}


@dataclass(frozen=True)
class RouteFault:
    route: Route
    question: Question
    fault: Fault
    symptom: str
    """What tells it from other faults of the route. It holds nothing that varies with the call."""
    answer: Outcome
    checked: tuple[int, Data] | None = None
    """An output with wrong values, and its elements that are not excused, nor wrong otherwise."""

    @property
    def category(self) -> str:
        """The kind, or a broader one. Ids rest on this, so it is fixed by stored baselines."""
        return _BROADER.get(self.fault.kind, self.fault.kind)


class Examiner:
    def __init__(self, target: Target, row: Row, operator: Operator) -> None:
        for module in target.preload:
            import_module(module)
        self.routes, self.floats = target.routes_of(row), row.floats or operator.floats
        every = dict.fromkeys([*self.routes, *(x.kernel for x in self.routes if x.kernel)])
        self.drivers = {route: Driver(target, row, operator, route) for route in every}
        self.harness = Harness(operator, list(self.drivers.values()))
        self.is_impatient = False
        """Whether a route gets only a part of its time, because it is known to hang."""
        self.reasons: dict[str, None] = {}
        """Those of the conventions that have excused something."""
        self.answered: Counter[Route] = Counter()
        """The valid calls that each route has not refused."""
        self._runs: dict[tuple[Route, Question], Outcome] = {}
        """What each kernel gave, since several inferences are compared with it."""
        self._conventions = [*row.conventions, *target.conventions]

    def failures(self, route: Route, question: Question) -> list[RouteFault]:
        if not route.takes(question.case):
            return []
        found = (self._of_inference if route.infers else self._of_kernel)(route, question)
        return [failure for failure in found if failure.checked or not self._excused(failure)]

    def _of_kernel(self, route: Route, question: Question) -> Iterator[RouteFault]:
        runs = self.harness.run_twice(self.drivers[route], question.example, self._seconds(route))
        self._runs.update(((route, question), run) for run in runs if run.fault is None)
        if (last := runs[-1]).fault is not None:
            yield self._broken(route, question, last, last.fault)
        elif last.accepts and (question.is_valid or _must_refuse(route, question)):
            self.answered[route] += question.is_valid
            rounded = FixedTolerance("rounded", question.example.arrays)
            fault = next(judge(*runs, against=question.without_values, tolerance=rounded), None)
            if fault and fault.kind == FaultKind.MEMORY_FAULT:
                # Alignment can change the order of a sum, so this run differs in the poison alone.
                third = self._unguarded(route, question)
                varies = any(judge(third, against=last, tolerance=rounded))
                fault = fault if varies and third.accepts else None
            if fault:
                yield _failure(route, question, fault, last)
            else:
                yield from self._of_values(route, question, last)

    def _of_values(self, route: Route, question: Question, run: Outcome) -> Iterator[RouteFault]:
        tolerance = FixedTolerance(self.floats, question.example.arrays)
        for fault in judge(run, against=question.answer, tolerance=tolerance):
            assert fault.elements is not None
            position, wrong = fault.elements
            name, got = list(run.results.items())[position]
            wanted = question.answer.results[name]
            left = wrong & ~self._excused(_failure(route, question, fault, run), wrong)
            for symptom, mask in _by_symptom(got, wanted, left):
                part, checked = wrong_value(name, got, wanted, mask), np.asarray(mask | ~wrong)
                yield RouteFault(route, question, part, symptom, run, (position, checked))

    def _of_inference(self, route: Route, question: Question) -> Iterator[RouteFault]:
        answer = self.harness.infer(self.drivers[route], question.example, self._seconds(route))
        if answer.fault is not None:
            yield self._broken(route, question, answer, answer.fault)
        elif has_negative_size(answer.inferred or []):
            problem = f"inference gives {answer}, and no size can be negative"
            symptom = "wrong size" if question.is_valid else f"negative size {_unchecked(question)}"
            yield RouteFault(route, question, Fault(FaultKind.DISAGREES, problem), symptom, answer)
        elif not answer.is_silent:
            self.answered[route] += answer.accepts and question.is_valid
            yield from self._against_kernel(route, question, answer)

    def _against_kernel(
        self, route: Route, question: Question, answer: Outcome
    ) -> Iterator[RouteFault]:
        kernel, standard = route.kernel, question.without_values
        is_like_ours = not any(judge(answer, against=standard))
        if kernel is not None and not (is_like_ours and kernel.share < route.share):
            run = self._runs.get((kernel, question)) or self._unguarded(kernel, question)
            result = Outcome(outputs=run.outputs)
            own = next(judge(result, against=standard), None)
            if (run.fault or own) and kernel.share < route.share and kernel in self.routes:
                # A costly kernel gets few calls of its own, so inference finds it doubtful ones.
                yield from self._of_kernel(kernel, question)
            is_to_blame = is_like_ours or not question.is_valid
            if own and is_to_blame and not self._excused(_failure(kernel, question, own, run)):
                return
            standard = result if run.accepts or question.is_valid else standard
        for fault in judge_inference(answer, standard):
            if fault.kind == FaultKind.ACCEPTED and not _must_refuse(route, question):
                continue
            if answer.accepts:
                yield _failure(route, question, fault, answer)
            elif kernel is not None:
                yield RouteFault(route, question, fault, "refused", answer)

    def _seconds(self, route: Route) -> float:
        return route.seconds / (5 if self.is_impatient else 1)

    def _unguarded(self, route: Route, question: Question) -> Outcome:
        driver = self.drivers[route]
        return self.harness.run(driver, question.example, self._seconds(route), UNGUARDED)

    def _broken(
        self, route: Route, question: Question, answer: Outcome, fault: Fault
    ) -> RouteFault:
        if not route.infers and fault.kind == FaultKind.CRASH and "SIGSEGV" in fault.problem:
            unguarded = self._unguarded(route, question).fault
            if unguarded is None or unguarded.kind != FaultKind.CRASH:
                problem = "the kernel reads or writes outside its buffers"
                fault = Fault(FaultKind.MEMORY_FAULT, problem)
        if not question.is_valid:
            fault = fault.retold(f"{fault}, on an invalid call: {question.answer.refusal}")
            return RouteFault(route, question, fault, _unchecked(question), answer)
        self.answered[route] += 1
        kind = FaultKind.MEMORY_FAULT if "SIGSEGV" in fault.problem else fault.kind
        return RouteFault(route, question, fault, _BROADER.get(kind, kind), answer)

    def _excused(self, failure: RouteFault, wrong: Data | None = None) -> Data:
        """Returns whether a convention excuses the failure, or which of its wrong elements."""
        fault, excused = failure.fault, np.array(False)
        case = replace(failure.question.case, route=failure.route.name, problem=fault.problem)
        for convention in (
            x for x in self._conventions if x.kind in (fault.kind, failure.category)
        ):
            with np.errstate(all="ignore"):
                said = convention.when(case)
            mask = said if isinstance(said, np.ndarray) else np.array(bool(said))
            mask = mask & wrong if wrong is not None else np.array(mask.ndim == 0 and bool(mask))
            if mask.any():
                self.reasons[convention.reason] = None
                excused = excused | mask
        return excused


def _failure(route: Route, question: Question, fault: Fault, answer: Outcome) -> RouteFault:
    if fault.kind != FaultKind.ACCEPTED:
        return RouteFault(route, question, fault, fault.symptom, answer)
    fault = fault.retold(f"{fault}: {question.answer.refusal}")
    return RouteFault(route, question, fault, _unchecked(question), answer)


def _must_refuse(route: Route, question: Question) -> bool:
    if question.case.by_values:
        return route.refuses == "values" and not route.infers
    return route.refuses != "nothing"


def _unchecked(question: Question) -> str:
    """One check that is missing may show as garbage for one call, and as a crash for another."""
    words = re.findall(r"[A-Za-z_]+", re.sub(r"\{.*?\}", "", str(question.case.refusal)))
    return " ".join(["unchecked", *words[:8]])


def _by_symptom(got: Data, wanted: Data, wrong: Data) -> Iterator[tuple[str, Data]]:
    for symptom, is_so in (
        ("needless nan", np.isnan(got)),
        ("lost nan", np.isnan(wanted)),
        ("needless infinity", np.isinf(got)),
        (FaultKind.WRONG_VALUE, np.True_),
    ):
        if (mask := np.asarray(wrong & is_so)).any():
            yield symptom, mask
        wrong = wrong & ~is_so
