"""An operator's own statements on values: its reference, and its laws."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...ops import Operator
from ...ops.declaration.operator import Law, invoke
from ...ops.execution import Engine
from ..fuzzing.data import Example
from ..isolation.memory import Placement, sealed
from ..judging.outcomes import Outcome
from .base import Expected, Implementation, mutated_inputs, observe, returned


@dataclass(frozen=True)
class Reference(Implementation):
    """It gets copies, so it may work in place. NotImplementedError passes over a call."""

    function: Callable[..., Any]
    role = "the reference"

    def run(
        self, operator: Operator, example: Example, placement: Placement, expected: Expected
    ) -> Outcome:
        call = example.call
        arrays = [
            sealed(array) if placement.is_sealed else array.copy() for array in example.arrays
        ]

        def attempt() -> Outcome:
            result = invoke(self.function, call.arguments(arrays), call.plain_attrs)
            mutated = mutated_inputs(call.slots(operator.signature), arrays)
            return returned(self.role, result, mutated)

        return observe(self.role, attempt, NotImplementedError)


@dataclass(frozen=True)
class LawSides(Implementation):
    """Its outputs are the two sides of a law on values."""

    law: Law

    def run(
        self, operator: Operator, example: Example, placement: Placement, expected: Expected
    ) -> Outcome:
        arguments = self.law.statement, example.arguments, example.call.plain_attrs
        with Engine(checked=True).active():
            return observe(self.role, lambda: returned(self.role, invoke(*arguments)))
