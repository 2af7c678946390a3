"""Asking a reference, a kernel or a law about one example. All of this runs in the sandbox."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...ops import Data, Operator
from ...ops.declaration.operator import Law, as_outputs, invoke
from ...ops.execution import Engine
from ...shapes import ShapeError
from ..fuzzing.data import Example
from ..isolation.memory import Memory, Placement
from ..judging.comparison import compare_input
from ..judging.faults import Fault, Unsupported
from ..judging.outcomes import Outcome
from ..sources.blame import blame
from .subjects import Run, Subject, Type

_MOST_ELEMENTS = 1 << 26


def ask_reference(operator: Operator, example: Example) -> Outcome:
    """A reference passes over a call by raising NotImplementedError."""
    reference, attrs = operator.statements.reference, example.call.plain_attrs
    assert reference is not None
    return _outcome(lambda: invoke(reference, example.arguments, attrs), NotImplementedError)


def ask_law(law: Law, example: Example) -> Outcome:
    with Engine(checked=True).active():
        return _outcome(lambda: invoke(law.statement, example.arguments, example.call.plain_attrs))


def ask_kernel(
    operator: Operator,
    subject: Subject,
    example: Example,
    expected: Sequence[Type],
    placement: Placement,
) -> Outcome:
    memory = Memory(placement, subject.alignment)
    names = [slot.name for slot in example.call.slots(operator.signature)]
    inputs = list(map(memory.copy, names, example.arrays))
    run = Run(operator, example.call, inputs, expected, memory, example.optimised, example.schedule)
    outcome = _outcome(lambda: subject.execute(run))
    try:
        memory.check_margins()
        for each in zip(names, inputs, example.arrays, strict=True):
            compare_input(*each)
    except Fault as fault:
        return replace(outcome, fault=fault)
    return outcome if outcome.outputs is None else replace(outcome, guards=subject.guards(run))


def _outcome(statement: Callable[[], Any], passing: type[Exception] = Unsupported) -> Outcome:
    try:
        result = statement()
    except (passing, MemoryError):
        return Outcome()
    except Fault as fault:
        return Outcome(fault=fault)
    except ShapeError as error:
        return Outcome(refusal=str(error), requirement=error.requirement)
    except Exception as error:
        return Outcome(refusal=blame(error))
    try:
        outputs = list(map(_as_array, as_outputs(result)))
    except Exception as error:
        return Outcome(fault=Fault("wrong dtype", f"the result is no array: {blame(error)}"))
    return Outcome(
        outputs=outputs if all(each.size <= _MOST_ELEMENTS for each in outputs) else None
    )


def _as_array(value: Any) -> Data:
    array = np.asarray(value)
    if array.dtype.hasobject:
        raise TypeError(f"got {type(value).__name__}")
    return array.astype(array.dtype.newbyteorder("="))  # a copy: the next run reuses the memory
