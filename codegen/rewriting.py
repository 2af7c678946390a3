"""Looking through the loop IR, and rebuilding it with parts replaced."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from ..shapes.symbolic.nodes import FALSE, TRUE, Expr, memoised, names_in
from ..shapes.symbolic.polynomials import subtract
from . import ir


def _same(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Rewrite:
    """`access` gets each element that is read or written, after `expression` has been applied."""

    expression: Callable[[Expr], Expr] = _same
    access: Callable[[ir.Load], ir.Load] = _same
    origin: Callable[[ir.Origin | None], ir.Origin | None] = _same

    def block(self, block: ir.Block) -> ir.Block:
        return tuple(map(self.statement, block))

    def statement(self, statement: ir.Statement) -> ir.Statement:
        match statement:
            case ir.Loop(variable, extent, body, kind):
                return ir.Loop(variable, self.expression(extent), self.block(body), kind)
            case ir.If(condition, body, otherwise):
                return ir.If(self.term(condition), self.block(body), self.block(otherwise))
        return self.action(statement)

    def action(self, action: ir.Action) -> ir.Action:
        origin = self.origin(action.origin)
        match action:
            case ir.Store(buffer, coordinates, value):
                target = self.load(ir.Load(buffer, coordinates))
                return ir.Store(target.buffer, target.coordinates, self.term(value), origin)
            case ir.Guard(condition, _, details):
                shown = tuple(
                    (name, tuple(map(self.term, x)) if isinstance(x, tuple) else self.term(x))
                    for name, x in details
                )
                return replace(action, condition=self.term(condition), details=shown, origin=origin)
        return replace(action, value=self.term(action.value), origin=origin)

    def load(self, load: ir.Load) -> ir.Load:
        return self.access(ir.Load(load.buffer, tuple(map(self.expression, load.coordinates))))

    def term(self, term: ir.Term) -> ir.Term:
        match term:
            case ir.Index(expression, dtype):
                return ir.Index(self.expression(expression), dtype)
            case ir.Test(condition):
                return ir.Test(self.expression(condition))
            case ir.Load():
                return self.load(term)
            case ir.Apply(primitive, operands, dtype):
                return ir.Apply(primitive, tuple(map(self.term, operands)), dtype)
            case ir.Choose(condition, chosen, otherwise):
                test = self.term(condition)
                if test in (ir.Test(TRUE), ir.Test(FALSE)):
                    return self.term(chosen if test == ir.Test(TRUE) else otherwise)
                return ir.Choose(test, self.term(chosen), self.term(otherwise))
        return term


def replacing(parts: Mapping[Expr, Expr]) -> Callable[[Expr], Expr]:
    """Returns a function that replaces parts of an expression, outermost first and at once."""
    return _replacing(tuple(parts.items()))


@lru_cache(maxsize=4096)
def _replacing(parts: tuple[tuple[Expr, Expr], ...]) -> Callable[[Expr], Expr]:
    known = dict(parts)

    def replaced(expression: Expr) -> Expr:
        if (found := known.get(expression)) is None:
            operands = tuple(map(replaced, expression.args))
            is_same = operands == expression.args
            found = known[expression] = expression if is_same else expression.func(*operands)
        return found

    return replaced


def actions(block: ir.Block) -> Iterator[ir.Action]:
    return (statement for statement in ir.statements(block) if isinstance(statement, ir.Action))


def terms(block: ir.Block) -> Iterator[ir.Term]:
    for statement in ir.statements(block):
        for root in ir.terms_of(statement):
            yield from ir.subterms(root)


def accesses(block: ir.Block) -> Iterator[tuple[ir.Load, bool]]:
    """Yields each element that a block touches, and whether it writes it."""
    for statement in ir.statements(block):
        for root in ir.terms_of(statement):
            yield from ((term, False) for term in ir.subterms(root) if isinstance(term, ir.Load))
        if isinstance(statement, ir.Store):
            yield ir.Load(statement.buffer, statement.coordinates), True


def reads(block: ir.Block) -> list[ir.Load]:
    """Returns the elements of inputs that a block reads."""
    return [load for load, _ in accesses(block) if load.buffer.role == "input"]


def expressions(block: ir.Block) -> Iterator[Expr]:
    """Yields each extent, coordinate, size and condition in a block."""
    for term in terms(block):
        yield from _expressions_of(term)
    for statement in ir.statements(block):
        if isinstance(statement, ir.Loop):
            yield statement.extent
        elif isinstance(statement, ir.Store):
            yield from _expressions_of(ir.Load(statement.buffer, statement.coordinates))


def _expressions_of(term: ir.Term) -> tuple[Expr, ...]:
    match term:
        case ir.Index(expression) | ir.Test(expression):
            return (expression,)
        case ir.Load(buffer, coordinates):
            return coordinates if buffer.storage is None else (*coordinates, *buffer.shape)
    return ()


@memoised
def parts(expression: Expr) -> tuple[Expr, ...]:
    """Returns an expression and all that is inside it, outermost first."""
    inner = (part for operand in expression.args for part in parts(operand))
    return tuple(dict.fromkeys((expression, *inner)))


def names_used(term: ir.Term) -> frozenset[str]:
    inside = (expression for part in ir.subterms(term) for expression in _expressions_of(part))
    return frozenset().union(*map(names_in, inside))


def names_defined(block: ir.Block) -> set[str]:
    """Returns the loop variables, bound symbols and temporaries of a block."""
    found = set()
    for statement in ir.statements(block):
        match statement:
            case ir.Loop(named) | ir.Bind(named) | ir.Let(named):
                found.add(named.name)
    return found


def free_names(block: ir.Block) -> set[str]:
    """Returns the symbols and temporaries that a block needs from outside."""
    named = (term.name for term in terms(block) if isinstance(term, ir.Named))
    return set(named).union(*map(names_in, expressions(block))) - names_defined(block)


@memoised
def offset_from(coordinate: Expr, variable: Expr) -> Expr | None:
    """`coordinate - variable`, if that does not depend on the variable."""
    if variable.name not in names_in(coordinate):
        return None
    offset = subtract(coordinate, variable)
    return None if variable.name in names_in(offset) else offset


def is_contiguous(coordinates: tuple[Expr, ...], variable: Expr) -> bool:
    """Says whether the next iteration of a loop touches the next element."""
    if not coordinates or offset_from(coordinates[-1], variable) is None:
        return False
    return not any(variable.name in names_in(coordinate) for coordinate in coordinates[:-1])
