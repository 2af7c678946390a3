"""Judging a law on values."""

from ...ops import Inference
from ...ops.declaration.operator import Law
from ..fuzzing.data import Example
from ..implementations.statements import LawSides
from .faults import Fault, FaultKind
from .judge import judge
from .outcomes import Outcome, Verdict
from .trials import Trial


class LawTrial(Trial):
    """At each example that its operator accepts, the two sides of the law must be the same."""

    def __init__(self, law: Law) -> None:
        self._sides = LawSides(law)
        super().__init__(law.subject, helpers=[self._sides])
        self.is_compiled = True

    def explain(self, example: Example) -> Verdict:
        return self.judge(example)

    def _judge_invalid(
        self, example: Example, verdict: Verdict, blind: Inference | None, refusal: Outcome
    ) -> None:
        verdict.validity = "invalid"

    def _judge_valid(self, example: Example, verdict: Verdict, rule: Inference) -> None:
        outcome = verdict.kernel = self._harness.run(self._sides, example, self.seconds)
        if outcome.fault is not None:
            raise outcome.fault
        if outcome.refusal is not None:
            raise Fault(FaultKind.BROKEN_LAW, f"the law raised {outcome.refusal}")
        if outcome.outputs is None:
            return self._discard(verdict, outcome)
        if len(outcome.outputs) != 2:
            problem = f"the law must return two results, not {len(outcome.outputs)}"
            raise Fault(FaultKind.ERROR, problem)
        first, second = outcome.outputs
        for fault in judge(Outcome("the first", [first]), against=Outcome("the second", [second])):
            raise fault.retold(f"the two sides differ: {fault}", FaultKind.BROKEN_LAW)
        verdict.validity, verdict.is_empty = "valid", first.size == 0
        return None
