"""From the many calls on which an overload disagrees to a few faults, each with a small call.

As for a row, a fault is known by its route, its symptom and the traits that a call needs to show
it. A refusal's own words name its cause, so that one has no traits.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ...judging.faults import FaultKind
from ...pytorch.cases import Case
from ...pytorch.shrinking import shrunk
from .calls import FilledCall
from .examining import FAKE, META, SYMBOLIC, Answer, Disagreement, Trial
from .kinds import META_STRIDES, UNCHECKED

_STEPS: dict[str, int] = {FaultKind.DISAGREES: 50, META_STRIDES: 10, UNCHECKED: 6}


@dataclass(frozen=True)
class Failure:
    trial: Trial
    call: FilledCall
    found: Disagreement

    @property
    def traits(self) -> frozenset[str]:
        return _traits(self.call) if self.found.fact else frozenset()

    @property
    def name(self) -> tuple[str, ...]:
        found = self.found
        return (
            found.route,
            found.symptom,
            *sorted(self.traits),
            *["unchecked"] * (found.kind == UNCHECKED),
        )


def distinct(failures: Sequence[Failure], examine: Callable[[Trial], Answer]) -> Iterator[Failure]:
    """A baseline's calls come first and stay as they are, so that their ids do."""
    kept: list[Failure] = []
    for failure in sorted(failures, key=_order):
        if failure.trial.stored:
            kept.append(failure)
        elif not any(_covers(other, failure) for other in kept):
            kept.append(_minimised(failure, examine))
    for failure in {x.name: x for x in reversed(kept)}.values():
        plainer = (x for x in kept if x.traits < failure.traits and _covers(x, failure))
        if failure.trial.stored or not any(plainer):
            yield failure


def _order(failure: Failure) -> tuple[int, ...]:
    call, found = failure.call, failure.found
    sizes = len(_traits(call)), call.arguments.extent
    rank = found.kind == UNCHECKED, found.kind == META_STRIDES
    return not failure.trial.stored, *rank, found.route != META, *sizes


def _covers(one: Failure, other: Failure) -> bool:
    is_as_grave = other.found.kind in (one.found.kind, UNCHECKED, META_STRIDES)
    is_as_grave &= one.found.kind != UNCHECKED or other.found.kind == UNCHECKED
    is_alike = one.found.symptom == other.found.symptom
    return (
        is_alike and is_as_grave and (one.traits <= other.traits or other.found.kind == UNCHECKED)
    )


def _traits(call: FilledCall) -> frozenset[str]:
    leaves = [leaf for leaf in call.arguments.leaves if leaf.name in call.arguments.operands]
    # Indices and masks have dtypes of their own, and an `out=` may be empty.
    data = [
        x.value for x in leaves if not any(y in x.name for y in ("ind", "mask", "cond", "target"))
    ]
    given = [x.value for x in leaves if not (x.parameter.is_keyword and x.parameter.is_mutated)]
    has = {
        "empty": any(0 in operand.shape for operand in given),
        "scalar": any(not operand.shape for operand in given),
        "strided": any(call.strides),
        "other-dtype": any(operand.dtype != "float32" for operand in data),
    }
    return frozenset(trait for trait, is_so in has.items() if is_so)


def _minimised(failure: Failure, examine: Callable[[Trial], Answer]) -> Failure:
    best, steps = failure, _STEPS.get(failure.found.kind, 0)
    if not steps:  # the smallest of those that were tried will do
        return failure
    route = failure.found.route
    routes = (FAKE, SYMBOLIC) if route == SYMBOLIC else (route,)
    routes = (META, FAKE) if failure.found.kind == META_STRIDES else routes

    def fails(case: Case) -> bool:
        nonlocal best, steps
        if case.arguments.is_empty > best.trial.case.arguments.is_empty:
            return False
        steps -= 5 if route == SYMBOLIC else 1
        answer = examine(
            trial := replace(failure.trial, case=case, routes=routes, is_insistent=True)
        )
        for found in answer.disagreements:
            is_same = replace(found, problem="") == replace(failure.found, problem="")
            if is_same and answer.call and _traits(answer.call) <= _traits(best.call):
                best = Failure(trial, answer.call, found)
                return True
        return False

    for size in (1, 2):
        arguments = best.trial.case.arguments
        if empty := [name for name, now in arguments.sizes.items() if now == 0]:
            fails(
                replace(
                    best.trial.case, arguments=arguments.with_numbers(dict.fromkeys(empty, size))
                )
            )
    arguments = best.trial.case.arguments
    if scalars := [name for name, operand in arguments.operands.items() if not operand.shape]:
        fails(replace(best.trial.case, arguments=arguments.with_operands(scalars, shape=(1,))))
    if best.trial.case.layouts:
        fails(replace(best.trial.case, layouts=()))
    shrunk(best.trial.case, lambda case: steps > 0 and fails(case), ())
    return best
