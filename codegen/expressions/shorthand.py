"""Shorthand for writing down index expressions without declaring an operator."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...shapes import ShapeError, Size, TensorType
from ...shapes.dtypes import DType
from ...shapes.symbolic.nodes import symbol
from .. import ir
from .arrays import Array
from .values import Value, constant


def constants(shape: Iterable[int]) -> list[Value]:
    """Returns a shape as int32 constant expressions."""
    return [constant(size, "int32") for size in shape]


def variable(name: str) -> Value:
    """Returns a new int32 symbolic variable, which can index a tensor."""
    return Value(ir.Index(symbol(name), DType("int32")))


def variables(names: Iterable[str]) -> list[Value]:
    return [variable(name) for name in names]


def placeholder(name: str, shape: Iterable[int | str], dtype: object = "float32") -> Array:
    """Returns an input tensor. A size given as a name is an argument of the kernel."""
    declared = TensorType(shape, dtype)
    return Array.declare(name, [Size(size) for size in declared.shape], declared.dtype, "input")


def element(
    name: str, shape: Sequence[int], axes: Sequence[str], dtype: object = "float32"
) -> Value:
    """Returns a read of a new placeholder at one new variable an axis, such as `a(i, j)`."""
    if len(axes) != len(shape):
        raise ShapeError(f"the shape {list(shape)} needs {len(shape)} axis names, not {len(axes)}")
    return placeholder(name, shape, dtype)[variables(axes)]


@dataclass(frozen=True)
class TrailingAxes:
    """Elements of operands of different ranks, lined up at the right as in broadcasting."""

    shape: Sequence[int]
    prefix: str = "ax"

    def elem(self, name: str, rank: int, dtype: object = "float32") -> Value:
        """Returns the element over the last `rank` axes: `b(ax1, ax2)` for two of three."""
        if not 0 <= rank <= len(self.shape):
            raise ShapeError(f"the rank {rank} must be from 0 to {len(self.shape)}")
        first = len(self.shape) - rank
        names = [f"{self.prefix}{axis}" for axis in range(first, len(self.shape))]
        return element(name, self.shape[first:], names, dtype)
