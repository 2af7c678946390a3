"""Sizes and coordinates in LLVM: wrapping int64, branch-free, and hoisted out of loops.

Sums and products are exact modulo 2^64, so only a value that is compared, divided or used must
fit int64. That is what the `no-overflow` obligation shows.
"""

from collections.abc import Sequence
from functools import reduce

import sympy

from ...shapes.symbolic import nodes
from ...shapes.symbolic.nodes import ONE, Expr, memoised, names_in, substitute
from ...shapes.symbolic.polynomials import add, multiply, subtract
from .. import ir
from .emitter import Emitter, Register, integer
from .primitives import floor_divide

_INSTRUCTIONS = {
    sympy.Add: "add",
    sympy.Mul: "mul",
    sympy.Pow: "mul",
    nodes.Equal: "icmp eq",
    nodes.Unequal: "icmp ne",
    nodes.Less: "icmp slt",
    nodes.AtMost: "icmp sle",
    nodes.All: "and",
    nodes.Any: "or",
}


@memoised
def flatten(coordinates: tuple[Expr, ...], shape: tuple[Expr, ...]) -> Expr:
    """Returns the row-major offset. This is the one place where coordinates become one."""
    offset = nodes.ZERO
    for coordinate, size in zip(coordinates, shape, strict=True):
        # (k // n) * n + k % n is k, so a fused loop needs no division.
        is_fused = isinstance(coordinate, nodes.Mod) and coordinate.args[1] == size
        if is_fused and offset == nodes.FloorDiv(*coordinate.args):
            offset = coordinate.args[0]
        else:
            offset = add(multiply(offset, size), coordinate)
    return offset


def step_of(load: ir.Load, variable: Expr) -> int | None:
    """Returns how many elements an access moves on each iteration, if that is a constant."""
    return _step(flatten(load.coordinates, load.buffer.shape), variable)


@memoised
def _step(offset: Expr, variable: Expr) -> int | None:
    if variable.name not in names_in(offset):
        return 0
    step = subtract(substitute(offset, {variable.name: add(variable, ONE)}), offset)
    return int(step) if step.is_Integer else None


class IndexLowering:
    def __init__(self, code: Emitter) -> None:
        self.code = code
        self.arguments: dict[str, Register] = {}
        """The symbols that no loop or statement binds, in order of use."""

    def lower(self, expression: Expr) -> Register:
        return self._place(expression)[1]

    def _place(self, expression: Expr) -> tuple[int, Register]:
        """Returns the depth of the scope that defines an expression, and its register."""
        if expression.is_Integer:
            return 0, integer(expression.p)
        if found := self.code.find(expression):
            return found
        if expression.is_Symbol:
            parameter = Register("i64", f"%size{len(self.arguments)}")
            depth, register = 0, self.arguments.setdefault(expression.name, parameter)
        elif not expression.args:
            return 0, Register("i1", str(expression).lower())
        else:
            placed = [self._place(operand) for operand in expression.args]
            depth = max(depth for depth, _ in placed)
            with self.code.hoisted(depth):
                register = self._node(expression, [operand for _, operand in placed])
        self.code.scopes[depth].known[expression] = register
        return depth, register

    def _node(self, expression: Expr, operands: Sequence[Register]) -> Register:
        code = self.code
        if isinstance(expression, nodes.Division):
            return floor_divide(code, *operands)[isinstance(expression, nodes.Mod)]
        if isinstance(expression, nodes.Select):
            return code.select(*operands)
        if isinstance(expression, nodes.Extremum):
            # Not `llvm.smin`, which sends an unoptimised build down LLVM's slow path.
            wins = "icmp slt" if isinstance(expression, nodes.Min) else "icmp sgt"
            return reduce(lambda x, y: code.select(code.binary(wins, x, y), x, y), operands)
        if expression.is_Pow:
            operands = [operands[0]] * expression.exp.p
        if (instruction := _INSTRUCTIONS.get(type(expression))) is None:
            raise NotImplementedError(f"`{expression}` is for the prover only: it cannot be run")
        return reduce(lambda left, right: code.binary(instruction, left, right), operands)
