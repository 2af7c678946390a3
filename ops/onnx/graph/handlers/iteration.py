"""One run of a loop's body that stands for every iteration, and what follows from it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from .....shapes import Requirement, ShapeError, Size, select
from .....shapes.symbolic import nodes
from .....shapes.symbolic.nodes import Expr, names_in
from .....shapes.symbolic.polynomials import as_product, as_sum, expand, subtract
from ..state import LoopNest, State
from ..values import Dim, Gap, TensorInfo, ValueInfo, common, join, scalars_of
from .boundary import Boundary, Values

Requirements = list[Requirement]


@dataclass
class Iteration:
    """A loop's body, run on carried values that stand for those of any iteration."""

    boundary: Boundary
    state: State
    initial: Values
    carried: Values
    results: Values
    mark: int
    """That of the symbols, before the body ran."""

    def gap(self, *control: Any) -> Gap:
        """Returns why a size after the loop is not known. `control` settles the number of trips."""
        symbols, label = self.state.symbols, self.boundary.node.label
        scalars = [*control, *symbols.sizes_since(self.mark)]
        for first, before, after in zip(self.initial, self.carried, self.results, strict=False):
            # Elements that only a value gave do not count, unless a size was made of them.
            if symbols.gap_in(scalars_of(before), label).cause == "inexpressible":
                scalars += chain(scalars_of(first), scalars_of(after))
        return symbols.gap_in(scalars, label)

    def requirements(self, counter: Expr, trips: Size | None) -> tuple[Requirements, Requirements]:
        """Returns those of the first and the last iteration, and those that these do not cover."""
        boundary, first, linear = self.boundary, {counter.name: nodes.ZERO}, {}
        for start, before, after in self._sizes():
            if boundary.is_local(before) and Size(before).expression.is_Symbol:
                first[str(before)] = Size(start).expression
                if not boundary.is_local(step := self.state.simplify(Size(after) - before)):
                    linear[str(before)] = (Size(counter) * step + start).expression
        at_ends, others = [], []
        for stated in self.state.ledger.requirements:
            general, ends = stated.substitute(linear), [stated.substitute(first)]
            if trips is not None and counter.name in names_in(general.condition):
                ends.append(general.substitute({counter.name: (trips - 1).expression}))
            at_ends += (ends := [end for end in ends if not boundary.is_local(end.condition)])
            is_covered = len(ends) == 2 and _is_convex(general.condition, counter)
            if boundary.is_local(general.condition) and not is_covered:
                others.append(general)
        return at_ends, others

    def require(self, entered: Expr, counter: Expr, trips: Size | None, gap: Gap) -> None:
        """States outside what the iterations require."""
        at_ends, others = self.requirements(counter, trips)
        self.boundary.require_under(entered, at_ends)
        if trips is None:
            is_reached = nodes.Unequal(self.state.symbols.opaque_element(gap), 0)
        else:
            is_reached = nodes.Less(counter, trips.expression)
        self.boundary.leave(
            self.state, nodes.All(entered, nodes.AtMost(0, counter), is_reached), others
        )

    def final_values(self, trips: Size | None, gap: Gap) -> list[ValueInfo]:
        """Returns the carried values after the loop."""
        boundary, node, outputs = self.boundary, self.boundary.node, []

        def final_size(sizes: Sequence[Dim]) -> Dim | None:
            first, before, after = sizes
            if (step := self.state.simplify(Size(after) - before)) == 0:
                return first
            if trips is not None and not boundary.is_local(step):
                return node.size(trips * step + first)
            if trips is not None and not boundary.is_local(after):
                return node.size(select(trips > 0, after, first))
            return None

        for values in zip(self.initial, self.carried, self.results, strict=False):
            own = node.state.symbols.gap_in(chain(*map(scalars_of, values)), node.label)
            own = gap if own.cause == "inexpressible" else own
            found = boundary.exported(join(values, final_size, own), own)
            outputs.append(node.state.completed(found, own))
        return outputs

    def stacked(self, item: ValueInfo, trips: Dim, axis: int, gap: Gap) -> ValueInfo:
        if not isinstance(item, TensorInfo):
            raise ShapeError("a scan output must be a tensor")
        if item.shape is None:
            return item
        node, shape = self.boundary.node, list(self.boundary.shape(item.shape))
        if None in shape:  # nothing here shows that all the iterations give one shape
            self.state.unchecked[gap] = None
        shape.insert(node.axis(axis, len(shape) + 1), trips)
        return node.state.completed(TensorInfo(item.dtype, tuple(shape)), gap)

    def _sizes(self) -> list[Sequence[Dim]]:
        """Returns each carried size: at first, and before and after the body."""
        found: list[Sequence[Dim]] = []
        for values in zip(self.initial, self.carried, self.results, strict=False):
            join(values, found.append, Gap("values", ""))
        return found


def fixed_point(
    boundary: Boundary, entered: Expr, initial: Values, body: Callable[[State, Values], Values]
) -> Iteration:
    """Widens the carried values until the body keeps them: a size that changes becomes fresh.

    Only the outermost loop repeats its body. Those inside it widen by one step each time.
    """
    if (outer := boundary.node.state.nest) is not None:
        return _widened(boundary, entered, initial, body, outer)
    nest = LoopNest()
    while True:
        nest.is_stable = True
        try:
            iteration = _widened(boundary, entered, initial, body, nest)
        except ShapeError:
            if nest.is_stable:
                raise
        if nest.is_stable:
            return iteration


def _widened(
    boundary: Boundary,
    entered: Expr,
    initial: Values,
    body: Callable[[State, Values], Values],
    nest: LoopNest,
) -> Iteration:
    node, symbols = boundary.node, boundary.node.state.symbols
    proto, gap = node.attrs["body"].proto, Gap("inexpressible", node.label)
    _, earlier = nest.invariants.get((node.label, id(proto)), (None, None))
    invariants = [join([value], common, gap) for value in initial]
    if earlier is not None:
        pairs = zip(invariants, earlier, strict=True)
        invariants = [join(x, lambda y: None if y[1] is None else y[0], gap) for x in pairs]
    inner, mark = node.state.given(entered), symbols.mark
    inner.nest = nest
    causes = (symbols.gap_in(scalars_of(value), node.label) for value in initial)
    carried = list(map(inner.completed, invariants, causes))
    if len(results := body(inner, carried)) < len(carried):
        raise ShapeError(f"the body must return its {len(carried)} states")
    pairs = zip(invariants, results, strict=False)
    wider = [boundary.exported(join(x, partial(_if_equal, inner), gap)) for x in pairs]
    if wider != invariants:
        nest.invariants[node.label, id(proto)], nest.is_stable = (proto, wider), False
    return Iteration(boundary, inner, initial, carried, results, mark)


def _if_equal(state: State, sizes: Sequence[Any]) -> Any:
    is_equal = None not in sizes and state.simplify(Size(sizes[0]) - sizes[1]) == 0
    return sizes[0] if is_equal else None


def _is_convex(condition: Expr, counter: Expr) -> bool:
    """Returns whether a condition that holds at two values of the counter holds between them."""
    if isinstance(condition, nodes.Connective):
        parts = list(_with_counter(condition.args, counter))
        is_one = isinstance(condition, nodes.All) or len(parts) == 1
        return is_one and all(_is_convex(part, counter) for part in parts)
    terms = _with_counter(tuple(as_sum(expand(subtract(*condition.args))).terms), counter)
    factors = (list(_with_counter(tuple(as_product(x)[1].elements()), counter)) for x in terms)
    return not isinstance(condition, nodes.Unequal) and all(x == [counter] for x in factors)


def _with_counter(expressions: Sequence[Expr], counter: Expr) -> Iterator[Expr]:
    return (expression for expression in expressions if counter.name in names_in(expression))
