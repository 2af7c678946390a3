"""The loop IR as an LLVM module that exports `i64 kernel(ptr arguments, ptr report, i64 task)`.

`arguments` is an array of 64-bit words: the buffers' addresses, then sizes, then reals. The kernel
returns 0, or the number of the guard or bounds test that stopped it, with details in `report`.
The body of each parallel loop is another such function, and `task` is its turn.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from ...shapes.dtypes import DType
from ...shapes.symbolic import nodes
from ...shapes.symbolic.nodes import Expr
from .. import ir
from ..rewriting import terms
from . import blas, primitives, streaming, threads, vectors
from .emitter import ARGUMENTS, REPORT, TASK, Emitter, Register, Scope, integer
from .indices import Indices, flatten

_ALWAYS = Register("i1", "true")


@dataclass(frozen=True)
class Lowered:
    text: str
    """It has no names in it, so kernels that differ only in names share their machine code."""
    buffers: tuple[str, ...]
    sizes: tuple[str, ...]
    reals: tuple[str, ...]
    exits: tuple[ir.Guard, ...]
    """Why the kernel stopped: a status of k stands for `exits[k - 1]`."""


def lower(program: ir.Program, checked: bool) -> Lowered:
    """A checked build tests every coordinate of every access."""
    return Lowering(program, checked).finish()


class Lowering:
    def __init__(self, program: ir.Program, checked: bool) -> None:
        self.checked = checked
        self.code = Emitter()
        self.indices = Indices(self.code)
        self.buffers: dict[str, Register] = {}
        self.reals: dict[str, Register] = {}
        self.exits: list[ir.Guard] = []
        self.temporaries: set[ir.Named] = set()
        # Elements that are only moved are plain integers, so one build serves a whole item size.
        self.computed = set(_computed_dtypes(program))
        self.read = {each.buffer.name for each in terms(program.body) if isinstance(each, ir.Load)}
        self.functions = {"kernel": self.code.scopes[0].lines}
        self.block(program.body)

    def finish(self) -> Lowered:
        groups = (self.buffers, self.indices.arguments, self.reals)
        parameters = [each for group in groups for each in group.values()]
        passed = ", ".join(map(str, [*parameters, REPORT, TASK]))
        declared = passed.replace("ptr ", "ptr noalias ")
        # Nothing else orders streaming stores before what another thread does next.
        fence = ["  fence seq_cst"] * (streaming.THRESHOLD.name in self.indices.arguments)
        loads = []
        for position, parameter in enumerate(parameters):
            loads.append(f"  %word{position} = getelementptr i64, {ARGUMENTS}, i64 {position}")
            loads.append(f"  {parameter.name} = load {parameter.type}, ptr %word{position}")
        lines = []
        for name, body in self.functions.items():
            rest = [*body, *fence, "  ret i64 0", "}"]
            if not self.checked:
                # Only a parameter can promise the optimiser that no two buffers overlap.
                inner = f"i64 @{name}.body({ARGUMENTS}, "
                lines += [f"define internal {inner}{declared}) noinline {{", *rest]
                rest = [f"  %status = call {inner}{passed})", "  ret i64 %status", "}"]
            lines += [f"define i64 @{name}({ARGUMENTS}, {REPORT}, {TASK}) {{", *loads, *rest]
        buffers, sizes, reals = map(tuple, groups)
        text = "\n".join([*lines, *self.code.declarations])
        return Lowered(text, buffers, sizes, reals, tuple(self.exits))

    def function(self, fill: Callable[[], None]) -> Register:
        """Another entry point, which sees the kernel's arguments and nothing else."""
        outer, self.code.scopes = self.code.scopes, [Scope()]
        name = f"task{len(self.functions)}"
        self.functions[name] = self.code.scopes[0].lines
        fill()
        self.code.scopes = outer
        return Register("ptr", f"@{name}")

    def routine(self, name: str) -> Register:
        """A function whose address is an argument, since it differs from process to process."""
        return self.code.convert("inttoptr", self.indices.lower(nodes.symbol(name)), "ptr")

    def type_of(self, dtype: DType) -> str:
        if dtype.kind == "f" and dtype in self.computed:
            return primitives.FLOAT_TYPES[dtype.itemsize]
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
            case ir.Hold(temporary, value):
                self.temporaries.add(temporary)
                known[temporary] = self.value(value)
            case ir.Bind(symbol, value):
                known[symbol] = self.value(value)
            case ir.Guard():
                self.guard(statement)

    def loop(self, loop: ir.Loop) -> None:
        if loop.kind == "parallel":
            threads.lower(self, loop)
        elif self.checked or (loop.kind == "unrolled" and ir.most_turns(loop.extent) is None):
            self.plain_loop(loop)
        elif loop.kind == "blas" and (product := blas.as_product(loop)):
            blas.lower(self, product, otherwise=lambda: self.plain_loop(loop))
        elif vectors.can_lower(loop):
            vectors.lower(self, loop)
        elif store := streaming.final_store(self, loop):
            streaming.lower(self, loop, store)
        elif loop.kind == "unrolled":
            self.unroll(loop, lambda _: self.block(loop.body))
        else:
            self.plain_loop(loop)

    def plain_loop(self, loop: ir.Loop) -> None:
        def body(index: Register) -> None:
            ends = (nodes.AtMost(0, loop.variable), nodes.Less(loop.variable, loop.extent))
            self.code.scopes[-1].known |= {loop.variable: index, **dict.fromkeys(ends, _ALWAYS)}
            self.block(loop.body)

        # An empty tensor can have one huge axis, which must not be counted through for nothing.
        is_needed = _may_act(loop.body, frozenset([loop.variable.name]))
        extent = self.indices.lower(nodes.Select(is_needed, loop.extent, 0))
        self.code.loop(extent, body, is_scalar=loop.kind not in ("serial", "vector"))

    def unroll(self, loop: ir.Loop, body: Callable[[int], None]) -> None:
        def turn(index: int) -> None:
            self.code.scopes[-1].known[loop.variable] = integer(index)
            body(index)

        for index in range(ir.most_turns(loop.extent) or 0):
            self.when(nodes.Less(index, loop.extent), partial(turn, index))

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
        if self.checked:
            # What a loop's own test has just shown would only make the build slower.
            needed = nodes.conjuncts(nodes.All(*ir.bounds_conditions(buffer, coordinates)))
            if untested := [x for x in needed if (self.code.find(x) or (0, None))[1] != _ALWAYS]:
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
        """A bool as an i1. In memory it is a byte, and any byte but 0 is true."""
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
        return self.reals.setdefault(term.name, Register("double", f"%real{len(self.reals)}"))

    def choose(self, term: ir.Choose) -> Register:
        test, kind = self.test(term.condition), self.type_of(term.dtype)
        parts = (*ir.subterms(term.chosen), *ir.subterms(term.otherwise))
        if not any(isinstance(part, ir.Load) for part in parts):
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


def _may_act(block: ir.Block, varying: frozenset[str]) -> Expr:
    """A condition without which a block does nothing, whatever the values of `varying`."""
    found = []
    for statement in block:
        match statement:
            case ir.Loop(variable, extent, body):
                is_fixed = varying.isdisjoint(nodes.names_in(extent))
                turns = nodes.Less(0, extent) if is_fixed else nodes.TRUE
                found.append(nodes.All(turns, _may_act(body, varying | {variable.name})))
            case ir.If(ir.Test(), body, otherwise):
                found += [_may_act(body, varying), _may_act(otherwise, varying)]
            case _:
                return nodes.TRUE
    return nodes.Any(*found)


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
