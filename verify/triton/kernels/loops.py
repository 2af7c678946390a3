"""Loops. The body is walked once, for a symbolic iteration.

A variable that each iteration moves by the same step is `start + iteration * step`. Any other
integer that the loop changes may have any value.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from ....codegen import ir
from ....shapes.symbolic.nodes import (
    FALSE,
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
)
from ....shapes.symbolic.polynomials import add, multiply, scale, subtract
from ...proofs.offsets.layouts import expanded
from . import widths
from .conversions import as_mask, as_tensor, constexpr, converted, lifted, size
from .recorder import Level, Recorder
from .values import (
    Block,
    Float,
    Integer,
    Pointer,
    Unknown,
    Value,
    Wrap,
    guarded,
    joined,
    lanes,
    mapped,
    may_point,
    rewritten,
)

Variables = dict[str, Value]
Body = Callable[[Variables], Variables]
"""It takes the variables that the loop may change, and returns them after one iteration."""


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
    sign = -1 if is_known and recorder.shows(Less(step, 0)) else 1
    distance, stride = scale(subtract(stop, start), sign), scale(step, sign)
    recorder.need(Any(Less(0, stride), AtMost(distance, 0)), "a step that may not be positive")
    iteration = recorder.fresh("iteration")
    counter = add(start, multiply(iteration, step))
    runs = TRUE if stride is ONE else Less(multiply(iteration, stride), distance)
    level = Level(ir.Axis(iteration, distance), runs, is_static=is_static)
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
        last = guarded(last, _reached(level)) if stride is not ONE else ()
        level = level._replace(wraps=joined(wraps, last))
    summary = _Summary(recorder, level, carried, is_static)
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
    summary = _Summary(recorder, Level(ir.Axis(iteration, count)), carried)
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


def _reached(level: Level) -> Expr:
    assert level.axis is not None
    variable, extent = level.axis
    return All(AtMost(0, variable), Less(variable, extent), level.condition)


@dataclass
class _Carried:
    """An integer or a pointer that a loop may change."""

    start: Block
    result: Value = None
    """What one iteration makes of its stand-in."""
    step: Expr | None = None
    arbitrary: Expr = ZERO
    """Its value in an iteration, if it has no step."""


@dataclass
class _Summary:
    recorder: Recorder
    level: Level
    variables: Variables
    is_static: bool = False
    carried: dict[Expr, _Carried] = field(default_factory=dict)
    """Each under the table of the lookup that stands in for it."""
    stand_ins: Variables = field(default_factory=dict)
    requirements: list[Expr] = field(default_factory=list)

    @property
    def iteration(self) -> Expr:
        assert self.level.axis is not None
        return self.level.axis.variable

    def rehearse(self, body: Body) -> None:
        starts = {x: as_tensor(self.recorder, value) for x, value in self.variables.items()}
        self.stand_ins = {name: mapped(self._stand_in, value) for name, value in starts.items()}
        if self.carried or self.is_static:
            line = self.recorder.line
            with self.recorder.rehearsing(), self.recorder.within(self.level):
                results = body(dict(self.stand_ins))
                self.recorder.line = line
                for name, stand_in in self.stand_ins.items():
                    self.stand_ins[name] = mapped(self._compare, stand_in, results[name])
            self.recorder.require(All(*self.requirements), "a loop that changes a variable's type")

    def _stand_in(self, start: Value) -> Value:
        if not isinstance(start, Integer | Pointer):
            return start
        table = self.recorder.fresh("carried")
        self.carried[table] = _Carried(start)
        term = ir.Lookup(table, *lanes(start.shape))
        if isinstance(start, Pointer):
            return replace(start, term=term, wraps=())
        if start.is_boolean:
            return Integer(start.shape, Equal(term, 1), (), start.width)
        return Integer(start.shape, term, (), start.width, FALSE, self.recorder.line)

    def _compare(self, stand_in: Value, result: Value) -> Value:
        """Returns the stand-in, or an unknown value if the loop changes its type."""
        recorder, is_block = self.recorder, isinstance(stand_in, Block)
        is_alike = type(result) is type(stand_in) and is_block and result.shape == stand_in.shape
        if isinstance(stand_in, Unknown):
            return replace(stand_in, may_point=may_point(stand_in, result))
        if isinstance(stand_in, Float) and (is_alike or not self.is_static):
            return Float(stand_in.shape) if self.is_static else stand_in
        if not is_block and type(result) is type(stand_in) and result == stand_in:
            return stand_in
        if is_alike and isinstance(stand_in, Integer):
            # Unless the loop is unrolled, Triton refuses one that changes a type.
            is_alike = stand_in.is_boolean == result.is_boolean
            is_alike &= result.width == stand_in.width or not self.is_static
            if not self.is_static:
                self.requirements.append(widths.same(result.width, stand_in.width))
        if not is_alike or (isinstance(stand_in, Pointer) and result.targets != stand_in.targets):
            cause = result.cause if isinstance(result, Unknown) else None
            cause = cause or recorder.describe("a variable whose type or tensor a loop changes")
            return Unknown(cause, may_point(stand_in, result))
        own = self.carried[_table(stand_in)]
        own.result, varying = result, {x.name for x in (*self.carried, self.iteration)}
        if not getattr(result, "is_boolean", False):
            step = expanded(subtract(result.term, stand_in.term))
            own.step = None if names_in(step) & varying else step
        if own.step is None:
            cause = recorder.describe("a variable that a loop changes by unequal steps")
            own.arbitrary = recorder.arbitrary(stand_in.shape, cause)
        return stand_in

    def during(self) -> Variables:
        return self._at(self.iteration)

    def after(self, count: Expr) -> Variables:
        """The bounds of the loop decide what it leaves, so they must not wrap either."""
        return self._at(count, self.level.wraps)

    def _at(self, iteration: Expr, wraps: Iterable[Wrap] = ()) -> Variables:
        def leaf(stand_in: Value) -> Value:
            if not isinstance(stand_in, Integer | Pointer):
                return stand_in
            own = self.carried[table := _table(stand_in)]
            if own.step is ZERO and not own.result.wraps and isinstance(own.start, Pointer):
                return own.start
            earlier = self.recorder.fresh("iteration")
            moved = {self.iteration.name: earlier}
            ran = All(substitute(_reached(self.level), moved), Less(earlier, iteration))
            made = rewritten(
                self._wraps(table, set()), lambda x: substitute(self._filled(x), moved)
            )
            term = substitute(self._term(own), {self.iteration.name: iteration})
            found = replace(stand_in, wraps=joined(own.start.wraps, guarded(made, ran), wraps))
            is_boolean = isinstance(found, Integer) and found.is_boolean
            return replace(found, term=Equal(term, 1) if is_boolean else term)

        return {name: mapped(leaf, value) for name, value in self.stand_ins.items()}

    def _term(self, own: _Carried) -> Expr:
        if own.step is None:
            return own.arbitrary
        return add(own.start.term, multiply(self.iteration, own.step))

    def _filled(self, expression: Expr) -> Expr:
        """Returns an expression from the rehearsal with the values for which it has stand-ins."""
        if not any(table.name in names_in(expression) for table in self.carried):
            return expression
        operands = [
            self._filled(operand)
            for operand in expression.args[isinstance(expression, ir.Lookup) :]
        ]
        if not isinstance(expression, ir.Lookup):
            return expression.func(*operands)
        if (own := self.carried.get(expression.args[0])) is None:
            return ir.Lookup(expression.args[0], *operands)
        if own.result is None:  # its type changes, so it is any integer
            return ir.Lookup(expression.args[0], self.iteration, *operands)
        return Block(own.start.shape, self._term(own)).moved((), operands).term

    def _wraps(self, table: Expr, seen: set[Expr]) -> tuple[Wrap, ...]:
        """Returns what must not wrap in an iteration, for the variables that one depends on."""
        own = self.carried[table]
        if table in seen or own.result is None:
            return ()
        seen.add(table)
        used = [
            own.result.term,
            *(x for wrap in own.result.wraps for x in (wrap.value, wrap.guard)),
        ]
        names = frozenset[str]().union(*map(names_in, used))
        others = [other for other in self.carried if other.name in names and other != table]
        inherited = ((*self.carried[x].start.wraps, *self._wraps(x, seen)) for x in others)
        return joined(own.result.wraps, *inherited)


def _table(stand_in: Block) -> Expr:
    lookup = stand_in.term if isinstance(stand_in.term, ir.Lookup) else stand_in.term.args[0]
    return lookup.args[0]
