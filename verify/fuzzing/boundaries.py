"""Calls at the edges of a rule: where a comparison turns, a clamp bites or a division is exact."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from ...ops.calls import Call
from ...ops.tracing import Trace
from ...shapes.symbolic import nodes
from ...shapes.symbolic.nodes import Equal, Expr, negate
from ...shapes.symbolic.polynomials import add
from .calls import Generator
from .choices import Choices
from .fitting import subexpressions


def boundaries(generator: Generator, seeds: list[Call], pick: Choices, most: int) -> Iterator[Call]:
    """Calls with the structures of `seeds`, each on an edge or one step to either side of it."""
    edges: dict[Expr, tuple[Call, Trace, list[Expr]]] = {}
    for call, trace in _traced(generator, seeds):
        stated = [each.condition for each in trace.recording.requirements]
        for position, expression in enumerate([*stated, *trace.output_sizes.values()]):
            for edge in _edges(expression):
                edges.setdefault(edge, (call, trace, stated[:position] + stated[position + 1 :]))
    for edge in pick.random.sample(list(edges), min(most, len(edges))):
        call, trace, others = edges[edge]
        if found := generator.fit(call, trace, [*others, edge], pick):
            yield found


def breaking(generator: Generator, template: str, seeds: list[Call], pick: Choices) -> Call | None:
    """A call that meets the earlier requirements, and fails the one with this message."""
    for call, trace in _traced(generator, seeds):
        stated = [each.condition for each in trace.recording.requirements]
        for position, requirement in enumerate(trace.recording.requirements):
            if requirement.template == template:
                wanted = [*stated[:position], negate(requirement.condition)]
                if found := generator.fit(call, trace, wanted, pick):
                    return found
    return None


def _traced(generator: Generator, calls: Iterable[Call]) -> Iterator[tuple[Call, Trace]]:
    return ((call, trace) for call in calls if (trace := generator.trace(call)))


def _edges(expression: Expr) -> Iterator[Expr]:
    for part in subexpressions(expression):
        if isinstance(part, nodes.Comparison | nodes.Extremum):
            for left, right in pairwise(part.args):
                yield from (Equal(left, add(right, nodes.number(step))) for step in (-1, 0, 1))
        elif isinstance(part, nodes.Division):
            remainder, last = nodes.Mod(*part.args), add(part.args[1], nodes.number(-1))
            yield from (Equal(remainder, each) for each in (nodes.ZERO, nodes.ONE, last))
