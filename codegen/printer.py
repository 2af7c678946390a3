"""The loop IR as text, close to Python. An element is written `a(i, j)`."""

from collections.abc import Iterable, Iterator

from ..shapes.symbolic.nodes import Expr, Min, symbol
from . import ir
from .rewriting import Rewrite, expressions, parts, replacing

_INFIX = {
    "add": "+", "subtract": "-", "multiply": "*", "divide": "/", "and": "&", "or": "|", "xor": "^",
    "left_shift": "<<", "right_shift": ">>", "equal": "==", "not_equal": "!=", "less": "<",
    "less_equal": "<=",
}  # fmt: skip


def format_program(program: ir.Program) -> str:
    declared = [
        f"    {buffer.role} {buffer.name}: {buffer.dtype}[{_listed(buffer.shape)}]"
        for buffer in program.buffers
    ]
    return "\n".join([f"kernel {program.name}:", *declared, *_lines(program.body, "    ")])


def format_term(term: ir.Term) -> str:
    match term:
        case ir.Constant(value, dtype):
            return str(bool(value) if dtype.kind == "b" else value)
        case ir.Named(name):
            return name
        case ir.Index(expression) | ir.Test(expression):
            return str(expression)
        case ir.Load(buffer, coordinates):
            return format_element(buffer, coordinates)
        case ir.Choose(condition, chosen, otherwise):
            return f"{_operand(chosen)} if {format_term(condition)} else {_operand(otherwise)}"
        case ir.Apply(primitive, (left, right)) if primitive in _INFIX:
            return f"{_operand(left)} {_INFIX[primitive]} {_operand(right)}"
    assert isinstance(term, ir.Apply)
    names = {"cast": term.dtype.name, "reinterpret": f"bits_as_{term.dtype}"}
    return (
        f"{names.get(term.primitive, term.primitive)}({_listed(map(format_term, term.operands))})"
    )


def format_element(buffer: ir.Buffer, coordinates: Iterable[object]) -> str:
    if buffer.role == "local" and not buffer.shape:
        return buffer.name
    view = "" if buffer.storage in (None, buffer.shape) else f".view({_listed(buffer.shape)})"
    return f"{buffer.name}{view}({_listed(coordinates)})"


def _operand(term: ir.Term) -> str:
    is_infix = isinstance(term, ir.Apply) and term.primitive in _INFIX
    is_formula = isinstance(term, ir.Index | ir.Test) and " " in format_term(term)
    is_loose = is_infix or is_formula or isinstance(term, ir.Choose)
    return f"({format_term(term)})" if is_loose else format_term(term)


def _listed(entries: Iterable[object]) -> str:
    return ", ".join(map(str, entries))


def _lines(block: ir.Block, indent: str, named: int = 0) -> Iterator[str]:
    for statement in block:
        if edge := _edge(statement):
            name = symbol(f"edge{named}")
            yield f"{indent}{name} = {edge}"
            shorter = Rewrite(replacing({edge: name})).statement(statement)
            yield from _lines((shorter,), indent, named + 1)
            continue
        match statement:
            case ir.Loop(variable, extent, body, kind):
                iterations = "range" if kind == "serial" else kind
                yield f"{indent}for {variable} in {iterations}({extent}):"
                yield from _lines(body, indent + "    ", named)
            case ir.If(condition, body, otherwise):
                yield f"{indent}if {format_term(condition)}:"
                yield from _lines(body, indent + "    ", named)
                if otherwise:
                    yield f"{indent}else:"
                    yield from _lines(otherwise, indent + "    ", named)
            case ir.Store(buffer, coordinates, value):
                yield f"{indent}{format_element(buffer, coordinates)} = {format_term(value)}"
            case ir.Let(ir.Named(name), value) | ir.Bind(name, value):
                yield f"{indent}{name} = {format_term(value)}"
            case ir.Guard(condition, template):
                yield f"{indent}guard {format_term(condition)}, {template!r}"


def _edge(statement: ir.Statement) -> Expr | None:
    """Returns a minimum that bounds a tile, and is used again inside it.

    It reads better under a name.
    """
    match statement:
        case ir.Loop(_, head, body) | ir.If(ir.Test(head), body):
            inside = (*body, *statement.otherwise) if isinstance(statement, ir.If) else body
            used = {part for expression in expressions(inside) for part in parts(expression)}
            return next((x for x in parts(head)[::-1] if isinstance(x, Min) and x in used), None)
    return None
