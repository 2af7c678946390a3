"""A PyTorch custom op. Its kernel and its fake function are both checked, with no samples."""

from typing import Annotated

import torch
from numpy.lib.stride_tricks import sliding_window_view

from shapeproof import ops, verify
from shapeproof.shapes import FLOAT, Size, require

Signal = Annotated[ops.Tensor, ops.Input(FLOAT, min_rank=1)]
Positive = Annotated[Size, ops.Integer(low=1)]


def check_call(x, size, hop):
    torch._check(size >= 1 and hop >= 1, lambda: "size and hop must be positive")
    torch._check(size <= x.shape[-1], lambda: "a frame must fit the signal")


@torch.library.custom_op("examples::frames", mutates_args=())
def torch_frames(x: torch.Tensor, size: int, hop: int) -> torch.Tensor:
    check_call(x, size, hop)
    return x.unfold(-1, size, min(hop, x.shape[-1])).clone(memory_format=torch.contiguous_format)


@torch_frames.register_fake
def _(x, size, hop):
    check_call(x, size, hop)
    return x.new_empty(*x.shape[:-1], (x.shape[-1] - size) // hop + 1, size)


@ops.operator
def frames(x: Signal, *, size: Positive, hop: Positive):
    """Cuts the last axis into frames of `size` elements, which start `hop` apart."""
    *batch, length = x.shape
    require(size <= length, "a frame of {size} must fit {length}", size=size, length=length)
    return x.like([*batch, (length - size) // hop + 1, size])


@frames.reference
def reference(x, *, size, hop):
    if size < 1 or hop < 1:
        raise ValueError("size and hop must be positive")
    return sliding_window_view(x, size, axis=-1)[..., ::hop, :]


frames.kernel(verify.TorchOp(torch_frames))
