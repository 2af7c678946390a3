"""If, Loop, Scan and SequenceMap."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from onnx import TensorProto

from ....shapes import Condition, Requirement, ShapeError, Size, maximum, minimum, select
from ....shapes.symbolic import nodes
from ....shapes.symbolic.nodes import FALSE, TRUE, Expr, names_in, negate
from .node import Node
from .sequences import any_item, sequence
from .special import handles
from .values import (
    INDICES,
    Dense,
    Dim,
    Gap,
    Listed,
    Maybe,
    Value,
    common,
    listed,
    merged,
    names_of,
    symbols_of,
)

if TYPE_CHECKING:
    from .walker import Walker

_TRUE = Dense(TensorProto.BOOL, (), (True,))


def _condition(node: Node, position: int) -> Expr:
    """The truth of an input. One that is not known is a test of a hidden element."""
    known = node.scalar(position)
    if known is None:
        return nodes.Unequal(node.state.symbols.hide(node.gap()), 0)
    return node.state.ledger.facts.simplify(Condition(known).expression)


def _require_under(node: Node, condition: Expr, requirement: Requirement) -> None:
    either = nodes.Any(negate(condition), requirement.condition)
    # A model that asks whether an input is empty means to handle that.
    node.state.require(
        replace(requirement, condition=either), requirement.origin, node.op_type == "If"
    )


def _is_local(node: Node, mark: int, size: Any) -> bool:
    """Whether a size varies, or has a meaning only inside the subgraph that began at `mark`."""
    return size is None or node.state.symbols.any_since(mark, names_of(size))


def _exported(node: Node, mark: int, value: Value) -> Value:
    """A sequence's items as they are seen from outside the subgraph."""
    if isinstance(value, Maybe):
        return value._replace(inner=_exported(node, mark, value.inner))
    if not isinstance(value, Listed) or value.item is None or value.item.shape is None:
        return value
    shape = tuple(None if _is_local(node, mark, size) else size for size in value.item.shape)
    return value._replace(item=value.item._replace(shape=shape))


def _gap(node: Node, mark: int, values: Sequence[Value]) -> Gap:
    """Why a size that comes out of a subgraph is not known."""
    sizes = node.state.symbols.sizes
    gaps = (sizes[name] for each in values for name in symbols_of(each) if name in sizes)
    found = next((each for each in gaps if each.cause == "unsupported"), None)
    return Gap("values", node.label) if found is None else Gap(found.cause, found.node)


@handles("If")
def _if(node: Node) -> Sequence[Value]:
    test, mark = _condition(node, 0), len(node.state.symbols.births)
    branches = {"then_branch": test, "else_branch": negate(test)}
    if test is TRUE or test is FALSE:
        return node.walker.run_subgraph(node, "then_branch" if test is TRUE else "else_branch", [])
    results, needs = [], []
    for name, taken in branches.items():
        inner = node.walker.given(taken)
        try:
            results.append(inner.run_subgraph(node, name, []))
        except ShapeError as error:
            node.require(Condition(negate(taken)), "a branch would fail: {error}", error=str(error))
            return node.walker.run_subgraph(node, next(x for x in branches if x != name), [])
        stated = inner.state.ledger.requirements
        needs.append([x for x in stated if not _is_local(node, mark, x.condition)])
    is_decidable = not node.state.symbols.any_since(0, names_in(test))
    if is_decidable:
        for taken, requirements in zip(branches.values(), needs, strict=True):
            for requirement in requirements:
                _require_under(node, taken, requirement)
    else:
        either = nodes.Any(*(nodes.All(*(x.condition for x in each)) for each in needs))
        node.require(Condition(either), "one of the branches must be possible")
    if len(results[0]) != len(results[1]):
        raise ShapeError("the branches must have as many outputs as each other")
    return [
        _either(node, mark, test if is_decidable else None, x) for x in zip(*results, strict=True)
    ]


def _either(node: Node, mark: int, test: Expr | None, pair: Sequence[Value]) -> Value:
    state, gap = node.state, _gap(node, mark, pair)
    if pair[0] == pair[1] and not state.symbols.any_since(mark, symbols_of(pair[0])):
        return pair[0]

    def merge(sizes: Sequence[Dim]) -> Dim | None:
        if any(_is_local(node, mark, size) for size in sizes):
            return None
        if test is not None:
            return state.size(select(Condition(test), *sizes), node.label)
        if state.simplify(Size(sizes[0]) - sizes[1]) == 0:
            return sizes[0]
        return state.fresh_size(gap, minimum(*sizes).value, maximum(*sizes).value)

    found = merged(pair, merge, gap if test is None else Gap("inexpressible", node.label))
    contents = [each.contents for each in pair if isinstance(each, Dense) and each.contents]
    if test is not None and len(contents) == 2 and isinstance(found, Dense) and found.is_small:
        is_local = any(_is_local(node, mark, x) for each in contents for x in each)
        if found.element in INDICES and not is_local:
            chosen = (select(Condition(test), *each) for each in zip(*contents, strict=True))
            return found._replace(contents=tuple(map(state.simplify, chosen)))
    return state.completed(_exported(node, mark, found), gap)


class _Round(NamedTuple):
    """A body, run on states that stand for those of any of its iterations."""

    walker: "Walker"
    before: list[Value]
    results: list[Value]


def _any_round(
    node: Node,
    entered: Expr,
    initial: Sequence[Value],
    run: Callable[["Walker", list[Value]], list[Value]],
) -> _Round:
    """Widens the states until the body keeps them: a size that changes becomes a fresh symbol."""
    gap, mark = Gap("values", node.label), len(node.state.symbols.births)
    templates = [merged([each], common, gap) for each in initial]
    while True:
        inner = node.walker.given(entered)
        before = [inner.state.completed(each, gap) for each in templates]
        results = run(inner, before)
        if len(results) < len(before):
            raise ShapeError(f"the body must return its {len(before)} states")

        def kept(sizes: Sequence[Any], inner: "Walker" = inner) -> Any:
            is_same = None not in sizes and inner.state.simplify(Size(sizes[0]) - sizes[1]) == 0
            return sizes[0] if is_same else None

        pairs = zip(templates, results, strict=False)
        wider = [_exported(node, mark, merged(pair, kept, gap)) for pair in pairs]
        if wider == templates:
            return _Round(inner, before, results)
        templates = wider


def _final(
    node: Node, mark: int, last: _Round, trips: Size | None, states: Sequence[Value]
) -> Value:
    """A state after the loop, from what it is at the start, and before and after any round."""

    def merge(sizes: Sequence[Dim]) -> Dim | None:
        first, before, after = sizes
        step = last.walker.state.simplify(Size(after) - before)
        if step == 0:
            return first
        if trips is None:
            return None
        if not _is_local(node, mark, step):
            return node.state.size(trips * step + first, node.label)
        if not _is_local(node, mark, after):
            return node.state.size(select(trips > 0, after, first), node.label)
        return None

    gap = _gap(node, mark, states)
    return node.state.completed(_exported(node, mark, merged(states, merge, gap)), gap)


def _stacked(node: Node, mark: int, item: Value, trips: Dim, axis: int) -> Value:
    if not isinstance(item, Dense):
        raise ShapeError("a scan output must be a tensor")
    if item.shape is None:
        return item
    shape = [None if _is_local(node, mark, size) else size for size in item.shape]
    node.require(-len(shape) - 1 <= axis <= len(shape), "there is no axis {axis}", axis=axis)
    shape.insert(axis % (len(shape) + 1), trips)
    return node.state.completed(Dense(item.element, tuple(shape)), _gap(node, mark, [item]))


def _values(node: Node, start: int) -> list[Value]:
    found = [each for each in node.inputs[start:] if each is not None]
    if len(found) < len(node.inputs[start:]):
        raise ShapeError("no state or scanned input may be absent")
    return found


@handles("Loop")
def _loop(node: Node) -> Sequence[Value]:
    state, initial = node.state, _values(node, 2)
    limit = node.scalar(0)
    if node.input(0) and limit is None:
        limit = state.symbols.hide(node.gap())
    test = Condition(_condition(node, 1) if node.input(1) else True)
    entered = (test if limit is None else test & (Size(limit) >= 1)).expression
    mark, counter = len(state.symbols.births), state.symbols.hide(Gap("values", node.label))
    goes_on: list[Any] = []

    def run(inner: "Walker", states: list[Value]) -> list[Value]:
        inner.state.ledger.facts.assume(nodes.AtMost(0, counter))
        if limit is not None:
            inner.state.ledger.facts.assume(nodes.Less(counter, limit))
        inputs = [Dense(TensorProto.INT64, (), (counter,)), _TRUE, *states]
        results = inner.run_subgraph(node, "body", inputs)
        goes_on[:] = [each.contents for each in results[:1] if isinstance(each, Dense)]
        return results[1:]

    try:
        last = _any_round(node, entered, initial, run)
    except ShapeError as error:
        node.require(Condition(negate(entered)), "the body would fail: {error}", error=str(error))
        return [*initial, *[Dense(0, None, gap=node.gap())] * (node.output_count - len(initial))]
    most = None if limit is None else select(test, maximum(limit, 0), 0)
    trips = most if goes_on == [(True,)] or state.ledger.facts.simplify(entered) is FALSE else None
    rounds = [Size(0)] if trips is None else [Size(0), trips - 1]
    for requirement in last.walker.state.ledger.requirements:
        for each in (requirement.substitute({counter.name: at.expression}) for at in rounds):
            if not _is_local(node, mark, each.condition):
                _require_under(node, entered, each)
    triples = zip(initial, last.before, last.results, strict=False)
    outputs = [_final(node, mark, last, trips, each) for each in triples]
    if scanned := last.results[len(initial) :]:
        gap = Gap("values", node.label)
        ceiling = None if most is None else most.value
        count = (
            state.fresh_size(gap, 0, ceiling) if trips is None else state.size(trips, node.label)
        )
        outputs += [_stacked(node, mark, each, count, 0) for each in scanned]
    return outputs


@handles("Scan")
def _scan(node: Node) -> Sequence[Value]:
    if node.version < 9:
        return node.walker.unsupported(node)
    first = len(node.inputs) - node.attrs["num_scan_inputs"]
    node.require(0 <= first < len(node.inputs), "num_scan_inputs must be 1 to the number of inputs")
    initial, lengths, slices = _values(node, 0)[:first], [], []
    for at, position in enumerate(range(first, len(node.inputs))):
        scanned, axis = (
            node.tensor(position),
            [*node.attrs.get("scan_input_axes", ()), *[0] * (at + 1)][at],
        )
        if scanned.shape is not None:
            shape = list(scanned.shape)
            node.require(-len(shape) <= axis < len(shape), "there is no axis {axis}", axis=axis)
            lengths.append(Size(shape.pop(axis)))
            scanned = Dense(scanned.element, tuple(shape))
        slices.append(scanned)
    for length in lengths[1:]:
        node.require(length == lengths[0], "the lengths {lengths} must be equal", lengths=lengths)
    trips = lengths[0] if lengths else Size(node.state.fresh_size(node.gap()))
    mark = len(node.state.symbols.births)
    last = _any_round(
        node,
        TRUE,
        initial,
        lambda inner, states: inner.run_subgraph(node, "body", [*states, *slices]),
    )
    for requirement in last.walker.state.ledger.requirements:
        if not _is_local(node, mark, requirement.condition):
            _require_under(node, (trips >= 1).expression, requirement)
    triples = zip(initial, last.before, last.results, strict=False)
    axes = [*node.attrs.get("scan_output_axes", ()), *[0] * len(last.results)]
    scans = zip(last.results[first:], axes, strict=False)
    return [
        *(_final(node, mark, last, trips, each) for each in triples),
        *(_stacked(node, mark, each, trips.value, axis) for each, axis in scans),
    ]


@handles("SequenceMap")
def _map(node: Node) -> Sequence[Value]:
    inputs, length = [sequence(node), *_values(node, 1)], sequence(node).length
    sequences = [each for each in inputs if isinstance(each, Listed)]
    for each in sequences:
        node.require(Size(each.length) == length, "the sequences must have one length")
    if all(each.items for each in sequences):
        columns = [x.items or () if isinstance(x, Listed) else [x] * int(length) for x in inputs]
        # Each item has shapes of its own, so the body is not annotated with any.
        unplaced = replace(node, place=node.place._replace(path=None))
        rows = [node.walker.run_subgraph(unplaced, "body", x) for x in zip(*columns, strict=True)]
        tensors = ([x for x in each if isinstance(x, Dense)] for each in zip(*rows, strict=True))
        return [listed(each, each[0].element) for each in tensors if each]
    mark, inner = len(node.state.symbols.births), node.walker.given(TRUE)
    inside = replace(node, walker=inner)
    items = [any_item(inside, each) if isinstance(each, Listed) else each for each in inputs]
    results = [x for x in inner.run_subgraph(node, "body", items) if isinstance(x, Dense)]
    mapped = (
        Listed(length, Dense(x.element, x.shape, gap=x.gap), None, x.element) for x in results
    )
    return [_exported(node, mark, each) for each in mapped]
