"""Moving random numbers until they meet some conditions: by local search, and else by Z3."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from random import Random
from typing import Any

from ...shapes.symbolic import nodes
from ...shapes.symbolic.evaluate import evaluate, holds
from ...shapes.symbolic.nodes import AtMost, Equal, Expr, conjuncts, memoised, names_in, symbol
from ...shapes.symbolic.solver import Sampler

Numbers = dict[str, Any]
_STEPS = 24
_FARTHEST = 1 << 26


class Fitter:
    """It never moves the `pinned` numbers."""

    def __init__(self, pinned: Mapping[str, Any]) -> None:
        self._pinned, self._sampler = frozenset(pinned), Sampler()
        self._hopeless: set[tuple[Expr, ...]] = set()

    def fit(
        self, conditions: Sequence[Expr], start: Numbers, random: Random, caps: Sequence[Expr] = ()
    ) -> Numbers | None:
        """Numbers near `start`. The `caps` must hold as well, but are too hard to give to Z3."""
        wanted = tuple(dict.fromkeys(part for each in conditions for part in conjuncts(each)))
        if wanted in self._hopeless:
            return None
        found = self._search([*wanted, *caps], start, random)
        if found is None and (solved := self._solve(wanted, start, random)):
            found = self._search([*wanted, *caps], solved, random)
        return found

    def _search(self, conditions: list[Expr], start: Numbers, random: Random) -> Numbers | None:
        """Each step mends one condition, by the move that breaks the fewest others."""
        numbers = dict(start)
        for _ in range(_STEPS):
            broken = [each for each in conditions if not holds(each, numbers)]
            if not broken:
                return numbers
            target = random.choice(broken)
            free, moves = sorted(names_in(target) - self._pinned), []
            for name in random.sample(free, min(len(free), 3)):
                touched = [each for each in conditions if name in names_in(each)]
                before = sum(name in names_in(each) for each in broken)
                for value in _candidates(target, name, numbers, random):
                    if holds(target, moved := numbers | {name: value}):
                        after = sum(not holds(each, moved) for each in touched)
                        moves.append((after - before, random.random(), name, value))
            if not free:
                return None
            *_, name, value = min(moves, default=(random.choice(free), random.randint(1, 3)))
            numbers[name] = value
        return None

    def _solve(self, wanted: tuple[Expr, ...], start: Numbers, random: Random) -> Numbers | None:
        """Some numbers stay as they were drawn, or Z3 would give the same answer every time."""
        names = sorted(frozenset().union(*map(names_in, wanted)))
        free = [name for name in names if name not in self._pinned]
        pins = [Equal(symbol(name), start[name]) for name in names if name in self._pinned]
        kept = [Equal(symbol(name), start[name]) for name in random.sample(free, len(free) // 2)]
        for extra in ([*kept, *_box(free, 70)], _box(free, 70), _box(free, _FARTHEST)):
            answer = self._sampler.solve([*wanted, *pins, *extra])
            if answer.verdict == "sat":
                return start | answer.model
        self._hopeless.add(wanted)
        return None


def _box(names: list[str], reach: int) -> list[Expr]:
    return [x for each in map(symbol, names) for x in (AtMost(-reach, each), AtMost(each, reach))]


def _candidates(target: Expr, name: str, numbers: Numbers, random: Random) -> list[int]:
    now = numbers[name]
    found = {1, now - 1, now + 1, now // 2, random.randint(2, 5)}
    for part in subexpressions(target):
        if isinstance(part, nodes.Comparison | nodes.Mod) and name in names_in(part):
            with suppress(ZeroDivisionError):
                found.update(_suggested(part, name, numbers, random))
    return sorted(each for each in found if abs(each) <= _FARTHEST and each != now)


def _suggested(part: Expr, name: str, numbers: Numbers, random: Random) -> Iterator[int]:
    now = numbers[name]
    left, right = (evaluate(side, numbers) for side in part.args)
    if isinstance(part, nodes.Mod):
        yield from (right * random.randint(1, 3), now + -left % right)
        yield from (each for each in range(2, 9) if left % each == 0)
        return
    # Where the two sides would meet, if they were linear in this number.
    ahead = [evaluate(side, numbers | {name: now + 1}) for side in part.args]
    root = now - (left - right) // (ahead[0] - ahead[1] - left + right)
    slack = random.randint(1, 3)
    yield from (root,) if isinstance(part, Equal) else (root, root - slack, root + slack)


@memoised
def subexpressions(expression: Expr) -> tuple[Expr, ...]:
    inner = (part for operand in expression.args for part in subexpressions(operand))
    return tuple(dict.fromkeys([expression, *inner]))
