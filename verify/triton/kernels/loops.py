"""Loops. The body is walked once, for a symbolic iteration."""

from collections.abc import Callable

from ....codegen import ir
from ....shapes.symbolic.nodes import (
    ONE,
    TRUE,
    ZERO,
    All,
    Any,
    AtMost,
    Equal,
    Expr,
    FloorDiv,
    Less,
    Max,
    names_in,
    substitute,
    truth,
)
from ....shapes.symbolic.polynomials import add, multiply, scale, subtract
from ...proofs.offsets.layouts import expanded, typical
from . import widths
from .carried import Body, Summary, Variables, reached
from .conversions import as_mask, as_tensor, constexpr, converted, lifted, size
from .recorder import Level, Recorder
from .values import (
    Integer,
    Value,
    guarded,
    joined,
)


def counted(
    recorder: Recorder,
    bounds: tuple[Value, Value, Value],
    is_static: bool,
    carried: Variables,
    body: Callable[[Value, Variables], Variables],
) -> Variables:
    """Walks `for counter in range(*bounds)`, and returns the variables after it."""
    start, stop, step = (size(recorder, bound) for bound in bounds)
    is_known = lifted(bounds[2]).is_constexpr is TRUE
    sign = -1 if is_known and typical(step) < 0 and recorder.shows(Less(step, 0)) else 1
    distance, stride = scale(subtract(stop, start), sign), scale(step, sign)
    # A negative step that is no constexpr counts down in Python, but not on a GPU.
    is_idle = All(AtMost(distance, 0), Any(Equal(stride, 0), Equal(distance, 0)))
    recorder.need(Any(Less(0, stride), is_idle), "a step that may not be positive")
    iteration = recorder.fresh("iteration")
    counter = add(start, multiply(iteration, step))
    runs = TRUE if stride is ONE else Less(multiply(iteration, stride), distance)
    level = Level(ir.Axis(iteration, distance), runs, is_static=truth(is_static))
    if is_static:
        value = constexpr(counter)
        level = level._replace(condition=All(runs, Less(iteration, distance)))
    else:
        ends = [as_tensor(recorder, bound) for bound in bounds]
        width = widths.promoted(widths.promoted(ends[0].width, ends[1].width), ends[2].width)
        is_signed = not any(own % 2 for own in widths.possible(width))
        wraps = joined(*(converted(recorder, x, width, is_signed).checked().wraps for x in ends))
        value = Integer((), counter, wraps, width)
        # Triton counts upwards from the lower bound, whatever the step's sign.
        after = add(start if sign > 0 else stop, multiply(add(iteration, ONE), stride))
        last = Integer(term=after, width=width, unchecked=recorder.line).checked().wraps
        last = guarded(last, reached(level)) if stride is not ONE else ()
        level = level._replace(wraps=joined(wraps, last))
    summary = Summary(recorder, level, carried, is_static, (subtract(stop, ONE), add(stop, step)))
    summary.rehearse(lambda variables: body(value, variables))
    with recorder.within(level):
        body(value, summary.during())
    return summary.after(_count(distance, stride))


def conditional(
    recorder: Recorder, test: Callable[[Variables], Value], carried: Variables, body: Body
) -> Variables:
    """Walks `while test`. Unless the test bounds a counter, it may stop after any iteration."""
    iteration, line = recorder.fresh("iteration"), recorder.line
    count = recorder.arbitrary(
        (), recorder.describe("how often `while` repeats"), ZERO, ONE * 2**63
    )
    summary = Summary(recorder, Level(ir.Axis(iteration, count)), carried)
    summary.rehearse(body)
    with recorder.rehearsing(), recorder.within(summary.level):
        runs = as_mask(recorder, test(summary.during())).term
    extent = count
    if isinstance(runs, Less | AtMost):
        gap = expanded(add(subtract(*runs.args[::-1]), ONE if isinstance(runs, AtMost) else ZERO))
        distance = substitute(gap, {iteration.name: ZERO})
        stride = expanded(subtract(gap, substitute(gap, {iteration.name: add(iteration, ONE)})))
        is_steady = iteration.name not in names_in(stride)
        if is_steady and recorder.shows(Any(Less(0, stride), AtMost(distance, 0))):
            extent, count = distance, _count(distance, stride)
    ran = Any(Equal(iteration, 0), substitute(runs, {iteration.name: subtract(iteration, ONE)}))
    summary.level = Level(ir.Axis(iteration, extent), runs)
    with recorder.within(Level(ir.Axis(iteration, add(Max(extent, 0), ONE)), ran)):
        recorder.line = line
        goes_on = as_mask(recorder, test(summary.during()))
        recorder.check(goes_on.wraps)
    with recorder.within(summary.level._replace(condition=goes_on.term)):
        body(summary.during())
    return summary.after(count)


def _count(distance: Expr, stride: Expr) -> Expr:
    return Max(0, FloorDiv(add(distance, subtract(stride, ONE)), Max(stride, 1)))
