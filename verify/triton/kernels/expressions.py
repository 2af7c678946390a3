"""Evaluating the expressions of a `@triton.jit` function."""

import ast
import builtins
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any as Anything

from triton.runtime.jit import get_jit_fn_file_line

from ....shapes.symbolic.nodes import FALSE, TRUE, negate
from . import language
from .arithmetic import binary, unary
from .blocks import subscript
from .carried import Variables
from .choices import merged
from .conversions import as_mask, lifted
from .recorder import Level, Recorder
from .values import (
    Block,
    Integer,
    Line,
    Unknown,
    UnmodelledError,
    Value,
    is_plain,
    may_point,
    unknown_among,
)

_OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift",
    ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor", ast.And: "and_", ast.Or: "or_",
    ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge",
    ast.USub: "neg", ast.UAdd: "pos", ast.Not: "not_", ast.Invert: "invert",
}  # fmt: skip


@dataclass
class Evaluator:
    recorder: Recorder
    kernel: Anything
    variables: Variables
    inline: Callable[[Anything, Mapping[str, Value]], Value]
    """It walks a helper, given its arguments."""

    def __post_init__(self) -> None:
        self.scope = self.kernel.get_capture_scope()
        # A fault in one of Triton's own helpers is shown at the line that calls it.
        is_own = not language.is_of_language(self.kernel)
        self.start = Line(*get_jit_fn_file_line(self.kernel)) if is_own else None

    def at(self, node: Anything) -> None:
        if self.start is not None:
            self.recorder.line = Line(self.start.filename, self.start.number + node.lineno - 1)

    def test(self, node: ast.expr) -> Integer:
        """A constexpr is decided if the path decides it, since the other arm may not compile."""
        value = self.expression(node)
        test = as_mask(self.recorder, bool(value) if is_plain(value) else value)
        test = test.moved((), [lifted(0).term] * len(test.shape))
        for outcome, holds in ((TRUE, test.term), (FALSE, negate(test.term))):
            if test.is_constexpr is TRUE and self.recorder.shows(holds):
                return replace(test, term=outcome)
        return test

    def operands(self, nodes: Iterable[ast.expr]) -> list[Value]:
        found: list[Value] = []
        for node in nodes:
            is_starred = isinstance(node, ast.Starred)
            found += self.expression(node.value) if is_starred else [self.expression(node)]  # type: ignore[attr-defined]
        return found

    def expression(self, node: ast.expr) -> Value:
        recorder = self.recorder
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                for scope in (self.variables, self.scope, vars(builtins)):
                    if name in scope:
                        return language.unwrapped(scope[name])
                raise UnmodelledError(f"`{name}` is not defined, at {recorder.line}")
            case ast.Attribute(owner, name):
                return language.attribute(recorder, self.expression(owner), name)
            case ast.Tuple(entries) | ast.List(entries):
                return tuple(self.operands(entries))
            case ast.Slice(lower, upper, step):
                return slice(*(end and self.expression(end) for end in (lower, upper, step)))
            case ast.Subscript(owner, index):
                return _indexed(self.expression(owner), self.expression(index))
            case ast.Compare(left, [ast.Is() | ast.IsNot() as operator], [right]):
                is_same = _identical(recorder, self.expression(left), self.expression(right))
                return is_same if isinstance(operator, ast.Is) else unary(recorder, "not_", is_same)
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                operands = self.operands((left, right))
                self.at(node)
                return binary(recorder, _OPERATORS[type(sign)], *operands)
            case ast.UnaryOp(prefix, operand):
                return unary(recorder, _OPERATORS[type(prefix)], self.expression(operand))
            case ast.BoolOp(connective, entries):
                return self.connected(_OPERATORS[type(connective)], entries)
            case ast.IfExp():
                return self.choice(node)
            case ast.JoinedStr():
                return recorder.unknown("an f-string")
            case ast.Call():
                return self.call(node)
        raise recorder.unmodelled(f"`{ast.unparse(node)}`")

    def connected(self, name: str, nodes: list[ast.expr]) -> Value:
        """Only a constexpr keeps the operands after it from being evaluated."""
        value = self.expression(nodes[0])
        if len(nodes) == 1:
            return value
        if is_plain(value):
            return value if bool(value) == (name == "or_") else self.connected(name, nodes[1:])
        if isinstance(value, Unknown):
            self.connected(name, nodes[1:])
            return value
        test = as_mask(self.recorder, value)
        goes_on = branch_on(test if name == "and_" else negated(test))
        with self.recorder.within(goes_on if test.is_constexpr is TRUE else Level()):
            other = self.connected(name, nodes[1:])
        if isinstance(other, Unknown):
            return other
        other = lifted(other)
        if not (isinstance(value, Integer) and isinstance(other, Integer)):
            return self.recorder.unknown("`and` or `or` of these values", may_point(value, other))
        # A constexpr is itself the result, or else it leaves the other operand as it is.
        decider, kept = (value, other) if value.is_constexpr is TRUE else (other, value)
        if kept.is_boolean and (name == "and_" or decider.is_boolean):
            return binary(self.recorder, name, test, as_mask(self.recorder, other))
        if decider.is_constexpr is not TRUE:
            return self.recorder.unknown("`and` or `or` of integers")
        arms = (kept, decider) if name == "and_" else (decider, kept)
        return merged(self.recorder, as_mask(self.recorder, decider), *arms)

    def choice(self, node: ast.IfExp) -> Value:
        test, arms = self.test(node.test), []
        if test.term is TRUE or test.term is FALSE:
            return self.expression(node.body if test.term is TRUE else node.orelse)
        for taken, arm in ((test, node.body), (negated(test), node.orelse)):
            with self.recorder.within(branch_on(taken)):
                arms.append(self.expression(arm))
        return merged(self.recorder, test, *arms)

    def call(self, node: ast.Call) -> Value:
        function, operands = self.expression(node.func), self.operands(node.args)
        named = {str(keyword.arg): self.expression(keyword.value) for keyword in node.keywords}
        self.at(node)
        if isinstance(function, language.Method):
            function, operands = function.function, [function.owner, *operands]
        if not language.is_inlined(function):
            return language.call(self.recorder, function, *operands, **named)
        if language.is_of_language(function) and (unknown := unknown_among(*operands)):
            return unknown
        bound = function.signature.bind(*operands, **named)
        bound.apply_defaults()
        return self.inline(function, bound.arguments)


def _indexed(owner: Value, index: Value) -> Value:
    if isinstance(owner, Block):
        return subscript(owner, index if isinstance(index, tuple) else (index,))
    return owner if isinstance(owner, Unknown) else language.unwrapped(owner[index])


def _identical(recorder: Recorder, left: Value, right: Value) -> Value:
    if is_plain(left, right) or (None in (left, right) and not unknown_among(left, right)):
        return left is right
    return recorder.unknown("`is` of these values")


def branch_on(test: Integer) -> Level:
    return Level(None, test.term, test.wraps, test.is_constexpr)


def negated(test: Integer) -> Integer:
    return replace(test, term=negate(test.term))
