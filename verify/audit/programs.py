"""The text that the audit runs for a row, which is also the start of a finding's script."""

import ast
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from ...ops import Operator
from ..isolation import memory
from ..judging import types
from . import standalone
from .adapters import Route, Row, Target

_IMPORTS = (ast.Import, ast.ImportFrom)
_HELPERS = [Path(str(module.__file__)) for module in (memory, types, standalone)]


def program(
    target: Target, row: Row, operator: Operator, routes: Iterable[Route], uses: str = ""
) -> str:
    """Returns a function for each route's expression, after all that it and its driver need.

    `uses` is the body of a script, which also gets what it needs of our own helpers.
    """
    calls = {call_name(row, route): _expression(row, route) for route in routes}
    header = _parameters(operator)
    defined = [f"def {name}({header}):\n    return {code}" for name, code in calls.items()]
    drivers = (name for route in routes for name in (route.driver, route.prim_func * (not uses)))
    roots = "\n".join([*defined, *drivers, uses])
    paths = [target.code, *(_HELPERS if uses else ())]
    statements = [statement for path in paths for statement in _statements(path)]
    kept = _needed(statements, _names_used(ast.parse(roots)))
    imports = dict.fromkeys(ast.unparse(node) for node, _ in kept if isinstance(node, _IMPORTS))
    others = [text for node, text in kept if not isinstance(node, _IMPORTS)]
    return "\n\n\n".join(["\n".join(imports), *others, *defined]) + "\n"


def call_name(row: Row, route: Route) -> str:
    is_shared = isinstance(row.code, str) or len(set(row.code.values())) == 1
    return "call" if is_shared else f"call_{route.driver}"


def load(text: str) -> dict[str, Any]:
    names: dict[str, Any] = {"__name__": "audited"}
    exec(compile(text, "<audited>", "exec"), names)
    return names


def _expression(row: Row, route: Route) -> str:
    return row.code if isinstance(row.code, str) else row.code[route]


def _parameters(operator: Operator) -> str:
    inputs = operator.signature.inputs
    names = ["*" * (x.arity == "variadic") + x.name + "=None" * x.has_default for x in inputs]
    attributes = list(operator.signature.attributes)
    needs_star = attributes and inputs and inputs[-1].has_default
    return ", ".join([*names, *["*"] * bool(needs_star), *attributes])


@cache
def _statements(path: Path) -> list[tuple[ast.stmt, str]]:
    text = path.read_text(encoding="utf-8")
    module, lines = ast.parse(text, path), text.splitlines()
    found = []
    for node in module.body:
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if not (is_docstring or (isinstance(node, ast.ImportFrom) and node.level)):
            first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
            found.append((node, "\n".join(lines[first - 1 : node.end_lineno])))
    return found


def _needed(statements: list[tuple[ast.stmt, str]], names: set[str]) -> list[tuple[ast.stmt, str]]:
    while True:
        kept = [x for x in statements if not (bound := _names_bound(x[0])) or bound & names]
        used = names.union(*(_names_used(node) for node, _ in kept))
        if used == names:
            return kept
        names = used


@cache
def _names_bound(node: ast.stmt) -> set[str]:
    if isinstance(node, _IMPORTS):
        return {alias.asname or alias.name.partition(".")[0] for alias in node.names}
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    names = (name for name in ast.walk(node) if isinstance(name, ast.Name))
    is_assignment = isinstance(node, ast.Assign | ast.AnnAssign)
    return {name.id for name in names if is_assignment and isinstance(name.ctx, ast.Store)}


@cache
def _names_used(node: ast.AST) -> set[str]:
    return {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}
