"""Tensors as rules see them, and what a signature says about each input."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from numbers import Integral
from typing import Annotated, Any

from numpy.typing import NDArray

from ...shapes import ANY, INTEGER, Size, TensorType
from ...shapes.dtypes import DType, DTypes
from ...shapes.limits import MAX_RANK
from ...shapes.rules.axes import as_sizes, reveal
from ...shapes.rules.recording import note_dtype
from ...shapes.rules.size import SizeLike
from ...shapes.types import LoD

Data = NDArray[Any]
"""A tensor as a reference sees it."""


class Tensor:
    """An input or output of a rule. `values` is the array, where the caller gave one."""

    def __init__(
        self,
        shape: Sequence[SizeLike],
        dtype: object,
        layout: str | None = None,
        lod: LoD = (),
        values: Data | None = None,
    ) -> None:
        self.shape, self._dtype = as_sizes(shape), DType(dtype)
        self.layout, self.lod, self.values = layout, lod, values

    @classmethod
    def of(cls, declared: TensorType, values: Data | None = None) -> "Tensor":
        shape = [Size(size) for size in declared.shape]
        return cls(shape, declared.dtype, declared.layout, declared.lod, values)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> DType:
        """Reading this makes the prover go through every dtype, which `like` does not need."""
        return note_dtype(self._dtype)

    def like(self, shape: Sequence[SizeLike], layout: str | None = None, lod: LoD = ()) -> "Tensor":
        """Returns a tensor of the same dtype."""
        return Tensor(shape, self._dtype, layout, lod)

    def resized(self, axis: int, size: SizeLike) -> "Tensor":
        return self.like([*self.shape[:axis], size, *self.shape[axis:][1:]])

    def __repr__(self) -> str:
        return f"{self._dtype}{list(reveal(self.shape))}"


def type_of(tensor: Tensor) -> TensorType:
    """Returns a rule's tensor as results hand it out.

    For the toolkit only: it sees a hidden rank.
    """
    sizes = (size.expression for size in reveal(tensor.shape))
    return TensorType.unchecked(tuple(sizes), tensor._dtype, tensor.layout, tensor.lod)


@dataclass(frozen=True)
class Input:
    """Annotates a `Tensor` parameter: `Annotated[Tensor, Input(FLOAT, min_rank=2)]`."""

    dtypes: DTypes = ANY
    """They may be given as one dtype or several, in any spelling: `Input("float32")`."""
    like: str | None = None
    """An earlier input whose dtype this one must have."""
    rank: int | None = None
    min_rank: int = 0
    max_rank: int = MAX_RANK
    positions: bool = False
    """Whether it holds positions or lengths, not data. The fuzzer keeps those mostly in range."""
    mutated: bool = False
    """Whether the kernel writes to it. The reference then changes its own copy in place."""
    low: float | None = None
    high: float | None = None
    """The range of the elements that the fuzzer gives it, with both ends. No proof assumes it."""
    sizes: Sequence[int] = ()
    """Sizes that the fuzzer tries on each of its axes, besides its own."""
    contiguous: bool = field(default=False, kw_only=True)
    """Whether callers promise a kernel that it is dense and row-major."""
    indexes: tuple[str, int] | None = field(default=None, kw_only=True)
    """The input and the axis of which it holds positions, from 0. A model must keep them inside."""

    def __post_init__(self) -> None:
        listed = self.dtypes if isinstance(self.dtypes, list | tuple) else [self.dtypes]
        object.__setattr__(self, "dtypes", tuple(map(DType, listed)))
        object.__setattr__(self, "sizes", as_fuzzed_sizes(self.sizes))
        low, high = self.bounds
        if not low <= high:
            raise ValueError(f"no element is between low={self.low} and high={self.high}")

    @property
    def bounds(self) -> tuple[float, float]:
        return -inf if self.low is None else self.low, inf if self.high is None else self.high

    @cached_property
    def ranks(self) -> range:
        if self.rank is None:
            return range(self.min_rank, self.max_rank + 1)
        return range(self.rank, self.rank + 1)

    @cached_property
    def takes_any_rank(self) -> bool:
        return len(self.ranks) > MAX_RANK


@dataclass(frozen=True)
class FromInput:
    """Annotates an attribute that a model's node gives as the values of its input at `position`."""

    position: int


def as_fuzzed_sizes(sizes: Iterable[int]) -> tuple[int, ...]:
    found = tuple(sizes) if isinstance(sizes, Iterable) else ()
    is_in_range = all(isinstance(size, Integral) and 1 <= int(size) <= 1 << 24 for size in found)
    if not is_in_range or not isinstance(sizes, Iterable):
        raise ValueError(f"sizes must list integers from 1 to 2^24, not {sizes!r}")
    return tuple(map(int, found))


Indices = Annotated[Tensor, Input(INTEGER, positions=True)]
