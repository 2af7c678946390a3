"""Deciding one goal. Z3 gets few hypotheses first: fewer can only make a proof harder."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from random import Random
from typing import Literal, NamedTuple

from ...shapes.symbolic import nodes
from ...shapes.symbolic.evaluate import holds
from ...shapes.symbolic.nodes import AtMost, Expr, conjuncts, memoised, names_in, negate
from ...shapes.symbolic.polynomials import add, scale
from ...shapes.symbolic.solver import BUDGET, QUICK_BUDGET, Verdict, connected, solve
from .goals import Assumptions, Goal, Known, about

Model = dict[str, int]


class Decision(NamedTuple):
    status: Literal["proved", "refuted", "unknown"]
    model: Model | None = None


class Query(NamedTuple):
    """A verdict that a result rests on: whether the conditions can hold while the claim fails."""

    verdict: Verdict
    conditions: Sequence[Expr]
    claim: Expr | None = None


Log = list[Query] | None
_PROVED, _UNKNOWN = Decision("proved"), Decision("unknown")


def decide(goal: Goal, assumptions: Assumptions, patient: bool = True, log: Log = None) -> Decision:
    """Without `patient`, no counterexample is sought, and a hard goal is unknown."""
    if goal.claim is nodes.TRUE:
        _note(log, "unsat", (), goal.claim)
        return _PROVED
    limited = assumptions if goal.has_outputs else assumptions.without_outputs
    given, known = _parts(goal.given)
    found, is_final = _PROVED, not (goal.excuse or goal.fallback)
    for claim in conjuncts(goal.claim):
        if claim in known:
            _note(log, "unsat", (claim,), claim)
        elif not _readily_shown(claim, given, limited, patient and not goal.excuse, log):
            is_worth_it = patient and (is_final or goal.explain)
            decision = _decide_hard(claim, given, limited, log) if is_worth_it else _UNKNOWN
            if decision is not _PROVED and is_final:
                verdict: Verdict = "unknown" if decision is _UNKNOWN else "sat"
                _note(log, verdict, (*given, *limited.limits), claim)
            if decision.status == "refuted":
                return decision
            found = found if decision is _PROVED else decision
    return found


def satisfy(conditions: Sequence[Expr], log: Log = None) -> Verdict:
    """Says whether the conditions can all hold. Unrelated ones are solved apart, for reuse."""
    found = set(map(_satisfy, _unrelated(tuple(conditions))))
    verdict: Verdict = "unsat" if "unsat" in found else "unknown" if "unknown" in found else "sat"
    _note(log, verdict, conditions)
    return verdict


def find_model(conditions: Sequence[Expr], names: Iterable[str] = ()) -> Model | None:
    """Returns small values that meet all the conditions, checked with plain integers."""
    defined = [
        nodes.Any(negate(reached), nodes.Unequal(division.args[1], 0))
        for condition in conditions
        for division, reached in nodes.divisions(condition)
    ]
    wanted = [*conditions, *defined]
    used = sorted(_names(wanted).union(names))
    model = next(filter(None, _attempts(wanted, used)), None) if used else {}
    if model is None or not all(holds(condition, model) for condition in wanted):
        return None
    return _minimised(wanted, model)


@lru_cache(maxsize=1 << 8)
def _unrelated(conditions: Known) -> list[Known]:
    """Returns the conditions in groups, of which no two share a symbol."""
    groups: list[tuple[frozenset[str], list[int]]] = []
    for position, names in enumerate(map(names_in, conditions)):
        members = [position]
        for group in [x for x in groups if not names.isdisjoint(x[0])]:
            groups.remove(group)
            names, members = names | group[0], group[1] + members
        groups.append((names, members))
    return [tuple(map(conditions.__getitem__, sorted(members))) for _, members in groups]


@memoised
def _satisfy(group: Known) -> Verdict:
    is_met = solve(group, QUICK_BUDGET).verdict == "sat"
    is_met = is_met or solve([*group, *_box(_names(group), 4)]).verdict == "sat"
    return "sat" if is_met else solve(group).verdict


def _note(
    log: Log, verdict: Verdict, conditions: Sequence[Expr], claim: Expr | None = None
) -> None:
    if log is not None:
        log.append(Query(verdict, conditions, claim))


@lru_cache(maxsize=1 << 10)
def _parts(given: Known) -> tuple[Known, frozenset[Expr]]:
    parts = tuple(dict.fromkeys(chain.from_iterable(map(conjuncts, given))))
    return parts, frozenset(parts)


def _near_tiers(claim: Expr, given: Known, limited: Assumptions) -> Iterator[Known]:
    """These seldom reach past one axis, so their queries recur, and are worth more effort."""
    if names := names_in(claim):
        yield (own := about(names, given) + about(names, limited.single_limits))
        yield own + about(names, limited.product_limits(names))
        yield (near := tuple(connected(given, names)))
        names |= _names(near)
        yield about(names, (*near, *limited.single_limits, *limited.product_limits(names)))


@lru_cache(maxsize=1 << 12)
def _shown_without_limits(claim: Expr, given: Known) -> Known | None:
    """Returns the hypotheses that Z3 needed. Limits differ by dtype, and few claims need them."""
    if not (names := names_in(claim)) or _has_large_number(claim):
        return None
    if _follows(claim, own := about(names, given), QUICK_BUDGET):
        return own
    near = tuple(connected(given, names))
    return near if _follows(claim, near, QUICK_BUDGET) else None


@memoised
def _has_large_number(expression: Expr) -> bool:
    if expression.is_Integer:
        return bool(abs(expression.p) >> 31)
    return any(map(_has_large_number, expression.args))


def _tiers(claim: Expr, given: Known, limited: Assumptions) -> Iterator[Known]:
    yield from _near_tiers(claim, given, limited)
    if names := names_in(claim):
        yield tuple(connected((*given, *limited.single_limits), names))
        yield tuple(
            connected((*given, *limited.single_limits, *limited.product_limits(names)), names)
        )


def _readily_shown(
    claim: Expr, given: Known, limited: Assumptions, patient: bool, log: Log
) -> bool:
    if (hypotheses := _shown_without_limits(claim, given)) is not None:
        _note(log, "unsat", hypotheses, claim)
        return True
    for budget in (QUICK_BUDGET, BUDGET // 10) if patient else (QUICK_BUDGET,):
        if _shown(claim, _near_tiers(claim, given, limited), budget, log):
            return True
    return _shown(claim, _tiers(claim, given, limited), QUICK_BUDGET, log)


@memoised
def _follows(claim: Expr, hypotheses: Known, budget: int) -> bool:
    return solve([negate(claim), *hypotheses], budget).verdict == "unsat"


def _shown(claim: Expr, tiers: Iterable[Known], budget: int, log: Log) -> bool:
    for hypotheses in tiers:
        if _follows(claim, hypotheses, budget):
            _note(log, "unsat", hypotheses, claim)
            return True
    return False


def _decide_hard(claim: Expr, given: Known, limited: Assumptions, log: Log) -> Decision:
    whole = (*given, *limited.limits)
    names = [argument.name for argument in limited.symbols]
    if _shown(claim, [given], QUICK_BUDGET, log):
        return _PROVED
    open_tiers = [
        tier
        for tier in dict.fromkeys(_tiers(claim, given, limited))
        if solve([negate(claim), *tier], QUICK_BUDGET).verdict == "unknown"
    ]
    if _shown(claim, open_tiers, BUDGET // 10, log):
        return _PROVED
    is_broken = _sample([negate(claim), *whole], sorted(_names([claim, *whole])))
    if not is_broken and _shown(claim, (*open_tiers, whole), BUDGET, log):
        return _PROVED
    model = find_model([negate(claim), *whole], names)
    return _UNKNOWN if model is None else Decision("refuted", model)


def _attempts(conditions: list[Expr], names: list[str]) -> Iterator[Model | None]:
    yield _sample(conditions, names)
    for box in (_box(names, 3), _box(names, 40), []):
        answer = solve([*conditions, *box])
        yield dict.fromkeys(names, 0) | answer.model if answer.verdict == "sat" else None


def _sample(conditions: Sequence[Expr], names: list[str]) -> Model | None:
    """Plain Python finds most faults sooner than Z3 does on nonlinear terms."""
    random = Random(0)
    for _ in range(300):
        values = random.choices((0, 1, 2, 3, 4, -1, -2), (4, 5, 5, 3, 1, 1, 1), k=len(names))
        model = dict(zip(names, values, strict=True))
        if all(holds(condition, model) for condition in conditions):
            return model
    return None


def _minimised(conditions: list[Expr], model: Model) -> Model:
    """Bisect the sum of the magnitudes with Z3, and then lower each value alone."""
    magnitudes = (nodes.Max(value, scale(value, -1)) for value in map(nodes.symbol, model))
    total, low = add(*magnitudes), 0
    while low < (high := sum(map(abs, model.values()))):
        middle = (low + high - 1) // 2
        answer = solve([*conditions, AtMost(total, middle)], QUICK_BUDGET)
        if answer.verdict == "sat" and all(
            holds(condition, answer.model) for condition in conditions
        ):
            model = answer.model
        else:
            low = middle + 1
    for name in model:
        for value in (0, 1, -1, 2, 3, abs(model[name])):
            smaller = model | {name: value}
            if abs(value) <= abs(model[name]) and all(holds(x, smaller) for x in conditions):
                model = smaller
                break
    return model


def _names(conditions: Iterable[Expr]) -> frozenset[str]:
    return frozenset().union(*map(names_in, conditions))


def _box(names: Iterable[str], reach: int) -> list[Expr]:
    symbols = map(nodes.symbol, sorted(names))
    return [x for value in symbols for x in (AtMost(-reach, value), AtMost(value, reach))]
