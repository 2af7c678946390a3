"""A failure of an operator that has no rule as a counterexample, and back."""

from contextlib import suppress

from ...reports.records import Counterexample
from ...shapes import ShapeError
from ..fuzzing.data import Example
from ..judging.outcomes import Verdict
from ..results.counterexamples import listed_values, record_of
from ..results.stored import unruled_example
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
    given = stored.shapes, stored.dtypes, stored.attrs, stored.absent
    example = unruled_example(*given, stored.values or [], stored.layouts)
    with suppress(LookupError, StopIteration, TypeError):
        if kernel.arguments_of(example.call).call == example.call:
            return example
    raise ShapeError(f"the call does not fit the arguments that {kernel.operator.name} has now")
