"""Each access and index expression of a kernel, with what is known where it is evaluated."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, assert_never

from ...codegen import ir
from ...shapes.limits import INT64_MAX, INT64_MIN
from ...shapes.symbolic.nodes import AtMost, Expr, Less, conjuncts, names_in, negate

Resolve = Callable[[Expr], Expr]
Verb = Literal["reads", "writes"]


class Branch(NamedTuple):
    statement: ir.If
    taken: bool
    depth: int
    """The number of loops around it."""


@dataclass(frozen=True)
class Place:
    known: tuple[Expr, ...] = ()
    loops: tuple[tuple[Expr, Expr], ...] = ()
    """The variable and extent of each loop around it, outermost first."""
    branches: tuple[Branch, ...] = ()
    bound: frozenset[str] = frozenset()
    """The symbols that stand for tensor values or counters, or range up to one."""

    def knowing(self, *conditions: Expr) -> "Place":
        return Place((*self.known, *conditions), self.loops, self.branches, self.bound)


@dataclass(frozen=True)
class Access:
    place: Place
    verb: Verb
    buffer: ir.Buffer
    coordinates: tuple[Expr, ...]

    @property
    def depends_on_values(self) -> bool:
        return any(names_in(each) & self.place.bound for each in self.coordinates)


@dataclass(frozen=True)
class Use:
    """A size or a condition whose value the kernel works with."""

    place: Place
    expression: Expr


Point = Access | Use


def walk(program: ir.Program, resolve: Resolve) -> Iterator[Point]:
    """`resolve` is applied to every expression."""
    return _Walk(resolve).block(program.body, Place())


@dataclass(frozen=True)
class _Walk:
    resolve: Resolve

    def block(self, block: ir.Block, place: Place) -> Iterator[Point]:
        for statement in block:
            match statement:
                case ir.Loop(variable, extent, body):
                    yield Use(place, extent := self.resolve(extent))
                    yield from self.block(body, _inside(place, variable, extent))
                case ir.If(condition, body, otherwise):
                    yield from self.term(condition, place)
                    for taken, branch in ((True, body), (False, otherwise)):
                        branches = (*place.branches, Branch(statement, taken, len(place.loops)))
                        inner = place.knowing(*self.learnt(condition, taken))
                        yield from self.block(branch, replace(inner, branches=branches))
                case ir.Store(buffer, coordinates, value):
                    yield from self.term(value, place)
                    yield self.access(place, "writes", buffer, coordinates)
                case ir.Hold(_, value):
                    yield from self.term(value, place)
                case ir.Bind(symbol, value):
                    yield from self.term(value, place)
                    place = place.knowing(AtMost(INT64_MIN, symbol), AtMost(symbol, INT64_MAX))
                    place = replace(place, bound=place.bound | {symbol.name})
                case ir.Guard(condition):
                    yield from self.term(condition, place)
                    for detail in ir.terms_of(statement)[1:]:
                        yield from self.term(detail, place.knowing(*self.learnt(condition, False)))
                    place = place.knowing(*self.learnt(condition, True))
                case _:
                    assert_never(statement)

    def term(self, term: ir.Term, place: Place) -> Iterator[Point]:
        match term:
            case ir.Index(expression) | ir.Test(expression):
                yield Use(place, self.resolve(expression))
            case ir.Load(buffer, coordinates):
                yield self.access(place, "reads", buffer, coordinates)
            case ir.Apply(_, operands):
                for operand in operands:
                    yield from self.term(operand, place)
            case ir.Choose(condition, chosen, otherwise):
                yield from self.term(condition, place)
                yield from self.term(chosen, place.knowing(*self.learnt(condition, True)))
                yield from self.term(otherwise, place.knowing(*self.learnt(condition, False)))
            case ir.Constant() | ir.Named():
                pass
            case _:
                assert_never(term)

    def learnt(self, condition: ir.Term, holds: bool) -> tuple[Expr, ...]:
        return tuple(x for each in learnt(condition, holds) for x in conjuncts(self.resolve(each)))

    def access(
        self,
        place: Place,
        verb: Verb,
        buffer: ir.Buffer,
        coordinates: tuple[Expr, ...],
    ) -> Access:
        storage = None if buffer.storage is None else tuple(map(self.resolve, buffer.storage))
        shape = tuple(map(self.resolve, buffer.shape))
        resolved = ir.Buffer(buffer.name, buffer.dtype, shape, buffer.role, storage)
        return Access(place, verb, resolved, tuple(map(self.resolve, coordinates)))


def learnt(condition: ir.Term, holds: bool) -> tuple[Expr, ...]:
    """What follows about sizes and coordinates when a condition is true, or false."""
    match condition:
        case ir.Test(test):
            return conjuncts(test if holds else negate(test))
        case ir.Apply("not", (operand,)):
            return learnt(operand, not holds)
        case ir.Apply(primitive, operands) if primitive == ("and" if holds else "or"):
            return tuple(fact for each in operands for fact in learnt(each, holds))
    return ()


def _inside(place: Place, variable: Expr, extent: Expr) -> Place:
    bound = place.bound | {variable.name} if names_in(extent) & place.bound else place.bound
    known = (*place.known, AtMost(0, variable), Less(variable, extent))
    return Place(known, (*place.loops, (variable, extent)), place.branches, bound)
