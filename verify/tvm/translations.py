"""What the front end gives, and the arguments that it is given. Nothing here loads TVM."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ... import shapes
from ...codegen import ir
from ...ops.declaration.operator import invoke
from ...ops.declaration.signature import plain, with_absent
from ...shapes.symbolic.nodes import Equal, Expr, is_expression
from ..proofs.cases import ProofCase
from ..proofs.goals import Known
from ..sources.blame import blame
from .errors import NotModelledError


class Size(NamedTuple):
    """A size or an integer of the function. TVM refuses a call in which the two forms differ."""

    declared: Expr
    given: Expr
    output: str
    """The name of the output that has it, if one does."""

    @property
    def agrees(self) -> Expr:
        return Equal(self.given, self.declared)


class Translation(NamedTuple):
    program: ir.Program
    sizes: list[Size]
    ranges: Known
    """That each size and integer fits the type of its variable."""
    doubts: dict[str, str]
    """By obligation, why the program cannot settle it."""


@dataclass(frozen=True)
class _Array:
    """A tensor as the author's `arguments` sees it."""

    buffer: ir.Buffer

    @property
    def shape(self) -> shapes.Sizes:
        return tuple(map(shapes.Size, self.buffer.shape))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> shapes.Size:
        return shapes.product(self.shape)


def buffers_of(case: ProofCase) -> tuple[list[ir.Buffer], list[ir.Buffer]]:
    """Returns the inputs and the outputs, with the sizes that the rule gives them."""
    trace = case.trace
    inputs = zip(trace.slots, trace.structure.dtypes, case.shapes, strict=True)
    outputs = zip(trace.output_names, trace.outputs, strict=False)
    return (
        [ir.Buffer(slot.name, dtype, shape, "input") for slot, dtype, shape in inputs],
        [ir.Buffer(name, output.dtype, tuple(output.shape), "output") for name, output in outputs],
    )


def arguments_of(case: ProofCase, own: Callable[..., Sequence[Any]] | None) -> list[Any]:
    """Returns what the function is called with: the tensors in order, or what `own` returns."""
    (inputs, outputs), structure = buffers_of(case), case.trace.structure
    if own is None:
        return [*with_absent(inputs, structure.absent), *outputs]
    arrays, out = with_absent(map(_Array, inputs), structure.absent), [*map(_Array, outputs)]
    sized = case.trace.operator.signature.map_numbers(
        dict(structure.attributes), lambda _, x: shapes.Size(x) if is_expression(x) else x
    )
    attrs = {name: plain(value) for name, value in sized.items()}
    try:
        return list(
            map(_unwrapped, invoke(own, [out[0] if len(out) == 1 else out, *arrays], attrs))
        )
    except Exception as error:
        raise NotModelledError(f"`arguments`, which on symbols raises {blame(error)},") from None


def _unwrapped(argument: Any) -> Any:
    if isinstance(argument, _Array):
        return argument.buffer
    if isinstance(argument, shapes.Size | int | np.integer):
        return shapes.Size(argument).expression
    if not (argument is None or isinstance(argument, float | np.floating | ir.Named)):
        raise TypeError(f"it returns a {type(argument).__name__}")
    return argument
