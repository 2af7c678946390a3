"""A kernel's source as a Python function that means what it means to Triton's compiler.

Python's own `for`, `and`, `not`, `min` and assignment do something else, at least to a block.
"""

import ast
import builtins
import re
import sys
from collections.abc import Callable
from functools import cache, partial, reduce
from types import CodeType, FunctionType
from typing import Any

import triton.language as tl
from triton.runtime.interpreter import interpreter_semantic
from triton.runtime.jit import JITFunction

from .arithmetic import IN_AUTHORS_KERNEL
from .loops import Loop
from .reductions import BranchOnBlockError

_unwrap = tl.core._unwrap_if_constexpr


@cache
def _as_jitted(function: Any) -> Any:
    return JITFunction(function)


def jitted(kernel: Any) -> Any:
    """Returns a `JITFunction`, also for a kernel that was decorated under TRITON_INTERPRET."""
    return kernel if isinstance(kernel, JITFunction) else _as_jitted(kernel.fn)


def executable(kernel: Any) -> Callable[..., Any]:
    kernel = jitted(kernel)
    original, scope = kernel.fn, kernel.get_capture_scope()
    skipped = next(at for at, text in enumerate(kernel.raw_src) if re.match(r"\s*def\s", text))
    code = _compiled(
        kernel.src, original.__code__.co_filename, kernel.starting_line_number + skipped
    )
    names = {name: _resolved(scope[name]) for name in _names_in(code) if name in scope}
    names |= _SUPPORT | {"__builtins__": _BUILTINS}
    if not original.__module__.startswith("triton."):
        names[IN_AUTHORS_KERNEL] = True
    return FunctionType(code, names, argdefs=original.__defaults__)


def with_semantic(builtin: Callable[..., Any]) -> Callable[..., Any]:
    return partial(builtin, _semantic=interpreter_semantic)


def _resolved(value: Any) -> Any:
    """A function that was imported by name has escaped the patches to its module."""
    value = _unwrap(value)
    if isinstance(value, FunctionType) and value.__module__.startswith("triton.language"):
        patched = getattr(sys.modules[value.__module__], value.__name__, value)
        return with_semantic(patched) if tl.core.is_builtin(patched) else patched
    return value


@cache
def _names_in(code: CodeType) -> set[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*map(_names_in, inner))


@cache
def _compiled(source: str, filename: str, line: int) -> CodeType:
    tree = ast.fix_missing_locations(_Rewriter().visit(ast.parse(source)))
    module = compile(ast.increment_lineno(tree, line - 1), filename, "exec")
    name = tree.body[0].name
    return next(x for x in module.co_consts if isinstance(x, CodeType) and x.co_name == name)


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


class _Rewriter(ast.NodeTransformer):
    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        is_unpacked = isinstance(node.targets[0], ast.Tuple)
        node.value = _call("__unpacked" if is_unpacked else "__assigned", node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        old = ast.parse(ast.unparse(node.target), mode="eval").body
        value = ast.BinOp(ast.copy_location(old, node), node.op, node.value)
        return self.visit(ast.copy_location(ast.Assign([node.target], value), node))

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        if node.value is None or "constexpr" in ast.unparse(node.annotation):
            return self.generic_visit(node)
        return self.visit(ast.copy_location(ast.Assign([node.target], node.value), node))

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        return _call("__value", node.value) if node.attr == "value" else node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _call("__not", node.operand) if isinstance(node.op, ast.Not) else node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        nothing = ast.arguments([], [], None, [], [], None, [])
        operands = (ast.Lambda(nothing, value) for value in node.values)
        return _call("__logical", ast.Constant(isinstance(node.op, ast.Or)), *operands)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return ast.copy_location(ast.Pass(), node)  # it is compiled only for debugging

    def _tested(self, node: ast.If | ast.IfExp | ast.While) -> ast.AST:
        self.generic_visit(node)
        test = _call("__goes_on" if isinstance(node, ast.While) else "__truth", node.test)
        node.test = ast.copy_location(test, node.test)
        return node

    visit_If = visit_IfExp = visit_While = _tested

    def visit_For(self, node: ast.For) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(call := node.iter, ast.Call):
            return node
        names = (x for statement in node.body for x in ast.walk(statement))
        stored = {x.id for x in names if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
        assigned = sorted(name for name in stored if not name.startswith("__"))
        loop = f"__loop_{node.lineno}"
        made = ast.Call(ast.Name("__Loop", ast.Load()), [call.func, *call.args], call.keywords)
        node.iter = ast.NamedExpr(ast.Name(loop, ast.Store()), made)
        lines = [f"if {loop}.is_abridged:", f" __moved = {loop}.skip(__locals(), {assigned})"]
        lines += [f" if {name!r} in __moved: {name} = __moved[{name!r}]" for name in assigned]
        (ending,) = ast.parse("\n".join(lines)).body
        for part in ast.walk(ending):
            ast.copy_location(part, node)
        node.body.append(ending)
        return node


def _assigned(value: Any) -> Any:
    return interpreter_semantic.to_tensor(value, False)


def _logical(stops_at: bool, *operands: Callable[[], Any]) -> Any:
    """Only a constant cuts `and` or `or` short. Blocks are combined lane by lane."""
    tensors = []
    for operand in operands:
        if isinstance(value := operand(), tl.tensor):
            tensors.append(value)
        elif bool(value) == stops_at:
            return value
    combine = interpreter_semantic.logical_or if stops_at else interpreter_semantic.logical_and
    return reduce(combine, tensors) if tensors else value


def _truth(condition: Any) -> bool:
    if not isinstance(condition, tl.tensor):
        return bool(condition)
    if condition.handle.data.size != 1:
        raise BranchOnBlockError("an `if` on a block")
    interpreter_semantic.builder.require_exact(condition.handle, "a condition")
    return bool(condition.handle.data.item())


def _goes_on(condition: Any) -> bool:
    interpreter_semantic.builder.watch.spend()
    return _truth(condition)


def _extreme(builtin: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: _unwrap(builtin(*values, _semantic=interpreter_semantic))


_SUPPORT = {
    "__Loop": Loop,
    "__assigned": _assigned,
    "__goes_on": _goes_on,
    "__locals": locals,
    "__logical": _logical,
    "__not": lambda x: x.__not__() if isinstance(x, tl.tensor) else not x,
    "__truth": _truth,
    "__unpacked": lambda values: tuple(map(_assigned, values)),
    "__value": lambda x: getattr(x, "value", x),
}
_BUILTINS = vars(builtins) | {
    "min": _extreme(tl.core.builtin_min),
    "max": _extreme(tl.core.builtin_max),
    "print": lambda *_, **__: None,
}
