"""Tensor types: a shape, a dtype, optional strides, and the metadata that Paddle carries."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from .dtypes import DType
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
    strides: tuple[Expr, ...] | None
    """How many elements apart the neighbours on each axis lie. None allows any."""

    def __init__(
        self,
        shape: Iterable[Any],
        dtype: object = "float32",
        layout: str | None = None,
        lod: Iterable[Iterable[int]] | None = None,
        strides: Iterable[Any] | None = None,
    ) -> None:
        sizes = _as_sizes("shape", shape)
        steps = None if strides is None else _as_sizes("strides", strides)
        if steps is not None and len(steps) != len(sizes):
            raise ShapeError(f"the shape needs {len(sizes)} strides, not {len(steps)}")
        levels = tuple(tuple(map(int, level)) for level in lod or ())
        vars(self).update(shape=sizes, dtype=DType(dtype), layout=layout, lod=levels, strides=steps)

    @classmethod
    def unchecked(
        cls,
        shape: tuple[Expr, ...],
        dtype: DType,
        layout: str | None,
        lod: LoD,
        strides: tuple[Expr, ...] | None = None,
    ) -> "TensorType":
        """Holds what a rule returned, even a negative size: that is for the verifier to show."""
        result = object.__new__(cls)
        vars(result).update(shape=shape, dtype=dtype, layout=layout, lod=lod, strides=strides)
        return result

    @property
    def rank(self) -> int:
        return len(self.shape)

    def map(self, change: Callable[[Expr], Expr]) -> "TensorType":
        """Returns the type with each size and stride changed."""
        shape, strides = tuple(map(change, self.shape)), self.strides
        strides = strides and tuple(map(change, strides))
        return self.unchecked(shape, self.dtype, self.layout, self.lod, strides)

    def __repr__(self) -> str:
        lists = (sizes for sizes in (self.shape, self.strides) if sizes is not None)
        return f"{self.dtype}" + "".join(f"[{', '.join(map(str, sizes))}]" for sizes in lists)


def _as_sizes(what: str, given: Iterable[Any]) -> tuple[Expr, ...]:
    if isinstance(given, str | bytes | set) or not isinstance(given, Iterable):
        raise ShapeError(f"the {what} must be a list of sizes, not {given!r}")
    sizes = tuple(as_expression("?" if size is None else size) for size in given)
    if len(sizes) > MAX_RANK:
        raise ShapeError(f"a tensor has rank {len(sizes)}; the limit is {MAX_RANK}")
    if any(size.is_Integer and size.p < 0 for size in sizes):
        raise ShapeError(f"the {what} {list(sizes)} has a negative size; write ? if not known")
    return sizes


def parse_type(text: str, anonymous: Iterator[str] | None = None) -> TensorType:
    """Parses a type: `float32[N, H // 2, ?]`, the scalar `int64[]`, or `int8[M, N][1, M]`."""
    match = re.fullmatch(r"(\w+)\s*\[([^]]*)\](?:\s*\[([^]]*)\])?", text.strip())
    if match is None:
        raise ShapeError(f"cannot read the type {text[:80]!r}: write it like float32[N, 3]")
    shape = parse_sizes(match[2], anonymous)
    strides = None if match[3] is None else parse_sizes(match[3], anonymous)
    return TensorType(shape, match[1], strides=strides)
