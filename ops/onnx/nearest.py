"""Sizes that meet a model's requirements, near some that do not."""

from collections.abc import Mapping, Sequence

from ...shapes.symbolic.evaluate import evaluate, holds
from ...shapes.symbolic.nodes import AtMost, Expr, Max, names_in, symbol
from ...shapes.symbolic.polynomials import add


def nearest(
    conditions: Sequence[Expr], wanted: Mapping[str, int], groups: Sequence[Sequence[str]]
) -> dict[str, int] | None:
    """Returns the sizes closest to `wanted` that meet the conditions. Earlier groups move least."""
    if all(holds(condition, wanted) for condition in conditions):
        return dict(wanted)
    # Z3 is loaded only now: inference itself has no need of it.
    from ...shapes.symbolic import solver

    names = frozenset().union(*map(names_in, conditions))
    # Only a size that is wanted empty may be so, unless nothing else will do.
    for floors in ({name: min(wanted[name], 1) for name in names}, dict.fromkeys(names, 0)):
        known = [*conditions, *(AtMost(floors[name], symbol(name)) for name in sorted(names))]
        if (best := solver.solve(known)).verdict == "sat":
            break
    else:
        return None
    for group in ([name for name in group if name in names] for group in groups):
        distance = add(*(Max(symbol(x) - wanted[x], wanted[x] - symbol(x)) for x in group))
        least = 0
        while least < (most := evaluate(distance, best.model)):
            middle = (least + most) // 2
            answer = solver.solve([*known, AtMost(distance, middle)])
            best, least = (answer, least) if answer.verdict == "sat" else (best, middle + 1)
        known.append(AtMost(distance, most))
    return {**wanted, **best.model}
