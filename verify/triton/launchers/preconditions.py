"""What a launcher demands of its calls, in its author's words."""

import ast
import linecache
from functools import cache

from .paths import LauncherPath


def precondition(path: LauncherPath) -> str:
    """Returns the condition that a refused path breaks, unless PyTorch or CUDA refused it."""
    filename, line = path.refused_at
    if any(path.refusal is own for own in path.own_errors):
        return ""
    return _stated(filename).get(line) or f"no {type(path.refusal).__name__} at {path.place}"


@cache
def _stated(filename: str) -> dict[int, str]:
    """Returns the condition of each `assert`, and of each `raise` that has an `if` of its own."""
    try:
        tree = ast.parse("".join(linecache.getlines(filename)))
    except SyntaxError:
        return {}
    found: dict[int, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert):
            statement, text = node, ast.unparse(node.test)
        elif isinstance(node, ast.If) and isinstance(node.body[-1], ast.Raise):
            test = node.test
            is_negated = isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not)
            text = ast.unparse(test.operand) if is_negated else f"not ({ast.unparse(test)})"  # type: ignore[attr-defined]
            statement = node.body[-1]  # type: ignore[assignment]
        else:
            continue
        lines = range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)
        found |= dict.fromkeys(lines, text)
    return found
