"""The goals about a shape rule itself, which no program has."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from ...shapes import evaluate
from ...shapes.symbolic import nodes
from ...shapes.symbolic.nodes import AtMost, Equal, Expr
from ...shapes.symbolic.polynomials import multiply
from .cases import ProofCase
from .goals import Goal, Model, Violation, stating
from .obligations import divisor_goal, negative, overflow_goal

Goals = Callable[[ProofCase], Iterable[Goal]]


def well_formed(case: ProofCase) -> Iterator[Goal]:
    recording, sizes = case.trace.recording, case.trace.output_sizes
    ends = [*recording.decisions, *case.ranges, *sizes.values()]
    # A range that holds a size says that its ends are in order, which is among the goals.
    ranges = [unknown.if_possible for unknown in recording.unknowns]
    for position, expression in enumerate([*case.requirements, *ends]):
        for division, reached in nodes.divisions(expression):
            stated = min(position, recording.divisions.get(division, position))
            given = (*case.premises, *case.requirements[:stated], *ranges)
            yield divisor_goal("the rule", division, reached, given)._replace(has_outputs=False)
    for unknown in recording.unknowns:
        if unknown.high is not None:
            given = (*case.premises, *case.requirements, *ranges)
            explain = stating(f"no size lies in the range {unknown}")
            yield Goal(AtMost(unknown.low, unknown.high), given, explain)
    for name, size in sizes.items():
        yield Goal(AtMost(0, size), case.facts, partial(negative, name, size))


def view_in_bounds(case: ProofCase) -> Iterator[Goal]:
    if case.trace.operator.is_view:
        counts = multiply(*case.trace.outputs[0].shape), multiply(*case.shapes[0])
        yield Goal(Equal(*counts), case.facts, partial(_other_count, *counts))


def sizes_fit(case: ProofCase) -> Iterator[Goal]:
    return (overflow_goal(size, False, case.facts) for size in case.trace.output_sizes.values())


OBLIGATIONS: dict[str, Goals] = {
    "well-formed": well_formed,
    "in-bounds": view_in_bounds,
    "covered": lambda _: (),
    "no-overflow": sizes_fit,
}


def _other_count(viewed: Expr, stored: Expr, model: Model) -> Violation:
    return Violation(f"a view of {evaluate(stored, model)} elements has {evaluate(viewed, model)}")
