"""The modes of an operator: its options, the members of its unions, and its optional inputs."""

from collections import defaultdict

from ...ops import Operator
from ...ops.calls import Structure
from ...ops.declaration.signature import Signature
from ...ops.tracing import all_traces, other_dtypes
from ...shapes.rules.axes import RankNeeded
from ...shapes.symbolic.evaluate import holds
from ...shapes.symbolic.nodes import Expr
from ...shapes.symbolic.solver import QUICK_BUDGET, solve


def modes_of(signature: Signature, structure: Structure) -> set[str]:
    given = {slot.name for slot in structure.slots(signature)}
    optional = (tensor.name for tensor in signature.inputs if tensor.arity == "optional")
    found = {f"{name}={'<a tensor>' if name in given else None}" for name in optional}
    labels = ((name, signature.attributes[name].kind.mode(x)) for name, x in structure.attributes)
    return found | {f"{name}={label}" for name, label in labels if label}


def may_be_valid(operator: Operator, structure: Structure, hidden: bool = False) -> bool:
    """Returns False only if the rule refuses every call of this structure, at any dtypes."""
    waiting = [structure]
    try:
        for variant in waiting:
            for trace in all_traces(operator, variant, hidden):
                # Sizes that contradict each other are a mistake, not a mode left out on purpose.
                stated = [] if hidden else [*trace.premises, *trace.requirements]
                if trace.refusal is None and _may_hold(stated):
                    return True
                if trace.recording.escapes:
                    return True
                others = other_dtypes(trace, lambda slot: slot.spec.dtypes)
                waiting += [other for other in others if other not in waiting]
    except (Exception, RankNeeded):  # the check that meets the error reports it
        return True
    return False


def _may_hold(conditions: list[Expr]) -> bool:
    """Ones meet most requirements, and Z3 can take a minute over the product of a long list."""
    ones: dict[str, int] = defaultdict(lambda: 1)
    is_met = all(holds(condition, ones) for condition in conditions)
    return is_met or solve(conditions, QUICK_BUDGET).verdict != "unsat"
