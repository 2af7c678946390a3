"""Calls at the edges of a rule: where a comparison turns, a clamp bites or a division is exact."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from ...ops.calls import Call
from ...ops.tracing import Trace
from ...shapes.symbolic import nodes
from ...shapes.symbolic.nodes import Equal, Expr, negate
from ...shapes.symbolic.polynomials import add
from .calls import Generator
from .choices import Choices
from .fitting import subexpressions


def boundaries(generator: Generator, calls: list[Call], pick: Choices, most: int) -> Iterator[Call]:
    """Yields calls with the structures of `calls`, each on an edge or one step to a side of it."""
    edges: dict[Expr, tuple[Call, Trace, list[Expr]]] = {}
    for call, trace, stated in _traced(generator, calls):
        for position, expression in enumerate([*stated, *trace.output_sizes.values()]):
            for edge in _edges(expression):
                edges.setdefault(edge, (call, trace, stated[:position] + stated[position + 1 :]))
    for edge in pick.random.sample(list(edges), min(most, len(edges))):
        call, trace, others = edges[edge]
        if found := generator.fit(call, trace, [*others, edge]):
            yield found


def breaking(generator: Generator, template: str, calls: list[Call]) -> Call | None:
    """Returns a call that meets the earlier requirements, and fails the one with this message."""
    for call, trace, stated in _traced(generator, calls):
        for position, requirement in enumerate(trace.recording.requirements):
            if requirement.template == template:
                wanted = [*stated[:position], negate(requirement.condition)]
                if found := generator.fit(call, trace, wanted):
                    return found
    return None


def sides_of(
    branches: Sequence[Expr], sizes: Sequence[Expr]
) -> Iterator[tuple[Expr, Sequence[Expr]]]:
    """Yields each other side and edge of a run on symbols, with the branches that lead to it."""
    for position, formula in enumerate([*branches, *sizes]):
        other = [negate(formula)] if position < len(branches) else []
        for wanted in (*other, *islice(_edges(formula), 9)):
            yield wanted, branches[:position]


def _traced(generator: Generator, calls: list[Call]) -> Iterator[tuple[Call, Trace, list[Expr]]]:
    for call in calls:
        if trace := generator.trace(call):
            yield call, trace, [stated.condition for stated in trace.recording.requirements]


def _edges(expression: Expr) -> Iterator[Expr]:
    for part in subexpressions(expression):
        if isinstance(part, nodes.Comparison | nodes.Extremum):
            for left, right in pairwise(part.args):
                yield from (Equal(left, add(right, nodes.number(step))) for step in (-1, 0, 1))
        elif isinstance(part, nodes.Division):
            remainder, last = nodes.Mod(*part.args), add(part.args[1], nodes.number(-1))
            yield from (Equal(remainder, value) for value in (nodes.ZERO, nodes.ONE, last))
