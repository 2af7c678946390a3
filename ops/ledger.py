"""The requirements of many operators, gathered one after another."""

from dataclasses import dataclass, field, replace

from ..shapes import Facts, Requirement, Unknown
from ..shapes.symbolic.nodes import FALSE, TRUE, Expr, conjuncts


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
        self.requirements += [replace(requirement, condition=each) for each in conjuncts(condition)]

    def admit(self, unknown: Unknown) -> None:
        """A fresh size. It gives way to any formula that is later found to equal it."""
        self.facts.declare(unknown.symbol.name, is_placeholder=True)
        for condition in unknown.conditions:
            self.facts.assume(condition)

    def given(self, condition: Expr) -> "Ledger":
        """A ledger for the steps that are only taken under a condition."""
        return Ledger(self.facts.given(condition))


def essential(requirements: list[Requirement], sizes: frozenset[str]) -> tuple[Requirement, ...]:
    """Without those that later ones imply: `H % 8 == 0` makes `H % 4 == 0` needless."""
    later, kept = Facts(sizes), []
    for requirement in reversed(requirements):
        if later.assume(requirement.condition) is not TRUE:
            kept.append(requirement)
    return tuple(reversed(kept))
