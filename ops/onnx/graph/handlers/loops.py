"""Loop and Scan."""

from itertools import chain, count, repeat
from typing import Any

from onnx import ValueInfoProto

from .....shapes import Condition, Requirement, ShapeError, Size, maximum, same_sizes, select
from .....shapes.limits import INT64_MAX
from .....shapes.symbolic import nodes
from .....shapes.symbolic.nodes import FALSE, TRUE, Expr
from ..node import GraphNode
from ..state import State
from ..values import BOOL, INT64, Gap, TensorInfo, ValueInfo, scalars_of
from .boundary import Boundary, Values, inputs_from, truth_of, without_subgraph
from .iteration import Iteration, fixed_point
from .registry import handles

UNROLLED_NODES = 256
"""How many nodes a loop may visit, with those inside it, when it is followed step by step."""
UNROLLED_NODES_IF_BOUND = 100_000
_NO_LIMIT = 2**53
"""No run gets this far. Exporters give a `while` loop the largest int64 as its limit."""
_NO_ITERATION = "there is an iteration, without which onnxruntime gives other sizes or an error"


@handles("Loop")
def _loop(node: GraphNode) -> Values:
    state, initial, limit = node.state, inputs_from(node, 2), node.scalar(0)
    if node.input(0) and limit is None:
        limit = state.symbols.opaque_element(node.gap())
    test = Condition(truth_of(node, 1) if node.input(1) else True)
    entered = (test if limit is None else test & (Size(limit) >= 1)).expression
    boundary, goes_on = Boundary(node), None
    counter = state.symbols.opaque_element(Gap("inexpressible", node.label))

    def body(inner: State, carried: Values) -> Values:
        nonlocal goes_on
        inner.ledger.facts.assume(nodes.AtMost(0, counter))
        if limit is not None:
            inner.ledger.facts.assume(nodes.Less(counter, limit))
        goes_on, results = _step(node, inner, counter, carried, annotates=True)
        return results

    try:
        iteration = fixed_point(boundary, entered, initial, body)
    except ShapeError as error:
        scans = [TensorInfo(None, None, gap=node.gap())] * (node.output_count - len(initial))
        return _unrolled(node, limit, test) or without_subgraph(
            node, entered, error, lambda _: [*initial, *scans]
        )
    if not node.input(1) and goes_on is not True:
        node.assume("a Loop with no condition stops when its body says so, as in onnxruntime")
    most = None if limit is None else select(test, maximum(limit, 0), 0)
    trips = most if goes_on is True or state.ledger.facts.simplify(entered) is FALSE else None
    gap = Gap("values", node.label) if goes_on is None else iteration.gap(entered, goes_on)
    outputs = iteration.final_values(trips, gap)
    if scanned := iteration.results[len(initial) :]:
        ceiling = None if most is None else most.value
        length = state.fresh_size(gap, 0, ceiling) if trips is None else node.size(trips)
        outputs += [iteration.stacked(item, length, 0, gap) for item in scanned]
        if not all(map(_is_declared, scanned[::-1], node.attrs["body"].proto.output[::-1])):
            node.assume(_NO_ITERATION, Condition(entered))
    left = (
        iteration.requirements(counter, trips)[1],
        iteration.state.unstated,
        iteration.state.unchecked,
    )
    is_open = any(left) or not all(_is_settled(boundary, value) for value in outputs)
    is_long = isinstance(limit, int) and goes_on is True and limit > UNROLLED_NODES_IF_BOUND
    if is_open and not is_long and (exact := _unrolled(node, limit, test)):
        return exact
    iteration.require(entered, counter, trips, gap)
    if limit is None or state.ledger.facts.lowest(Size(limit).expression) >= _NO_LIMIT:
        _note_ending(iteration, entered, goes_on, counter)
    return outputs


def _note_ending(iteration: Iteration, entered: Expr, goes_on: Any, counter: Expr) -> None:
    """A condition that is the same in each iteration must be false. Any other must come to be."""
    node = iteration.boundary.node
    state, repeats = node.state, None if goes_on is None else Condition(goes_on).expression
    if repeats is not None and not iteration.boundary.is_local(repeats):
        if (
            ends := state.ledger.facts.simplify(nodes.negate(nodes.All(entered, repeats)))
        ) is not TRUE:
            details = {"loop": node.label}
            state.unstated.append(Requirement(ends, "{loop} must end", details, origin=node.label))
    elif repeats is None or not iteration.must_fail(repeats, counter):
        state.notes.open_loops[node.label] = state.symbols.position


def _step(
    node: GraphNode, state: State, counter: Any, carried: Values, annotates: bool
) -> tuple[Any, Values]:
    """Returns whether the loop goes on, or None if that is not known, and the body's results."""
    # onnxruntime passes the counter and the condition as vectors to a body that declares them so.
    declared = (info.type.tensor_type.shape.dim for info in node.attrs["body"].proto.input)
    shapes = [*((1,) if dims else () for dims in declared), (), ()]
    inputs = [TensorInfo(INT64, shapes[0], (counter,)), TensorInfo(BOOL, shapes[1], (True,))]
    results: Values = node.attrs["body"](state, [*inputs, *carried], annotates)
    elements = results[0].elements if results and isinstance(results[0], TensorInfo) else None
    return elements[0] if elements and len(elements) == 1 else None, results[1:]


def _is_declared(item: ValueInfo, declared: ValueInfoProto) -> bool:
    """With no iteration, onnxruntime takes a scan output's sizes from the body's declarations."""
    sizes = tuple(dim.dim_value for dim in declared.type.tensor_type.shape.dim)
    return not isinstance(item, TensorInfo) or item.shape in (None, sizes)


def _is_settled(boundary: Boundary, value: ValueInfo) -> bool:
    if isinstance(value, TensorInfo) and value.shape is None:
        return False
    return not boundary.is_local(*scalars_of(value))


def _unrolled(node: GraphNode, limit: Any, test: Condition) -> Values | None:
    """Follows a loop step by step, if it is known at each step whether there is another."""
    state, carried, rows = node.state, inputs_from(node, 2), []
    if state.nest is not None or test.expression is not TRUE or not isinstance(limit, int | None):
        return None
    inner, boundary = state.given(TRUE), Boundary(node)
    allowed = UNROLLED_NODES_IF_BOUND if state.notes.is_bound else UNROLLED_NODES
    inner.last_visit = min(state.last_visit, state.notes.visits + allowed)
    for counter in count() if limit is None else range(limit):
        state.notes.visits += 1
        sizes = (x for value in carried for x in scalars_of(value) if isinstance(x, int))
        if state.notes.visits > inner.last_visit or max(sizes, default=0) > INT64_MAX:
            return None
        goes_on, results = _step(node, inner, counter, carried, annotates=False)
        if not isinstance(goes_on, bool) and counter + 1 != limit:
            return None
        carried, scanned = list(results[: len(carried)]), results[len(carried) :]
        rows.append(scanned)
        if goes_on is False:
            break
    columns = [
        [x for x in column if isinstance(x, TensorInfo)] for column in zip(*rows, strict=True)
    ]
    if not rows or any(len(x) < len(rows) or None in (y.shape for y in x) for x in columns):
        return None
    state.adopt(inner)
    return [_named(boundary, x) for x in (*carried, *(_stacked(node, x) for x in columns))]


def _named(boundary: Boundary, value: ValueInfo) -> ValueInfo:
    """Returns a tensor with one fresh size for each formula over the unknowns of the iterations."""
    if not isinstance(value, TensorInfo) or not value.shape:
        return value
    state, label = boundary.node.state, boundary.node.label
    shape = (
        state.fresh_for(x, state.symbols.gap_in([x], label)) if boundary.is_local(x) else x
        for x in map(state.simplify, value.shape)
    )
    return value._replace(shape=tuple(shape))


def _stacked(node: GraphNode, items: list[TensorInfo]) -> TensorInfo:
    first, *others = dict.fromkeys(item.shape or () for item in items)
    message = "a scan output must keep its shape {first}, and not become {other}"
    for other in others:
        node.require(same_sizes(first, other), message, first=first, other=other)
    out = TensorInfo(items[0].dtype, (len(items), *first))
    elements = [item.elements for item in items if item.elements is not None]
    is_known = out.is_small and len(elements) == len(items)
    return out._replace(elements=tuple(chain(*elements))) if is_known else out


@handles("Scan")
def _scan(node: GraphNode) -> Values:
    first = len(node.inputs) - node.attrs["num_scan_inputs"]
    node.require(0 <= first < len(node.inputs), "num_scan_inputs must be 1 to the number of inputs")
    initial, lengths, slices = inputs_from(node, 0)[:first], [], []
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
    node.assume(_NO_ITERATION, trips >= 1)
    boundary, body = Boundary(node), node.attrs["body"]
    counter = node.state.symbols.opaque_element(Gap("inexpressible", node.label))
    iteration = fixed_point(boundary, TRUE, initial, lambda inner, x: body(inner, [*x, *slices]))
    gap = iteration.gap(trips.value)
    outputs = iteration.final_values(trips, gap)
    axes = chain(node.attrs.get("scan_output_axes", ()), repeat(0))
    scans = zip(iteration.results[first:], axes, strict=False)
    outputs += [iteration.stacked(item, trips.value, axis, gap) for item, axis in scans]
    iteration.require((trips >= 1).expression, counter, trips, gap)
    return outputs
