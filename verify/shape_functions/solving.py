"""The questions to Z3."""

from collections.abc import Sequence

from ...shapes.symbolic import nodes
from ...shapes.symbolic.nodes import Expr, memoised, names_in, negate
from ...shapes.symbolic.solver import BUDGET, QUICK_BUDGET, Answer, connected, solve
from ..proofs.cases import Case, Fault, Goal
from ..proofs.solving import Decision, decide, find_model
from .divisions import congruences


class Solver:
    """Answers any number of easy questions, but only `patience` hard ones."""

    def __init__(self, patience: int) -> None:
        self.patience = patience
        self._hard: set[object] = set()

    @property
    def is_spent(self) -> bool:
        return len(self._hard) >= self.patience

    def settle(self, claim: Expr, given: tuple[Expr, ...], case: Case) -> Decision:
        """Whether a claim holds for all calls within the limit, and if not where it fails."""
        if shows(claim, given, case):
            return Decision("proved")
        decision = decide(_goal(claim, given), case, patient=not self.is_spent)
        if decision.status == "unknown":
            self.patience = 0
        return decision

    def meet(self, conditions: Sequence[Expr]) -> Answer:
        """Whether the conditions can all hold, and if so at which values."""
        if (answer := solve(conditions, QUICK_BUDGET)).verdict != "unknown":
            return answer
        self._hard.add(tuple(conditions))
        if self.is_spent:
            return answer
        hinted = [*conditions, *congruences(conditions)]
        if (answer := solve(hinted, BUDGET // 10)).verdict != "unknown":
            return answer
        model = find_model(conditions)
        answer = solve(hinted) if model is None else Answer("sat", model)
        if answer.verdict == "unknown":
            self.patience = 0
        return answer


def shows(claim: Expr, given: tuple[Expr, ...], case: Case) -> bool:
    """Whether Z3 readily shows a claim, for all calls within the limit."""
    if all(is_excluded(negate(each), given) for each in nodes.conjuncts(claim)):
        return True
    return decide(_goal(claim, given), case, patient=False).status == "proved"


def is_excluded(condition: Expr, given: tuple[Expr, ...]) -> bool:
    """Whether Z3 readily shows that a condition cannot hold, even past the limit."""
    if negate(condition) in given:
        return True
    return _readily((condition, *connected(given, names_in(condition)))).verdict == "unsat"


def _goal(claim: Expr, given: tuple[Expr, ...]) -> Goal:
    return Goal(claim, given, lambda _: Fault(""))


@memoised
def _readily(conditions: tuple[Expr, ...]) -> Answer:
    answer = solve(conditions, QUICK_BUDGET)
    if answer.verdict == "unknown" and (hints := list(congruences(conditions))):
        return solve([*conditions, *hints], BUDGET // 10)
    return answer
