"""A failure of an operator that has no rule as a counterexample, and back."""

from ...ops.calls import Call
from ...reports.layouts import LAYOUTS
from ...reports.records import Counterexample
from ...shapes import DType, ShapeError
from ..fuzzing.data import Example
from ..judging.outcomes import Verdict
from ..results.counterexamples import listed_values, record_of
from ..results.stored import arrays_of
from .kernel import SchemaKernel
from .trial import TorchTrial


def counterexample_of(trial: TorchTrial, example: Example, verdict: Verdict) -> Counterexample:
    verdict, example = trial.explained(example, verdict), trial.as_judged(example, verdict)
    assert verdict.fault is not None
    kernel, fault = trial.kernel, verdict.fault
    script = kernel.script(list(kernel.arguments_of(example.call).operands), example, verdict)
    given = {"values": listed_values(example), "layouts": list(example.layouts)}
    said = {"kind": fault.kind, "problem": fault.problem, "marked": fault.marked}
    found = record_of(
        kernel.operator.name, example.call, verdict, reproducer=script, **given, **said
    )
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
