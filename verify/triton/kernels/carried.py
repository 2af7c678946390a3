"""What a loop does to its variables.

A variable that each iteration moves by the same step is `start + iteration * step`. Any other
integer may have any value, within the bounds that Z3 shows each iteration to keep.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

from ....codegen import ir
from ....shapes.symbolic.nodes import (
    FALSE,
    ZERO,
    All,
    AtMost,
    Equal,
    Expr,
    Less,
    Max,
    Min,
    names_in,
    substitute,
)
from ....shapes.symbolic.polynomials import add, multiply, subtract
from ...proofs.offsets.layouts import expanded
from . import widths
from .conversions import as_tensor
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

_MOST_BOUNDED = 3

Variables = dict[str, Value]
Body = Callable[[Variables], Variables]
"""It takes the variables that the loop may change, and returns them after one iteration."""


def reached(level: Level) -> Expr:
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


class _Bound(NamedTuple):
    variable: _Carried
    end: Expr
    is_lower: bool

    def on(self, value: Expr) -> Expr:
        return AtMost(self.end, value) if self.is_lower else AtMost(value, self.end)


@dataclass
class Summary:
    recorder: Recorder
    level: Level
    variables: Variables
    is_static: bool = False
    ends: tuple[Expr, ...] = ()
    """Values that the counter stays near, and that so may bound other variables."""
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
            self._bound()
            self.recorder.require(All(*self.requirements), "a loop that changes a variable's type")

    def _stand_in(self, start: Value) -> Value:
        if not isinstance(start, Integer | Pointer):
            return as_tensor(self.recorder, start) if isinstance(start, Float) else start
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

    def _bound(self) -> None:
        """Supposes many bounds, and drops those that an iteration may break, until none is."""
        loose = [
            own
            for own in self.carried.values()
            if isinstance(own.result, Integer) and own.step is None and not own.result.is_boolean
        ]
        if not loose or len(loose) > _MOST_BOUNDED:
            return
        recorder, supposed = self.recorder, list[_Bound]()
        for own in loose:
            starts = (x.start.term for x in loose if x.start.shape == own.start.shape)
            for end, is_lower in product(dict.fromkeys((ZERO, *self.ends, *starts)), (True, False)):
                bound = _Bound(own, end, is_lower)
                supposed += [bound] * recorder.shows(bound.on(own.start.term), own.start.shape)
        with recorder.within(self.level):
            while True:
                given = [bound.on(bound.variable.arbitrary) for bound in supposed]
                results = ((x, self._filled(x.variable.result.term)) for x in supposed)
                kept = [
                    x for x, y in results if recorder.shows(x.on(y), x.variable.start.shape, given)
                ]
                if len(kept) == len(supposed):
                    break
                supposed = kept
        for own, end, is_lower in supposed:
            own.arbitrary = (Max if is_lower else Min)(own.arbitrary, end)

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
            ran = All(substitute(reached(self.level), moved), Less(earlier, iteration))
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
