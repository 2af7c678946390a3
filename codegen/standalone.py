"""Compiling a tensor expression by itself, with no operator around it."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike, NDArray

from ..shapes import ShapeError
from ..shapes.dtypes import DType
from ..shapes.symbolic.nodes import names_in
from . import ir
from .expressions import control
from .expressions.arrays import Array, Computed
from .kernel import Kernel, as_array, dense, shape_of
from .memory import allocate


class Function:
    """`Function([a, b], a + b)` compiles a computed tensor, to be called on NumPy arrays.

    Each symbolic size must be a whole axis of some placeholder. Nothing has been proved about the
    expression, so the build is a checked one unless `checked` is false.
    """

    def __init__(self, inputs: Sequence[Array], result: Computed, checked: bool = True) -> None:
        def body() -> None:
            with control.loops(result.shape) as at:
                value = result[at]
                output = Array.declare("out", result.shape, value.term.dtype, "output")
                control.builder().buffers.insert(len(inputs), output.buffer)
                output[at] = value

        buffers = [array.buffer for array in inputs]
        if len({"out", *(buffer.name for buffer in buffers)}) <= len(buffers):
            raise ValueError("the placeholders need distinct names, none of them `out`")
        names = {name for buffer in buffers for size in buffer.shape for name in names_in(size)}
        self.program: ir.Program = control.trace("function", buffers, names, body)
        self._kernel = Kernel(self.program, checked)

    def __call__(self, *arguments: ArrayLike) -> NDArray[Any]:
        inputs = zip(self.program.with_role("input"), arguments, strict=True)
        pairs = [(buffer, as_array(buffer.name, argument)) for buffer, argument in inputs]
        sizes = {
            size.name: actual
            for buffer, array in pairs
            for size, actual in zip(buffer.shape, array.shape, strict=False)
            if size.is_Symbol
        }
        for buffer, array in pairs:
            fits = array.ndim == len(buffer.shape) and array.shape == shape_of(buffer, sizes)
            if not fits or DType(array.dtype) != buffer.dtype:
                wanted, given = f"{buffer.dtype}{list(buffer.shape)}", list(array.shape)
                raise ShapeError(f"{buffer.name} must be {wanted}, not {array.dtype}{given}")
        arrays = [dense(buffer.name, array) for buffer, array in pairs]
        return self._kernel.bind(sizes)(allocate, arrays)[0]
