"""Turning a failure into a record that a person can read, and run again."""

import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from ...ops import Data, Operator
from ...ops.calls import Call
from ...reports.layouts import DENSE
from ...reports.records import Counterexample, Marked
from ...shapes import ANY
from ..fuzzing.data import LONGEST_LISTED, PERIOD, SHORT_PERIOD, Example, repeated
from ..implementations.subjects import Subject
from ..judging.outcomes import Verdict
from ..sources.modules import origin

ADAPTER = "adapter"


def from_trial(
    operator: Operator,
    example: Example,
    verdict: Verdict,
    function: str | None = None,
    kernels: Sequence[Subject] = (),
) -> Counterexample:
    """With `function`, the name of an outside kernel, the reproducer calls just that.

    An `ADAPTER` cannot be called without the operator, so it is replayed. The one of the
    `kernels` that is at fault may write a reproducer of its own.
    """
    assert verdict.fault is not None
    call, fault = example.call, verdict.fault
    slots = call.slots(operator.signature) if verdict.strided else ()
    layouts = [verdict.strided.get(slot.name, DENSE) for slot in slots]
    sources = [text or "None" for text in call.arguments(_input_sources(example, layouts))]
    line = _replaying(operator, [ADAPTER] * (function == ADAPTER) + sources, call)
    if function not in (None, ADAPTER):
        line = f"{function}({_arguments(sources, call)})"
    # NumPy knows the names of the newer dtypes only once they are imported.
    imports = "import numpy as np; " + "import ml_dtypes; " * (not set(call.dtypes) <= set(ANY))
    imports += "from shapeproof import verify; " * bool(layouts and function not in (None, ADAPTER))
    blamed = (x for x in kernels if verdict.kernel and verdict.kernel.name == x.role)
    own = next((kernel.reproducer(operator, example, verdict) for kernel in blamed), "")
    details = {
        "values": listed_values(example),
        "marked": fault.marked,
        "reproducer": own or imports + line,
    }
    details["layouts"] = layouts
    is_scheduled = example.optimised or example.schedule
    under = f"under the {example.schedule or 'default'} schedule, " if is_scheduled else ""
    problem = under + fault.problem
    return record_of(operator.name, call, verdict, kind=fault.kind, problem=problem, **details)


def from_proof(
    operator: Operator,
    call: Call,
    check: str,
    problem: str,
    marked: Marked | None,
    verdict: Verdict,
) -> Counterexample:
    types = (f"{dtype}{[*shape]}" for dtype, shape in zip(call.dtypes, call.shapes, strict=True))
    line = _replaying(operator, list(map(repr, call.arguments(types))), call)
    return record_of(
        operator.name, call, verdict, kind=check, problem=problem, marked=marked, reproducer=line
    )


def listed_values(example: Example) -> list[list[Any]]:
    return [pattern_of(array).tolist() for array in example.arrays]


def array_source(array: Data | None) -> str:
    """Returns a Python expression for an argument, given `np`."""
    if array is None:
        return "None"
    shape, dtype = list(array.shape), array.dtype.name
    if array.size == 0:
        return f"np.zeros({shape}, {dtype!r})"
    if (pattern := pattern_of(array)).size < array.size:
        return f"np.resize({array_source(pattern)}, {shape})"
    return f"np.array({source(array.tolist())}, {dtype!r})"


def source(value: Any) -> str:
    """Returns a Python expression for an attribute or an element."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(source, value))}]"
    is_literal = not isinstance(value, float) or math.isfinite(value)
    return repr(value) if is_literal else f"float('{value}')"


def _input_sources(example: Example, layouts: Sequence[str]) -> Iterator[str]:
    for array, shape, layout in zip_longest(example.arrays, example.call.shapes, layouts):
        text = array_source(array)
        text = f"np.broadcast_to({text}, {list(shape)})" if example.is_aliased else text
        yield text if layout in (None, DENSE) else f"verify.laid_out({text}, {layout!r})"


def record_of(name: str, call: Call, verdict: Verdict, **details: Any) -> Counterexample:
    return Counterexample(
        name,
        [list(shape) for shape in call.shapes],
        [dtype.name for dtype in call.dtypes],
        call.plain_attrs,
        absent=list(call.absent),
        rule=verdict.rule,
        kernel=None if verdict.kernel is None else str(verdict.kernel),
        reference=None if verdict.reference is None else str(verdict.reference),
        **details,
    )


def pattern_of(array: Data) -> Data:
    """Returns the elements, or those that a large array repeats."""
    flat = array.ravel()
    for period in (SHORT_PERIOD, PERIOD) if flat.size > LONGEST_LISTED else ():
        if flat.tobytes() == repeated(flat[:period], flat.shape).tobytes():
            return flat[:period]
    return flat


def _replaying(operator: Operator, inputs: Sequence[str], call: Call) -> str:
    module = origin(operator)
    name = operator.name if module is None else f"{module}::{operator.name}"
    return (
        f"from shapeproof import verify; verify.replay({_arguments([repr(name), *inputs], call)})"
    )


def _arguments(positional: Sequence[str], call: Call) -> str:
    return ", ".join([*positional, *(f"{name}={source(x)}" for name, x in call.attributes)])
