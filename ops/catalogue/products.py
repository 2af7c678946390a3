"""The kernel behind every matrix product."""

from ...codegen import Array, Value, reduce_sum
from ...shapes import Size, Sizes, along, select


def matrix_product(
    out: Array,
    left: Array,
    right: Array,
    trans_left: bool = False,
    trans_right: bool = False,
    scale: Value | None = None,
) -> None:
    """Store `scale * left @ right` in `out`. All have rank >= 2, and the batch axes broadcast."""

    def read(matrices: Array, is_transposed: bool, batch: Sizes, row: Size, column: Size) -> Value:
        own = along(matrices.shape[:-2], lambda size, index: select(size == 1, 0, index), batch)
        return matrices[*own, column, row] if is_transposed else matrices[*own, row, column]

    def element(at: Sizes) -> Value:
        batch, (row, column) = at[:-2], at[-2:]
        total = reduce_sum(
            [left.shape[-2 if trans_left else -1]],
            lambda k: (
                read(left, trans_left, batch, row, k[0])
                * read(right, trans_right, batch, k[0], column)
            ),
        )
        return total if scale is None else total * scale

    out.fill(element)
