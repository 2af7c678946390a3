"""`softmax` with a right kernel, and a launcher that is right only for rows of up to 16,384."""

import triton
import triton_kernel as good

from shapeproof import verify


def softmax_buggy(x):
    M, N = x.shape
    assert N > 0
    out = x.new_empty(M, N)
    block = min(triton.next_power_of_2(N), 16384)  # the slip: the kernel has no loop over blocks
    good.softmax_kernel[(M,)](x, out, N, *x.stride(), BLOCK=block)
    return out


checks = verify.from_torch(softmax_buggy, "float32[M, N]", reference=lambda x: x.softmax(-1))
