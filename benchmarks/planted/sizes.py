"""Faults that need a size at the end of a tile, a block or a narrow counter."""

from functools import cache
from typing import Annotated

import numpy as np

from shapeproof import ops, verify
from shapeproof.shapes import require

from . import Planted, compiled

Matrix = Annotated[ops.Tensor, ops.Input("float32", rank=2)]
Images = Annotated[ops.Tensor, ops.Input(["float16", "float32"], rank=4)]

LIBRARY = compiled(r"""
#include <stdint.h>
#define FOR(i, n) for (int64_t i = 0; i < (n); i++)
#define UP(n, tile) (((n) + (tile) - 1) / (tile))
#define MATRIX(name) void name(int64_t m, int64_t n, const float *x, float *out)
#define ROWS(name, count) MATRIX(name) { FOR(i, m) FOR(j, count) out[i * n + j] = -x[i * n + j]; }
ROWS(negate, n)
ROWS(one_block, n < 4096 ? n : 4096)
ROWS(full_last_block_dropped, n >= 2048 && n % 2048 == 0 ? n - 2048 : n)
ROWS(tail_of_one_dropped, n > 512 && n % 512 == 1 ? n - 1 : n)
ROWS(nearly_full_block_overrun, n % 256 == 255 ? n + 1 : n)
ROWS(columns_in_a_byte, (uint8_t)n)
ROWS(three_warps_path, n >= 96 && n % 96 == 0 ? n / 3 * 2 : n)
ROWS(hidden_size_path, n == 11008 ? n - 8 : n)
MATRIX(grid_capped) { FOR(i, m < 8192 ? m : 8192) FOR(j, n) out[i * n + j] = -x[i * n + j]; }
MATRIX(counter_wraps) {
    FOR(i, m) for (volatile uint8_t j = 0; j < n; j++) out[i * n + j] = -x[i * n + j];
}

#define TILES(name, tile, down, across) MATRIX(name) { \
    FOR(a, down) FOR(b, across) FOR(u, tile) FOR(v, tile) { \
        int64_t i = a * tile + u, j = b * tile + v; \
        if (j >= n) break; \
        if (i < m) out[j * m + i] = x[i * n + j]; \
    } }
TILES(transpose, 32, UP(m, 32), UP(n, 32))
TILES(corner_tile_dropped, 64, UP(m, 64), m > 64 && n > 64 && a * 64 + 64 > m ? n / 64 : UP(n, 64))
TILES(square_grid, 128, UP(m, 128), m > 128 && n > 128 && n > m ? 1 : UP(n, 128))
TILES(aligned_path, 32, m > 64 && n > 64 && !(m % 64 + n % 64) ? m / 64 : UP(m, 32), UP(n, 32))

#define PRODUCT(name, first, last) \
    void name(int64_t m, int64_t k, int64_t n, const float *a, const float *b, float *out) { \
        FOR(i, m) FOR(j, n) { \
            double sum = 0; \
            for (int64_t p = first; p < (last); p++) sum += (double)a[i * k + p] * b[p * n + j]; \
            out[i * n + j] = sum; \
        } }
PRODUCT(matmul, 0, k)
PRODUCT(panel_overwrites, i >= 128 && j >= 128 && k > 128 ? 128 : 0, k)
PRODUCT(split_sum_loses_remainder, 0, k > 2048 ? k / 4 * 4 : k)
""")


@ops.operator
def negate(x: Matrix):
    return x.like(x.shape)


@ops.operator
def transpose(x: Matrix):
    return x.like(x.shape[::-1])


@ops.operator(floats="summed")
def matmul(a: Matrix, b: Matrix):
    require(a.shape[1] == b.shape[0], "the inner sizes must agree")
    return a.like([a.shape[0], b.shape[1]])


@ops.operator
def channels_last(x: Images):
    return x.like([x.shape[axis] for axis in (0, 2, 3, 1)])


negate.reference(validates=False)(lambda x: -x)
transpose.reference(validates=False)(lambda x: x.T)
matmul.reference(validates=False)(lambda a, b: (a.astype("float64") @ b).astype("float32"))
channels_last.reference(validates=False)(lambda x: x.transpose(0, 2, 3, 1))


@cache
def native(name):
    def arguments(out, *inputs):
        sizes = *inputs[0].shape, *(x.shape[1] for x in inputs[1:])
        return *sizes, *inputs, out

    return verify.CFunction(LIBRARY, name, arguments)


def moved(x):
    return np.moveaxis(x, 1, 3).copy()


def channels_capped(x):
    return moved(x[:, np.arange(x.shape[1]) % 1024])


def half_rows_capped(x):
    return moved(x[:, :, np.arange(x.shape[2]) % 8192] if x.dtype == "float16" else x)


def family(operator, *names, **options):
    twin = native(operator.name)
    return [Planted(name, operator, native(name), twin, options) for name in names]


FAULTS = [
    *family(negate, "one_block", "full_last_block_dropped", "tail_of_one_dropped"),
    *family(negate, "nearly_full_block_overrun", "columns_in_a_byte", "three_warps_path"),
    *family(negate, "grid_capped", "counter_wraps"),
    *family(negate, "hidden_size_path", sizes=[11008]),
    *family(transpose, "corner_tile_dropped", "square_grid", "aligned_path"),
    *family(matmul, "panel_overwrites", "split_sum_loses_remainder"),
    Planted("channels_capped", channels_last, channels_capped, moved, {"valid_only": True}),
    Planted("half_rows_capped", channels_last, half_rows_capped, moved, {"valid_only": True}),
]
