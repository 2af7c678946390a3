"""Turning a failure into a record that a person can read, and run again."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ops import Data, Operator
from ...ops.calls import Call
from ...reports.records import Counterexample, Marked
from ..fuzzing.data import LARGE, PERIOD, Example, repeated
from ..judging.outcomes import Verdict
from ..sources.modules import origin

ADAPTER = "adapter"


def from_trial(
    operator: Operator, example: Example, verdict: Verdict, function: str | None = None
) -> Counterexample:
    """With `function`, the name of an outside kernel, the reproducer calls just that.

    An `ADAPTER` cannot be called without the operator, so it is replayed.
    """
    assert verdict.fault is not None
    sources = list(map(array_source, example.arrays))
    line = _replaying(operator, [ADAPTER] * (function == ADAPTER) + sources, example.call)
    if function not in (None, ADAPTER):
        line = f"{function}({_arguments(sources, example.call)})"
    fault, values = verdict.fault, [_pattern(each).tolist() for each in example.arrays]
    details = {
        "values": values,
        "marked": fault.marked,
        "reproducer": f"import numpy as np; {line}",
    }
    is_scheduled = example.optimised or example.schedule
    under = f"under the {example.schedule or 'default'} schedule, " if is_scheduled else ""
    problem = under + fault.problem
    return _record(operator, example.call, verdict, kind=fault.kind, problem=problem, **details)


def from_proof(
    operator: Operator,
    call: Call,
    check: str,
    problem: str,
    marked: Marked | None,
    verdict: Verdict,
) -> Counterexample:
    types = zip(call.dtypes, call.shapes, strict=True)
    line = _replaying(operator, [repr(f"{dtype}{list(shape)}") for dtype, shape in types], call)
    return _record(
        operator, call, verdict, kind=check, problem=problem, marked=marked, reproducer=line
    )


def array_source(array: Data) -> str:
    """A Python expression for an array, given `np`."""
    shape, dtype = list(array.shape), array.dtype.name
    if array.size == 0:
        return f"np.zeros({shape}, {dtype!r})"
    if (pattern := _pattern(array)).size < array.size:
        return f"np.resize({array_source(pattern)}, {shape})"
    return f"np.array({source(array.tolist())}, {dtype!r})"


def source(value: Any) -> str:
    """A Python expression for an attribute or an element."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(source, value))}]"
    is_literal = not isinstance(value, float) or math.isfinite(value)
    return repr(value) if is_literal else f"float('{value}')"


def _record(operator: Operator, call: Call, verdict: Verdict, **details: Any) -> Counterexample:
    return Counterexample(
        operator.name,
        [list(shape) for shape in call.shapes],
        [dtype.name for dtype in call.dtypes],
        call.plain_attrs,
        rule=verdict.rule,
        kernel=None if verdict.kernel is None else str(verdict.kernel),
        reference=None if verdict.reference is None else str(verdict.reference),
        **details,
    )


def _pattern(array: Data) -> Data:
    """The elements, or those that a large array repeats."""
    flat = array.ravel()
    repeats = flat.size > LARGE and np.array_equal(flat, repeated(flat[:PERIOD], flat.shape), True)
    return flat[:PERIOD] if repeats else flat


def _replaying(operator: Operator, inputs: Sequence[str], call: Call) -> str:
    module = origin(operator)
    name = operator.name if module is None else f"{module}::{operator.name}"
    return (
        f"from shapeproof import verify; verify.replay({_arguments([repr(name), *inputs], call)})"
    )


def _arguments(positional: Sequence[str], call: Call) -> str:
    return ", ".join([*positional, *(f"{name}={source(x)}" for name, x in call.attributes)])
