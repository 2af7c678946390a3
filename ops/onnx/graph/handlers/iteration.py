"""One run of a loop's body that stands for every iteration, and what follows from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from .....shapes import Requirement, ShapeError, Size, select
from .....shapes.symbolic import nodes
from .....shapes.symbolic.nodes import Expr, names_in, substitute
from .....shapes.symbolic.polynomials import add, as_sum, exact_quotient, expand, scale, subtract
from ..state import LoopNest, State
from ..values import Dim, Gap, TensorInfo, ValueInfo, common, join, scalars_of
from .boundary import Boundary, Values

MAX_LAST = 16
"""How many requirements are also stated for the last iteration. Each would double in a nest."""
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
        scalars = [*control, *(x for x in symbols.since(self.mark) if x.name in symbols.sizes)]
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
        at_ends: Requirements = []
        others, allowed = [], MAX_LAST
        for stated in self.state.ledger.requirements:
            general, ends = stated.substitute(linear), [stated.substitute(first)]
            slopes = _slopes(general.condition, counter)
            signs = [self.state.ledger.facts.lowest(slope) >= 0 for slope in slopes or ()]
            # One that only gets easier is settled by the first iteration.
            is_covered = slopes is not None and all(signs)
            if not is_covered and trips is not None and (allowed := allowed - 1) >= 0:
                ends.append(general.substitute({counter.name: (trips - 1).expression}))
                is_covered = slopes is not None
            at_ends += (end for end in ends if not boundary.is_local(end.condition))
            rest = substitute(general.condition, {counter.name: nodes.ZERO})
            if not is_covered or boundary.is_local(rest, *(slopes or ())):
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

    def must_fail(self, goes_on: Expr, counter: Expr) -> bool:
        """Says whether a condition bounds a count, so that it fails in some iteration."""
        counts, facts = {}, self.state.ledger.facts
        for values in zip(self.carried, self.results, strict=False):
            for before, after in zip(*map(scalars_of, values), strict=False):
                is_own = self.boundary.is_local(before) and getattr(before, "is_Symbol", False)
                if is_own and isinstance(after, int | Expr) and not nodes.is_condition(after):
                    step = self.state.simplify(Size(after) - before)
                    if not self.boundary.is_local(step):  # where it starts does not matter
                        counts[before.name] = (Size(counter) * step).expression
        for part in nodes.conjuncts(goes_on):
            counted = substitute(part, counts)
            is_steady = not self.boundary.is_local(
                *map(nodes.symbol, names_in(counted) - {counter.name})
            )
            slopes = _slopes(counted, counter) if isinstance(counted, nodes.Comparison) else None
            if is_steady and any(facts.highest(slope) < 0 for slope in slopes or ()):
                return True
        return False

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


def _slopes(condition: Expr, counter: Expr) -> list[Expr] | None:
    """Returns how the margin of each bound in a condition grows with the counter.

    It is None unless a condition that holds at two values of the counter holds between them.
    """
    if counter.name not in names_in(condition):
        return []
    if isinstance(condition, nodes.Connective):
        parts = [_slopes(x, counter) for x in condition.args if counter.name in names_in(x)]
        is_convex = None not in parts and (isinstance(condition, nodes.All) or len(parts) == 1)
        return [slope for part in parts for slope in part or ()] if is_convex else None
    margin = expand(subtract(*reversed(condition.args)))
    terms = [scale(*x) for x in as_sum(margin).terms.items() if counter.name in names_in(x[0])]
    slope = exact_quotient(add(*terms), counter)
    if slope is None or counter.name in names_in(slope) or isinstance(condition, nodes.Unequal):
        return None
    return [slope, scale(slope, -1)] if isinstance(condition, nodes.Equal) else [slope]
