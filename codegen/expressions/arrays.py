"""Tensors inside a kernel: stored ones, and computed ones that are inlined where they are read."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ...shapes import Size, Sizes, along, per_axis, product, select
from ...shapes.dtypes import DType
from ...shapes.rules.axes import as_sizes, hide_like, reveal, stretched
from ...shapes.rules.recording import note_dtype
from ...shapes.rules.size import SizeLike
from ...shapes.symbolic.nodes import Expr
from .. import ir
from . import arithmetic, control
from .operators import Operators
from .values import Value, ValueLike, as_value

Element = Callable[[Sizes], ValueLike]
_LINEAR = {"add": Size.__add__, "subtract": Size.__sub__, "multiply": Size.__mul__}


class Computed(Operators):
    """A tensor given by a formula. Python's operators work on it, with broadcasting."""

    def __init__(self, shape: Sequence[SizeLike], element: Element) -> None:
        self.shape, self._element = as_sizes(shape), element

    @property
    def rank(self) -> int:
        return len(self.shape)

    def __getitem__(self, at: Any) -> Value:
        return as_value(self._element(self._coordinates(at)))

    def broadcast(self, at: Sizes) -> Value:
        """Returns the element that lands at position `at` when this tensor is broadcast."""
        return self[unbroadcast(self.shape, at)]

    def _coordinates(self, at: Any) -> Sizes:
        given: Any = (at,) if isinstance(at, ValueLike) else at
        found = hide_like([*map(_as_coordinate, reveal(given))], given, self.shape)
        if len(reveal(found)) != len(reveal(self.shape)):
            raise IndexError(f"{self} has rank {self.rank}, but is read at {list(found)}")
        return found

    def _combine(self, name: str, *operands: Any) -> "Computed":
        return elementwise(getattr(arithmetic, name), *operands)

    def __repr__(self) -> str:
        return f"compute({list(reveal(self.shape))})"


class Array(Computed):
    """A tensor in memory: an input, an output or scratch space. All but inputs can be assigned."""

    def __init__(self, buffer: ir.Buffer, shape: Sizes) -> None:
        super().__init__(shape, partial(_load, buffer))
        self.buffer = buffer

    @classmethod
    def declare(cls, name: str, shape: Sequence[SizeLike], dtype: DType, role: ir.Role) -> "Array":
        sizes = as_sizes(shape)
        return cls(ir.Buffer(name, dtype, _expressions(sizes), role), sizes)

    @property
    def dtype(self) -> DType:
        return note_dtype(self.buffer.dtype)

    def view(self, *shape: SizeLike) -> "Array":
        """Returns the same memory under another shape, which must have as many elements."""
        buffer, sizes = self.buffer, as_sizes(shape)
        len(self.shape)  # a view spans the axes, so it is not for a shape of hidden rank
        storage = buffer.shape if buffer.storage is None else buffer.storage
        return Array(replace(buffer, shape=_expressions(sizes), storage=storage), sizes)

    @property
    def flat(self) -> "Array":
        return self.view(product(self.shape))

    def __setitem__(self, at: Any, value: ValueLike) -> None:
        if self.buffer.role == "input":
            raise TypeError(f"a kernel must not write to its input {self}")
        control.store(self.buffer, _expressions(self._coordinates(at)), value)

    def accumulate(self, at: Any, value: ValueLike) -> None:
        """Adds to an element. Unlike `array[at] += value`, a schedule may change the order."""
        self[at] = Value(ir.Load(self.buffer, _expressions(self._coordinates(at)))) + value

    def fill(self, element: Element) -> None:
        """Stores `element(at)` at each position."""
        self.assign(Computed(self.shape, element))

    def assign(self, source: Computed) -> None:
        """Stores each element of `source` at its own position."""
        with control.loops(source.shape) as at:
            self[at] = source._element(at)

    def __repr__(self) -> str:
        return self.buffer.name


def compute(shape: Sequence[SizeLike], element: Element) -> Computed:
    """Returns the tensor whose element at the coordinates `at` is `element(at)`."""
    return Computed(shape, element)


def unbroadcast(shape: Sizes, at: Sizes) -> Sizes:
    """Returns the position in `shape` whose element lands at `at` when it is broadcast."""
    return along(shape, lambda size, index: select(size == 1, 0, index), at)


def elementwise(function: Callable[..., Value], *operands: Computed | ValueLike) -> Computed:
    """Applies `function` to the elements of tensors and scalars, broadcast together."""
    shape, *others = (operand.shape for operand in operands if isinstance(operand, Computed))
    for other in others:
        shape = per_axis(stretched, shape, other)

    def element(at: Sizes) -> Value:
        return function(*(x.broadcast(at) if isinstance(x, Computed) else x for x in operands))

    return Computed(shape, element)


def scratch(shape: Sequence[SizeLike], dtype: object) -> Array:
    """Returns uninitialised memory. Its sizes may not depend on coordinates or values."""
    array = Array.declare(control.builder().name("scratch"), shape, DType(dtype), "scratch")
    control.builder().buffers.append(array.buffer)
    return array


def _load(buffer: ir.Buffer, at: Sizes) -> Value:
    value = Value(ir.Load(buffer, _expressions(at)))
    return value if buffer.role == "input" else control.hold(value)


def _expressions(sizes: Sizes) -> tuple[Expr, ...]:
    return tuple(size.expression for size in reveal(sizes))


def _as_coordinate(coordinate: SizeLike | Value) -> Size:
    if not isinstance(coordinate, Value):
        return Size(coordinate)
    match coordinate.term:
        case ir.Index(expression):
            return Size(expression)
        case ir.Constant(int(number)):
            return Size(number)
        case ir.Apply(primitive, operands) if primitive in _LINEAR:
            return _LINEAR[primitive](*(_as_coordinate(Value(term)) for term in operands))
    raise TypeError(f"`{coordinate}` is a tensor value: pass it through checked_index or as_index")
