"""What comparing two models gives."""

from dataclasses import dataclass
from typing import Any, Literal

from ..graph.values import Assumption


@dataclass(frozen=True)
class ModelComparison:
    status: Literal["proved", "refuted", "unknown"]
    reason: str
    """What was proved, how the models differ, or why neither is known."""
    counterexample: dict[str, Any] | None = None
    """The smallest sizes at which they differ, and any input's value that matters, for `bind`."""
    assumes: tuple[Assumption, ...] = ()

    def __str__(self) -> str:
        return f"{self.status}{at_point(self.counterexample or {})}: {self.reason}"


def at_point(point: dict[str, Any]) -> str:
    """Returns the sizes as `--bind` takes them."""
    return " at " + ",".join(f"{name}={value}" for name, value in point.items()) if point else ""
