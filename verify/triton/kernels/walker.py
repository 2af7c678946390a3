"""Walking the source of a `@triton.jit` function, as Triton's own code generator does."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache, partial, reduce
from typing import Any as Anything

import triton.language as tl

from ....shapes.symbolic.nodes import FALSE, TRUE, All, Any, Expr
from . import loops
from .carried import Variables
from .choices import merged
from .conversions import as_tensor, lifted
from .expressions import Evaluator, branch_on, negated
from .recorder import Recorder
from .values import (
    Integer,
    Unknown,
    Value,
    guarded,
    is_plain,
    joined,
    mapped,
)

MAX_UNROLLED = 32
MAX_CALL_DEPTH = 32
_ALWAYS: Integer = lifted(True)


def walk(
    recorder: Recorder, kernel: Anything, arguments: Mapping[str, Value], depth: int = 0
) -> Value:
    """Records the accesses of a kernel or a helper, and returns its result."""
    if depth > MAX_CALL_DEPTH:
        raise recorder.unmodelled(f"a nest of over {MAX_CALL_DEPTH} calls")
    inline = partial(walk, recorder, depth=depth + 1)
    frame, caller = _Frame(recorder, kernel, dict(arguments), inline), recorder.line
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
class _Frame(Evaluator):
    reached: Integer = _ALWAYS
    """The condition, since the call, of being at the present statement."""
    results: list[tuple[Integer, Value]] = field(default_factory=list)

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
                rest.enter_context(self.recorder.within(branch_on(passed)))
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

    def branch(self, node: ast.If) -> Integer:
        test = self.test(node.test)
        if test.term is TRUE or test.term is FALSE:
            return self.block(node.body if test.term is TRUE else node.orelse)
        before, reached, ends, passes = self.variables, self.reached, [], []
        for taken, arm in ((test, node.body), (negated(test), node.orelse)):
            self.variables, self.reached = dict(before), _both(reached, taken)
            with self.recorder.within(branch_on(taken)):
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
        is_fixed = is_static and is_plain(*ends)
        if is_fixed and (copies := len(range(*ends)) * self.recorder.unrolled) <= MAX_UNROLLED:
            outer, self.recorder.unrolled = self.recorder.unrolled, copies
            goes_on = self.block(self.unrolled(name, range(*ends), node.body))
            self.recorder.unrolled = outer
            return goes_on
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


def _assigned(body: list[ast.stmt]) -> list[str]:
    names = (x for statement in body for x in ast.walk(statement) if isinstance(x, ast.Name))
    return list(dict.fromkeys(name.id for name in names if isinstance(name.ctx, ast.Store)))


def _combined(term: Expr, *tests: Integer) -> Integer:
    is_constexpr = All(*(test.is_constexpr for test in tests))
    wraps = joined(*(test.wraps for test in tests))
    return replace(_ALWAYS, term=term, wraps=wraps, is_constexpr=is_constexpr)


def _both(first: Integer, second: Integer) -> Integer:
    second = replace(second, wraps=guarded(second.wraps, first.term))
    return _combined(All(first.term, second.term), first, second)


def _either(test: Integer, chosen: Integer, otherwise: Integer) -> Integer:
    arms = (_both(test, chosen), _both(negated(test), otherwise))
    return _combined(Any(*(arm.term for arm in arms)), *arms)
