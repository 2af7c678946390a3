"""Whether a route's answer to one call is a fault, and of what sort."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...ops import Data, Operator
from ...reports.records import Marked
from ..implementations.subjects import output_names
from ..isolation.memory import Placement
from ..judging.comparison import compare_runs, differs, mark
from ..judging.faults import Fault
from ..judging.outcomes import Outcome
from .adapters import (
    ACCEPTED,
    CRASH,
    DISAGREES,
    KINDS,
    MEMORY_FAULT,
    UNWRITTEN,
    WRONG_VALUE,
    Route,
    Row,
    Target,
)
from .framework import Framework, Inferred, shown
from .questions import Question
from .standalone import has_negative_size, mismatch, types_of

_SIDES = (Placement("end"), Placement("start"))


@dataclass(frozen=True)
class Failure:
    route: Route
    question: Question
    kind: str
    symptom: str
    """What tells it from other faults of the route. It holds nothing that varies with the call."""
    problem: str
    answer: Outcome
    marked: Marked | None = None
    output: int | None = None
    """The output that has wrong values."""
    checked: Data | None = None
    """The elements of that output which are not excused, nor wrong in another way."""


class Judge:
    def __init__(self, target: Target, row: Row, operator: Operator, framework: Framework) -> None:
        self.framework, self.floats = framework, row.floats or operator.floats
        self.reasons: dict[str, None] = {}
        """Those of the conventions that have excused something."""
        self.answered: Counter[Route] = Counter()
        """The valid calls that each route has not refused."""
        self._results: dict[tuple[Route, Question], Outcome] = {}
        """What each kernel gave, since several inferences are compared with it."""
        self.routes = target.routes_of(row)
        self._conventions = [*row.conventions, *target.conventions]

    def failures(self, route: Route, question: Question) -> list[Failure]:
        if not route.takes(question.case):
            return []
        found = (self._of_inference if route.infers else self._of_kernel)(route, question)
        return [each for each in found if each.output is not None or not self._excused(each)]

    def _of_kernel(self, route: Route, question: Question) -> Iterator[Failure]:
        runs = []
        for side in _SIDES:
            answer = self.framework.ask(route, question.example, side)
            if answer.fault is None:
                self._results[route, question] = answer
            if answer.fault is not None:
                yield self._broken(route, question, answer, answer.fault)
            if answer.fault is not None or answer.outputs is None:
                return
            runs.append(answer.outputs)
        if question.types is None:
            if _must_refuse(route, question):
                yield _accepted(route, question, answer)
            return
        self.answered[route] += 1
        if mistyped := _mistyped(route, question, answer):
            yield mistyped
        else:
            yield from self._of_values(route, question, runs)

    def _of_values(
        self, route: Route, question: Question, runs: list[list[Data]]
    ) -> Iterator[Failure]:
        try:
            compare_runs(runs, [each.poison for each in _SIDES])
        except Fault as fault:
            answer = Outcome(outputs=runs[0])
            yield Failure(route, question, UNWRITTEN, UNWRITTEN, str(fault), answer, fault.marked)
            return
        answer, inputs = Outcome(outputs=runs[1]), question.example.arrays
        # Alignment can change the order of a sum, so a third run differs in the poison alone.
        if _vary(runs[0], runs[1], inputs) and _vary(
            runs[1], self._unguarded(route, question).outputs, inputs
        ):
            problem = "the result depends on memory that is outside the inputs, or was never set"
            yield Failure(route, question, MEMORY_FAULT, MEMORY_FAULT, problem, answer)
            return
        for index, (name, got) in enumerate(zip(output_names(len(runs[1])), runs[1], strict=True)):
            if question.outputs is not None:
                wanted = question.outputs[index]
                if (wrong := differs(got, wanted, self.floats, inputs)).any():
                    draft = Failure(route, question, WRONG_VALUE, "", "", answer, output=index)
                    left = wrong & ~self._excused(draft, wrong)
                    for symptom, mask in _by_symptom(got, wanted, left):
                        marked = mark(name, mask, "wrong")
                        at = tuple(marked.positions[0])
                        problem = f"{name}{list(at)} is {got[at]!s}, but should be {wanted[at]!s}"
                        told = replace(draft, symptom=symptom, problem=problem, marked=marked)
                        yield replace(told, checked=np.asarray(mask | ~wrong))

    def _of_inference(self, route: Route, question: Question) -> Iterator[Failure]:
        answer = self.framework.ask(route, question.example)
        inferred = answer.types if isinstance(answer, Inferred) else None
        if answer.fault is not None:
            yield self._broken(route, question, answer, answer.fault)
        elif inferred is not None and has_negative_size(inferred):
            problem = f"inference gives {answer}, and no size can be negative"
            is_valid = question.types is not None
            symptom = "wrong size" if is_valid else f"negative size {_requirement(question)}"
            yield Failure(route, question, DISAGREES, symptom, problem, answer)
        elif inferred is not None or answer.refusal is not None:
            self.answered[route] += inferred is not None and question.types is not None
            yield from self._against_kernel(route, question, answer)

    def _against_kernel(
        self, route: Route, question: Question, answer: Outcome
    ) -> Iterator[Failure]:
        inferred = answer.types if isinstance(answer, Inferred) else None
        actual, kernel, is_invalid = question.types, route.kernel, question.types is None
        is_like_ours = not mismatch(inferred, actual) if inferred and actual else inferred == actual
        if is_like_ours and (kernel is None or kernel.share < route.share):
            return
        if kernel is not None:
            ran = self._results.get((kernel, question)) or self._unguarded(kernel, question)
            actual = types_of(ran.outputs)
            is_off = ran.fault or (actual and (is_invalid or mismatch(actual, question.types)))
            if is_off and kernel.share < route.share and kernel in self.routes:
                # A dear kernel gets few calls of its own, so inference finds it the doubtful ones.
                yield from self._of_kernel(kernel, question)
            own = actual and (_accepted if is_invalid else _mistyped)(kernel, question, ran)
            if own and (is_invalid or is_like_ours) and not self._excused(own):
                return  # the kernel's fault
        if actual is None:
            if is_invalid and inferred is not None and _must_refuse(route, question):
                yield _accepted(route, question, answer)
        elif inferred is not None:
            if what := mismatch(inferred, actual):
                problem = f"inference gives {answer}, but the result is {shown(actual)}"
                yield Failure(route, question, DISAGREES, f"wrong {what}", problem, answer)
        elif kernel is not None:
            problem = f"inference refuses a call for which the kernel gives {shown(actual)}"
            yield Failure(route, question, DISAGREES, "refused", problem, answer)

    def _unguarded(self, route: Route, question: Question) -> Outcome:
        return self.framework.ask(route, question.example, Placement("end", only=""))

    def _broken(self, route: Route, question: Question, answer: Outcome, fault: Fault) -> Failure:
        kind, problem = fault.kind if fault.kind in KINDS else MEMORY_FAULT, fault.problem
        if route.infers:
            problem = problem.replace("the kernel", "inference", 1)
        elif kind == CRASH and "SIGSEGV" in problem:
            unguarded = self._unguarded(route, question)
            if unguarded.fault is None or unguarded.fault.kind != CRASH:
                kind, problem = MEMORY_FAULT, "the kernel reads or writes outside its buffers"
        if question.types is None:
            problem += f", on an invalid call: {question.message}"
            return Failure(route, question, kind, _requirement(question), problem, answer)
        self.answered[route] += 1
        symptom = MEMORY_FAULT if "SIGSEGV" in problem else kind
        return Failure(route, question, kind, symptom, problem, answer, fault.marked)

    def _excused(self, failure: Failure, wrong: Data | None = None) -> Data:
        """Whether a convention excuses the failure, or which of its wrong elements."""
        case = replace(failure.question.case, route=failure.route.name, problem=failure.problem)
        excused = np.array(False)
        for convention in (each for each in self._conventions if each.kind == failure.kind):
            with np.errstate(all="ignore"):
                said = convention.when(case)
            mask = said if isinstance(said, np.ndarray) else np.array(bool(said))
            mask = mask & wrong if wrong is not None else np.array(mask.ndim == 0 and bool(mask))
            if mask.any():
                self.reasons[convention.reason] = None
                excused = excused | mask
        return excused


def _vary(first: list[Data], second: list[Data] | None, inputs: Sequence[Data]) -> bool:
    pairs = zip(first, second or [], strict=False)
    return any(x.shape != y.shape or differs(x, y, "rounded", inputs).any() for x, y in pairs)


def _must_refuse(route: Route, question: Question) -> bool:
    if question.case.by_values:
        return route.refuses == "values" and not route.infers
    return route.refuses != "nothing"


def _accepted(route: Route, question: Question, answer: Outcome) -> Failure:
    who = "inference" if route.infers else "the kernel"
    problem = f"{who} accepts an invalid call: {question.message}"
    return Failure(route, question, ACCEPTED, _requirement(question), problem, answer)


def _mistyped(route: Route, question: Question, answer: Outcome) -> Failure | None:
    types, wanted = types_of(answer.outputs), question.types or []
    if what := mismatch(types, wanted):
        problem = f"the result is {shown(types)}, but should be {shown(wanted)}"
        return Failure(route, question, WRONG_VALUE, f"wrong {what}", problem, answer)
    return None


def _requirement(question: Question) -> str:
    """One check that is missing may show as garbage for one call, and as a crash for another."""
    words = re.findall(r"[A-Za-z_]+", re.sub(r"\{.*?\}", "", str(question.case.refusal)))
    return " ".join(["unchecked", *words[:8]])


def _by_symptom(got: Data, wanted: Data, wrong: Data) -> Iterator[tuple[str, Data]]:
    sorts: dict[str, Any] = {
        "needless nan": np.isnan(got),
        "lost nan": np.isnan(wanted),
        "needless infinity": np.isinf(got),
        WRONG_VALUE: np.True_,
    }
    for symptom, is_so in sorts.items():
        if (mask := np.asarray(wrong & is_so)).any():
            yield symptom, mask
        wrong = wrong & ~is_so
