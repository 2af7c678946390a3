"""The record of one run of a rule: what it required, assumed and looked at."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import count
from types import FrameType
from typing import Any, NoReturn, TypeVar

from ..dtypes import DType, DTypes
from ..errors import ShapeError
from ..symbolic import nodes
from ..symbolic.nodes import AtMost, Expr, is_expression, memoised, substitute, symbol

Result = TypeVar("Result")


@dataclass(frozen=True)
class Requirement:
    """A condition that a call must meet, and what to say when it does not."""

    condition: Expr
    template: str
    details: Mapping[str, Any] = field(default_factory=dict, compare=False)
    origin: str = ""
    """The operator or node that needs it."""

    @property
    def message(self) -> str:
        details = {name: _shown(detail) for name, detail in self.details.items()}
        text = self.template.format_map(details) if details else self.template
        return f"{self.origin}: {text}" if self.origin else text

    def substitute(self, values: Mapping[str, Expr]) -> "Requirement":
        details = {name: _bound(detail, values) for name, detail in self.details.items()}
        return replace(self, condition=substitute(self.condition, values), details=details)

    def refusal(self) -> ShapeError:
        return ShapeError(self.message, self.template)

    def __str__(self) -> str:
        return str(self.condition)


@dataclass(frozen=True)
class Unknown:
    """A size that depends on tensor values: a fresh symbol between two bounds."""

    symbol: Expr
    low: Expr
    high: Expr | None

    @property
    def conditions(self) -> list[Expr]:
        upper = [] if self.high is None else [AtMost(self.symbol, self.high)]
        return [AtMost(self.low, self.symbol), *upper]

    @property
    def if_possible(self) -> Expr:
        """What may be assumed before the range is known to hold any size."""
        inside = nodes.All(*self.conditions)
        return inside if self.high is None else nodes.Any(nodes.Less(self.high, self.low), inside)

    def map(self, change: Callable[[Expr], Expr]) -> "Unknown":
        high = None if self.high is None else change(self.high)
        return Unknown(self.symbol, change(self.low), high)

    def __str__(self) -> str:
        return f"{self.low} <= {self.symbol}" + ("" if self.high is None else f" <= {self.high}")


@dataclass
class Recording:
    """Collects what a rule states while it runs. Enter it with `with recording.active():`."""

    taken: set[str] = field(default_factory=set)
    """The names that a fresh symbol must avoid."""
    oracle: Callable[[Expr], bool | None] = lambda _: None
    """Answers `decide`, or returns None where it cannot."""
    requirements: list[Requirement] = field(default_factory=list)
    met: list[str] = field(default_factory=list)
    """The templates of the requirements that held outright."""
    decisions: list[Expr] = field(default_factory=list)
    unknowns: list[Unknown] = field(default_factory=list)
    divisions: dict[Expr, int] = field(default_factory=dict)
    """Each division, with the number of requirements that were stated before it."""
    dtypes_read: set[DType] = field(default_factory=set)
    """The dtypes that the operator's own code looked at. For any other it acts alike."""
    dtypes_accepted: list[tuple[DType, DTypes]] = field(default_factory=list)
    """Each dtype that a signature took, with all that it would take; none, if it had to match."""
    float_ranges: list[tuple[Any, float, float]] = field(default_factory=list)
    """Each float that is not known, with the range that a signature took it to lie in."""
    premises: tuple[Expr, ...] = ()
    """What is known of the symbols beforehand."""
    is_strict: bool = False
    escapes: list[BaseException] = field(default_factory=list)
    """What was raised because a size or a rank is not known. A number would not have raised it."""
    catchable: list[int] = field(default_factory=list)
    """The positions of the requirements that were stated where a refusal might be caught."""
    failing: int | None = None
    """The position of a requirement to refuse at, to see whether the rule catches that."""

    def state(self, requirement: Requirement) -> None:
        self.requirements.append(requirement)
        if self.failing == (position := len(self.requirements) - 1):
            raise ShapeError(requirement.template, requirement.template)
        if may_be_caught():
            self.catchable.append(position)

    def fresh(self, hint: str) -> Expr:
        names = (f"{hint}_{serial}" if serial else hint for serial in count())
        name = next(name for name in names if name not in self.taken)
        self.taken.add(name)
        return symbol(name)

    @contextmanager
    def active(self) -> Iterator["Recording"]:
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)

    def run(self, statement: Callable[..., Result], *arguments: Any) -> Result:
        """Calls a statement on symbols that stand for all numbers, as a proof does."""
        self.is_strict = True
        with self.active():
            return statement(*arguments)


_current: ContextVar[Recording | None] = ContextVar("recording", default=None)


def current() -> Recording | None:
    return _current.get()


def escape(error: BaseException) -> NoReturn:
    """Raises an error that is due to a size or a rank not being known."""
    if recording := current():
        recording.escapes.append(error)
    raise error


def may_be_caught() -> bool:
    """Says whether, under `Recording.run`, any function between it and here has a handler."""
    if (recording := current()) is None or not recording.is_strict:
        return False
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code is not Recording.run.__code__:
        if frame.f_code.co_exceptiontable:
            return True
        frame = frame.f_back
    return False


def note_division(division: Expr) -> None:
    if recording := current():
        recording.divisions.setdefault(division, len(recording.requirements))


def note_dtype(dtype: DType) -> DType:
    if recording := current():
        recording.dtypes_read.add(dtype)
    return dtype


def note_accepted(dtype: DType, allowed: DTypes) -> None:
    if recording := current():
        recording.dtypes_accepted.append((dtype, allowed))


def _unwrapped(detail: Any) -> Any:
    """It asks the type, since a hidden shape takes any question for a look at its rank."""
    return detail.expression if hasattr(type(detail), "expression") else detail


def _bound(detail: Any, values: Mapping[str, Expr]) -> Any:
    if isinstance(detail, list | tuple):
        return [_bound(entry, values) for entry in detail]
    detail = _unwrapped(detail)
    return substitute(detail, values) if is_expression(detail) else detail


def _shown(detail: Any) -> str:
    if isinstance(detail, list | tuple):
        return f"[{', '.join(map(_shown, detail))}]"
    detail = _unwrapped(detail)
    return _printed(detail) if is_expression(detail) else str(detail)


_printed = memoised(str)  # most refusals on symbols are never read, and SymPy prints slowly
