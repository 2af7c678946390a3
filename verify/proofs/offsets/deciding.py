"""Deciding a goal with products. Cheap proofs and small counterexamples come before dear ones."""

from collections.abc import Sequence

from ....shapes.symbolic.evaluate import evaluate
from ....shapes.symbolic.nodes import Expr, negate
from ..goals import Goal, Strided
from ..solving import Decision
from .models import LARGE_BOXES, SMALL_BOXES, Model, Search
from .questions import first_open, shows, with_lemmas
from .tables import plain

_MOST_TRIED = 6
_MOST_TRIED_HARD = 2
_SAMPLES = 6


def decide(goal: Goal, assumptions: Strided, patient: bool) -> Decision:
    """Without `patient`, only what is cheap is tried."""
    waiting, undecided = list(goal.guesses or [goal.claim]), list[Expr]()
    for _ in range(_MOST_TRIED):
        if not waiting:
            break
        guess = waiting.pop(0)
        if (part := first_open(guess, goal.given, assumptions, False)) is None:
            return Decision("proved")
        # Values that break one guess mostly break others, which Z3 then never sees.
        boxes = SMALL_BOXES[-1:] if goal.guesses else ()
        model = next(Search(negate(part), goal.given, assumptions).models(boxes), None)
        undecided += [guess] if model is None else []
        waiting = [other for other in waiting if model is None or not _breaks(model, other)]
    if (model := _counterexample(goal, assumptions, SMALL_BOXES)) is None and patient:
        hard = (*undecided, *waiting)[:_MOST_TRIED_HARD]
        given = with_lemmas(goal.lemmas(), goal.given, assumptions)
        if any(shows(guess, given, assumptions, tries_hard=True) for guess in hard):
            return Decision("proved")
        model = _counterexample(goal, assumptions, LARGE_BOXES)
    return Decision("unknown") if model is None else Decision("refuted", model)


def _breaks(model: Model, guess: Expr) -> bool:
    try:
        return not evaluate(plain(guess), model)
    except (KeyError, ZeroDivisionError):
        return False


def _counterexample(goal: Goal, assumptions: Strided, boxes: Sequence[int | None]) -> Model | None:
    if goal.explain is None:
        return None
    failures = goal.failures or [negate(goal.claim)]
    searches = [Search(failure, goal.given, assumptions, goal.explain) for failure in failures]
    for box in boxes:
        for search in searches:
            if (
                model := next(filter(goal.explain, search.models([box], _SAMPLES)), None)
            ) is not None:
                return search.shrunk(model)
    return None
