"""The proofs are about the rule on symbols, so that must be the rule on numbers too."""

from collections.abc import Iterator
from contextlib import suppress

from ...codegen import ir
from ...ops import Inference, Operator
from ...ops.calls import Call
from ...ops.inference import apply_rule
from ...ops.tracing import trace_for
from ...shapes import ShapeError
from ...shapes.symbolic.evaluate import holds
from .faults import Fault, FaultKind
from .judge import as_outcome, judge
from .outcomes import Outcome


def judge_trace(operator: Operator, call: Call, plain: Inference | None) -> Iterator[Fault]:
    """`plain` is what the rule said on numbers, or None if it refused."""
    structure, numbers = call.split(operator.signature)
    traced, concrete = (Outcome(f"the rule on {x}", refusal="") for x in ("symbols", "numbers"))
    try:
        trace = trace_for(operator, structure, numbers)
        conditions = (requirement.condition for requirement in trace.recording.requirements)
        if trace.refusal is None and all(holds(condition, numbers) for condition in conditions):
            traced = as_outcome(trace.outputs, numbers, traced.name)
    except (Exception, SystemExit):
        return  # a rule that cannot be traced, or divides by 0, is not well-formed
    reals = {x: ir.Named(x, ir.REAL) for x, number in numbers.items() if isinstance(number, float)}
    if plain is None and reals:  # a trace does not hold the ranges of floats, which size nothing
        with suppress(ShapeError):
            plain = apply_rule(
                operator, call.tensors(), operator.signature.map_numbers(call.attrs, reals.get)
            )
    if plain is not None:
        concrete = as_outcome(plain.outputs, {}, concrete.name)
    for fault in judge(traced, against=concrete):
        yield fault.retold(fault.problem, FaultKind.INCONSISTENT_RULE)
