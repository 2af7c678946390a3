"""One node with its inputs, as handlers see it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from onnx import defs

from ....shapes import Condition, Requirement, ShapeError
from .state import State
from .values import Dense, Gap, Value, names_of

if TYPE_CHECKING:
    from .walker import Place, Walker


@dataclass
class Node:
    op_type: str
    label: str
    inputs: list[Value | None]
    attrs: dict[str, Any]
    output_count: int
    schema: defs.OpSchema | None
    walker: "Walker"
    place: "Place"

    @property
    def state(self) -> State:
        return self.walker.state

    @property
    def version(self) -> int:
        return self.schema.since_version if self.schema else 0

    def input(self, position: int) -> Value | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def tensor(self, position: int) -> Dense:
        found = self.input(position)
        if not isinstance(found, Dense):
            raise ShapeError(f"input {position} must be a tensor")
        return found

    def scalar(self, position: int) -> Any:
        """The one element of an input, or None if that is absent or not known."""
        contents = None if self.input(position) is None else self.tensor(position).contents
        return contents[0] if contents and len(contents) == 1 else None

    def require(self, condition: Condition | bool, message: str, **details: Any) -> None:
        self.state.require(
            Requirement(Condition(condition).expression, message, details), self.label
        )

    def gap(self) -> Gap:
        """Why something that this node makes of its inputs is not known."""
        symbols = self.state.symbols
        tensors = [each for each in self.inputs if isinstance(each, Dense)]
        known: Mapping[str, Gap]
        for tensor in tensors:
            if tensor.gap is not None:
                return tensor.gap
            for known, parts in ((symbols.hidden, tensor.contents), (symbols.sizes, tensor.shape)):
                names = sorted(name for each in parts or () for name in names_of(each))
                for gap in (known[name] for name in names if name in known):
                    if gap.cause != "values":
                        return Gap(gap.cause, gap.node)
        if tensors and all(self._follows_from_sizes(each) for each in tensors):
            return Gap("inexpressible", self.label)
        return Gap("values", self.label)

    def _follows_from_sizes(self, tensor: Dense) -> bool:
        names = (name for each in tensor.contents or () for name in names_of(each))
        return tensor.contents is not None and not self.state.symbols.any_since(0, names)
