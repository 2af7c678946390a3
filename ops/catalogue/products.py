"""The kernel behind every matrix product."""

from ...codegen import Array, Value, loops, recipes
from ...codegen.expressions.arrays import unbroadcast
from ...shapes import Size, Sizes
from .. import Operator


def matrix_product(
    out: Array,
    left: Array,
    right: Array,
    trans_left: bool = False,
    trans_right: bool = False,
    scale: Value | None = None,
) -> None:
    """Stores `scale * left @ right` in `out`. All have rank >= 2, and the batch axes broadcast."""

    def read(matrices: Array, is_transposed: bool, batch: Sizes, row: Size, column: Size) -> Value:
        own = unbroadcast(matrices.shape[:-2], batch)
        return matrices[*own, column, row] if is_transposed else matrices[*own, row, column]

    out.fill(lambda _: 0)
    with loops([*out.shape, left.shape[-2 if trans_left else -1]]) as at:
        batch, (row, column, k) = at[:-3], at[-3:]
        first = read(left, trans_left, batch, row, k)
        out.accumulate(at[:-1], first * read(right, trans_right, batch, k, column))
    if scale is not None:
        out.fill(lambda at: out[at] * scale)


def three_ways(declared: Operator) -> Operator:
    """Gives a matrix product its schedules. The third way is "plain", which every operator has."""
    declared.schedule("packed")(recipes.packed_product)
    declared.schedule("blas")(recipes.blas_product)
    return declared
