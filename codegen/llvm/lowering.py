"""The loop IR as an LLVM module that exports `i64 kernel(ptr arguments, ptr report, i64 task)`.

`arguments` is an array of 64-bit words: the addresses of NumPy's objects for the inputs, outputs
and scratch buffers, then sizes, then reals. The kernel returns 0, or the number of the guard or
bounds test that stopped it, with details in `report`. The body of each parallel loop is another
such function, and `task` is its iteration.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

from ...shapes.symbolic.nodes import names_in
from .. import ir
from ..rewriting import terms
from . import blas, copies, rows, streaming, threads, tiles
from .emitter import ARGUMENTS, REPORT, TASK, VECTORISED, Region, Register
from .primitives import is_slow
from .scalars import ScalarLowering

_DATA = object.__basicsize__
"""Where an array keeps the address of its elements: NumPy's C API fixes it. Asking takes 1 µs."""
_MOST_NESTED = 4
"""LLVM's time grows with the fourth power of a nest's depth, so the outer loops become one."""


@dataclass(frozen=True)
class Lowered:
    text: str
    """It has no names in it, so kernels that differ only in names share their machine code."""
    is_optimised: bool
    sizes: tuple[str, ...]
    reals: tuple[str, ...]
    exits: tuple[ir.Guard, ...]
    """Why the kernel stopped: a status of k stands for `exits[k - 1]`."""


def lower(program: ir.Program, checked: bool) -> Lowered:
    """A checked build tests every coordinate of every access."""
    return Lowering(program, checked).finish()


class Lowering(ScalarLowering):
    """Picks the way in which each loop is lowered, and assembles the module."""

    has_hot_loop = False

    def loop(self, loop: ir.Loop) -> None:
        if loop.kind not in ("serial", "scalar", "unrolled", "vector", "parallel", "blas"):
            raise NotImplementedError(f"a {loop.kind} loop cannot be lowered")
        if loop.kind == "parallel":
            threads.lower(self, loop)
        elif self.checked or (loop.kind == "unrolled" and ir.max_iterations(loop.extent) is None):
            super().loop(loop)
        elif loop.kind == "blas" and (product := blas.as_product(loop)):
            blas.lower(self, product, otherwise=partial(super().loop, loop))
        elif tiles.can_lower(loop):
            tiles.lower(self, loop)
        elif rows.can_lower(loop):
            rows.lower(self, loop)
        elif store := (loop.kind == "vector" or self.program.is_large) and copies.store_of(loop):
            copies.lower(self, loop, store)
        elif loop.kind == "unrolled":
            self.unroll(loop, lambda _: self.block(loop.body))
        elif len(nest := _rectangle(loop)) > _MOST_NESTED:
            self.loops_as_one(nest[: 1 - _MOST_NESTED])
        else:
            self.has_hot_loop |= _is_hot(loop)
            super().loop(loop)

    def finish(self) -> Lowered:
        is_optimised = not self.checked and not self.program.is_large
        tensors = [self.buffers.get(buffer.name) for buffer in self.program.tensors]
        every = [*tensors, *self.indices.arguments.values(), *self.reals.values()]
        words = {register: position for position, register in enumerate(every) if register}
        # Nothing else orders streaming stores before what another thread does next.
        fence = ["  fence seq_cst"] * (streaming.THRESHOLD.name in self.indices.arguments)
        lines = [] if self.has_hot_loop else [VECTORISED]
        for name, body in self.functions.items():
            used = _arguments_of(body, words)
            rest = [*body.lines, *fence, "  ret i64 0", "}"]
            if is_optimised:
                # Only a parameter can promise the optimiser that no two buffers overlap.
                passed = ", ".join(map(str, [*used, REPORT, TASK]))
                declared = passed.replace("ptr ", "ptr noalias ")
                inner = f"i64 @{name}.body({ARGUMENTS}, "
                lines += [f"define internal {inner}{declared}) noinline {{", *rest]
                rest = [f"  %status = call {inner}{passed})", "  ret i64 %status", "}"]
            loads = (line for register in used for line in _load(register, words[register]))
            lines += [f"define i64 @{name}({ARGUMENTS}, {REPORT}, {TASK}) {{", *loads, *rest]
        text = "\n".join([*lines, *self.code.declarations])
        sizes, reals = tuple(self.indices.arguments), tuple(self.reals)
        return Lowered(text, is_optimised, sizes, reals, tuple(self.exits))


def _is_hot(loop: ir.Loop) -> bool:
    """Says whether a loop's speed depends on LLVM's loop passes."""
    is_innermost = not any(isinstance(part, ir.Loop) for part in ir.statements(loop.body))
    return is_innermost and loop.kind != "scalar" and not any(map(is_slow, terms(loop.body)))


def _rectangle(loop: ir.Loop) -> list[ir.Loop]:
    """Returns the plain loops of a nest, as far as their extents do not depend on each other."""
    nest = ir.perfect_nest(loop)
    names = {level.variable.name for level in nest}

    def is_plain(level: ir.Loop) -> bool:
        return level.kind in ("serial", "scalar") and names.isdisjoint(names_in(level.extent))

    return list(takewhile(is_plain, nest))


def _arguments_of(function: Region, words: dict[Register, int]) -> list[Register]:
    return sorted({x for x in function.known.values() if x in words}, key=words.__getitem__)


def _load(argument: Register, position: int) -> Iterator[str]:
    place = f"%word{position}"
    yield f"  {place} = getelementptr i64, {ARGUMENTS}, i64 {position}"
    if argument.type == "ptr":
        yield f"  %array{position} = load ptr, ptr {place}"
        place = f"%data{position}"
        yield f"  {place} = getelementptr i8, ptr %array{position}, i64 {_DATA}"
    yield f"  {argument.name} = load {argument.type}, ptr {place}"
