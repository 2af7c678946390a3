"""The questions to Z3."""

from collections.abc import Sequence

from ...shapes.symbolic.nodes import Expr, memoised, names_in, negate
from ...shapes.symbolic.solver import BUDGET, QUICK_BUDGET, Answer, connected, solve
from ..proofs.solving import find_model
from .divisions import congruences


class Solver:
    """Answers any number of easy questions, but only `patience` hard ones."""

    def __init__(self, patience: int = 48) -> None:
        self.patience = patience
        self._hard: set[object] = set()

    @property
    def is_spent(self) -> bool:
        return len(self._hard) >= self.patience

    def meet(self, conditions: Sequence[Expr]) -> Answer:
        """Returns whether the conditions can all hold, and if so at which values."""
        if (answer := solve(conditions, QUICK_BUDGET)).verdict != "unknown":
            return answer
        self._hard.add(tuple(conditions))
        if self.is_spent or (answer := _readily(tuple(conditions))).verdict != "unknown":
            return answer
        model = find_model(conditions)
        answer = Answer("sat", model) if model else solve([*conditions, *congruences(conditions)])
        if answer.verdict == "unknown":
            self.patience = 0
        return answer


def is_excluded(condition: Expr, given: tuple[Expr, ...]) -> bool:
    """Returns whether Z3 readily shows that a condition cannot hold."""
    if negate(condition) in given:
        return True
    return _readily((condition, *connected(given, names_in(condition)))).verdict == "unsat"


@memoised
def _readily(conditions: tuple[Expr, ...]) -> Answer:
    answer = solve(conditions, QUICK_BUDGET)
    if answer.verdict == "unknown" and (hints := list(congruences(conditions))):
        return solve([*conditions, *hints], BUDGET // 10)
    return answer
