"""One node with its inputs, as handlers see it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from onnx import GraphProto, defs

from ....shapes import Condition, Requirement, ShapeError, Size
from ....shapes.symbolic.nodes import Expr
from ..floats import FloatRecording
from .state import State
from .symbols import Symbols
from .values import Dim, Gap, TensorInfo, ValueInfo, scalars_of


@dataclass(frozen=True)
class Subgraph:
    """The value of a graph attribute: a function that is closed over the enclosing scopes."""

    proto: GraphProto
    run: Callable[[State, Sequence[ValueInfo], bool], list[ValueInfo]]

    def __call__(
        self, state: State, inputs: Sequence[ValueInfo], annotates: bool = True
    ) -> list[ValueInfo]:
        return self.run(state, inputs, annotates)


@dataclass
class _NodeRecording(FloatRecording):
    symbols: Symbols = field(kw_only=True)

    def fresh(self, hint: str) -> Expr:
        return self.symbols.fresh(hint)


@dataclass
class GraphNode:
    op_type: str
    label: str
    inputs: list[ValueInfo | None]
    attrs: dict[str, Any]
    output_count: int
    schema: defs.OpSchema | None
    state: State

    @property
    def version(self) -> int:
        return self.schema.since_version if self.schema else 0

    def input(self, position: int) -> ValueInfo | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def tensor(self, position: int) -> TensorInfo:
        if not isinstance(found := self.input(position), TensorInfo):
            raise ShapeError(f"input {position} must be a tensor")
        return found

    def scalar(self, position: int) -> Any:
        """Returns the one element of an input, or None if that is absent or not known."""
        elements = None if self.input(position) is None else self.tensor(position).elements
        return elements[0] if elements and len(elements) == 1 else None

    def require(self, condition: Condition | bool, message: str, **details: Any) -> None:
        requirement = Requirement(Condition(condition).expression, message, details)
        self.state.require(requirement, self.label)

    def assume(self, words: str, condition: Condition | bool = False) -> None:
        self.state.assume(words, self.label, Condition(condition).expression)

    @contextmanager
    def recording(self, gap: Gap | None = None) -> Iterator[None]:
        """What is stated inside joins the state, unless it raises. `gap` explains its unknowns."""
        state = self.state
        recording = _NodeRecording(oracle=state.ledger.facts.decide, symbols=state.symbols)
        with recording.active():
            yield
        for requirement in recording.requirements:
            state.require(requirement, self.label)
        for unknown in recording.unknowns:
            state.admit(unknown, gap or Gap("values", self.label))
        for condition in recording.float_ranges:
            state.assume("float arithmetic on sizes is exact enough", self.label, condition)

    def axis(self, axis: int, rank: int) -> int:
        """Returns the axis counted from the left. It must exist."""
        self.require(-rank <= axis < rank, "there is no axis {axis}", axis=axis)
        return axis % rank

    def size(self, formula: Size | Dim) -> Dim:
        return self.state.size(formula, self.label)

    def gap(self) -> Gap:
        """Returns why something that this node makes of its inputs is not known."""
        tensors = [value for value in self.inputs if isinstance(value, TensorInfo)]
        if lost := next((tensor.gap for tensor in tensors if tensor.gap), None):
            return lost
        found = self.state.symbols.gap_in((x for y in tensors for x in scalars_of(y)), self.label)
        is_settled = tensors and all(tensor.elements is not None for tensor in tensors)
        return found if is_settled or found.cause != "inexpressible" else Gap("values", self.label)
