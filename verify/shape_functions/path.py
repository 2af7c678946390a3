"""One way through a shape function: the conditions on the symbols that lead along it.

A path is run from a model, which gives each symbol a value and so answers each comparison.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...shapes import evaluate
from ...shapes.symbolic.nodes import TRUE, All, AtMost, Equal, Expr, names_in, negate
from ...shapes.symbolic.solver import connected
from .divisions import in_lowest_terms
from .rule import Rule
from .solving import Solver, shows
from .watch import Watch

MOST_TURNS = 48
"""How many open questions one instruction may ask on a path. More is a loop over a size."""
FEW = 16


@dataclass(frozen=True)
class Start:
    """Values that lead down a new path, and the conditions with which it must begin."""

    model: Mapping[str, int]
    prefix: tuple[Expr, ...] = ()


class Path(Watch):
    def __init__(self, rule: Rule, start: Start) -> None:
        super().__init__()
        self.rule, self.start = rule, start
        self.conditions: list[Expr] = []
        self._known: set[Expr] = set()
        self._turns: Counter[object] = Counter()

    @property
    def given(self) -> tuple[Expr, ...]:
        return (*self.rule.premises, *self.conditions)

    def decide(self, condition: Expr, is_turn: bool = True) -> bool:
        """Take the branch that the model takes."""
        condition = in_lowest_terms(condition)
        if not condition.args:
            return condition is TRUE
        answer = bool(evaluate(condition, self.start.model))
        taken = condition if answer else negate(condition)
        if taken not in self._known:
            position, prefix = len(self.conditions), self.start.prefix
            if position < len(prefix) and prefix[position] != taken:
                self.lose("the function does not act alike each time that it is called")
            site = self.footprint[-1] if self.footprint else None
            self._turns[site] += is_turn
            if self._turns[site] > MOST_TURNS:
                self.lose("cannot follow a loop over a size")
            self._known.add(taken)
            self.conditions.append(taken)
        return answer

    def plain(self, number: Expr, use: str) -> int:
        """The value of a number that can have only a few. Each gets a path of its own."""
        value = evaluate(number, self.start.model)
        if self.implies(Equal(number, value)):
            return value
        if not self.implies(All(AtMost(-FEW, number), AtMost(number, FEW))):
            self.lose(f"cannot follow {use}, since `{str(number)[:80]}` can have too many values")
        options = sorted(range(-FEW, FEW + 1), key=abs)
        return next(each for each in options if self.decide(Equal(number, each), is_turn=False))

    def implies(self, claim: Expr) -> bool:
        return shows(in_lowest_terms(claim), self.given, self.rule.any_call)

    def alternatives(self, solver: Solver) -> Iterator[Start | None]:
        """A start for each branch not taken, or None where Z3 cannot tell whether there is one."""
        for position in range(len(self.start.prefix), len(self.conditions)):
            prefix = (*self.conditions[:position], negate(self.conditions[position]))
            known = (*self.rule.premises, *self.rule.ranges, *prefix)
            answer = solver.meet(connected(known, names_in(prefix[-1])))
            if answer.verdict == "sat":
                yield Start({**self.start.model, **answer.model}, prefix)
            elif answer.verdict == "unknown":
                yield None
