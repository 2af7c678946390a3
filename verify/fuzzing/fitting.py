"""Moving random numbers until they meet some conditions: by local search, and else by Z3."""

from collections.abc import Iterator, Sequence, Set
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


def fit(
    conditions: Sequence[Expr], start: Numbers, pinned: Set[str], caps: Sequence[Expr] = ()
) -> Numbers | None:
    """Returns numbers near `start`. The `caps` must hold too, but are too hard to give to Z3.

    The result depends on the arguments alone, since Hypothesis replays its draws.
    """
    wanted = tuple(dict.fromkeys(part for condition in conditions for part in conjuncts(condition)))
    random = Random(repr(start))
    found = _search([*wanted, *caps], start, pinned, random)
    if found is None and (solved := _solve(wanted, start, pinned, random)):
        found = _search([*wanted, *caps], solved, pinned, random)
    return found


def _search(
    conditions: list[Expr], start: Numbers, pinned: Set[str], random: Random
) -> Numbers | None:
    """Each step repairs one condition, by the move that breaks the fewest others."""
    numbers = dict(start)
    for _ in range(_STEPS):
        broken = [condition for condition in conditions if not holds(condition, numbers)]
        if not broken:
            return numbers
        target = random.choice(broken)
        free, moves = sorted(names_in(target) - pinned), []
        if not free:
            return None
        for name in random.sample(free, min(len(free), 3)):
            touched = [condition for condition in conditions if name in names_in(condition)]
            before = sum(name in names_in(condition) for condition in broken)
            for value in _candidates(target, name, numbers, random):
                if holds(target, moved := numbers | {name: value}):
                    after = sum(not holds(condition, moved) for condition in touched)
                    moves.append((after - before, random.random(), name, value))
        *_, name, value = min(moves, default=(random.choice(free), random.randint(1, 3)))
        numbers[name] = value
    return None


def _solve(
    wanted: tuple[Expr, ...], start: Numbers, pinned: Set[str], random: Random
) -> Numbers | None:
    names = sorted(frozenset().union(*map(names_in, wanted)))
    free = [name for name in names if name not in pinned]
    stated = (*wanted, *(Equal(symbol(name), start[name]) for name in names if name in pinned))
    if (small := _model((*stated, *_box(free, 70)))) is None:
        large = _model((*stated, *_box(free, _FARTHEST)))
        return large and start | large
    # Some numbers stay as they were drawn, or Z3 would give the same answer every time.
    kept = [Equal(symbol(name), start[name]) for name in random.sample(free, len(free) // 2)]
    return start | (_model((*stated, *kept, *_box(free, 70))) or small)


@memoised
def _model(conditions: tuple[Expr, ...]) -> Numbers | None:
    answer = Sampler().solve(conditions)
    return dict(answer.model) if answer.verdict == "sat" else None


def _box(names: list[str], reach: int) -> list[Expr]:
    return [bound for x in map(symbol, names) for bound in (AtMost(-reach, x), AtMost(x, reach))]


def _candidates(target: Expr, name: str, numbers: Numbers, random: Random) -> list[int]:
    now = numbers[name]
    found = {1, now - 1, now + 1, now // 2, random.randint(2, 5)}
    for part in subexpressions(target):
        if isinstance(part, nodes.Comparison | nodes.Mod) and name in names_in(part):
            with suppress(ZeroDivisionError):
                found.update(_suggested(part, name, numbers, random))
    return sorted(value for value in found if abs(value) <= _FARTHEST and value != now)


def _suggested(part: Expr, name: str, numbers: Numbers, random: Random) -> Iterator[int]:
    now = numbers[name]
    left, right = (evaluate(side, numbers) for side in part.args)
    if isinstance(part, nodes.Mod):
        yield from (right * random.randint(1, 3), now + -left % right)
        yield from (divisor for divisor in range(2, 9) if left % divisor == 0)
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
