"""Each access and index expression of a program, with what is known where it is evaluated."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Literal, NamedTuple, assert_never

from ...codegen import ir
from ...codegen.llvm.indices import flatten
from ...codegen.rewriting import replacing
from ...shapes.symbolic.nodes import (
    AtMost,
    Expr,
    Less,
    conjuncts,
    memoised,
    names_in,
    negate,
    symbol,
)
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


class Access(NamedTuple):
    place: Place
    verb: Verb
    buffer: ir.Buffer
    coordinates: tuple[Expr, ...]
    position: int = 0
    """Its place in the order in which the program is written."""

    @property
    def depends_on_values(self) -> bool:
        bound = self.place.bound
        return bool(bound) and not all(map(bound.isdisjoint, map(names_in, self.coordinates)))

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


def walk(program: ir.Program, resolve: Resolve) -> list[Point]:
    """`resolve` is applied to every expression."""
    return _Walk(program, resolve).points


def writable_accesses(program: ir.Program, resolve: Resolve) -> list[Point]:
    """Returns those points of `walk` that are accesses to other buffers than inputs."""
    return _WritableWalk(program, resolve).points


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


class _Walk:
    def __init__(self, program: ir.Program, resolve: Resolve) -> None:
        self.resolve, self.accesses = resolve, 0
        self.points: list[Point] = []
        self.held: dict[ir.Named, list[Dependence]] = {}
        """A temporary has no effect until it is used, which a choice may prevent."""
        # These go by identity, as SymPy's hashes are slow. An entry keeps its key's id from reuse.
        self._exact: dict[int, tuple[Expr, Expr]] = {}
        self._buffers: dict[int, tuple[ir.Buffer, ir.Buffer]] = {}
        self.block(program.body, Place())

    def block(self, block: ir.Block, place: Place) -> None:
        for statement in block:
            match statement:
                case ir.Loop():
                    self.use(place, statement.extent)
                    inside = _inside(place, statement, self.exact(statement.extent))
                    self.block(statement.body, inside)
                case ir.If(condition, body, otherwise):
                    self.term(condition, place)
                    test = self.test(condition, place)
                    for taken, inner in ((True, body), (False, otherwise)):
                        own = Branch(statement, test, taken, len(place.axes))
                        branch = self.branch(place, condition, taken)
                        self.block(inner, branch._replace(branches=(*place.branches, own)))
                case ir.Store(buffer, coordinates, value):
                    self.term(value, place)
                    verb: Verb = "updates" if statement.is_atomic else "writes"
                    self.access(place, verb, buffer, coordinates)
                case ir.Let(temporary, value):
                    start = len(self.points)
                    self.term(value, place)
                    points = self.points[start:]
                    self.held[temporary] = [x for x in points if isinstance(x, Dependence)]
                    self.points[start:] = [x for x in points if not isinstance(x, Dependence)]
                case ir.Bind(bound, value):
                    self.term(value, place)
                    place = place.knowing(*conjuncts(fits_int64(bound)))
                    place = place._replace(bound=place.bound | {bound.name})
                case ir.Guard(condition):
                    self.term(condition, place)
                    failing = self.branch(place, condition, False)
                    for detail in ir.terms_of(statement)[1:]:
                        self.term(detail, failing)
                    place = place.knowing(*self.learnt(condition, True))
                case _:
                    assert_never(statement)

    def term(self, term: ir.Term, place: Place) -> None:
        match term:
            case ir.Load():
                self.access(place, "reads", term.buffer, term.coordinates)
            case ir.Apply():
                for operand in term.operands:
                    self.term(operand, place)
            case ir.Index(expression, dtype) if dtype != ir.INDEX:
                self.use(place, ir.Narrow(expression, dtype.bits))
            case ir.Index(expression) | ir.Test(expression):
                self.use(place, expression)
            case ir.Choose(condition, chosen, otherwise):
                self.term(condition, place)
                self.term(chosen, self.branch(place, condition, True))
                self.term(otherwise, self.branch(place, condition, False))
            case ir.Named():
                for earlier, read in self.held.get(term, ()):
                    both = place._replace(is_exact=place.is_exact and earlier.is_exact)
                    self.points.append(Dependence(both.knowing(*earlier.known), read))
            case ir.Constant():
                pass
            case _:
                assert_never(term)

    def exact(self, expression: Expr) -> Expr:
        if (found := self._exact.get(id(expression))) is None:
            found = self._exact[id(expression)] = expression, self.resolve(ir.widened(expression))
        return found[1]

    def exact_buffer(self, buffer: ir.Buffer) -> ir.Buffer:
        if id(buffer) not in self._buffers:
            sizes = {"shape": buffer.shape, "storage": buffer.storage, "strides": buffer.strides}
            exact = {name: x and tuple(map(self.exact, x)) for name, x in sizes.items()}
            resolved = buffer if exact == sizes else replace(buffer, **exact)  # type: ignore[arg-type]
            self._buffers[id(buffer)] = buffer, resolved
        return self._buffers[id(buffer)][1]

    def use(self, place: Place, expression: Expr) -> None:
        self.narrowings(place, expression)
        self.points.append(Use(place, self.exact(expression)))

    def narrowings(self, place: Place, *expressions: Expr) -> None:
        for found in map(ir.narrowings, expressions):
            for narrow, reached in found:
                there = place.knowing(self.exact(reached))
                self.points.append(Narrowing(there, *map(self.exact, narrow.args)))

    def learnt(self, condition: ir.Term, holds: bool) -> Known:
        return tuple(x for fact in learnt(condition, holds) for x in conjuncts(self.exact(fact)))

    def test(self, condition: ir.Term, place: Place) -> Expr | None:
        if isinstance(condition, ir.Test) and not names_in(condition.condition) & place.bound:
            return self.exact(condition.condition)
        return None

    def branch(self, place: Place, condition: ir.Term, holds: bool) -> Place:
        place = place.knowing(*self.learnt(condition, holds))
        return place._replace(is_exact=False) if self.test(condition, place) is None else place

    def access(self, place: Place, verb: Verb, buffer: ir.Buffer, coordinates: Known) -> None:
        self.narrowings(place, *coordinates)
        found = self.note(place, verb, buffer, coordinates)
        if verb == "reads" and buffer.role in ("output", "scratch"):
            self.points.append(Dependence(place, found))

    def note(self, place: Place, verb: Verb, buffer: ir.Buffer, coordinates: Known) -> Access:
        at = tuple(map(self.exact, coordinates))
        self.points.append(
            found := Access(place, verb, self.exact_buffer(buffer), at, self.accesses)
        )
        self.accesses += 1
        return found


class _WritableWalk(_Walk):
    def use(self, place: Place, expression: Expr) -> None:
        pass

    def access(self, place: Place, verb: Verb, buffer: ir.Buffer, coordinates: Known) -> None:
        if buffer.role != "input":
            self.note(place, verb, buffer, coordinates)


@memoised
def axis_of(variable: Expr, extent: Expr) -> tuple[ir.Axis, Known]:
    """Returns a loop's axis, and the bounds of its variable."""
    return ir.Axis(variable, extent), (AtMost(0, variable), Less(variable, extent))


def _inside(place: Place, loop: ir.Loop, extent: Expr) -> Place:
    variable = loop.variable
    is_by_values = bool(place.bound and names_in(extent) & place.bound)
    axis, bounds = axis_of(variable, extent)
    return Place(
        place.known + bounds,
        (*place.axes, axis),
        (*place.loops, loop),
        place.branches,
        place.bound | {variable.name} if is_by_values else place.bound,
        place.is_exact and not is_by_values,
    )
