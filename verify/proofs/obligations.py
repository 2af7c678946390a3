"""The goals that each point of a program has alone: its bounds, its divisors and its widths."""

from collections.abc import Iterable, Iterator
from functools import partial

from ...codegen import ir
from ...shapes import evaluate
from ...shapes.limits import INT64_MIN
from ...shapes.symbolic import nodes
from ...shapes.symbolic.evaluate import holds
from ...shapes.symbolic.nodes import All, Any, AtMost, Equal, Expr, Less, Unequal, memoised, negate
from .goals import Assumptions, Goal, Known, Model, Violation, fits_int64
from .walk import Access, Narrowing, Place, Point, Use

_WIDTHS = (8, 16, 32, 64)
_EVIDENT = Goal(nodes.TRUE, ())


def well_formed(
    program: ir.Program, points: Iterable[Point], assumptions: Assumptions
) -> Iterator[Goal]:
    """Scratch space is allocated at the launch, whichever branch uses it."""
    facts, shapes = assumptions.facts, (buffer.shape for buffer in program.with_role("scratch"))
    sizes = [assumptions.resolved(size) for shape in shapes for size in shape]
    yield from nonzero_divisors(facts, (*points, *(Use(Place(), size) for size in sizes)))
    for size in sizes:
        yield Goal(AtMost(0, size), facts, partial(negative, "a size of scratch space", size))


def nonzero_divisors(facts: Known, points: Iterable[Point]) -> Iterator[Goal]:
    for point in points:
        for expression in _expressions(point):
            for division, reached in nodes.divisions(expression):
                yield divisor_goal("the kernel", division, reached, (*facts, *point.place.known))


def in_bounds(facts: Known, points: Iterable[Point]) -> Iterator[Goal]:
    for point in points:
        if isinstance(point, Access):
            given = (*facts, *point.place.known)
            buffer, explain = point.buffer, partial(_outside, point)
            for condition in _bounds(buffer.shape, buffer.storage, point.coordinates):
                yield Goal(condition, given, explain)


def no_overflow(facts: Known, points: Iterable[Point]) -> Iterator[Goal]:
    """A coordinate itself fits int64 because it is in bounds, so only its parts are looked at."""
    for point in points:
        given = (*facts, *point.place.known)
        if isinstance(point, Narrowing):
            fits = (All(Equal(point.bits, x), _fits_bits(point.value, x)) for x in _WIDTHS)
            yield Goal(Any(*fits), given, partial(_wraps, point))
        for expression in _expressions(point):
            yield overflow_goal(expression, isinstance(point, Use), given)


def divisor_goal(owner: str, division: Expr, reached: Expr, given: Known) -> Goal:
    claim = Any(negate(reached), Unequal(division.args[1], 0))
    return Goal(claim, given, lambda _: Violation(f"{owner} divides by zero in {division}"))


def overflow_goal(expression: Expr, is_used: bool, given: Known) -> Goal:
    if (claim := _all_fit(expression, is_used)) is nodes.TRUE:
        return _EVIDENT

    def explain(model: Model) -> Violation:
        needed = _exact_values(expression, is_used)
        value = next(part for part, reached in needed if not holds(_fits(part, reached), model))
        return Violation(f"{value} is {evaluate(value, model)}, which does not fit int64")

    return Goal(claim, given, explain)


def negative(name: str, size: Expr, model: Model) -> Violation:
    return Violation(f"{name} is {size}, which is {evaluate(size, model)} here")


def _expressions(point: Point) -> tuple[Expr, ...]:
    if not isinstance(point, Access):
        return (point.expression,) if isinstance(point, Use) else ()
    is_view = point.buffer.storage is not None
    return (*point.coordinates, *point.buffer.shape) if is_view else point.coordinates


@memoised
def _bounds(shape: Known, storage: Known | None, coordinates: Known) -> list[Expr]:
    return ir.bounds_conditions(ir.Buffer("", ir.INDEX, shape, "input", storage), coordinates)


def _fits_bits(value: Expr, bits: int) -> Expr:
    return All(AtMost(-(2 ** (bits - 1)), value), Less(value, 2 ** (bits - 1)))


@memoised
def _all_fit(expression: Expr, is_used: bool) -> Expr:
    return All(*(_fits(value, reached) for value, reached in _exact_values(expression, is_used)))


def _fits(value: Expr, reached: Expr) -> Expr:
    if isinstance(value, nodes.FloorDiv):  # its operands must fit too, so one case is left
        dividend, divisor = value.args
        return Any(negate(reached), Unequal(divisor, -1), Unequal(dividend, INT64_MIN))
    return Any(negate(reached), fits_int64(value))


@memoised
def _exact_values(expression: Expr, is_used: bool) -> tuple[tuple[Expr, Expr], ...]:
    """Returns the parts that must fit int64, innermost first, with the condition of reaching each.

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


def _wraps(point: Narrowing, model: Model) -> Violation:
    value, bits = evaluate(point.value, model), evaluate(point.bits, model)
    return Violation(f"{point.value} is {value}, which does not fit int{bits}")


def _outside(access: Access, model: Model) -> Violation:
    buffer = access.buffer
    at, shape = (evaluate_all(sizes, model) for sizes in (access.coordinates, buffer.shape))
    if buffer.storage is not None and not holds(ir.spans_storage(buffer), model):
        storage = evaluate_all(buffer.storage, model)
        return Violation(f"the kernel views {buffer.name}, of shape {storage}, as {shape}")
    cause = ", for some tensor values" if access.depends_on_values else ""
    problem = f"the kernel {access.verb} {buffer.name}{at}, outside its shape {shape}{cause}"
    return Violation(problem, (buffer.name, shape, at))


def evaluate_all(sizes: Iterable[Expr], model: Model) -> list[int]:
    return [evaluate(size, model) for size in sizes]
