"""`frames` with a right kernel, and a fake function that is right only for some lengths."""

import torch
import torch_op as good

from shapeproof import ops, verify


@torch.library.custom_op("examples::frames_buggy", mutates_args=())
def torch_frames(x: torch.Tensor, size: int, hop: int) -> torch.Tensor:
    return good.torch_frames(x, size, hop)


@torch_frames.register_fake
def _(x, size, hop):
    good.check_call(x, size, hop)
    return x.new_empty(*x.shape[:-1], (x.shape[-1] - size + 1) // hop, size)  # the slip: the + 1


@ops.operator
def frames_buggy(x: good.Signal, *, size: good.Positive, hop: good.Positive):
    return good.frames(x, size=size, hop=hop)


frames_buggy.reference(good.reference)
frames_buggy.kernel(verify.TorchOp(torch_frames))
