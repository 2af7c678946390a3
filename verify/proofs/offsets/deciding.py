"""Deciding a goal with products. Cheap proofs and small counterexamples come before dear ones."""

from collections.abc import Sequence
from itertools import product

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
_PROBES, _PROBED_BOXES = 2, (2**11, 2**17, 2**33)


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
    failures = (goal.failures or [negate(goal.claim)]) if goal.explain else []
    searches = [Search(x, goal.given, assumptions, goal.explain or bool) for x in failures]
    if (model := _counterexample(searches, SMALL_BOXES)) is None and patient:
        # A few extreme calls mostly tell whether a proof is worth the effort.
        boxed = product(searches[:1], _PROBED_BOXES)
        probes = ((x, y) for x, reach in boxed for y in x.at_samples(reach, _PROBES))
        if (broken := next(((x, y) for x, y in probes if x.accepts(y)), None)) is None:
            given = with_lemmas(goal.lemmas(), goal.given, assumptions)
            hard = (*undecided, *waiting)[:_MOST_TRIED_HARD]
            if any(shows(guess, given, assumptions, tries_hard=True) for guess in hard):
                return Decision("proved")
        if (model := _counterexample(searches, LARGE_BOXES)) is None and broken is not None:
            model = broken[0].shrunk(broken[1])
    return Decision("unknown") if model is None else Decision("refuted", model)


def _breaks(model: Model, guess: Expr) -> bool:
    try:
        return not evaluate(plain(guess), model)
    except (KeyError, ZeroDivisionError):
        return False


def _counterexample(searches: list[Search], boxes: Sequence[int | None]) -> Model | None:
    for box in boxes:
        for search in searches:
            for model in filter(search.accepts, search.models([box], _SAMPLES)):
                return search.shrunk(model)
    return None
