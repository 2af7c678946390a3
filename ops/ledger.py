"""The requirements of many operators, gathered one after another."""

from dataclasses import dataclass, field, replace

from ..shapes import Requirement, Unknown
from ..shapes.symbolic.facts import Facts
from ..shapes.symbolic.nodes import FALSE, TRUE, AtMost, Expr, Unequal, conjuncts


@dataclass
class Ledger:
    facts: Facts = field(default_factory=Facts)
    requirements: list[Requirement] = field(default_factory=list)
    """Each is simplified by those before it."""

    def require(self, requirement: Requirement) -> None:
        """Raises ShapeError if it contradicts what is known."""
        condition = self.facts.assume(requirement.condition)
        if condition is FALSE:
            raise requirement.refusal()
        self.requirements += [replace(requirement, condition=part) for part in conjuncts(condition)]

    def admit(self, unknown: Unknown) -> None:
        """Admits a fresh size. It gives way to any formula that is later found to equal it."""
        self.facts.declare(unknown.symbol.name, is_placeholder=True)
        for condition in unknown.conditions:
            self.facts.assume(condition)

    def given(self, condition: Expr) -> "Ledger":
        """Returns a ledger for the steps that are only taken under a condition."""
        return Ledger(self.facts.given(condition))


def essential(requirements: list[Requirement], sizes: frozenset[str]) -> tuple[Requirement, ...]:
    """Without those that later ones imply: `H % 8 == 0` makes `H % 4 == 0` needless."""
    later, kept = Facts(sizes), []
    for requirement in reversed(requirements):
        if later.assume(requirement.condition) is not TRUE:
            kept.append(replace(requirement, condition=_as_bound(requirement.condition, sizes)))
    return tuple(reversed(kept))


def _as_bound(condition: Expr, sizes: frozenset[str]) -> Expr:
    """For a size, `N != 0` reads better as `N >= 1`."""
    if (
        isinstance(condition, Unequal)
        and condition.args[1] == 0
        and str(condition.args[0]) in sizes
    ):
        return AtMost(1, condition.args[0])
    return condition
