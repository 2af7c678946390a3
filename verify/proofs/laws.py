"""The goals of a law: what it states, and what the operators that it applies require."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...codegen import Value
from ...ops.calls import Call
from ...ops.declaration.operator import Law, invoke
from ...shapes import Condition, DType, Requirement, ShapeError
from ...shapes.errors import SymbolicBranch
from ...shapes.rules.axes import reveal
from ...shapes.rules.recording import Recording
from ...shapes.symbolic.evaluate import holds
from ...shapes.symbolic.nodes import FALSE, Expr, conjuncts, names_in, number
from .cases import ProofCase
from .errors import blaming, first_failing
from .goals import Goal, Model, Violation


def law_goals(law: Law, case: ProofCase) -> Iterator[Goal]:
    waiting: list[tuple[bool, ...]] = [()]
    while waiting:
        answers = waiting.pop()
        with blaming("the law", lambda: first_failing(partial(_on, law), [case.valid_call()])):
            recording, claims = _state(law, case, answers)
        case.trace.recording.dtypes_read.update(_may_be_refused(case, recording))
        # Each `decide` past the given answers was answered yes, so its no is still to come.
        taken = (*answers, *[True] * (len(recording.decisions) - len(answers)))
        waiting += [(*taken[:position], False) for position in range(len(answers), len(taken))]
        given = (*case.facts, *recording.decisions, *(x.if_possible for x in recording.unknowns))
        for requirement in recording.requirements:
            yield Goal(requirement.condition, given, partial(_refused, requirement))
            given = (*given, requirement.condition)
        given = (*given, *(x for unknown in recording.unknowns for x in unknown.conditions))
        yield from (Goal(claim, given, partial(_broken, case, claim)) for claim in claims)


def _state(law: Law, case: ProofCase, answers: tuple[bool, ...]) -> tuple[Recording, list[Expr]]:
    trace, remaining = case.trace, iter(answers)
    recording = Recording(set(trace.recording.taken), lambda _: next(remaining, True))
    recording.dtypes_read, recording.premises = trace.recording.dtypes_read, case.facts
    try:
        with recording.active():
            claims = _claims(law, [trace.result, *trace.arguments], trace.attrs)
    except ShapeError as error:
        recording.requirements.append(Requirement(FALSE, str(error)))
        claims = []
    if recording.escapes:
        raise recording.escapes[0]
    for term, low, high in recording.float_ranges:
        known = (ends for other, *ends in trace.recording.float_ranges if other == term)
        if not any(low <= least and most <= high for least, most in known):
            raise SymbolicBranch(f"`{Value(term)}` is not known to lie in [{low}, {high}]")
    return recording, claims


def _on(law: Law, call: Call) -> list[Expr]:
    result, attrs = law.subject.apply(tensors := call.tensors(), call.attrs)
    return _claims(law, [result, *tensors], attrs)


def _claims(law: Law, arguments: Sequence[Any], attrs: Mapping[str, Any]) -> list[Expr]:
    return list(_conditions(invoke(law.statement, arguments, attrs)))


def _may_be_refused(case: ProofCase, recording: Recording) -> Iterator[DType]:
    """Yields the dtypes that an operator in the law took, but might refuse others in place of."""
    slots = enumerate(zip(case.trace.slots, case.trace.structure.dtypes, strict=True))
    free = [
        (dtype, slot.spec.dtypes) for position, (slot, dtype) in slots if slot.leader == position
    ]
    for dtype, allowed in recording.dtypes_accepted:
        options = [set(others) for present, others in free if present == dtype]
        if any(others.difference(allowed) for others in options) if allowed else len(options) > 1:
            yield dtype


def _conditions(stated: Any) -> Iterator[Expr]:
    if isinstance(stated, Condition | bool | np.bool_):
        yield Condition(stated).expression
    elif stated is None:
        raise TypeError("a law must return a condition, or several")
    else:
        for part in _with_returned(stated) if isinstance(stated, Generator) else reveal(stated):
            yield from _conditions(part)


def _with_returned(generator: Generator[Any, None, Any]) -> Iterator[Any]:
    """A law that yields may also end in `return condition`, which a loop over it would drop."""
    if (last := (yield from generator)) is not None:
        yield last


def _refused(requirement: Requirement, model: Model) -> Violation:
    numbers = {name: number(value) for name, value in model.items()}
    message = requirement.substitute(numbers).message
    return Violation(f"the law applies an operator that refuses: {message}")


def _broken(case: ProofCase, claim: Expr, model: Model) -> Violation:
    part = next(part for part in conjuncts(claim) if not holds(part, model))
    free = sorted(names_in(part) - {argument.name for argument in case.symbols})
    at = "".join(f", at {name} = {model[name]}" for name in free)
    shown = f": {part} is false" if part.args and len(str(part)) <= 200 else ""
    return Violation(f"the law does not hold{shown}{at}")
