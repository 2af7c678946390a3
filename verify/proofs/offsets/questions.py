"""Asking Z3 whether a claim with products follows, with few hypotheses first."""

from collections.abc import Iterator
from functools import cached_property, lru_cache

from ....shapes.symbolic.nodes import TRUE, Expr, conjuncts, names_in, negate
from ....shapes.symbolic.products import Effort, contradictory
from ....shapes.symbolic.solver import QUICK_BUDGET, Script, check_once, connected
from ..goals import Known, Strided, about
from .tables import congruences, lookups_in, plain, stated

LINEAR_BUDGET = 300_000
NONLINEAR_BUDGET = 300_000


class Question:
    """Whether one condition follows from what is given."""

    def __init__(self, claim: Expr, given: Known, assumptions: Strided) -> None:
        found = lookups_in((claim, *given))
        self.claim, self.assumptions = plain(claim), assumptions
        parts = (part for fact in given for part in conjuncts(plain(fact)))
        self.given = tuple(dict.fromkeys((*parts, *stated(found, assumptions.tables))))
        self.last = plain(given[-1]) if given else TRUE
        self.congruences = congruences(found)

    @cached_property
    def everything(self) -> Known:
        call = self.assumptions
        return (*self.given, *self.congruences, *call.bounds, *call.exclusions)

    def is_readily_shown(self) -> bool:
        if self.claim is TRUE or self.claim in self.given:
            return True
        near, wide = self._tiers()
        attempts = [(near, 1, False), (wide, 1, False), (near, 1, True)]
        if self._is_about_limits:
            attempts = [(near, 0, False), (wide, 0, False), *attempts[:2]]
        return any(self._by_lemmas(*attempt, LINEAR_BUDGET) for attempt in attempts)

    def is_plainly_shown(self) -> bool:
        """Says whether it follows with no lemma but the ranges of products."""
        return self._by_lemmas(tuple(self._tiers())[-1], 0, False, QUICK_BUDGET)

    def follows_from_the_last(self) -> bool:
        """Says whether the last thing given shows the claim, with what bears on its variables."""
        names = names_in(self.claim) | names_in(self.last) | self.assumptions.names
        bounds = self.assumptions.bounds * self._is_about_limits
        return self._by_lemmas(about(names, (*self.given, *bounds)), 1, False, LINEAR_BUDGET)

    def is_shown_with_effort(self) -> bool:
        near, wide = self._tiers()
        widest = tuple(connected(self.everything, names_in(self.claim))) or self.everything
        attempts = [(near, 2, False), (wide, 1, True), (wide, 2, False), (widest, 1, False)]
        return any(self._by_lemmas(*x, 2 * LINEAR_BUDGET) for x in attempts) or any(
            map(self._natively, (near, wide, widest))
        )

    def _by_lemmas(self, hypotheses: Known, rounds: int, orders: bool, budget: int) -> bool:
        effort = Effort(rounds, orders, self._is_about_limits)
        return contradictory((negate(self.claim), *hypotheses), effort, budget)

    def _natively(self, hypotheses: Known) -> bool:
        script = Script((negate(self.claim), *hypotheses))
        return check_once(script.text, 0, NONLINEAR_BUDGET)[0] == "unsat"

    def _tiers(self) -> Iterator[Known]:
        """Yields what bears on the claim's own variables, and then what bears on its sizes too."""
        shared, names = self.assumptions.names, names_in(self.claim)
        while near := [
            x for x in self.given if (names_in(x) & names) - shared and not names_in(x) <= names
        ]:
            names = names.union(*map(names_in, near))
        yield about(names, self.given)
        local = [fact for fact in self.given if not names_in(fact) <= shared]
        idle = self.assumptions.usual.keys() - names.union(*map(names_in, local))
        facts = [x for x in self.given if names_in(x) <= shared - idle and names_in(x) & names]
        wider = names.union(*map(names_in, (*local, *facts)))
        if self._is_about_limits:
            # The span of a tensor bears on the claim through its strides, if it has any.
            strides = {*self.assumptions.strides, *self.assumptions.usual}
            own = ((x, names_in(x) & strides or names_in(x)) for x in self.assumptions.bounds)
            bounds = (bound for bound, used in own if used & names)
            wider = wider.union(*map(names_in, bounds))
            yield about(wider, (*self.given, *self.assumptions.bounds))
        else:
            yield (*about(wider, self.given), *self.congruences)

    @cached_property
    def _is_about_limits(self) -> bool:
        return any(abs(x.p) >= 2**31 - 1 for x in self.claim.atoms() if x.is_Integer)


@lru_cache(maxsize=1 << 12)
def first_open(claim: Expr, given: Known, assumptions: Strided, tries_hard: bool) -> Expr | None:
    """Returns the first part of a claim that is not shown. Each part may use those before it."""
    for part in conjuncts(claim):
        question = Question(part, given, assumptions)
        if not (question.is_readily_shown() or (tries_hard and question.is_shown_with_effort())):
            return part
        given = (*given, part)
    return None


def shows(claim: Expr, given: Known, assumptions: Strided, tries_hard: bool = False) -> bool:
    return first_open(claim, given, assumptions, tries_hard) is None


def with_lemmas(lemmas: Known, given: Known, assumptions: Strided) -> Known:
    """Returns what is given, and after it each lemma that is readily shown in its turn."""
    for lemma in lemmas:
        question = Question(lemma, given, assumptions)
        if question.follows_from_the_last() or question.is_readily_shown():
            given = (*given, lemma)
    return given
