"""How many threads a call gets, and which iterations each one takes."""

import os
from collections.abc import Mapping
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from ...shapes.limits import INT64_MAX
from ...shapes.symbolic.evaluate import evaluate
from .. import ir

_GOOD_BALANCE = 0.85


class Threads(NamedTuple):
    most: int | None = None
    """By default, the number of processors that this process may run on."""
    grain: int = 1 << 22
    """The least work, in elements copied, that repays starting a thread."""

    def available(self) -> int:
        if self.most is not None:
            return self.most
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1


ALL_THREADS, ONE_THREAD = Threads(), Threads(most=1)


def work_of(team: ir.Team, numbers: Mapping[str, int]) -> int:
    try:
        return ceil(evaluate(team.work, numbers) * Fraction(team.cost))
    except ZeroDivisionError:  # the team is in a branch that this call does not take
        return 0


def shares(team: ir.Team, numbers: Mapping[str, int], count: int) -> dict[str, int]:
    """Divide one loop among `count` threads: the first that divides evenly enough."""
    found = dict.fromkeys((share.name for share in team.shares), INT64_MAX)
    if count > 1:
        extents = [max(evaluate(extent, numbers), 1) for extent in team.extents]
        parts = [-(-extent // count) for extent in extents]
        pairs = zip(extents, parts, strict=True)
        balances = [min(whole / (part * count), _GOOD_BALANCE) for whole, part in pairs]
        chosen = balances.index(max(balances))
        found[team.shares[chosen].name] = min(parts[chosen], INT64_MAX)
    return found
