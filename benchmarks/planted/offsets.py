"""Faults that need more than 2^31 elements, or bytes."""

from functools import cache
from typing import Annotated

from shapeproof import ops, verify
from shapeproof.shapes import require

from . import Planted, compiled

LIBRARY = compiled(r"""
#include <stdint.h>
#include <string.h>
#define FOR(i, n) for (int64_t i = 0; i < (n); i++)
#define COPY(name, body) void name(int64_t m, int64_t n, const char *x, char *out) { body; }
COPY(copy, FOR(i, m) memcpy(out + i * n, x + i * n, n))
COPY(row_offset_in_int32, FOR(i, m) memcpy(out + i * n, x + (int32_t)(i * n), n))
COPY(count_in_int32, int32_t count = m * n; if (count > 0) memcpy(out, x, count))
#define LOOK_UP(name, type) void name(int64_t count, int64_t n, const float *table, \
    const int32_t *rows, float *out) { \
    FOR(i, count) memcpy(out + i * n, table + (type)((int64_t)rows[i] * n), 4 * n); }
LOOK_UP(look_up, int64_t)
LOOK_UP(index_times_width_in_int32, int32_t)
""")


@ops.operator
def copy_bytes(x: Annotated[ops.Tensor, ops.Input("uint8", rank=2)]):
    return x.like(x.shape)


copy_bytes.reference(lambda x: x, validates=False)


@ops.operator
def embedding(
    table: Annotated[ops.Tensor, ops.Input("float32", rank=2)],
    rows: Annotated[ops.Tensor, ops.Input("int32", rank=1, positions=True)],
):
    require(table.shape[0] >= 1, "the table must have a row")
    return table.like([rows.shape[0], table.shape[1]])


@embedding.reference(validates=False)
def _(table, rows):
    if (rows < 0).any():
        raise IndexError("a row is negative")
    return table[rows]


@cache
def copying(name):
    return verify.CFunction(LIBRARY, name, lambda out, x: (*x.shape, x, out))


def looking_up(name):
    return verify.CFunction(LIBRARY, name, lambda out, *inputs: (*out.shape, *inputs, out))


WRAPPED_INDEX = "index_times_width_in_int32"
FAULTS = [
    *(
        Planted(name, copy_bytes, copying(name), copying("copy"))
        for name in ("row_offset_in_int32", "count_in_int32")
    ),
    Planted(WRAPPED_INDEX, embedding, looking_up(WRAPPED_INDEX), looking_up("look_up")),
]
