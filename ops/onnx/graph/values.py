"""What is known about each value of a graph. All of it is hashable, so that it can be memoised."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Literal, NamedTuple, TypeAlias

import onnx
from onnx import TensorProto, numpy_helper

from ....shapes import ShapeError, Size, Unknown
from ....shapes.symbolic.nodes import Expr, is_expression, names_in

Dim: TypeAlias = int | Expr
Cause = Literal["values", "unsupported", "undeclared", "inexpressible"]

INDICES = {TensorProto.INT32, TensorProto.INT64}
INTEGERS = INDICES | {
    getattr(TensorProto, name) for name in ("INT8", "INT16", "UINT8", "UINT16", "UINT32", "UINT64")
}
FLOATS = {TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE}
MOST_FOLLOWED = dict.fromkeys([*INTEGERS, TensorProto.BOOL], 128) | dict.fromkeys(FLOATS, 16)
"""By element type, the size of the largest tensor whose elements are followed."""

_EXPLANATIONS = {
    "values": "depends on tensor values",
    "unsupported": "comes from an unsupported operator",
    "undeclared": "is not declared",
    "inexpressible": "follows from the input sizes, but by no formula that was found",
}


@dataclass(frozen=True)
class Gap:
    """Something that is not known, why not, and where that began."""

    cause: Cause
    node: str
    symbol: Expr | None = None
    """The fresh symbol of a size. It is None where not even a rank is known."""
    low: Expr | None = None
    high: Expr | None = None

    @property
    def bounds(self) -> str:
        return "" if self.symbol is None else str(Unknown(self.symbol, self.low, self.high))

    @property
    def reason(self) -> str:
        return _EXPLANATIONS[self.cause]

    def __str__(self) -> str:
        return f"{self.bounds or 'a rank'} {self.reason}, at {self.node}"


class Span(NamedTuple):
    """The least and the greatest element. Both occur, unless the tensor is empty."""

    low: Dim
    high: Dim


class Dense(NamedTuple):
    """A tensor."""

    element: int
    """ONNX's code for the element type, or 0 if that is not known."""
    shape: tuple[Dim, ...] | None
    contents: tuple[Any, ...] | None = None
    """The elements in row-major order: numbers, bools, expressions or `Real`s."""
    spans: tuple[Span, ...] = ()
    """One for all the elements, or one for each position on the last axis."""
    gap: Gap | None = None
    """Why the shape is None."""

    @property
    def count(self) -> int | None:  # type: ignore[override]
        """The number of elements, if it is a plain number."""
        if self.shape is None or any(type(size) is not int for size in self.shape):
            return None
        return prod(self.shape)

    @property
    def is_small(self) -> bool:
        count = self.count
        return count is not None and count <= MOST_FOLLOWED.get(self.element, -1)


class Listed(NamedTuple):
    """A sequence of tensors."""

    length: Dim
    item: Dense | None
    """What all the items share, with None for a size in which they differ. None if it is empty."""
    items: tuple[Dense, ...] | None
    element: int


class Maybe(NamedTuple):
    """An optional value."""

    inner: "Value"
    is_present: bool | None


Value: TypeAlias = Dense | Listed | Maybe
Merge: TypeAlias = Callable[[Sequence[Any]], Any]


def as_dim(size: Size | Expr | int) -> Dim:
    return Size(size).value


def from_tensor(tensor: onnx.TensorProto) -> Dense:
    """A constant. Weights are never read, and nothing at all from another file."""
    value = Dense(tensor.data_type, tuple(tensor.dims))
    if min(tensor.dims, default=0) < 0:
        raise ShapeError(f"the constant {tensor.name!r} has the shape {list(tensor.dims)}")
    if not value.is_small or tensor.data_location == TensorProto.EXTERNAL:
        return value
    try:
        return value._replace(contents=tuple(numpy_helper.to_array(tensor).ravel().tolist()))
    except ValueError:  # its data was stripped
        return value


def listed(items: Sequence[Dense], element: int) -> Listed:
    return Listed(len(items), shared(items), tuple(items), element)


def shared(items: Sequence[Dense | None]) -> Dense | None:
    """The summary of a sequence's items."""
    present = [each for each in items if each is not None]
    summary = merged(present, common, Gap("values", "a sequence")) if present else None
    return summary if isinstance(summary, Dense) else None


def common(sizes: Sequence[Any]) -> Any:
    return sizes[0] if all(size == sizes[0] for size in sizes) else None


def merged(values: Sequence[Any], merge: Merge, gap: Gap) -> Value:
    """One value that stands for any of several. `merge` joins each size that they have."""
    if any(isinstance(each, Maybe) for each in values):
        inner = [each.inner if isinstance(each, Maybe) else each for each in values]
        flags = [each.is_present if isinstance(each, Maybe) else True for each in values]
        return Maybe(merged(inner, merge, gap), common(flags))
    element = max(each.element for each in values)
    if all(isinstance(each, Listed) for each in values):
        length = merge([each.length for each in values])
        return Listed(length, shared([each.item for each in values]), None, element)
    if any(isinstance(each, Listed) for each in values):
        return Dense(0, None, gap=gap)
    shapes = [each.shape for each in values]
    if None in shapes or len(set(map(len, shapes))) > 1:
        return Dense(element, None, gap=next((each.gap for each in values if each.gap), gap))
    return Dense(element, tuple(map(merge, zip(*shapes, strict=True))))


def symbols_of(value: Value | None) -> Iterator[str]:
    """The names in a value's sizes and integer elements."""
    if isinstance(value, Maybe):
        yield from symbols_of(value.inner)
    elif isinstance(value, Listed):
        yield from names_of(value.length)
        for item in value.items or [value.item]:
            yield from symbols_of(item)
    elif value is not None:
        for each in (*(value.shape or ()), *(value.contents or ())):
            yield from names_of(each)


def names_of(element: Any) -> frozenset[str]:
    if isinstance(element, tuple):  # a Real
        return frozenset().union(*map(names_of, element[1]))
    return names_in(element) if is_expression(element) else frozenset()
