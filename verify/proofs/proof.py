"""The state of one obligation, as its goals are decided."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...reports.records import Status
from ...shapes.symbolic.nodes import TRUE
from .goals import Assumptions, Goal, Model, Strided, Violation
from .offsets import deciding
from .solving import Log, Query, decide

_MOST_UNDECIDED = 3


@dataclass(eq=False)
class Proof:
    name: str
    status: Status = "proved"
    scope: str = ""
    reason: str = ""
    counts: Counter[str] = field(default_factory=Counter)
    model: Model = field(default_factory=dict)
    violation: Violation | None = None
    is_settled: bool = False
    """Whether no later goal can change the status."""
    seeks_counterexamples: bool = True
    """If not, the first goal that is not shown settles it."""
    is_patient: bool = True
    """If not, only what is cheap is tried."""
    undecided: int = 0
    open_goal: Goal | None = None
    """The goal that first made it unknown."""
    queries: dict[str, list[Query]] | None = None
    """What the status rests on, under the subject of each, if that is kept."""
    subject: object = "the program"
    """What the present goals are about."""

    @property
    def log(self) -> Log:
        return None if self.queries is None else self.queries.setdefault(str(self.subject), [])

    def decide(self, goals: Iterable[Goal], assumptions: Assumptions) -> None:
        for goal in goals if not self.is_settled else ():
            self.counts["goals"] += 1
            if goal.claim is TRUE and self.queries is None:  # half of all goals fold to this
                continue
            # A few hard goals settle that this is no proof. The rest would only cost time.
            is_patient = self.is_patient and (
                self.status == "proved" if goal.excuse else self.undecided < _MOST_UNDECIDED
            )
            if not self.seeks_counterexamples:
                goal = goal._replace(explain=None)
            if isinstance(assumptions, Strided):
                status, model = deciding.decide(goal, assumptions, is_patient)
                goal = goal if model is None else goal._replace(fallback=None)
            else:
                status, model = decide(goal, assumptions, is_patient, self.log)
            if status == "proved":
                continue
            if goal.fallback is not None:
                self.decide(goal.fallback(), assumptions)
            elif not self.seeks_counterexamples:
                self.open_goal = goal
                self.settle("unknown", "")
            elif model is not None and (violation := _explained(goal, model)):
                self.refute(violation, model)
            else:
                self._leave_open(goal)
            if self.is_settled:
                break

    def refute(self, violation: Violation, model: Model) -> None:
        self.violation, self.model = violation, model
        self.settle("refuted", "")

    def settle(self, status: Status, reason: str) -> None:
        self.status, self.reason, self.is_settled = status, reason, True

    def _leave_open(self, goal: Goal) -> None:
        if goal.excuse and self.status == "proved":
            self.status, self.reason = "skipped", goal.excuse
        elif not goal.excuse:
            self.undecided += 1
            if self.status != "unknown":
                self.status, self.open_goal = "unknown", goal
                self.reason = f"Z3 could not decide `{str(goal.claim)[:300]}` for {self.subject}"


def _explained(goal: Goal, model: Model) -> Violation | None:
    """Values at which the program divides by zero show a fault of `well-formed`, not this one."""
    try:
        return goal.explain(model) if goal.explain else None
    except ZeroDivisionError:
        return None
