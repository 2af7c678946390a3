"""The table of handlers, and the one that serves every other operator with a rule."""

from collections.abc import Callable, Sequence

from ....declaration.operator import Operator
from ...rules.declaring import RULES
from ..application import apply
from ..node import GraphNode
from ..propagation import with_elements
from ..ranges import require_indices_fit, require_positions_fit, with_ranges
from ..values import Gap, TensorInfo, ValueInfo

Handler = Callable[[GraphNode], Sequence[ValueInfo]]


def by_rule(node: GraphNode, gap: Gap | None = None) -> list[TensorInfo]:
    if node.attrs.get("auto_pad") == "":  # some exporters write this, and runtimes take it
        node.attrs["auto_pad"] = "NOTSET"
    applied = apply(node, RULES[node.op_type], gap)
    require_indices_fit(node, applied)
    require_positions_fit(node, RULES[node.op_type], applied)
    first, *others = with_elements(node, applied)
    return [with_ranges(node, applied, first), *others]


def by_users_rule(node: GraphNode, operator: Operator) -> list[TensorInfo]:
    applied = apply(node, operator)
    require_positions_fit(node, operator, applied)
    return applied.outputs


HANDLERS: dict[str, Handler] = dict.fromkeys(RULES, by_rule)


def handles(*op_types: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(op_types, handler))
        return handler

    return register
