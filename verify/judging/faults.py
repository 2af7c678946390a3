"""What can be wrong with an implementation."""

from enum import StrEnum

from ...ops import Data
from ...reports.records import Marked


class FaultKind(StrEnum):
    """Every check names a fault by one of these. The gravest come first."""

    MEMORY_FAULT = "memory fault"
    MODIFIED_INPUT = "modified input"
    RACE = "race"
    BROKEN_SCHEMA = "broken schema"
    CRASH = "crash"
    HANG = "hang"
    UNWRITTEN = "unwritten output"
    WRONG_SHAPE = "wrong shape"
    WRONG_DTYPE = "wrong dtype"
    WRONG_VALUE = "wrong value"
    LAYOUT = "depends on layout"
    REFUSED = "valid call refused"
    ACCEPTED = "invalid call accepted"
    DISAGREES = "inference disagrees with the kernel"
    FIXED_SIZE = "fixed size"
    INCONSISTENT_RULE = "inconsistent rule"
    BROKEN_LAW = "broken law"
    ERROR = "error"


SEEN_AS = {
    "in-bounds": FaultKind.MEMORY_FAULT,
    "disjoint-writes": FaultKind.RACE,
    "covered": FaultKind.UNWRITTEN,
}
"""The kind of fault that running shows where an obligation fails."""


def gravity(kind: str) -> int:
    """Returns a key that sorts the gravest kind first, and a subject's own kinds last."""
    return [*FaultKind, kind].index(kind)


class Fault(Exception):
    """Something is wrong. A subject may raise it too, with any kind, for what only it can see."""

    def __init__(self, kind: str, problem: str, marked: Marked | None = None) -> None:
        super().__init__(kind, problem, marked)
        self.kind, self.problem, self.marked = str(kind), problem, marked
        self.symptom = self.kind
        """A finer name than the kind, such as "wrong rank". It holds nothing of the call."""
        self.elements: tuple[int, Data] | None = None
        """For a wrong value, the position of the output and a mask of all that is wrong in it."""
        self.line: tuple[str, int] | None = None
        """The file and line of the kernel's statement that is at fault, if they are known."""

    def __str__(self) -> str:
        return self.problem

    def retold(self, problem: str, kind: str | None = None) -> "Fault":
        """Returns the same fault in other words."""
        other = Fault(kind or self.kind, problem, self.marked)
        other.symptom, other.elements, other.line = self.symptom, self.elements, self.line
        return other


class Unsupported(NotImplementedError):
    """Raised by a kernel to pass over a call. It then counts neither as accepted nor as refused."""


class TooLargeError(Unsupported):
    """A size does not fit the kernel's own arguments. A pass says so."""
