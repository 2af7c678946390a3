"""If and SequenceMap."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from .....shapes import Condition, ShapeError, Size, maximum, minimum, select
from .....shapes.symbolic import nodes
from .....shapes.symbolic.nodes import FALSE, TRUE, Expr, negate
from ..node import GraphNode, Subgraph
from ..values import INDICES, Dim, SequenceInfo, TensorInfo, ValueInfo, join, names_of, scalars_of
from .boundary import Boundary, Values, inputs_from, truth_of, without_subgraph
from .registry import handles
from .sequences import any_item, sequence


@handles("If")
def _if(node: GraphNode) -> Values:
    test, boundary = truth_of(node, 0), Boundary(node)
    branches: list[Subgraph] = [node.attrs["then_branch"], node.attrs["else_branch"]]
    if test is TRUE or test is FALSE:
        return branches[test is FALSE](node.state, [])
    states, results = {taken: node.state.given(taken) for taken in (test, negate(test))}, []
    for (taken, inner), branch, other in zip(states.items(), branches, branches[::-1], strict=True):
        try:
            results.append(branch(inner, []))
        except ShapeError as error:
            return without_subgraph(node, taken, error, partial(other, inputs=[]))
    if len(results[0]) != len(results[1]):
        raise ShapeError("the branches must have as many outputs as each other")
    if is_on_values := node.state.symbols.has_fresh([test]):
        needs = ([x.condition for x in inner.ledger.requirements] for inner in states.values())
        either = nodes.Any(*(nodes.All(*(x for x in y if not boundary.is_local(x))) for y in needs))
        node.require(Condition(either), "one of the branches must be possible")
    for taken, inner in states.items():
        boundary.leave(inner, taken, inner.ledger.requirements if is_on_values else ())
        boundary.require_under(taken, () if is_on_values else inner.ledger.requirements)
    return [_join_branches(boundary, test, pair) for pair in zip(*results, strict=True)]


def _join_branches(boundary: Boundary, test: Expr, pair: Values) -> ValueInfo:
    node, state = boundary.node, boundary.node.state
    if pair[0] == pair[1] and not boundary.is_local(*filter(names_of, scalars_of(pair[0]))):
        return pair[0]
    gap = state.symbols.gap_in([test, *chain(*map(scalars_of, pair))], node.label)
    is_on_sizes = not state.symbols.has_fresh([test])

    def join_sizes(sizes: Sequence[Dim]) -> Dim | None:
        if boundary.is_local(*sizes):
            return None
        if is_on_sizes:
            return node.size(select(Condition(test), *sizes))
        if state.simplify(Size(sizes[0]) - sizes[1]) == 0:
            return sizes[0]
        formula = select(Condition(test), *sizes).expression
        return state.fresh_size(gap, minimum(*sizes).value, maximum(*sizes).value, formula)

    found = join(pair, join_sizes, gap)
    elements = [x.elements for x in pair if isinstance(x, TensorInfo) and x.elements]
    are_known = len(elements) == 2 and not boundary.is_local(*chain(*elements))
    if is_on_sizes and are_known and isinstance(found, TensorInfo) and found.is_small:
        chosen = (select(Condition(test), *both) for both in zip(*elements, strict=True))
        if found.dtype in INDICES:
            return found._replace(elements=tuple(map(state.simplify, chosen)))
    return state.completed(boundary.exported(found), gap)


@handles("SequenceMap")
def _sequence_map(node: GraphNode) -> Values:
    body: Subgraph = node.attrs["body"]
    length = (first := sequence(node)).length
    inputs = [first, *inputs_from(node, 1)]
    sequences = [value for value in inputs if isinstance(value, SequenceInfo)]
    for other in sequences:
        node.require(Size(other.length) == length, "the sequences must have one length")
    if all(value.items for value in sequences):
        columns = [x.items or () if isinstance(x, SequenceInfo) else [x] * length for x in inputs]
        # Each item has shapes of its own, so the body is not annotated with any.
        rows = [body(node.state, row, annotates=False) for row in zip(*columns, strict=True)]
        tensors = ([x for x in out if isinstance(x, TensorInfo)] for out in zip(*rows, strict=True))
        return [SequenceInfo.of(items[0].dtype, items) for items in tensors if items]
    boundary, inside = Boundary(node), replace(node, state=node.state.given(TRUE))
    items = [any_item(inside, x) if isinstance(x, SequenceInfo) else x for x in inputs]
    results = [x for x in body(inside.state, items) if isinstance(x, TensorInfo)]
    boundary.require_under(entered := nodes.AtMost(1, length), inside.state.ledger.requirements)
    boundary.leave(inside.state, entered)
    mapped = (
        SequenceInfo(x.dtype, length, TensorInfo(x.dtype, x.shape, gap=x.gap)) for x in results
    )
    return list(map(boundary.exported, mapped))
