"""What passes from a node's subgraphs to the graph around it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from .....shapes import Condition, Requirement, ShapeError
from .....shapes.symbolic import nodes
from .....shapes.symbolic.nodes import Expr, negate
from ..node import GraphNode
from ..state import State
from ..values import Dim, Gap, OptionalInfo, SequenceInfo, TensorInfo, ValueInfo

Values = Sequence[ValueInfo]


class Boundary:
    """The edge of a node's subgraphs. A symbol that is made inside means nothing outside."""

    def __init__(self, node: GraphNode) -> None:
        self.node, self._mark = node, node.state.symbols.mark

    def is_local(self, *scalars: Any) -> bool:
        """None counts too, since it stands for a size that varies."""
        symbols = self.node.state.symbols
        return any(x is None for x in scalars) or symbols.has_fresh(scalars, since=self._mark)

    def shape(self, shape: Iterable[Dim]) -> tuple[Dim | None, ...]:
        return tuple(None if self.is_local(size) else size for size in shape)

    def exported(self, value: ValueInfo, gap: Gap | None = None) -> ValueInfo:
        """Returns the value with a sequence's items as they are seen from outside."""
        if isinstance(value, OptionalInfo):
            return value._replace(inner=self.exported(value.inner, gap))
        if not isinstance(value, SequenceInfo) or value.item is None or value.item.shape is None:
            return value
        return value._replace(item=value.item._replace(shape=self.shape(value.item.shape)), gap=gap)

    def require_under(self, condition: Expr, requirements: Iterable[Requirement]) -> None:
        """States outside what a subgraph requires, which only runs under the condition."""
        for stated in requirements:
            if self.is_local(stated.condition):
                self.node.state.unstated.append(_only_if(condition, stated))
            else:
                # A model that asks whether an input is empty means to handle that.
                exactly = self.node.op_type == "If"
                self.node.state.require(_only_if(condition, stated), stated.origin, exactly)

    def leave(self, inner: State, condition: Expr, unstated: Iterable[Requirement] = ()) -> None:
        """Notes outside what a subgraph left unchecked or unstated."""
        state = self.node.state
        state.unchecked.update(inner.unchecked)
        state.unstated += (_only_if(condition, x) for x in (*inner.unstated, *unstated))


def _only_if(condition: Expr, stated: Requirement) -> Requirement:
    return replace(stated, condition=nodes.Any(negate(condition), stated.condition))


def truth_of(node: GraphNode, position: int) -> Expr:
    """Returns the truth of an input. One that is not known is a test of an opaque element."""
    if (known := node.scalar(position)) is None:
        return nodes.Unequal(node.state.symbols.opaque_element(node.gap()), 0)
    return node.state.ledger.facts.simplify(Condition(known).expression)


def inputs_from(node: GraphNode, start: int) -> list[ValueInfo]:
    if None in node.inputs[start:]:
        raise ShapeError("no state or scanned input may be absent")
    return list(filter(None, node.inputs[start:]))


def without_subgraph(
    node: GraphNode, runs: Expr, error: ShapeError, otherwise: Callable[[State], Values]
) -> Values:
    """Returns the outputs of a node whose subgraph was refused, and runs under a condition.

    A condition on sizes is required not to hold. One on values could show in no requirement, so
    the outputs are not known: the refusal may be our own mistake.
    """
    if not node.state.symbols.has_fresh([runs]):
        node.require(Condition(negate(runs)), "a subgraph would fail: {error}", error=str(error))
        return otherwise(node.state)
    gap = Gap("refused", f"{node.label}: {error}")
    node.state.unchecked[gap] = None
    values = otherwise(node.state.given(negate(runs)))
    return [
        TensorInfo(x.dtype if isinstance(x, TensorInfo) else None, None, gap=gap) for x in values
    ]
