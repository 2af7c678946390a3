"""Tensor types: a shape, a dtype, and the metadata that Paddle carries beside them."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from .dtypes import DType, as_dtype
from .errors import ShapeError
from .limits import MAX_RANK
from .symbolic.convert import as_expression
from .symbolic.nodes import Expr
from .symbolic.parser import parse_sizes

LoD = tuple[tuple[int, ...], ...]


@dataclass(frozen=True, init=False)
class TensorType:
    """`TensorType(["N", 3], "float32")`. Sizes are integers, text or SymPy expressions."""

    shape: tuple[Expr, ...]
    dtype: DType
    layout: str | None
    """A tag such as "NCHW"; None is the default layout."""
    lod: LoD
    """Nested lists of offsets that cut the first axis into ragged sequences."""

    def __init__(
        self,
        shape: Iterable[Any],
        dtype: object = "float32",
        layout: str | None = None,
        lod: Iterable[Iterable[int]] | None = None,
    ) -> None:
        if isinstance(shape, str):
            raise ShapeError(f"a shape is a list of sizes, not the text {shape!r}")
        sizes = tuple(as_expression("?" if size is None else size) for size in shape)
        if len(sizes) > MAX_RANK:
            raise ShapeError(f"a tensor has rank {len(sizes)}; the limit is {MAX_RANK}")
        if any(size.is_Integer and size.p < 0 for size in sizes):
            raise ShapeError(f"the shape {list(sizes)} has a negative size; write ? if not known")
        levels = tuple(tuple(map(int, level)) for level in lod or ())
        vars(self).update(shape=sizes, dtype=as_dtype(dtype), layout=layout, lod=levels)

    @classmethod
    def unchecked(
        cls, shape: tuple[Expr, ...], dtype: DType, layout: str | None, lod: LoD
    ) -> "TensorType":
        """What a rule returned, even if a size is negative: that is for the verifier to show."""
        result = object.__new__(cls)
        vars(result).update(shape=shape, dtype=dtype, layout=layout, lod=lod)
        return result

    @property
    def rank(self) -> int:
        return len(self.shape)

    def map(self, change: Callable[[Expr], Expr]) -> "TensorType":
        return self.unchecked(tuple(map(change, self.shape)), self.dtype, self.layout, self.lod)

    def __repr__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"


def parse_type(text: str, anonymous: Iterator[str] | None = None) -> TensorType:
    """A type such as `float32[N, 3, H // 2, ?]`. A scalar is `int64[]`."""
    match = re.fullmatch(r"(\w+)\s*\[(.*)\]", text.strip(), re.DOTALL)
    if match is None:
        raise ShapeError(f"cannot read the type {text[:80]!r}: write it like float32[N, 3]")
    return TensorType(parse_sizes(match[2], anonymous), match[1])
