"""Moving random numbers until they meet some conditions: by local search, and else by Z3."""

from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from itertools import islice
from random import Random
from typing import Any

from ...shapes.symbolic import nodes
from ...shapes.symbolic.evaluate import evaluate, holds
from ...shapes.symbolic.nodes import AtMost, Equal, Expr, conjuncts, memoised, names_in, symbol
from ...shapes.symbolic.solver import QUICK_BUDGET, Sampler, solve

Numbers = dict[str, Any]
_QUICK_STEPS, _STEPS = 8, 24
_FARTHEST = 1 << 26


def fit(
    conditions: Sequence[Expr], start: Numbers, pinned: Set[str], caps: Sequence[Expr] = ()
) -> Numbers | None:
    """Returns numbers near `start`. The `caps` must hold too, but are too hard to give to Z3.

    The result depends on the arguments alone, since Hypothesis replays its draws.
    """
    wanted = tuple(dict.fromkeys(part for condition in conditions for part in conjuncts(condition)))
    random = Random(repr(start))
    steps = _search([*wanted, *caps], start, pinned, random)
    if (found := _within(steps, _QUICK_STEPS)) is not None:
        return found
    # Most searches that take longer are after something impossible, which Z3 shows at once.
    names = sorted(frozenset().union(*map(names_in, wanted)))
    free = [name for name in names if name not in pinned]
    stated = (*wanted, *(Equal(symbol(name), start[name]) for name in names if name in pinned))
    if _is_impossible((*stated, *_box(free, _FARTHEST))):
        return None
    found = _within(steps, _STEPS - _QUICK_STEPS)
    if found is None and (solved := _solve(stated, free, start, random)):
        found = _within(_search([*wanted, *caps], solved, pinned, random), _STEPS)
    return found


def _within(steps: Iterator[Numbers | None], most: int) -> Numbers | None:
    return next((numbers for numbers in islice(steps, most) if numbers is not None), None)


def _search(
    conditions: list[Expr], numbers: Numbers, pinned: Set[str], random: Random
) -> Iterator[Numbers | None]:
    """Yields None before each step, and the numbers if they come to meet the conditions.

    A step repairs one condition, by the move that breaks the fewest others.
    """
    broken = [condition for condition in conditions if not holds(condition, numbers)]
    while broken:
        yield None
        target = random.choice(broken)
        if not (free := sorted(names_in(target) - pinned)):
            return
        best: tuple[list[Expr], Numbers] | None = None
        for name, moved in _moves(target, free, numbers, random):
            kept = [condition for condition in broken if name not in names_in(condition)]
            touched = (condition for condition in conditions if name in names_in(condition))
            failing = [condition for condition in touched if not holds(condition, moved)]
            if best is None or len(kept) + len(failing) < len(best[0]):
                best = kept + failing, moved
            if not failing:
                break
        if best is None:
            moved = numbers | {random.choice(free): random.randint(1, 3)}
            best = [condition for condition in conditions if not holds(condition, moved)], moved
        broken, numbers = best
    yield numbers


def _moves(
    target: Expr, free: list[str], numbers: Numbers, random: Random
) -> Iterator[tuple[str, Numbers]]:
    """Yields, in a random order, changes of one number that meet a condition."""
    for name in random.sample(free, min(len(free), 3)):
        random.shuffle(values := _candidates(target, name, numbers, random))
        moves = (numbers | {name: value} for value in values)
        yield from ((name, moved) for moved in moves if holds(target, moved))


def _solve(
    stated: tuple[Expr, ...], free: list[str], start: Numbers, random: Random
) -> Numbers | None:
    # Some numbers stay as they were drawn, or Z3 would give the same answer every time.
    kept = [Equal(symbol(name), start[name]) for name in random.sample(free, len(free) // 2)]
    for more in ([*kept, *_box(free, 70)], _box(free, 70), _box(free, _FARTHEST)):
        if (model := _model((*stated, *more))) is not None:
            return start | model
    return None


def _is_impossible(conditions: tuple[Expr, ...]) -> bool:
    """The shared solver is quick. Its models depend on its earlier queries, but this does not."""
    return solve(conditions, QUICK_BUDGET).verdict == "unsat"


@memoised
def _model(conditions: tuple[Expr, ...]) -> Numbers | None:
    if _is_impossible(conditions):
        return None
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
