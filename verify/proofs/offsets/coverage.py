"""The goals of `covered` for offsets: some iteration of some store writes each element."""

from collections.abc import Iterator, Sequence
from functools import partial

from ....codegen import ir
from ....shapes.symbolic import nodes
from ....shapes.symbolic.nodes import (
    All,
    Any,
    AtMost,
    Equal,
    Expr,
    Less,
    names_in,
    substitute,
    symbol,
)
from ....shapes.symbolic.polynomials import add, subtract
from ....shapes.symbolic.solver import solve
from ..goals import Goal, Known, Model, Strided, Violation
from ..walk import Access
from .layouts import Layout, guesses, guesses_in, layout_of
from .tables import congruences, entries, lookups_in, plain, stated, value_at
from .witnesses import witnesses


def covered(program: ir.Program, accesses: Sequence[Access], call: Strided) -> Iterator[Goal]:
    for output in program.with_role("output"):
        assert output.placement is not None
        stores = [
            access
            for access in accesses
            if access.verb == "writes" and access.buffer.placement is not None
            if access.buffer.placement.memory == output.placement.memory
        ]
        offsets = [subtract(store.offset, output.placement.start) for store in stores]
        layout = layout_of(output)
        likely = [next(guesses(offset, layout, call)).layout for offset in offsets]
        views = list(dict.fromkeys([*likely, layout.flattened()]))
        yield _written(output, stores, offsets, views, call)


def _written(
    output: ir.Buffer, stores: list[Access], offsets: list[Expr], views: list[Layout], call: Strided
) -> Goal:
    """If the element cannot be found in the first view of the output, the next is tried."""
    layout, *others = views
    at = tuple(symbol(f"{output.name} at {axis}") for axis in range(len(layout.shape)))
    each = [_writes(*pair, layout, at, call) for pair in zip(stores, offsets, strict=True)]
    ranks = range(max(map(len, each), default=1))
    together = [Any(*(own[min(rank, len(own) - 1)] for own in each)) for rank in ranks]
    alone = [claim for own in reversed(each) for claim in own[:1]]
    claims = tuple(dict.fromkeys([*alone[:2], *together, *alone[2:]]))
    explain = partial(_unwritten, output, layout.offset(at), stores, lookups_in(claims), call)
    fallback = (lambda: [_written(output, stores, offsets, others, call)]) if others else None
    given, claim = (*call.facts, layout.inside(at)), Any(*together)
    # No guess has a value where a step is 0, as it is when there are no programs.
    steps = (division.args[1] for division, _ in nodes.divisions(claim))
    is_stuck = Any(*(Equal(step, 0) for step in steps if names_in(step) <= call.names))
    failures = (nodes.negate(claim), is_stuck)
    goal = Goal(claim, given, explain, fallback=fallback, points=(*stores,))
    return goal._replace(guesses=claims, failures=failures)


def _writes(store: Access, offset: Expr, layout: Layout, at: Known, call: Strided) -> list[Expr]:
    """Returns conditions of which each says that a guessed iteration writes the element."""
    if store.depends_on_values or not store.place.is_exact:
        return [nodes.FALSE]
    reached = [x for axis in store.place.axes for x in _range(axis)]
    for _, test, taken, _ in store.place.branches:
        reached += nodes.conjuncts(test if taken else nodes.negate(test))
    variables = frozenset(axis.variable.name for axis in store.place.axes)
    found = []
    for guess in guesses_in(offset, layout, call):
        equations = list(zip(guess.coordinates, at, strict=True))
        conditions = [*reached, *(Equal(*pair) for pair in equations), guess.rebuilds]
        found.append(list(witnesses(equations, conditions, variables)))
    return list(dict.fromkeys(claim for claims in zip(*found, strict=True) for claim in claims))


def _range(axis: ir.Axis) -> Known:
    return AtMost(0, axis.variable), Less(axis.variable, axis.extent)


def _unwritten(
    output: ir.Buffer, at: Expr, stores: list[Access], read: Known, call: Strided, model: Model
) -> Violation | None:
    """Returns the element, if no iteration at all writes it at the model's sizes and values."""
    assert output.placement is not None
    offset = value_at(add(output.placement.start, at), model)
    numbers = {name: nodes.number(model[name]) for name in call.names}
    values = [
        Equal(ir.Lookup(symbol(table), *keys), value)
        for table, own in entries(read, model).items()
        for keys, value in own.items()
    ]
    for store in stores:
        writes = substitute(All(*store.place.known, Equal(store.offset, offset), *values), numbers)
        found = lookups_in([writes])
        known = (substitute(fact, numbers) for fact in stated(found, call.tables))
        if solve([plain(writes), *known, *congruences(found)]).verdict != "unsat":
            return None
    shape = [value_at(size, model) for size in output.shape]
    axes = Layout(output.shape, output.strides or ()).element(value_at(at, model), model).model
    position = [axes.get(f"axis {axis}", 0) for axis in range(len(shape))]
    problem = f"no kernel writes {output.name}{position}, within its shape {shape}"
    return Violation(problem, (output.name, shape, position), values=entries(read, model))
