"""Launchers with one slip each: in a mask, a grid, a stride, a cast or a bound."""

import ast
import copy
import importlib.util
import inspect
from typing import NamedTuple

from shapeproof import verify

from . import basic, classics, features

CORRECT = {
    **{name: (case[0], case[1], {}) for name, case in basic.CASES.items() if not case[2]},
    **{name: case for name, case in features.CASES.items() if inspect.isfunction(case[0])},
    **classics.CASES,
}
_SWAPS = {
    ast.Lt: ast.LtE,
    ast.GtE: ast.Gt,
    ast.BitAnd: ast.BitOr,
    ast.Add: ast.Sub,
    ast.Mult: ast.Add,
    ast.FloorDiv: ast.Mod,
    ast.Mod: ast.FloorDiv,
}
_NAMES = {"M": "N", "N": "M", "K": "N", "BM": "BN", "BN": "BM", "rows": "cols", "S": "T", "T": "S"}


class Mutant(NamedTuple):
    name: str
    change: str
    source: str

    def operator(self, folder):
        """Triton reads a kernel's source from its file."""
        path = folder / f"mutant_{len(list(folder.iterdir()))}.py"
        path.write_text(self.source)
        specification = importlib.util.spec_from_file_location(path.stem, path)
        specification.loader.exec_module(module := importlib.util.module_from_spec(specification))
        _, types, options = CORRECT[self.name]
        return verify.from_torch(getattr(module, self.name), *types, **options)


def mutants_of(name):
    tree = ast.parse(source := ast.unparse(_needed_by(CORRECT[name][0])))
    for position, node in enumerate(ast.walk(tree)):
        for replacement in _slips(node):
            mutated = ast.parse(source)
            target = list(ast.walk(mutated))[position]
            target.__class__, target.__dict__ = type(replacement), vars(replacement)
            before, after = (ast.unparse(x).partition("\n")[0] for x in (node, replacement))
            change = f"`{before}` to `{after}` in `{source.splitlines()[node.lineno - 1].strip()}`"
            yield Mutant(name, change, ast.unparse(ast.fix_missing_locations(mutated)))


def _needed_by(launcher):
    """Returns the launcher's module, with only the imports and the functions that it reaches."""
    module, needed, kept = ast.parse(inspect.getsource(inspect.getmodule(launcher))), set(), []
    needed.add(launcher.__name__)
    for statement in reversed(module.body):
        if getattr(statement, "name", None) == launcher.__name__:
            statement.decorator_list = []
        is_import = isinstance(statement, ast.Import | ast.ImportFrom)
        if is_import or getattr(statement, "name", None) in needed:
            needed |= {x.id for x in ast.walk(statement) if isinstance(x, ast.Name)}
            kept.insert(0, statement)
    return ast.Module(kept, [])


def _slips(node):
    def but(**fields):
        changed = copy.deepcopy(node)
        vars(changed).update(fields)
        return changed

    def parsed(text):
        return ast.parse(text, mode="eval").body

    match node:
        case ast.Assert():
            yield ast.Pass()
        case ast.Compare(ops=[test]) if type(test) in _SWAPS:
            yield but(ops=[_SWAPS[type(test)]()])
        case ast.BinOp() | ast.AugAssign() if type(node.op) in _SWAPS:
            yield but(op=_SWAPS[type(node.op)]())
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.BitAnd):
                yield copy.deepcopy(node.left)
        case ast.Name(id=name, ctx=ast.Load()) if name in _NAMES:
            yield but(id=_NAMES[name])
        case ast.Call(func=ast.Attribute(attr="cdiv"), args=[size, block]):
            yield ast.BinOp(size, ast.FloorDiv(), block)
            yield parsed(f"{ast.unparse(node)} + 1")
        case ast.Call(func=ast.Attribute(attr="to", value=value)) if "int64" in ast.unparse(node):
            yield copy.deepcopy(value)
        case ast.Call(func=ast.Attribute(attr="contiguous", value=value)):
            yield copy.deepcopy(value)
        case ast.Call(func=ast.Attribute(attr="stride"), args=[]):
            yield parsed(f"{ast.unparse(node)}[::-1]")
        case ast.Call(func=ast.Attribute(attr="stride")):
            yield ast.Constant(1)
        case ast.Call(func=ast.Attribute(attr="program_id"), args=[ast.Constant(value=axis)]):
            yield but(args=[ast.Constant(1 - axis)])
        case ast.Call(func=ast.Attribute(attr="zeros", value=ast.Name(id="torch"))):
            yield but(func=parsed("torch.empty"))
        case ast.Call(func=ast.Attribute(attr="atomic_add")):
            yield but(func=parsed("tl.store"))
        case ast.Call(keywords=keywords):
            kept = [x for x in keywords if x.arg not in ("mask", "other", "boundary_check")]
            if len(kept) < len(keywords):
                yield but(keywords=[x for x in kept if x.arg != "padding_option"])
