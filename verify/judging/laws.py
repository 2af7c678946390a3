"""Judging a law on values."""

from typing import Any

from ...ops import Inference
from ...ops.declaration.operator import Law
from ..fuzzing.data import Example
from ..implementations.statements import ask_law
from ..implementations.subjects import Compiled
from .comparison import compare_values
from .faults import Fault
from .outcomes import Outcome, Verdict
from .trials import Trial


class LawTrial(Trial):
    """At each example that its operator accepts, the two sides of the law must be the same."""

    def __init__(self, law: Law) -> None:
        super().__init__(law.subject, Compiled())
        self._law = law

    def explain(self, example: Example) -> Verdict:
        return self.judge(example)

    def _judge_invalid(
        self, example: Example, verdict: Verdict, blind: Inference | None, is_known: bool
    ) -> None:
        verdict.validity = "invalid"

    def _judge_valid(self, example: Example, verdict: Verdict, rule: Inference) -> None:
        outcome = verdict.kernel = self._ask(self.seconds, example, "law")
        if outcome.fault is not None:
            raise outcome.fault
        if outcome.refusal is not None:
            raise Fault("broken law", f"the law raised {outcome.refusal}")
        if outcome.outputs is not None:
            try:
                compare_values(outcome.outputs[:1], outcome.outputs[1:], "exact", example.arrays)
            except Fault as fault:
                raise Fault("broken law", f"the two sides differ: {fault}", fault.marked) from None
            verdict.validity, verdict.is_empty = "valid", outcome.outputs[0].size == 0

    def _serve(self, example: Example, *request: Any) -> Outcome:
        return ask_law(self._law, example) if request else super()._serve(example)
