"""Faults that need an input which is not dense. No operator here has a reference."""

from functools import cache
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import as_strided

from shapeproof import ops, verify

from . import Planted, compiled

LIBRARY = compiled(r"""
#include <stdint.h>
#define FOR(i, n) for (int64_t i = 0; i < (n); i++)
#define NEGATE(name, at) void name(int64_t m, int64_t n, int64_t down, int64_t across, \
    const float *x, float *out) { FOR(i, m) FOR(j, n) out[i * n + j] = -x[at]; }
NEGATE(negate, i * down + j * across)
NEGATE(inner_stride_ignored, i * down + j)
NEGATE(rows_taken_for_packed, across == 1 ? i * n + j : i * down + j * across)
NEGATE(zero_taken_for_no_stride, i * (down ? down : n) + j * across)
""")


@ops.operator
def negate_strided(x: Annotated[ops.Tensor, ops.Input("float32", rank=2)]):
    return x.like(x.shape)


@cache
def native(name):
    def arguments(out, x):
        return (*x.shape, *(stride // 4 for stride in x.strides), x, out)

    return verify.CFunction(LIBRARY, name, arguments)


def negate(x):
    return -x


def in_memory_order(x):
    return -x.ravel("K").reshape(x.shape)


def width_from_the_stride(x):
    """It trusts the flag, which says nothing of the stride of an axis of size 1."""
    x = np.ascontiguousarray(x)
    out = np.zeros(x.shape, x.dtype)
    width = x.strides[0] // x.strides[1] if x.size else 0
    out[:, :width] = -x[:, :width]
    return out


def strides_ignored(x):
    return -as_strided(x, strides=(x.shape[1] * 4, 4))


FAULTS = [
    *(
        Planted(name, negate_strided, native(name), native("negate"))
        for name in ("inner_stride_ignored", "rows_taken_for_packed", "zero_taken_for_no_stride")
    ),
    *(
        Planted(kernel.__name__, negate_strided, kernel, negate, {"valid_only": True})
        for kernel in (in_memory_order, width_from_the_stride, strides_ignored)
    ),
]
