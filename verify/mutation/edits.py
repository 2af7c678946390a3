"""The small mistakes that are made in a rule or a kernel, as edits of its syntax tree."""

import ast
import copy
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

_OPERATORS: dict[type, type] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.Div: ast.Mult,
    ast.Mod: ast.FloorDiv,
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
    ast.And: ast.Or,
    ast.Or: ast.And,
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}
# What a call becomes, by its name and its number of arguments. `_0` stands for the first of them.
_CALLS = {
    ("minimum", 2): ["_shapes.maximum(_0, _1)", "_0", "_1"],
    ("maximum", 2): ["_shapes.minimum(_0, _1)", "_0", "_1"],
    ("min", 2): ["max(_0, _1)", "_0", "_1"],
    ("max", 2): ["min(_0, _1)", "_0", "_1"],
    ("min", 1): ["max(_0)"],
    ("max", 1): ["min(_0)"],
    ("clamp", 3): ["_shapes.minimum(_0, _2)", "_shapes.maximum(_0, _1)"],
    ("ceil_divide", 2): ["_0 // _1"],
    ("from_end", 2): ["_0"],
    ("abs", 1): ["_0"],
    ("all_of", 1): ["_shapes.any_of(_0)"],
    ("any_of", 1): ["_shapes.all_of(_0)"],
    ("product", 1): ["_shapes.total(_0)"],
    ("total", 1): ["_shapes.product(_0)"],
    ("within", 2): ["_f(_0, _1 + 1)", "_f(_0, _1 - 1)"],
    ("select", 3): ["_f(_0, _2, _1)"],
    ("where", 3): ["_f(_0, _2, _1)"],
    ("loop", 1): ["_f(_0 - 1)", "_f(_0 + 1)"],
    ("broadcast", 2): ["_0", "_1"],
}
_ON_VALUES = {"minimum": "maximum", "maximum": "minimum", "floor": "ceil", "ceil": "floor"}
_MAKE_A_TENSOR = ("like", "Tensor")
_WITH_A_MESSAGE = {"require": 1, "guard": 1, "refuse": 0}
"""How many arguments come before the message. A wrong message is no wrong operator."""
_CONSTANT_PARENTS = (
    ast.BinOp,
    ast.Compare,
    ast.Call,
    ast.Subscript,
    ast.List,
    ast.Tuple,
    ast.IfExp,
)


@dataclass(frozen=True)
class Edit:
    old: ast.expr | ast.stmt
    new: ast.expr | ast.stmt

    def __str__(self) -> str:
        old, new = (_shown(node) for node in (self.old, self.new))
        return f"`{old}` dropped" if isinstance(self.new, ast.Pass) else f"`{old}` to `{new}`"

    @property
    def core(self) -> ast.AST:
        """The old node or, if just one argument of a call changes, that argument."""
        if isinstance(self.old, ast.Call) and isinstance(self.new, ast.Call):
            pairs = zip_longest(*map(ast.iter_child_nodes, (self.old, self.new)))
            changed = [old for old, new in pairs if old is not new]
            if len(changed) == 1 and changed[0] in self.old.args:
                return changed[0]
        return self.old

    def applied_to(self, tree: ast.Module) -> ast.Module:
        """Returns a copy. The old node stays as dead code, so closures keep their variables."""
        never = ast.Constant(False)
        if isinstance(self.old, ast.stmt):
            both: Any = ast.If(never, [self.old], [self.new])  # type: ignore[list-item]
        else:
            both = ast.IfExp(never, self.old, self.new)  # type: ignore[arg-type]
        swapped = {id(self.old): ast.copy_location(both, self.old)}
        body = [
            ast.fix_missing_locations(copy.deepcopy(statement, dict(swapped)))
            if statement.lineno <= self.old.lineno <= (statement.end_lineno or 0)
            else statement
            for statement in tree.body
        ]
        return ast.Module(body, [])


def edits(tree: ast.AST) -> Iterator[Edit]:
    """Yields every edit under a node, in an order that depends on the source alone."""
    if isinstance(tree, ast.expr | ast.stmt):
        found = {ast.dump(variant): variant for variant in _variants(tree)}
        yield from (Edit(tree, new) for text, new in found.items() if text != ast.dump(tree))
    for child in _children(tree):
        yield from edits(child)


def _children(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.Raise | ast.Assert | ast.JoinedStr | ast.arguments):
        return []
    if isinstance(node, ast.FunctionDef):
        return list(node.body)
    if isinstance(node, ast.AnnAssign):
        return [node.value] if node.value else []
    if isinstance(node, ast.Call) and _name(node) in _WITH_A_MESSAGE:
        return list(node.args[: _WITH_A_MESSAGE[_name(node)]])
    if isinstance(node, ast.Call) and _name(node) == "isinstance":
        return []
    return list(ast.iter_child_nodes(node))


def _variants(node: Any) -> Iterator[Any]:
    if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
        return
    match node:
        case ast.Expr(ast.Call()) | ast.Assign([ast.Subscript()]):
            yield ast.Pass()
        case ast.AugAssign(op=op):
            yield ast.Pass()
            if type(op) in _OPERATORS:
                yield _with(node, op=_OPERATORS[type(op)]())
        case ast.BinOp(left, ast.FloorDiv(), right):
            yield from (_filled(form, left, right) for form in ("-(-_0 // _1)", "_0 // _1 + 1"))
        case ast.BinOp(op=op) | ast.BoolOp(op=op) if type(op) in _OPERATORS:
            yield _with(node, op=_OPERATORS[type(op)]())
            if isinstance(node, ast.BinOp) and isinstance(op, ast.Mod):
                yield node.left
            if isinstance(op, ast.Add | ast.Sub | ast.Mult) and not _has_a_number(node):
                yield _filled("_0 + 1", node)
        case ast.Compare(ops=ops):
            for at, kind in enumerate(map(type, ops)):
                if kind in _OPERATORS:
                    yield _with(node, ops=_put(ops, at, _OPERATORS[kind]()))
        case ast.UnaryOp(ast.Not() | ast.Invert() | ast.USub(), operand) if _number(node) is None:
            yield operand
        case ast.IfExp(_, body, otherwise):
            yield _with(node, body=otherwise, orelse=body)
        case ast.Subscript(value, ast.Slice(None, None, step)) if _number(step) == -1:
            yield value
        case ast.Subscript(_, ast.Slice() as cut):
            for end in ("lower", "upper"):
                if (bound := getattr(cut, end)) and not _has_a_number(bound):
                    yield _with(node, slice=_with(cut, **{end: _filled("_0 + 1", bound)}))
        case ast.Subscript(ast.Attribute(attr="shape")):
            yield _filled("_0 + 1", node)
        case ast.Call():
            yield from _calls(node)
    if isinstance(node, _CONSTANT_PARENTS):
        yield from _off_by_one(node)
    yield from _swapped_axes(node)


def _calls(node: ast.Call) -> Iterator[ast.expr]:
    name, function = _name(node), node.func
    if node.keywords or any(isinstance(argument, ast.Starred) for argument in node.args):
        return
    if isinstance(function, ast.Attribute) and name in _ON_VALUES:
        yield _with(node, func=_with(function, attr=_ON_VALUES[name]))
    elif any(_number(argument) is None for argument in node.args):  # else `_off_by_one` covers it
        templates = _CALLS.get((name, len(node.args)), [])
        yield from (_filled(template, *node.args, function=function) for template in templates)


def _off_by_one(node: Any) -> Iterator[Any]:
    """Yields the node with one of its own integer literals moved up or down."""
    for field, value in ast.iter_fields(node):
        for at, part in enumerate(value if isinstance(value, list) else [value]):
            number = _number(part)
            if isinstance(part, ast.Slice):
                changed = _off_by_one(_with(part, step=None))
                options = [_with(cut, step=part.step) for cut in changed]
            elif number is not None and (part in _children(node) or not isinstance(node, ast.Call)):
                options = [_filled(str(number + step)) for step in (1, -1)]
            else:
                continue
            for option in options:
                yield _with(node, **{field: option if value is part else _put(value, at, option)})


def _swapped_axes(node: Any) -> Iterator[Any]:
    """Yields two neighbours swapped in an index or an output's shape, or that shape reversed."""
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Tuple):
        yield from (_with(node, slice=swapped) for swapped in _swaps(node.slice))
    elif isinstance(node, ast.Call) and _name(node) in _MAKE_A_TENSOR and node.args:
        shape = node.args[0]
        is_listed = isinstance(shape, ast.List | ast.Tuple)
        for swapped in _swaps(shape) if is_listed else [_filled("_0[::-1]", shape)]:
            yield _with(node, args=_put(node.args, 0, swapped))


def _swaps(node: Any) -> Iterator[Any]:
    for at in range(len(node.elts) - 1):
        yield _with(node, elts=_put(_put(node.elts, at, node.elts[at + 1]), at + 1, node.elts[at]))


def _name(call: ast.Call) -> str:
    return str(getattr(call.func, "id", None) or getattr(call.func, "attr", ""))


def _number(node: object) -> int | None:
    match node:
        case ast.Constant(int(value)) if not isinstance(value, bool):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
            return -value
    return None


def _has_a_number(node: ast.AST) -> bool:
    """Returns whether `_off_by_one` covers it already."""
    parts = (node.left, node.right) if isinstance(node, ast.BinOp) else (node,)
    return any(_number(part) is not None for part in parts)


def _with(node: Any, **fields: Any) -> Any:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _put(entries: list[Any], at: int, entry: Any) -> list[Any]:
    return [*entries[:at], entry, *entries[at + 1 :]]


def _filled(template: str, *parts: ast.expr, function: ast.expr | None = None) -> Any:
    named = {"_f": function} | {f"_{at}": part for at, part in enumerate(parts)}
    tree = ast.parse(template, mode="eval").body
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return copy.deepcopy(tree, {id(name): named[name.id] for name in names if name.id in named})


def _shown(node: ast.AST) -> str:
    if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        kept = call.args[: _WITH_A_MESSAGE.get(_name(call))]
        node = _with(call, args=kept, keywords=[]) if kept != call.args else node
    return ast.unparse(node).replace("_shapes.", "")
