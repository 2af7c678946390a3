"""Statements and terms in LLVM, one element at a time. Vector and parallel loops build on this."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import prod

import numpy as np

from ...shapes import DType, ShapeError
from ...shapes.dtypes import RUNNABLE
from ...shapes.limits import INT64_MAX
from ...shapes.symbolic import nodes
from ...shapes.symbolic.nodes import Expr
from .. import ir
from ..rewriting import terms
from . import floats, primitives
from .emitter import REPORT, Emitter, Region, Register, integer
from .indices import IndexLowering, flatten

_ALWAYS = Register("i1", "true")


class ScalarLowering:
    def __init__(self, program: ir.Program, checked: bool) -> None:
        self.program, self.checked = program, checked
        self.code = Emitter()
        self.indices = IndexLowering(self.code)
        self.buffers: dict[str, Register] = {}
        self.reals: dict[str, Register] = {}
        self.exits: list[ir.Guard] = []
        self.enclosing: list[ir.Loop] = []
        """The loops around the statement at hand that count their iterations one by one."""
        self.temporaries: set[ir.Named] = set()
        # Elements that are only moved are plain integers, so one build serves a whole item size.
        self.computed = set(_computed_dtypes(program))
        self.read = {term.buffer.name for term in terms(program.body) if isinstance(term, ir.Load)}
        self.functions = {"kernel": self.code.scopes[0]}
        self.block(program.body)

    def function(self, fill: Callable[[], None]) -> Register:
        """Emits another entry point, which sees the kernel's arguments and nothing else."""
        outer, self.code.scopes = self.code.scopes, [Region()]
        name = f"task{len(self.functions)}"
        self.functions[name] = self.code.scopes[0]
        fill()
        self.code.scopes = outer
        return Register("ptr", f"@{name}")

    def routine(self, name: str) -> Register:
        """Returns a function whose address is an argument, as it differs between processes."""
        return self.code.convert("inttoptr", self.indices.lower(nodes.symbol(name)), "ptr")

    def type_of(self, dtype: DType) -> str:
        if dtype not in RUNNABLE:
            raise ShapeError(f"kernels do not run on {dtype}, which only inference knows")
        if dtype.kind == "f" and dtype in self.computed:
            return floats.TYPES[dtype]
        return f"i{8 * dtype.itemsize}"

    def block(self, block: ir.Block) -> None:
        for statement in block:
            self.statement(statement)

    def statement(self, statement: ir.Statement) -> None:
        known = self.code.scopes[-1].known
        match statement:
            case ir.Loop():
                self.loop(statement)
            case ir.If(condition, body, otherwise):
                branches = (lambda: self.block(body), lambda: self.block(otherwise))
                self.code.branch(self.test(condition), *branches)
            case ir.Store(buffer, coordinates, value):
                self.code.store(self.value(value), self.address(buffer, coordinates, "writes"))
            case ir.Let(temporary, value):
                self.temporaries.add(temporary)
                known[temporary] = self.value(value)
            case ir.Bind(symbol, value):
                known[symbol] = self.value(value)
            case ir.Guard():
                self.guard(statement)
            case _:
                raise NotImplementedError(f"a {type(statement).__name__} cannot be lowered")

    def loop(self, loop: ir.Loop) -> None:
        def body(index: Register) -> None:
            ends = (nodes.AtMost(0, loop.variable), nodes.Less(loop.variable, loop.extent))
            self.code.scopes[-1].known |= {loop.variable: index, **dict.fromkeys(ends, _ALWAYS)}
            self.enclosing.append(loop)
            self.block(loop.body)
            self.enclosing.pop()

        # An empty tensor can have one huge axis, which must not be counted through for nothing.
        is_needed = _may_act(loop.body, frozenset([loop.variable.name]))
        extent = self.indices.lower(nodes.Select(is_needed, loop.extent, 0))
        self.code.loop(extent, body, is_scalar=loop.kind not in ("serial", "vector"))

    def loops_as_one(self, nest: list[ir.Loop]) -> None:
        """Emits one loop for a rectangle of them, whose variables advance like an odometer's."""
        code = self.code
        levels = [(x.variable, self.indices.lower(x.extent), code.slot("i64")) for x in nest]

        def body(_: Register) -> Register:
            known, carry = code.scopes[-1].known, integer(1)
            known |= {variable: code.load("i64", counter) for variable, _, counter in levels}
            self.block(nest[-1].body)
            for variable, extent, counter in reversed(levels):
                following = code.binary("add", known[variable], carry)
                wraps = code.binary("icmp eq", following, extent)
                code.store(code.select(wraps, integer(0), following), counter)
                carry = code.convert("zext", wraps, "i64")
            return carry

        for *_, counter in levels:
            code.store(integer(0), counter)
        is_needed = _may_act(nest[:1], frozenset())
        code.loop(self.indices.lower(nodes.Select(is_needed, 1, 0)), body, is_scalar=True)

    def unroll(self, loop: ir.Loop, body: Callable[[int], None]) -> None:
        def iteration(index: int) -> None:
            self.code.scopes[-1].known[loop.variable] = integer(index)
            body(index)

        for index in range(ir.max_iterations(loop.extent) or 0):
            self.when(nodes.Less(index, loop.extent), partial(iteration, index))

    def when(self, condition: Expr, body: Callable[[], None]) -> None:
        if condition is nodes.TRUE:
            self.code.inline(body)
        else:
            self.code.branch(self.indices.lower(condition), body)

    def guard(self, guard: ir.Guard) -> None:
        def stop() -> Register:
            for position, term in enumerate(ir.terms_of(guard)[1:]):
                word = self.code.element("i64", REPORT, integer(position))
                self.code.store(self.value(term), word)
            self.exits.append(guard)
            return integer(len(self.exits))

        self.code.leave_unless(self.test(guard.condition), stop)

    def address(self, buffer: ir.Buffer, coordinates: tuple[Expr, ...], verb: str) -> Register:
        if buffer.strides is not None:
            raise NotImplementedError(f"{buffer.name} has strides, so it can be proved but not run")
        if self.checked:
            # What a loop's own test has just shown would only make the build slower.
            needed = nodes.conjuncts(nodes.All(*ir.bounds_conditions(buffer, coordinates)))
            untested = [test for test in needed if (self.code.find(test) or (0, 0))[1] != _ALWAYS]
            if untested:
                self.guard(_bounds_test(nodes.All(*untested), buffer, coordinates, verb))
        kind, known = self.type_of(buffer.dtype), self.code.scopes[0].known
        if buffer.name not in known and buffer.role == "local":
            known[buffer.name] = self.code.slot(kind, int(prod(buffer.storage or buffer.shape)))
        elif buffer.name not in known:
            parameter = Register("ptr", f"%buffer{len(self.buffers)}")
            known[buffer.name] = self.buffers.setdefault(buffer.name, parameter)
        offset = self.indices.lower(flatten(coordinates, buffer.shape))
        return self.code.element(kind, known[buffer.name], offset)

    def test(self, term: ir.Term) -> Register:
        """Returns a bool as an i1. In memory it is a byte, and any byte but 0 is true."""
        if isinstance(term, ir.Test):
            return self.indices.lower(term.condition)
        return self.code.binary("icmp ne", self.value(term), integer(0, 8))

    def value(self, term: ir.Term) -> Register:
        kind = self.type_of(term.dtype)
        match term:
            case ir.Constant(number, dtype):
                bits = np.array(number, dtype).view(f"i{dtype.itemsize}").item()
                return self.code.convert("bitcast", integer(bits, 8 * dtype.itemsize), kind)
            case ir.Named():
                return self.named(term)
            case ir.Index(expression):
                return self.code.convert("trunc", self.indices.lower(expression), kind)
            case ir.Test():
                return self.code.convert("zext", self.test(term), kind)
            case ir.Load(buffer, coordinates):
                return self.code.load(kind, self.address(buffer, coordinates, "reads"))
            case ir.Choose():
                return self.choose(term)
            case ir.Apply("checked_cast", (ir.Index(size) as operand,), dtype):
                self.guard(_range_test(size, dtype))
                return self.value(ir.Apply("cast", (operand,), dtype))
            case ir.Apply("reinterpret", (operand,)):
                return self.code.convert("bitcast", self.value(operand), kind)
        assert isinstance(term, ir.Apply)
        source = term.operands[0].dtype
        operands = list(map(self.test if source == ir.TRUTH else self.value, term.operands))
        result = primitives.apply(self.code, term.primitive, operands, source, term.dtype)
        return self.code.convert("zext", result, kind)

    def named(self, term: ir.Named) -> Register:
        if found := self.code.find(term):
            return found[1]
        if term in self.temporaries:
            raise RuntimeError("a value is used outside the loop or branch that computed it")
        real = self.reals.setdefault(term.name, Register("double", f"%real{len(self.reals)}"))
        return self.code.scopes[0].known.setdefault(term, real)

    def choose(self, term: ir.Choose) -> Register:
        test, kind = self.test(term.condition), self.type_of(term.dtype)
        parts = (*ir.subterms(term.chosen), *ir.subterms(term.otherwise))
        if not any(map(_may_fail, parts)):
            return self.code.select(test, self.value(term.chosen), self.value(term.otherwise))
        result = self.code.slot(kind)
        self.code.branch(
            test,
            lambda: self.code.store(self.value(term.chosen), result),
            lambda: self.code.store(self.value(term.otherwise), result),
        )
        return self.code.load(kind, result)


def _computed_dtypes(program: ir.Program) -> Iterator[DType]:
    for term in terms(program.body):
        if isinstance(term, ir.Apply):
            yield from (term.dtype, term.operands[0].dtype)
        elif isinstance(term, ir.Named):
            yield term.dtype


def _may_fail(term: ir.Term) -> bool:
    """Returns whether a term must not be evaluated in a branch that is not taken."""
    is_checked = isinstance(term, ir.Apply) and term.primitive == "checked_cast"
    return is_checked or isinstance(term, ir.Load)


def _may_act(block: Sequence[ir.Statement], varying: frozenset[str]) -> Expr:
    """Returns a condition without which a block does nothing, whatever the values of `varying`."""
    found = []
    for statement in block:
        match statement:
            case ir.Loop(variable, extent, body):
                is_fixed = varying.isdisjoint(nodes.names_in(extent))
                is_entered = nodes.Less(0, extent) if is_fixed else nodes.TRUE
                found.append(nodes.All(is_entered, _may_act(body, varying | {variable.name})))
            case ir.If(ir.Test(), body, otherwise):
                found += [_may_act(body, varying), _may_act(otherwise, varying)]
            case _:
                return nodes.TRUE
    return nodes.Any(*found)


def _range_test(size: Expr, dtype: DType) -> ir.Guard:
    low, high = (0, 1) if dtype.kind == "b" else (int(dtype.limits.min), int(dtype.limits.max))
    fits = nodes.All(nodes.AtMost(low, size), nodes.AtMost(size, min(high, INT64_MAX)))
    message = f"the size {{size}} cannot be held by the {dtype} that it meets: cast that wider"
    details = (("size", ir.Index(size)),)
    return ir.Guard(ir.Test(fits), message, details, is_requirement=False, is_limit=True)


def _bounds_test(
    condition: Expr, buffer: ir.Buffer, coordinates: tuple[Expr, ...], verb: str
) -> ir.Guard:
    details = (("at", coordinates), ("shape", buffer.shape), ("storage", buffer.storage or ()))
    name = buffer.name.replace("{", "{{").replace("}", "}}")
    viewed = "" if buffer.storage is None else ", a view of {storage}"
    return ir.Guard(
        ir.Test(condition),
        f"the kernel {verb} {name}{{at}}, outside its shape {{shape}}{viewed}",
        tuple((key, tuple(map(ir.Index, sizes))) for key, sizes in details),
        is_requirement=False,
    )
