"""What is known about each value of a graph. All of it is hashable, so that it can be memoised."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Literal, NamedTuple, TypeAlias

from ....shapes import FLOAT, INTEGER, DType, Requirement, Unknown
from ....shapes.limits import MAX_OUTPUTS
from ....shapes.symbolic.nodes import TRUE, Expr, is_expression, names_in
from ..floats import SymbolicFloat

Dim: TypeAlias = int | Expr
Cause = Literal["values", "unsupported", "refused", "undeclared", "inexpressible"]

BOOL, INT64, FLOAT32 = DType("bool"), DType("int64"), DType("float32")
INDICES, INTEGERS, FLOATS = {DType("int32"), INT64}, set(INTEGER), set(FLOAT)
_MOST_ELEMENTS = dict.fromkeys([*INTEGERS, BOOL], 128) | dict.fromkeys(FLOATS, 16)
"""By dtype, the size of the largest tensor whose elements are propagated."""

NO_CODE = "a computed size is not the code 0 or -1"
"""The words of an assumption that Reshape's rule also requires, though the model may not."""

_EXPLANATIONS = {
    "values": "depends on tensor values",
    "unsupported": "comes from an unsupported operator",
    "refused": "comes from a subgraph that could not be inferred",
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


class Assumption(Requirement):
    """Something that formulas rely on, though the model runs without it.

    Its `template` says it in words. Its `condition` is true where the input sizes cannot state it.
    """

    def __str__(self) -> str:
        return self.template if self.condition is TRUE else str(self.condition)

    @property
    def explained(self) -> str:
        return f"{self}, for {self.origin if self.condition is TRUE else self.message}"


class TensorInfo(NamedTuple):
    """What is known of a tensor. None stands for a part that is not."""

    dtype: DType | None
    shape: tuple[Dim, ...] | None
    elements: tuple[Any, ...] | None = None
    """In row-major order: numbers, bools, expressions or `SymbolicFloat`s."""
    ranges: tuple[tuple[Dim, Dim], ...] = ()
    """The least and the greatest element, of all or at each position on the last axis.

    Both occur, unless the tensor is empty.
    """
    gap: Gap | None = None
    """Why the shape is None."""

    @property
    def size(self) -> int | None:
        """The number of elements, if it is a plain number."""
        if self.shape is None or any(type(size) is not int for size in self.shape):
            return None
        return prod(self.shape)

    @property
    def is_small(self) -> bool:
        size = self.size
        return (
            size is not None and self.dtype in _MOST_ELEMENTS and size <= _MOST_ELEMENTS[self.dtype]
        )

    def with_constant(self, read: Callable[[], Iterable[Any]]) -> "TensorInfo":
        """Reads the elements of a small tensor, or of a list as long as Split may be given."""
        is_list = self.dtype is INT64 and len(self.shape or ()) == 1
        is_read = self.is_small or (is_list and (self.size or 0) <= MAX_OUTPUTS)
        return self._replace(elements=tuple(read())) if is_read else self


class SequenceInfo(NamedTuple):
    dtype: DType | None
    length: Dim
    item: TensorInfo | None
    """What all the items share, with None for a size in which they differ. None if it is empty."""
    items: tuple[TensorInfo, ...] | None = None
    gap: Gap | None = None
    """Why `item` lacks a size."""

    @classmethod
    def of(cls, dtype: DType | None, items: Sequence[TensorInfo]) -> "SequenceInfo":
        return cls(dtype, len(items), common_item(items), tuple(items))


class OptionalInfo(NamedTuple):
    inner: "ValueInfo"
    is_present: bool | None


ValueInfo: TypeAlias = TensorInfo | SequenceInfo | OptionalInfo


def common_item(items: Sequence[TensorInfo | None]) -> TensorInfo | None:
    present = [item for item in items if item is not None]
    summary = join(present, common, Gap("values", "a sequence")) if present else None
    return summary if isinstance(summary, TensorInfo) else None


def common(sizes: Sequence[Any]) -> Any:
    return sizes[0] if all(size == sizes[0] for size in sizes) else None


def join(values: Sequence[Any], join_sizes: Callable[[Sequence[Any]], Any], gap: Gap) -> ValueInfo:
    """Returns one value that stands for any of several."""
    if any(isinstance(value, OptionalInfo) for value in values):
        pairs = (value if isinstance(value, OptionalInfo) else (value, True) for value in values)
        inner, flags = zip(*pairs, strict=True)
        return OptionalInfo(join(inner, join_sizes, gap), common(flags))
    dtype = next((value.dtype for value in values if value.dtype), None)
    if all(isinstance(value, SequenceInfo) for value in values):
        length = join_sizes([value.length for value in values])
        return SequenceInfo(dtype, length, common_item([value.item for value in values]))
    if any(isinstance(value, SequenceInfo) for value in values):
        return TensorInfo(None, None, gap=gap)
    shapes = [value.shape for value in values]
    if None in shapes or len(set(map(len, shapes))) > 1:
        return TensorInfo(dtype, None, gap=next((x.gap for x in values if x.gap), gap))
    return TensorInfo(dtype, tuple(map(join_sizes, zip(*shapes, strict=True))))


def scalars_of(value: ValueInfo | None) -> Iterator[Any]:
    """Yields a value's lengths, sizes and elements."""
    if isinstance(value, OptionalInfo):
        yield from scalars_of(value.inner)
    elif isinstance(value, SequenceInfo):
        yield value.length
        for item in value.items or [value.item]:
            yield from scalars_of(item)
    elif value is not None:
        yield from (*(value.shape or ()), *(value.elements or ()))


def names_of(scalar: Any) -> frozenset[str]:
    if isinstance(scalar, SymbolicFloat):
        return frozenset().union(*map(names_of, scalar.operands))
    return names_in(scalar) if is_expression(scalar) else frozenset()
