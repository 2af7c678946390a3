"""Walking the source of a `@triton.jit` function, as Triton's own code generator does."""

import ast
import builtins
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, partial, reduce
from typing import Any as Anything

import triton.language as tl
from triton.runtime.jit import get_jit_fn_file_line

from ....shapes.symbolic.nodes import FALSE, TRUE, All, Any, Expr, negate
from . import language, loops
from .arithmetic import binary, unary
from .blocks import subscript
from .carried import Variables
from .choices import merged
from .conversions import as_mask, as_tensor, lifted
from .recorder import Level, Recorder
from .values import (
    Block,
    Integer,
    Line,
    Unknown,
    UnmodelledError,
    Value,
    guarded,
    is_plain,
    joined,
    mapped,
    unknown_among,
)

MAX_UNROLLED = 16
MAX_CALL_DEPTH = 32
_OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift",
    ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor", ast.And: "and_", ast.Or: "or_",
    ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge",
    ast.USub: "neg", ast.UAdd: "pos", ast.Not: "not_", ast.Invert: "invert",
}  # fmt: skip
_ALWAYS: Integer = lifted(True)


def walk(
    recorder: Recorder, kernel: Anything, arguments: Mapping[str, Value], depth: int = 0
) -> Value:
    """Records the accesses of a kernel or a helper, and returns its result."""
    if depth > MAX_CALL_DEPTH:
        raise recorder.unmodelled(f"a nest of over {MAX_CALL_DEPTH} calls")
    frame, caller = _Frame(recorder, kernel, dict(arguments), depth), recorder.line
    frame.block(_parsed(kernel.src).body)
    recorder.line = caller
    result = frame.results[-1][1] if frame.results else None
    for reached, value in reversed(frame.results[:-1]):
        result = merged(recorder, reached, value, result)
    return result


@cache
def _parsed(source: str) -> Anything:
    return ast.parse(source).body[0]


@dataclass
class _Frame:
    recorder: Recorder
    kernel: Anything
    variables: dict[str, Value]
    depth: int
    reached: Integer = _ALWAYS
    """The condition, since the call, of being at the present statement."""
    results: list[tuple[Integer, Value]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.scope = self.kernel.get_capture_scope()
        # A fault in one of Triton's own helpers is shown at the line that calls it.
        is_own = not language.is_of_language(self.kernel)
        self.start = Line(*get_jit_fn_file_line(self.kernel)) if is_own else None

    def at(self, node: Anything) -> None:
        if self.start is not None:
            self.recorder.line = Line(self.start.filename, self.start.number + node.lineno - 1)

    def block(self, statements: Iterable[ast.stmt]) -> Integer:
        """Returns the condition that it runs to its end, and does not return."""
        before, goes_on = self.reached, _ALWAYS
        with ExitStack() as rest:
            for statement in statements:
                if (passed := self.statement(statement)) is _ALWAYS:
                    continue
                goes_on = _both(goes_on, passed)
                if passed.term is FALSE:
                    break
                self.reached = _both(self.reached, passed)
                rest.enter_context(self.recorder.within(_branch(passed)))
        self.reached = before
        return goes_on

    def statement(self, node: ast.stmt) -> Integer:
        self.at(node)
        match node:
            case ast.Assign([target], value):
                self.assign(target, self.expression(value))
            case ast.AnnAssign(ast.Name(name) as target, annotation, ast.expr() as value):
                if self.expression(annotation) is tl.constexpr:
                    self.variables[name] = self.expression(value)
                else:
                    self.assign(target, self.expression(value))
            case ast.AugAssign(target, operator, value):
                operation = ast.copy_location(ast.BinOp(target, operator, value), node)
                self.assign(target, self.expression(operation))
            case ast.Expr(value):
                self.expression(value)
            case ast.Assert(test):  # only a debug build checks it, but each build evaluates it
                self.expression(test)
            case ast.Return(value):
                self.results.append((self.reached, value and self.expression(value)))
                return replace(_ALWAYS, term=FALSE)
            case ast.If():
                return self.branch(node)
            case ast.For(ast.Name(), ast.Call(), _, []):
                return self.counted_loop(node)
            case ast.While(test, body, []):
                carried = self.carried(body)
                evaluate = partial(self.with_variables, partial(self.expression, test))
                after = loops.conditional(
                    self.recorder, evaluate, carried, partial(self.body, body)
                )
                self.variables |= after
            case ast.Pass():
                pass
            case _:
                raise self.recorder.unmodelled(f"`{ast.unparse(node).splitlines()[0]}`")
        return _ALWAYS

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                is_own = hasattr(value, "is_descriptor")
                self.variables[name] = (
                    value if is_own else mapped(partial(as_tensor, self.recorder), value)
                )
            case ast.Tuple(targets):
                entries = [value] * len(targets) if isinstance(value, Unknown) else value
                for pair in zip(targets, entries, strict=False):
                    self.assign(*pair)
            case _:
                raise self.recorder.unmodelled(f"an assignment to `{ast.unparse(target)}`")

    def test(self, node: ast.expr) -> Integer:
        """A constexpr is decided if the path decides it, since the other arm may not compile."""
        value = self.expression(node)
        test = as_mask(self.recorder, bool(value) if is_plain(value) else value)
        test = test.moved((), [lifted(0).term] * len(test.shape))
        for outcome, holds in ((TRUE, test.term), (FALSE, negate(test.term))):
            if test.is_constexpr is TRUE and self.recorder.shows(holds):
                return replace(test, term=outcome)
        return test

    def branch(self, node: ast.If) -> Integer:
        test = self.test(node.test)
        if test.term is TRUE or test.term is FALSE:
            return self.block(node.body if test.term is TRUE else node.orelse)
        before, reached, ends, passes = self.variables, self.reached, [], []
        for taken, arm in ((test, node.body), (_not(test), node.orelse)):
            self.variables, self.reached = dict(before), _both(reached, taken)
            with self.recorder.within(_branch(taken)):
                passed = self.block(arm)
            ends += [] if passed.term is FALSE else [self.variables]
            passes.append(passed)
        self.at(node)
        self.variables, self.reached = reduce(dict.__or__, ends, dict(before)), reached
        for name in ends[0].keys() & ends[1].keys() if len(ends) == 2 else ():
            self.variables[name] = merged(self.recorder, test, ends[0][name], ends[1][name])
        if all(passed is _ALWAYS for passed in passes):
            return _ALWAYS
        return _either(test, *passes)

    def counted_loop(self, node: Anything) -> Integer:
        kind, bounds = self.expression(node.iter.func), self.operands(node.iter.args)
        named = {x.arg: self.expression(x.value) for x in node.iter.keywords}
        bounds += [named[name] for name in ("arg1", "arg2") if name in named]
        self.at(node)
        if kind not in (range, tl.range, tl.static_range):
            raise self.recorder.unmodelled(f"a loop over `{ast.unparse(node.iter.func)}`")
        start, stop = (0, bounds[0]) if len(bounds) == 1 else bounds[:2]
        ends = (start, stop, bounds[2] if len(bounds) > 2 else named.get("step") or 1)
        name, is_static = node.target.id, kind is tl.static_range
        if is_static and is_plain(*ends) and len(range(*ends)) <= MAX_UNROLLED:
            return self.block(self.unrolled(name, range(*ends), node.body))
        carried = self.carried(node.body)
        carried.pop(name, None)
        lost = self.recorder.unknown("a variable that is first set in a loop, after the loop", True)

        def body(counter: Value, variables: Variables) -> Variables:
            return self.body(node.body, variables | {name: counter})

        after = loops.counted(self.recorder, ends, is_static, carried, body)
        self.variables |= dict.fromkeys([name, *_assigned(node.body)], lost) | after
        return _ALWAYS

    def unrolled(self, name: str, values: range, body: list[ast.stmt]) -> Iterator[ast.stmt]:
        for value in values:
            self.variables[name] = value
            yield from body

    def carried(self, body: list[ast.stmt]) -> Variables:
        return {name: self.variables[name] for name in _assigned(body) if name in self.variables}

    def with_variables(self, run: Anything, variables: Variables) -> Anything:
        before, self.variables = self.variables, self.variables | variables
        result, self.variables = run(), before
        return result

    def body(self, statements: list[ast.stmt], variables: Variables) -> Variables:
        def run() -> Variables:
            if self.block(statements) is not _ALWAYS:
                raise self.recorder.unmodelled("`return` in a loop")
            return self.variables

        found: Variables = self.with_variables(run, variables)
        return found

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
        goes_on = _branch(test if name == "and_" else _not(test))
        with self.recorder.within(goes_on if test.is_constexpr is TRUE else Level()):
            other = self.connected(name, nodes[1:])
        if isinstance(other, Unknown):
            return other
        return binary(self.recorder, name, test, as_mask(self.recorder, other))

    def choice(self, node: ast.IfExp) -> Value:
        test, arms = self.test(node.test), []
        if test.term is TRUE or test.term is FALSE:
            return self.expression(node.body if test.term is TRUE else node.orelse)
        for taken, arm in ((test, node.body), (_not(test), node.orelse)):
            with self.recorder.within(_branch(taken)):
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
        return walk(self.recorder, function, bound.arguments, self.depth + 1)


def _assigned(body: list[ast.stmt]) -> list[str]:
    names = (x for statement in body for x in ast.walk(statement) if isinstance(x, ast.Name))
    return list(dict.fromkeys(name.id for name in names if isinstance(name.ctx, ast.Store)))


def _indexed(owner: Value, index: Value) -> Value:
    if isinstance(owner, Block):
        return subscript(owner, index if isinstance(index, tuple) else (index,))
    return owner if isinstance(owner, Unknown) else language.unwrapped(owner[index])


def _identical(recorder: Recorder, left: Value, right: Value) -> Value:
    if is_plain(left, right) or (None in (left, right) and not unknown_among(left, right)):
        return left is right
    return recorder.unknown("`is` of these values")


def _branch(test: Integer) -> Level:
    return Level(None, test.term, test.wraps, test.is_constexpr)


def _not(test: Integer) -> Integer:
    return replace(test, term=negate(test.term))


def _combined(term: Expr, *tests: Integer) -> Integer:
    is_constexpr = All(*(test.is_constexpr for test in tests))
    wraps = joined(*(test.wraps for test in tests))
    return replace(_ALWAYS, term=term, wraps=wraps, is_constexpr=is_constexpr)


def _both(first: Integer, second: Integer) -> Integer:
    second = replace(second, wraps=guarded(second.wraps, first.term))
    return _combined(All(first.term, second.term), first, second)


def _either(test: Integer, chosen: Integer, otherwise: Integer) -> Integer:
    arms = (_both(test, chosen), _both(_not(test), otherwise))
    return _combined(Any(*(arm.term for arm in arms)), *arms)
