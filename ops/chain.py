"""Inference through several operators, each applied to the results of earlier ones."""

from dataclasses import replace
from itertools import count
from typing import Any

from ..shapes import Requirement, ShapeError, TensorType, Unknown
from ..shapes.rules.recording import Recording
from .arguments import as_tensors
from .declaration.operator import Operator
from .inference import Inference, apply_rule
from .ledger import Ledger, essential
from .registry import get


class Chain:
    """Applies operators to symbolic tensors, and gathers what they require of the symbols."""

    def __init__(self) -> None:
        self._ledger = Ledger()
        self._sizes: set[str] = set()
        self._unknowns: list[Unknown] = []
        self._taken: set[str] = set()
        self._anonymous = (f"_dim{serial}" for serial in count())
        self._steps = 0

    def apply(self, operator: str | Operator, /, *inputs: Any, **attrs: Any) -> Any:
        """Returns the output's type, or a tuple of several. It takes what `ops.infer` takes.

        A step that is refused leaves the chain as it was.
        """
        found = get(operator)
        origin = f"step {self._steps + 1} ({found.name})"
        try:
            stated = self._state(found, inputs, attrs)
            ledger = Ledger(self._ledger.facts.copy(), self._ledger.requirements.copy())
            for name in stated.sizes - self._sizes:
                ledger.facts.declare(name)
            for unknown in stated.unknowns:
                ledger.admit(unknown)
            for requirement in stated.requires:
                ledger.require(requirement)
        except ShapeError as error:
            raise error.within(origin) from None
        first = len(self._ledger.requirements)
        ledger.requirements[first:] = [
            replace(x, origin=origin) for x in ledger.requirements[first:]
        ]
        self._ledger, self._steps = ledger, self._steps + 1
        self._sizes |= stated.sizes
        self._unknowns += stated.unknowns
        outputs = tuple(output.map(ledger.facts.simplify) for output in stated.outputs)
        return outputs[0] if len(outputs) == 1 else outputs

    @property
    def requires(self) -> tuple[Requirement, ...]:
        """The conditions of all the steps so far, each with the step that needs it."""
        return essential(self._ledger.requirements, frozenset(self._sizes))

    def result(self, *outputs: TensorType) -> Inference:
        """These types with the requirements of the whole chain, ready for `bind`."""
        simple = tuple(output.map(self._ledger.facts.simplify) for output in outputs)
        return Inference(simple, self.requires, tuple(self._unknowns), frozenset(self._sizes))

    def _state(self, operator: Operator, inputs: Any, attrs: dict[str, Any]) -> Inference:
        tensors = as_tensors(operator.signature, inputs, self._anonymous)
        recording = Recording(self._taken, self._ledger.facts.decide)
        return apply_rule(operator, tensors, operator.signature.parse(attrs), recording)
