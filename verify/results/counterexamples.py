"""Turning a failure into a record that a person can read, and run again."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from ...ops import Operator
from ...ops.calls import Call
from ...reports.layouts import DENSE
from ...reports.records import Counterexample, Marked
from ...shapes import ANY
from ..fuzzing.data import Example
from ..implementations.subjects import Subject
from ..judging.outcomes import Verdict
from ..sources.modules import origin
from .literals import array_source, pattern_of, source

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
    details: dict[str, Any] = {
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
    function: str | None = None,
) -> Counterexample:
    types = (f"{dtype}{[*shape]}" for dtype, shape in zip(call.dtypes, call.shapes, strict=True))
    sources = [ADAPTER] * (function == ADAPTER) + list(map(repr, call.arguments(types)))
    line = _replaying(operator, sources, call)
    return record_of(
        operator.name, call, verdict, kind=check, problem=problem, marked=marked, reproducer=line
    )


def listed_values(example: Example) -> list[list[Any]]:
    return [pattern_of(array).tolist() for array in example.arrays]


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


def _replaying(operator: Operator, inputs: Sequence[str], call: Call) -> str:
    module = origin(operator)
    name = operator.name if module is None else f"{module}::{operator.name}"
    return (
        f"from shapeproof import verify; verify.replay({_arguments([repr(name), *inputs], call)})"
    )


def _arguments(positional: Sequence[str], call: Call) -> str:
    return ", ".join([*positional, *(f"{name}={source(x)}" for name, x in call.attributes)])
