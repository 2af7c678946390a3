"""The loop IR as an LLVM module that exports `i64 kernel(ptr arguments, ptr report, i64 task)`.

`arguments` is an array of 64-bit words: the addresses of NumPy's objects for the inputs, outputs and
scratch buffers, then sizes, then reals. The kernel returns 0, or the number of the guard or bounds test that stopped it, with details in `report`.
The body of each parallel loop is another such function, and `task` is its iteration.
"""

from dataclasses import dataclass
from functools import partial

from .. import ir
from . import blas, rows, streaming, threads, tiles
from .emitter import ARGUMENTS, REPORT, TASK
from .scalars import ScalarLowering

_PASSED: tuple[tuple[ir.Role, ...], ...] = (("input", "mutated"), ("output", "scratch"))
_DATA = object.__basicsize__
"""Where an array keeps the address of its elements: NumPy's C API fixes it. Asking takes 1 µs."""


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


class Lowering(ScalarLowering):
    """Picks the way in which each loop is lowered, and assembles the module."""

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
        elif store := streaming.final_store(self, loop):
            (rows if rows.can_lower(loop, store) else streaming).lower(self, loop, store)
        elif loop.kind == "unrolled":
            self.unroll(loop, lambda _: self.block(loop.body))
        else:
            super().loop(loop)

    def finish(self) -> Lowered:
        scalars = [*self.indices.arguments.values(), *self.reals.values()]
        parameters = [*self.buffers.values(), *scalars]
        passed = ", ".join(map(str, [*parameters, REPORT, TASK]))
        declared = passed.replace("ptr ", "ptr noalias ")
        # Nothing else orders streaming stores before what another thread does next.
        fence = ["  fence seq_cst"] * (streaming.THRESHOLD.name in self.indices.arguments)
        passed_in = (self.program.with_role(*roles) for roles in _PASSED)
        buffers = tuple(buffer.name for group in passed_in for buffer in group)
        loads = []
        for position, name in enumerate(buffers):
            if name in self.buffers:
                loads += [
                    f"  %word{position} = getelementptr i64, {ARGUMENTS}, i64 {position}",
                    f"  %array{position} = load ptr, ptr %word{position}",
                    f"  %field{position} = getelementptr i8, ptr %array{position}, i64 {_DATA}",
                    f"  {self.buffers[name].name} = load ptr, ptr %field{position}",
                ]
        for position, scalar in enumerate(scalars, len(buffers)):
            loads.append(f"  %word{position} = getelementptr i64, {ARGUMENTS}, i64 {position}")
            loads.append(f"  {scalar.name} = load {scalar.type}, ptr %word{position}")
        lines = []
        for name, body in self.functions.items():
            rest = [*body, *fence, "  ret i64 0", "}"]
            if not self.checked:
                # Only a parameter can promise the optimiser that no two buffers overlap.
                inner = f"i64 @{name}.body({ARGUMENTS}, "
                lines += [f"define internal {inner}{declared}) noinline {{", *rest]
                rest = [f"  %status = call {inner}{passed})", "  ret i64 %status", "}"]
            lines += [f"define i64 @{name}({ARGUMENTS}, {REPORT}, {TASK}) {{", *loads, *rest]
        sizes, reals = tuple(self.indices.arguments), tuple(self.reals)
        text = "\n".join([*lines, *self.code.declarations])
        return Lowered(text, buffers, sizes, reals, tuple(self.exits))
