"""A row softmax in Triton, proved with its launcher for every size and stride, without a GPU."""

import triton
import triton.language as tl

from shapeproof import verify


@triton.jit
def softmax_kernel(x, out, N, row_stride, column_stride, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    columns = tl.arange(0, BLOCK).to(tl.int64)
    mask = columns < N
    values = tl.load(x + row * row_stride + columns * column_stride, mask, -float("inf"))
    weights = tl.exp(values - tl.max(values, axis=0))
    tl.store(out + row * N + columns, weights / tl.sum(weights, axis=0), mask)


def softmax(x):
    M, N = x.shape
    assert N > 0
    out = x.new_empty(M, N)
    softmax_kernel[(M,)](x, out, N, *x.stride(), BLOCK=triton.next_power_of_2(N))
    return out


checks = verify.from_torch(softmax, "float32[M, N]", reference=lambda x: x.softmax(-1))
