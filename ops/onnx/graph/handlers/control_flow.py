"""If, Loop, Scan and SequenceMap."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, repeat
from typing import Any, NamedTuple

from .....shapes import Condition, Requirement, ShapeError, Size, maximum, minimum, select
from .....shapes.symbolic import nodes
from .....shapes.symbolic.nodes import FALSE, TRUE, Expr, negate
from ..node import GraphNode, Subgraph
from ..state import State
from ..values import (
    BOOL,
    INDICES,
    INT64,
    Dim,
    Gap,
    OptionalInfo,
    SequenceInfo,
    TensorInfo,
    ValueInfo,
    common,
    join,
    names_of,
    scalars_of,
)
from .registry import handles
from .sequences import any_item, sequence

Values = Sequence[ValueInfo]


class _Boundary:
    """The edge of a node's subgraphs. A symbol that is made inside means nothing outside."""

    def __init__(self, node: GraphNode) -> None:
        self.node, self._mark = node, node.state.symbols.mark

    def is_local(self, *scalars: Any) -> bool:
        """None counts too, since it stands for a size that varies."""
        symbols = self.node.state.symbols
        return any(x is None for x in scalars) or symbols.has_fresh(scalars, since=self._mark)

    def shape(self, shape: Iterable[Dim]) -> tuple[Dim | None, ...]:
        return tuple(None if self.is_local(size) else size for size in shape)

    def exported(self, value: ValueInfo) -> ValueInfo:
        """Returns the value with a sequence's items as they are seen from outside."""
        if isinstance(value, OptionalInfo):
            return value._replace(inner=self.exported(value.inner))
        if not isinstance(value, SequenceInfo) or value.item is None or value.item.shape is None:
            return value
        return value._replace(item=value.item._replace(shape=self.shape(value.item.shape)))

    def gap(self, values: Values) -> Gap:
        """Returns why a size that comes out with these values is not known."""
        names = (name for value in values for x in scalars_of(value) for name in names_of(x))
        gaps = filter(None, map(self.node.state.symbols.sizes.get, names))
        found = next((gap for gap in gaps if gap.cause in ("unsupported", "refused")), None)
        return Gap("values", self.node.label) if found is None else Gap(found.cause, found.node)

    def require_under(self, condition: Expr, requirements: Iterable[Requirement]) -> None:
        """States outside what a subgraph requires, which only runs under the condition."""
        for stated in requirements:
            if not self.is_local(stated.condition):
                either = replace(stated, condition=nodes.Any(negate(condition), stated.condition))
                # A model that asks whether an input is empty means to handle that.
                self.node.state.require(either, stated.origin, exactly=self.node.op_type == "If")


def _condition(node: GraphNode, position: int) -> Expr:
    """Returns the truth of an input. One that is not known is a test of an opaque element."""
    if (known := node.scalar(position)) is None:
        return nodes.Unequal(node.state.symbols.opaque_element(node.gap()), 0)
    return node.state.ledger.facts.simplify(Condition(known).expression)


def _inputs_from(node: GraphNode, start: int) -> list[ValueInfo]:
    if None in node.inputs[start:]:
        raise ShapeError("no state or scanned input may be absent")
    return list(filter(None, node.inputs[start:]))


def _without_subgraph(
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
    values = otherwise(node.state.given(negate(runs)))
    return [
        TensorInfo(x.dtype if isinstance(x, TensorInfo) else None, None, gap=gap) for x in values
    ]


@handles("If")
def _if(node: GraphNode) -> Values:
    test, boundary = _condition(node, 0), _Boundary(node)
    branches: list[Subgraph] = [node.attrs["then_branch"], node.attrs["else_branch"]]
    if test is TRUE or test is FALSE:
        return branches[test is FALSE](node.state, [])
    tests, results, needs = [test, negate(test)], [], []
    for taken, branch, other in zip(tests, branches, branches[::-1], strict=True):
        inner = node.state.given(taken)
        try:
            results.append(branch(inner, []))
        except ShapeError as error:
            return _without_subgraph(node, taken, error, partial(other, inputs=[]))
        needs.append([x for x in inner.ledger.requirements if not boundary.is_local(x.condition)])
    if is_on_values := node.state.symbols.has_fresh([test]):
        either = nodes.Any(*(nodes.All(*(x.condition for x in stated)) for stated in needs))
        node.require(Condition(either), "one of the branches must be possible")
    else:
        for taken, stated in zip(tests, needs, strict=True):
            boundary.require_under(taken, stated)
    if len(results[0]) != len(results[1]):
        raise ShapeError("the branches must have as many outputs as each other")
    pairs = zip(*results, strict=True)
    return [_join_branches(boundary, None if is_on_values else test, pair) for pair in pairs]


def _join_branches(boundary: _Boundary, test: Expr | None, pair: Values) -> ValueInfo:
    node, state, gap = boundary.node, boundary.node.state, boundary.gap(pair)
    if pair[0] == pair[1] and not boundary.is_local(*filter(names_of, scalars_of(pair[0]))):
        return pair[0]

    def join_sizes(sizes: Sequence[Dim]) -> Dim | None:
        if boundary.is_local(*sizes):
            return None
        if test is not None:
            return node.size(select(Condition(test), *sizes))
        if state.simplify(Size(sizes[0]) - sizes[1]) == 0:
            return sizes[0]
        return state.fresh_size(gap, minimum(*sizes).value, maximum(*sizes).value)

    found = join(pair, join_sizes, gap if test is None else Gap("inexpressible", node.label))
    elements = [x.elements for x in pair if isinstance(x, TensorInfo) and x.elements]
    are_known = len(elements) == 2 and not boundary.is_local(*chain(*elements))
    if test is not None and are_known and isinstance(found, TensorInfo) and found.is_small:
        chosen = (select(Condition(test), *both) for both in zip(*elements, strict=True))
        if found.dtype in INDICES:
            return found._replace(elements=tuple(map(state.simplify, chosen)))
    return state.completed(boundary.exported(found), gap)


class _Iteration(NamedTuple):
    """A loop's body, run on carried values that stand for those of any iteration."""

    state: State
    initial: Values
    carried: Values
    results: Values


def _fixed_point(
    boundary: _Boundary, entered: Expr, initial: Values, body: Callable[[State, Values], Values]
) -> _Iteration:
    """Widens the carried values until the body keeps them: a size that changes becomes fresh."""
    gap = Gap("values", boundary.node.label)
    invariants = [join([value], common, gap) for value in initial]
    while True:
        inner = boundary.node.state.given(entered)
        carried = [inner.completed(value, gap) for value in invariants]
        if len(results := body(inner, carried)) < len(carried):
            raise ShapeError(f"the body must return its {len(carried)} states")
        pairs = zip(invariants, results, strict=False)
        wider = [boundary.exported(join(x, partial(_if_equal, inner), gap)) for x in pairs]
        if wider == invariants:
            return _Iteration(inner, initial, carried, results)
        invariants = wider


def _if_equal(state: State, sizes: Sequence[Any]) -> Any:
    is_equal = None not in sizes and state.simplify(Size(sizes[0]) - sizes[1]) == 0
    return sizes[0] if is_equal else None


def _final_values(
    boundary: _Boundary, iteration: _Iteration, trips: Size | None
) -> list[ValueInfo]:
    """Returns the carried values after the loop."""
    node, outputs = boundary.node, []

    def final_size(sizes: Sequence[Dim]) -> Dim | None:
        first, before, after = sizes
        if (step := iteration.state.simplify(Size(after) - before)) == 0:
            return first
        if trips is not None and not boundary.is_local(step):
            return node.size(trips * step + first)
        if trips is not None and not boundary.is_local(after):
            return node.size(select(trips > 0, after, first))
        return None

    for values in zip(iteration.initial, iteration.carried, iteration.results, strict=False):
        gap = boundary.gap(values)
        outputs.append(node.state.completed(boundary.exported(join(values, final_size, gap)), gap))
    return outputs


def _stacked(boundary: _Boundary, item: ValueInfo, trips: Dim, axis: int) -> ValueInfo:
    if not isinstance(item, TensorInfo):
        raise ShapeError("a scan output must be a tensor")
    if item.shape is None:
        return item
    node, shape = boundary.node, list(boundary.shape(item.shape))
    shape.insert(node.axis(axis, len(shape) + 1), trips)
    return node.state.completed(TensorInfo(item.dtype, tuple(shape)), boundary.gap([item]))


@handles("Loop")
def _loop(node: GraphNode) -> Values:
    state, initial, limit = node.state, _inputs_from(node, 2), node.scalar(0)
    if node.input(0) and limit is None:
        limit = state.symbols.opaque_element(node.gap())
    test = Condition(_condition(node, 1) if node.input(1) else True)
    entered = (test if limit is None else test & (Size(limit) >= 1)).expression
    boundary, gap = _Boundary(node), Gap("values", node.label)
    counter, never_breaks = state.symbols.opaque_element(gap), False
    # onnxruntime passes the counter and the condition as vectors to a body that declares them so.
    declared = (info.type.tensor_type.shape.dim for info in node.attrs["body"].proto.input)
    shapes = [*((1,) if dims else () for dims in declared), (), ()]

    def body(inner: State, carried: Values) -> Values:
        nonlocal never_breaks
        inner.ledger.facts.assume(nodes.AtMost(0, counter))
        if limit is not None:
            inner.ledger.facts.assume(nodes.Less(counter, limit))
        inputs = [TensorInfo(INT64, shapes[0], (counter,)), TensorInfo(BOOL, shapes[1], (True,))]
        results: Values = node.attrs["body"](inner, [*inputs, *carried])
        never_breaks = any(isinstance(x, TensorInfo) and x.elements == (True,) for x in results[:1])
        return results[1:]

    try:
        iteration = _fixed_point(boundary, entered, initial, body)
    except ShapeError as error:
        scans = [TensorInfo(None, None, gap=node.gap())] * (node.output_count - len(initial))
        return _without_subgraph(node, entered, error, lambda _: [*initial, *scans])
    most = None if limit is None else select(test, maximum(limit, 0), 0)
    trips = most if never_breaks or state.ledger.facts.simplify(entered) is FALSE else None
    ends = [Size(0)] if trips is None else [Size(0), trips - 1]
    for stated in iteration.state.ledger.requirements:
        at_ends = (stated.substitute({counter.name: end.expression}) for end in ends)
        boundary.require_under(entered, at_ends)
    outputs = _final_values(boundary, iteration, trips)
    if scanned := iteration.results[len(initial) :]:
        ceiling = None if most is None else most.value
        count = state.fresh_size(gap, 0, ceiling) if trips is None else node.size(trips)
        outputs += [_stacked(boundary, item, count, 0) for item in scanned]
    return outputs


@handles("Scan")
def _scan(node: GraphNode) -> Values:
    first = len(node.inputs) - node.attrs["num_scan_inputs"]
    node.require(0 <= first < len(node.inputs), "num_scan_inputs must be 1 to the number of inputs")
    initial, lengths, slices = _inputs_from(node, 0)[:first], [], []
    axes = chain(node.attrs.get("scan_input_axes", ()), repeat(0))
    for scanned, axis in zip(map(node.tensor, range(first, len(node.inputs))), axes, strict=False):
        if scanned.shape is not None:
            shape = list(scanned.shape)
            lengths.append(Size(shape.pop(node.axis(axis, len(shape)))))
            scanned = TensorInfo(scanned.dtype, tuple(shape))
        slices.append(scanned)
    for length in lengths[1:]:
        node.require(length == lengths[0], "the lengths {lengths} must be equal", lengths=lengths)
    trips = lengths[0] if lengths else Size(node.state.fresh_size(node.gap()))
    boundary, body = _Boundary(node), node.attrs["body"]
    iteration = _fixed_point(boundary, TRUE, initial, lambda inner, x: body(inner, [*x, *slices]))
    boundary.require_under((trips >= 1).expression, iteration.state.ledger.requirements)
    outputs = _final_values(boundary, iteration, trips)
    axes = chain(node.attrs.get("scan_output_axes", ()), repeat(0))
    scans = zip(iteration.results[first:], axes, strict=False)
    return outputs + [_stacked(boundary, item, trips.value, axis) for item, axis in scans]


@handles("SequenceMap")
def _sequence_map(node: GraphNode) -> Values:
    body: Subgraph = node.attrs["body"]
    length = (first := sequence(node)).length
    inputs = [first, *_inputs_from(node, 1)]
    sequences = [value for value in inputs if isinstance(value, SequenceInfo)]
    for other in sequences:
        node.require(Size(other.length) == length, "the sequences must have one length")
    if all(value.items for value in sequences):
        columns = [x.items or () if isinstance(x, SequenceInfo) else [x] * length for x in inputs]
        # Each item has shapes of its own, so the body is not annotated with any.
        rows = [body(node.state, row, annotates=False) for row in zip(*columns, strict=True)]
        tensors = ([x for x in out if isinstance(x, TensorInfo)] for out in zip(*rows, strict=True))
        return [SequenceInfo.of(items[0].dtype, items) for items in tensors if items]
    boundary, inside = _Boundary(node), replace(node, state=node.state.given(TRUE))
    items = [any_item(inside, x) if isinstance(x, SequenceInfo) else x for x in inputs]
    results = (x for x in body(inside.state, items) if isinstance(x, TensorInfo))
    mapped = (
        SequenceInfo(x.dtype, length, TensorInfo(x.dtype, x.shape, gap=x.gap)) for x in results
    )
    return list(map(boundary.exported, mapped))
