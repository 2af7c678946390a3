"""Operators on strings."""

from ....shapes import require, unknown
from ...declaration.tensor import Tensor
from .declaring import Rows, rule


@rule("StringSplit")
def string_split(x: Tensor) -> list[Tensor]:
    """The pieces of each string, padded to the most that any has, and their numbers."""
    return [x.like([*x.shape, unknown("pieces")]), Tensor(x.shape, "int64")]


@rule("StringNormalizer")
def string_normalizer(x: Rows) -> Tensor:
    """Drops stop words from one row of strings. If none is left, an empty string is."""
    fits = (x.shape[-1] >= 1) & (x.rank == 1 or x.shape[0] == 1)
    require(fits, "the input must be one row of strings, not {shape}", shape=x.shape)
    return x.resized(x.rank - 1, unknown("words", 1, x.shape[-1]))
