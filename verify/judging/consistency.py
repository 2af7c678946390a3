"""The proofs are about the rule on symbols, so that must be the rule on numbers too."""

from ...ops import Inference, Operator
from ...ops.calls import Call
from ...ops.tracing import trace_for
from ...shapes.symbolic.evaluate import evaluate, holds
from ...shapes.symbolic.nodes import names_in
from .faults import Fault


def compare_with_symbols(operator: Operator, call: Call, plain: Inference | None) -> None:
    """`plain` is what the rule said on numbers, or None if it refused."""
    structure, numbers = call.split(operator.signature)
    try:
        trace = trace_for(operator, structure, numbers)
    except Exception:
        return  # nothing is proved of such a rule
    conditions = (each.condition for each in trace.recording.requirements)
    is_valid = trace.refusal is None and all(holds(each, numbers) for each in conditions)
    if is_valid != (plain is not None):
        said = "accepts" if is_valid else "refuses"
        raise Fault(
            "inconsistent rule", f"the rule {said} this call on symbols, but not on numbers"
        )
    for symbolic, output in zip(trace.outputs, plain.outputs if plain else (), strict=False):
        sizes = [
            evaluate(x, numbers) if names_in(x) <= numbers.keys() else None for x in symbolic.shape
        ]
        pairs = zip(sizes, output.shape, strict=False)
        if len(sizes) != output.rank or any(
            x is not None and y.is_Integer and x != y for x, y in pairs
        ):
            problem = f"the rule gives {sizes} on symbols, but {list(output.shape)} on numbers"
            raise Fault("inconsistent rule", problem)
