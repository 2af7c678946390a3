"""Each access and index expression of a program, with what is known where it is evaluated."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Literal, NamedTuple, assert_never

from ...codegen import ir
from ...codegen.llvm.indices import flatten
from ...codegen.rewriting import replacing
from ...shapes.symbolic.nodes import AtMost, Expr, Less, conjuncts, names_in, negate, symbol
from ...shapes.symbolic.polynomials import add, multiply
from .goals import Known, fits_int64

Resolve = Callable[[Expr], Expr]
Verb = Literal["reads", "writes", "updates"]


class Branch(NamedTuple):
    statement: ir.If
    test: Expr | None
    """Its condition, unless tensor values decide it."""
    taken: bool
    depth: int
    """The number of loops around it."""


class Place(NamedTuple):
    known: Known = ()
    axes: tuple[ir.Axis, ...] = ()
    loops: tuple[ir.Loop, ...] = ()
    """The loops around it, outermost first. `axes` has their extents in resolved form."""
    branches: tuple[Branch, ...] = ()
    bound: frozenset[str] = frozenset()
    """The symbols that stand for tensor values or counters, or range up to one."""
    is_exact: bool = True
    """Whether it is reached wherever `known` holds, whatever the tensors' values."""

    def knowing(self, *conditions: Expr) -> "Place":
        return Place((*self.known, *conditions), *self[1:])

    def shared_depth(self, other: "Place") -> int:
        """Returns the number of loops that are around both."""
        return sum(one is two for one, two in zip(self.loops, other.loops, strict=False))


@dataclass(frozen=True)
class Access:
    place: Place
    verb: Verb
    buffer: ir.Buffer
    coordinates: tuple[Expr, ...]
    position: int = 0
    """Its place in the order in which the program is written."""

    @property
    def depends_on_values(self) -> bool:
        return any(names_in(coordinate) & self.place.bound for coordinate in self.coordinates)

    @property
    def offset(self) -> Expr:
        if self.buffer.placement is not None:
            return add(self.buffer.placement.start, *self.coordinates)
        if self.buffer.strides is None:
            return flatten(self.coordinates, self.buffer.shape)
        return add(*map(multiply, self.coordinates, self.buffer.strides))


class Use(NamedTuple):
    """A size or a condition whose value the program works with."""

    place: Place
    expression: Expr


class Narrowing(NamedTuple):
    """An integer that is held in `bits` bits."""

    place: Place
    value: Expr
    bits: Expr


class Dependence(NamedTuple):
    """A place where a value from memory that starts uninitialised has an effect."""

    place: Place
    read: Access


Point = Access | Use | Narrowing | Dependence


def walk(program: ir.Program, resolve: Resolve) -> Iterator[Point]:
    """`resolve` is applied to every expression."""
    return _Walk(resolve).block(program.body, Place())


def learnt(condition: ir.Term, holds: bool) -> Known:
    """Returns what follows about sizes and coordinates when a condition is true, or false."""
    match condition:
        case ir.Test(test):
            return conjuncts(test if holds else negate(test))
        case ir.Apply("not", (operand,)):
            return learnt(operand, not holds)
        case ir.Apply(primitive, operands) if primitive == ("and" if holds else "or"):
            return tuple(fact for operand in operands for fact in learnt(operand, holds))
    return ()


def primed(names: Iterable[str]) -> Resolve:
    """Returns a function that moves an expression to a second iteration, with its own symbols."""
    return replacing({symbol(name): symbol(f"{name}'") for name in sorted(names)})


@dataclass
class _Walk:
    resolve: Resolve
    positions: Iterator[int] = field(default_factory=count)
    held: dict[ir.Named, list[Dependence]] = field(default_factory=dict)
    """A temporary has no effect until it is used, which a choice may prevent."""

    def block(self, block: ir.Block, place: Place) -> Iterator[Point]:
        for statement in block:
            match statement:
                case ir.Loop(_, extent, body):
                    yield from self.use(place, extent)
                    yield from self.block(body, _inside(place, statement, self.exact(extent)))
                case ir.If(condition, body, otherwise):
                    yield from self.term(condition, place)
                    test = self.test(condition, place)
                    for taken, inner in ((True, body), (False, otherwise)):
                        branches = (
                            *place.branches,
                            Branch(statement, test, taken, len(place.axes)),
                        )
                        branch = self.branch(place, condition, taken)._replace(branches=branches)
                        yield from self.block(inner, branch)
                case ir.Store(buffer, coordinates, value):
                    yield from self.term(value, place)
                    verb: Verb = "updates" if statement.is_atomic else "writes"
                    yield from self.access(place, verb, buffer, coordinates)
                case ir.Let(temporary, value):
                    points = list(self.term(value, place))
                    self.held[temporary] = [x for x in points if isinstance(x, Dependence)]
                    yield from (point for point in points if not isinstance(point, Dependence))
                case ir.Bind(bound, value):
                    yield from self.term(value, place)
                    place = place.knowing(*conjuncts(fits_int64(bound)))
                    place = place._replace(bound=place.bound | {bound.name})
                case ir.Guard(condition):
                    yield from self.term(condition, place)
                    for detail in ir.terms_of(statement)[1:]:
                        yield from self.term(detail, self.branch(place, condition, False))
                    place = place.knowing(*self.learnt(condition, True))
                case _:
                    assert_never(statement)

    def term(self, term: ir.Term, place: Place) -> Iterator[Point]:
        match term:
            case ir.Index(expression, dtype) if dtype != ir.INDEX:
                yield from self.use(place, ir.Narrow(expression, dtype.bits))
            case ir.Index(expression) | ir.Test(expression):
                yield from self.use(place, expression)
            case ir.Load(buffer, coordinates):
                yield from self.access(place, "reads", buffer, coordinates)
            case ir.Apply(_, operands):
                for operand in operands:
                    yield from self.term(operand, place)
            case ir.Choose(condition, chosen, otherwise):
                yield from self.term(condition, place)
                yield from self.term(chosen, self.branch(place, condition, True))
                yield from self.term(otherwise, self.branch(place, condition, False))
            case ir.Named():
                for earlier, read in self.held.get(term, ()):
                    both = place._replace(is_exact=place.is_exact and earlier.is_exact)
                    yield Dependence(both.knowing(*earlier.known), read)
            case ir.Constant():
                pass
            case _:
                assert_never(term)

    def exact(self, expression: Expr) -> Expr:
        return self.resolve(ir.widened(expression))

    def use(self, place: Place, expression: Expr) -> Iterator[Point]:
        yield from self.narrowings(place, expression)
        yield Use(place, self.exact(expression))

    def narrowings(self, place: Place, *expressions: Expr) -> Iterator[Narrowing]:
        for expression in expressions:
            for narrow, reached in ir.narrowings(expression):
                yield Narrowing(place.knowing(self.exact(reached)), *map(self.exact, narrow.args))

    def learnt(self, condition: ir.Term, holds: bool) -> Known:
        return tuple(x for fact in learnt(condition, holds) for x in conjuncts(self.exact(fact)))

    def test(self, condition: ir.Term, place: Place) -> Expr | None:
        if isinstance(condition, ir.Test) and not names_in(condition.condition) & place.bound:
            return self.exact(condition.condition)
        return None

    def branch(self, place: Place, condition: ir.Term, holds: bool) -> Place:
        place = place.knowing(*self.learnt(condition, holds))
        return place._replace(is_exact=False) if self.test(condition, place) is None else place

    def access(
        self, place: Place, verb: Verb, buffer: ir.Buffer, coordinates: tuple[Expr, ...]
    ) -> Iterator[Point]:
        sizes = {"shape": buffer.shape, "storage": buffer.storage, "strides": buffer.strides}
        resolved = {name: x and tuple(map(self.exact, x)) for name, x in sizes.items()}
        at = tuple(map(self.exact, coordinates))
        yield from self.narrowings(place, *coordinates)
        yield (found := Access(place, verb, replace(buffer, **resolved), at, next(self.positions)))  # type: ignore[arg-type]
        if verb == "reads" and buffer.role in ("output", "scratch"):
            yield Dependence(place, found)


def _inside(place: Place, loop: ir.Loop, extent: Expr) -> Place:
    variable, is_by_values = loop.variable, bool(names_in(extent) & place.bound)
    return Place(
        (*place.known, AtMost(0, variable), Less(variable, extent)),
        (*place.axes, ir.Axis(variable, extent)),
        (*place.loops, loop),
        place.branches,
        place.bound | {variable.name} if is_by_values else place.bound,
        place.is_exact and not is_by_values,
    )
