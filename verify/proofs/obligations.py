"""The goals of `well-formed`, `in-bounds` and `no-overflow`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from ...codegen import ir
from ...shapes import evaluate
from ...shapes.limits import INT64_MIN
from ...shapes.symbolic import nodes
from ...shapes.symbolic.evaluate import holds
from ...shapes.symbolic.nodes import All, Any, AtMost, Equal, Expr, Unequal, memoised, negate
from ...shapes.symbolic.polynomials import multiply
from .cases import Case, Fault, Goal, Model, fits_int64
from .walk import Access, Point, Use


def well_formed(case: Case) -> Iterator[Goal]:
    recording, sizes = case.trace.recording, case.trace.output_sizes
    ends = [*recording.decisions, *case.ranges, *sizes.values()]
    # A range that holds a size says that its ends are in order, which is among the goals.
    ranges = [each.if_possible for each in recording.unknowns]
    for position, expression in enumerate([*case.requirements, *ends]):
        for division, reached in nodes.divisions(expression):
            stated = min(position, recording.divisions.get(division, position))
            given = (*case.premises, *case.requirements[:stated], *ranges)
            yield replace(_divisor_goal("the rule", division, reached, given), has_outputs=False)
    for unknown in recording.unknowns:
        if unknown.high is not None:
            given = (*case.premises, *case.requirements, *ranges)
            fault = Fault(f"no size lies in the range {unknown}")
            yield Goal(AtMost(unknown.low, unknown.high), given, lambda _, fault=fault: fault)  # type: ignore[misc]
    for name, size in sizes.items():
        yield Goal(AtMost(0, size), case.facts, partial(_negative, name, size))
    for points in case.points:
        yield from divisors(case.facts, points)


def divisors(facts: tuple[Expr, ...], points: Iterable[Point]) -> Iterator[Goal]:
    for point in points:
        for expression in _expressions(point):
            for division, reached in nodes.divisions(expression):
                given = (*facts, *point.place.known)
                yield _divisor_goal("the kernel", division, reached, given)


def in_bounds(case: Case) -> Iterator[Goal]:
    if case.trace.operator.is_view:
        counts = multiply(*case.trace.outputs[0].shape), multiply(*case.shapes[0])
        yield Goal(Equal(*counts), case.facts, partial(_other_count, *counts))
    for points in case.points:
        yield from accesses_in_bounds(case.facts, points)


def accesses_in_bounds(facts: tuple[Expr, ...], points: Iterable[Point]) -> Iterator[Goal]:
    for point in points:
        if isinstance(point, Access):
            given = (*facts, *point.place.known)
            for condition in ir.bounds_conditions(point.buffer, point.coordinates):
                yield Goal(condition, given, partial(_outside, point))


def no_overflow(case: Case) -> Iterator[Goal]:
    for size in case.trace.output_sizes.values():
        yield _overflow_goal(size, False, case.facts)
    for points in case.points:
        yield from arithmetic_fits(case.facts, points)


def arithmetic_fits(facts: tuple[Expr, ...], points: Iterable[Point]) -> Iterator[Goal]:
    """A coordinate itself fits because it is in bounds, so only its parts are looked at."""
    for point in points:
        for expression in _expressions(point):
            given = (*facts, *point.place.known)
            yield _overflow_goal(expression, isinstance(point, Use), given)


def _expressions(point: Point) -> tuple[Expr, ...]:
    if isinstance(point, Use):
        return (point.expression,)
    is_view = point.buffer.storage is not None
    return (*point.coordinates, *point.buffer.shape) if is_view else point.coordinates


def _divisor_goal(owner: str, division: Expr, reached: Expr, given: tuple[Expr, ...]) -> Goal:
    claim = Any(negate(reached), Unequal(division.args[1], 0))
    return Goal(claim, given, lambda _: Fault(f"{owner} divides by zero in {division}"))


def _overflow_goal(expression: Expr, is_used: bool, given: tuple[Expr, ...]) -> Goal:
    def explain(model: Model) -> Fault:
        needed = _exact_values(expression, is_used)
        value = next(each for each, reached in needed if not holds(_fits(each, reached), model))
        return Fault(f"{value} is {evaluate(value, model)}, which does not fit int64")

    return Goal(_all_fit(expression, is_used), given, explain)


@memoised
def _all_fit(expression: Expr, is_used: bool) -> Expr:
    return All(*(_fits(*each) for each in _exact_values(expression, is_used)))


def _fits(value: Expr, reached: Expr) -> Expr:
    if isinstance(value, nodes.FloorDiv):  # its operands must fit too, so one case is left
        dividend, divisor = value.args
        return Any(negate(reached), Unequal(divisor, -1), Unequal(dividend, INT64_MIN))
    return Any(negate(reached), fits_int64(value))


@memoised
def _exact_values(expression: Expr, is_used: bool) -> tuple[tuple[Expr, Expr], ...]:
    """The parts that must fit int64, each with the condition of reaching it, innermost first.

    Sums and products wrap, and are right again once the result fits. So only a value that is
    compared, divided or used needs to.
    """
    inspects = isinstance(expression, nodes.Comparison | nodes.Division | nodes.Extremum)
    found = [
        (value, All(guard, reached))
        for operand, guard in nodes.guarded_operands(expression)
        for value, reached in _exact_values(operand, inspects)
    ]
    # A symbol is an int64 to begin with, and these two nodes stay between their operands.
    is_safe = expression.is_Symbol or isinstance(expression, nodes.Extremum | nodes.Mod)
    if is_used and not is_safe and not nodes.is_condition(expression):
        found.append((expression, nodes.TRUE))
    return tuple(dict.fromkeys(found))


def _negative(name: str, size: Expr, model: Model) -> Fault:
    return Fault(f"{name} is {size}, which is {evaluate(size, model)} here")


def _other_count(viewed: Expr, stored: Expr, model: Model) -> Fault:
    return Fault(f"a view of {evaluate(stored, model)} elements has {evaluate(viewed, model)}")


def _outside(access: Access, model: Model) -> Fault:
    buffer = access.buffer
    at, shape = ([evaluate(x, model) for x in each] for each in (access.coordinates, buffer.shape))
    if buffer.storage is not None and not holds(ir.spans_storage(buffer), model):
        storage = [evaluate(size, model) for size in buffer.storage]
        return Fault(f"the kernel views {buffer.name}, of shape {storage}, as {shape}")
    cause = ", for some tensor values" if access.depends_on_values else ""
    problem = f"the kernel {access.verb} {buffer.name}{at}, outside its shape {shape}{cause}"
    return Fault(problem, (buffer.name, shape, at))
