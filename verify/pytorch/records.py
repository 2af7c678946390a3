"""A failure of an operator that has no rule as a counterexample, and back."""

from dataclasses import replace

from ...ops.calls import Call
from ...reports.layouts import DENSE, LAYOUTS
from ...reports.records import Counterexample
from ...shapes import DType, ShapeError
from ..fuzzing.data import Example
from ..judging.outcomes import Verdict
from ..results.counterexamples import listed_values, record_of
from ..results.stored import arrays_of
from .kernel import SchemaKernel
from .reproducers import reproducer


def counterexample_of(kernel: SchemaKernel, example: Example, verdict: Verdict) -> Counterexample:
    assert verdict.fault is not None
    names, fault = list(kernel.arguments_of(example.call).operands), verdict.fault
    layouts = [verdict.strided.get(name, DENSE) for name in names] * bool(verdict.strided)
    if any(x.type and x.type.strides for x in kernel.operator.parameters):
        layouts = list(example.layouts)
    script = reproducer(kernel, names, replace(example, layouts=tuple(layouts)), verdict)
    details = {"values": listed_values(example), "marked": fault.marked, "layouts": layouts}
    said = {"kind": fault.kind, "problem": fault.problem, "reproducer": script}
    found = record_of(kernel.operator.name, example.call, verdict, **said, **details)
    return kernel.completed(found, verdict)


def example_of(kernel: SchemaKernel, stored: Counterexample) -> Example:
    shapes = tuple(tuple(shape) for shape in stored.shapes)
    attrs = tuple(
        (name, tuple(x) if isinstance(x, list) else x) for name, x in stored.attrs.items()
    )
    if len(shapes) != len(stored.dtypes) or any(size < 0 for shape in shapes for size in shape):
        raise ShapeError("each input needs a dtype, and sizes that are >= 0")
    if unknown := set(stored.layouts).difference(LAYOUTS):
        raise ShapeError(f"unknown layout {min(unknown)!r}; there are {', '.join(LAYOUTS)}")
    call = Call(shapes, tuple(map(DType, stored.dtypes)), attrs, tuple(stored.absent))
    try:
        fits = kernel.arguments_of(call).call == call
    except (LookupError, StopIteration, TypeError):
        fits = False
    if not fits or len(stored.layouts) not in (0, len(shapes)):
        raise ShapeError(f"the call does not fit the arguments that {kernel.operator.name} has now")
    return Example(call, arrays_of(call, stored.values or []), layouts=tuple(stored.layouts))
