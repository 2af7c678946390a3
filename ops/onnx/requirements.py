"""A model's requirements, put as a person would put them. Together they mean what they meant."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from ...shapes import Requirement
from ...shapes.symbolic.facts import Facts
from ...shapes.symbolic.nodes import (
    ONE,
    ZERO,
    All,
    Any,
    AtMost,
    Comparison,
    Connective,
    Expr,
    Unequal,
    conjuncts,
    names_in,
)
from ...shapes.symbolic.periods import as_interval, as_residues, division_count, period_of
from ...shapes.symbolic.polynomials import subtract, weight
from ...shapes.symbolic.selections import has_many_cases
from ..ledger import essential

Stated = TypeVar("Stated", bound=Requirement)


def readable(stated: Sequence[Requirement], sizes: frozenset[str]) -> tuple[Requirement, ...]:
    facts, kept = Facts(sizes), essential(_with_joint_residues(stated), sizes)
    plain = [part for need in kept for part in plainly(need, facts)]
    return kept if plain == list(kept) else essential(plain, sizes)


def plainly(stated: Stated, facts: Facts) -> list[Stated]:
    """Returns the parts of a requirement, each in its plainest form."""
    parts = conjuncts(_plain(stated.condition, facts))
    return [replace(stated, condition=part) for part in parts]


def _with_joint_residues(stated: Sequence[Requirement]) -> list[Requirement]:
    """After `H % 4 == 0 or H % 4 == 3`, the requirement `H % 2 == 0` comes to `H % 4 == 0`."""
    found: dict[object, Requirement] = {}
    for position, need in enumerate(stated):
        names = names_in(need.condition)
        if len(names) != 1 or not period_of(need.condition):
            found[position] = need
            continue
        if (earlier := found.pop(names, None)) is not None:
            both = All(earlier.condition, need.condition)
            joint = as_residues(both, 1, 0)
            if joint is not None and joint.args and weight(joint) <= weight(both):
                need = replace(need, condition=joint)
            else:
                found[position] = earlier
        found[names] = need
    return list(found.values())


def _plain(condition: Expr, facts: Facts) -> Expr:
    if has_many_cases(condition):
        return condition
    if isinstance(condition, Connective):
        condition = condition.func(*(_plain(part, facts) for part in condition.args))
        return _factored(condition.args, facts) if isinstance(condition, Any) else condition
    if not isinstance(condition, Comparison):
        return condition
    is_in_steps = len(names_in(condition)) == 1 and division_count(condition)
    if is_in_steps and (interval := as_interval(condition)) is not None:
        condition = facts.simplify(interval)
    if isinstance(condition, Unequal) and condition.args[1] is ZERO:
        return AtMost(ONE, condition.args[0]) if facts.lowest(condition.args[0]) >= 0 else condition
    return condition


def _factored(cases: Sequence[Expr], facts: Facts) -> Expr:
    """`(a and b) or (a and c)` is `a and (b or c)`, and `b or c` is `c` where b implies c."""
    if not all(map(facts.is_defined, cases)) or not any(isinstance(x, All) for x in cases):
        return Any(*cases)
    shared = [x for x in conjuncts(cases[0]) if all(x in conjuncts(case) for case in cases)]
    kept = [All(*(part for part in conjuncts(case) if part not in shared)) for case in cases]
    for case in kept.copy():
        if any(_implies(case, other, facts) for other in kept if other is not case):
            kept.remove(case)
    return All(*shared, Any(*kept))


def _implies(premise: Expr, goal: Expr, facts: Facts) -> bool:
    """Returns whether each part of the goal is a part of the premise, or a looser bound."""

    def is_looser(part: Expr, known: Expr) -> bool:
        if not isinstance(part, AtMost) or not isinstance(known, AtMost):
            return part is known
        return facts.lowest(subtract(subtract(*known.args), subtract(*part.args))) >= 0

    return all(any(is_looser(x, known) for known in conjuncts(premise)) for x in conjuncts(goal))
