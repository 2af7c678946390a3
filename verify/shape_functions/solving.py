"""The questions to Z3. Two authors rarely spell a division alike, so it gets a hint about that."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from ...shapes.symbolic import nodes
from ...shapes.symbolic.nodes import All, Any, Equal, Expr, Unequal, memoised, names_in, negate
from ...shapes.symbolic.solver import BUDGET, QUICK_BUDGET, Answer, connected, solve
from ..proofs.cases import Case, Fault, Goal
from ..proofs.solving import Decision, decide, find_model


def settle(claim: Expr, given: tuple[Expr, ...], case: Case, patient: bool = True) -> Decision:
    """Whether a claim holds for all calls within the limit."""
    if all(is_excluded(negate(each), given) for each in nodes.conjuncts(claim)):
        return Decision("proved")
    return decide(Goal(claim, given, lambda _: Fault("")), case, patient)


def is_excluded(condition: Expr, given: tuple[Expr, ...]) -> bool:
    """Whether Z3 readily shows that a condition cannot hold, even past the limit."""
    if negate(condition) in given:
        return True
    return _readily((condition, *connected(given, names_in(condition)))).verdict == "unsat"


def meet(conditions: Sequence[Expr]) -> Answer:
    """Whether the conditions can all hold, and if so at which values."""
    if (answer := _readily(tuple(conditions))).verdict != "unknown":
        return answer
    hinted = [*conditions, *_congruences(conditions)]
    if (answer := solve(hinted, BUDGET // 10)).verdict != "unknown":
        return answer
    model = find_model(conditions)
    return solve(hinted) if model is None else Answer("sat", model)


@memoised
def _readily(conditions: tuple[Expr, ...]) -> Answer:
    answer = solve(conditions, QUICK_BUDGET)
    if answer.verdict == "unknown" and (hints := list(_congruences(conditions))):
        return solve([*conditions, *hints], BUDGET // 10)
    return answer


def _congruences(conditions: Sequence[Expr]) -> Iterator[Expr]:
    """Equal operands give equal results. Z3 sees only `q * b + r`, from which that is hard."""
    found = (each.args for condition in conditions for each, _ in nodes.divisions(condition))
    for one, other in combinations(dict.fromkeys(found), 2):
        same = (Equal(each(*one), each(*other)) for each in (nodes.FloorDiv, nodes.Mod))
        yield Any(*map(Unequal, one, other), All(*same))
