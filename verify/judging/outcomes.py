"""What a statement said about a call, and what a trial makes of it."""

from dataclasses import dataclass, field
from typing import Literal

from ...ops import Data
from ...reports.records import Marked


class Fault(Exception):
    """Something is wrong. A subject may raise it too, for what only it can see."""

    def __init__(self, kind: str, problem: str, marked: Marked | None = None) -> None:
        super().__init__(kind, problem, marked)
        self.kind, self.problem, self.marked = kind, problem, marked

    def __str__(self) -> str:
        return self.problem


class Unsupported(NotImplementedError):
    """Raised by a kernel to pass over a call. It then counts neither as accepted nor as refused."""


@dataclass(frozen=True)
class Outcome:
    """Outputs, a refusal or a fault. With none of them, the statement passed over the call."""

    outputs: list[Data] | None = None
    refusal: str | None = None
    fault: Fault | None = None
    requirement: str | None = None
    """The template of the run-time guard that refused."""
    guards: tuple[str, ...] = ()
    """The templates of the run-time guards that held."""

    @property
    def is_silent(self) -> bool:
        return self.outputs is None and self.refusal is None and self.fault is None

    def __str__(self) -> str:
        if self.outputs is not None:
            return ", ".join(map(_shown, self.outputs))
        if self.refusal is not None:
            return f"refuses: {self.refusal}"
        if self.fault is None:
            return "passes over this call"
        return self.fault.problem if self.fault.kind == "error" else self.fault.kind


@dataclass
class Verdict:
    validity: Literal["valid", "invalid", "discarded"] = "discarded"
    fault: Fault | None = None
    is_empty: bool = False
    held: list[str] = field(default_factory=list)
    failed: str | None = None
    """The template of the requirement that refused the call."""
    rule: str | None = None
    kernel: Outcome | None = None
    reference: Outcome | None = None

    @property
    def wanted(self) -> list[Data] | None:
        return None if self.reference is None else self.reference.outputs


def _shown(array: Data) -> str:
    elements = ", ".join(map(str, array.flat[:12])) + ", ..." * (array.size > 12)
    return f"{array.dtype}{list(array.shape)}" + f" = [{elements}]" * (array.size > 0)
