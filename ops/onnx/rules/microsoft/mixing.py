"""Mixtures of experts, and of the branches of a residual stream."""

from typing import Annotated

from .....shapes import Size, Sizes, product, require
from ....declaration.numeric import Integer
from ....declaration.tensor import Tensor
from ..declaring import (
    ONE,
    Channels,
    Matrix,
    Positive,
    Ranked,
    Rows,
    Vector,
    divided,
    microsoft,
    require_shape,
    require_shape_among,
)
from .normalising import Tokens

Branches = Annotated[Size | int, Integer(low=1, codes=[0])]


@microsoft("MoE QMoE")
def mixture_of_experts(input: Tokens, router_probs: Matrix, *, k: Positive = ONE) -> Tensor:
    """Passes each token through the `k` experts that its row of `router_probs` prefers."""
    experts = router_probs.shape[1]
    require_shape("router_probs", router_probs, [product(input.shape[:-1]), experts])
    require(k <= experts, "{k} of {experts} experts cannot be chosen", k=k, experts=experts)
    return input.like(input.shape)


@microsoft("MoEGroupRouter")
def group_router(logits: Channels, expert_bias: Vector) -> list[Tensor]:
    """A score for each token and expert: routed, or else for selecting and for weighting."""
    require_shape("expert_bias", expert_bias, logits.shape[-1:])
    shape = [product(logits.shape[:-1]), expert_bias.shape[0]]
    return [logits.like(shape), Tensor(shape, "float32"), Tensor(shape, "float32")]


def _by_branch(streams: Tensor, count: Size | int) -> tuple[Sizes, Size, Size]:
    """Returns the leading sizes, the branches and their width. A count means they are flattened."""
    if isinstance(count, Size):
        return streams.shape[:-1], count, divided(streams.shape[-1], count, "the last size")
    require(streams.rank >= 2, "branches that are not flattened need an axis of their own")
    return streams.shape[:-2], streams.shape[-2], streams.shape[-1]


def _gates(leading: Sizes, branches: Size, width: Size) -> list[Sizes]:
    """Returns the shapes of a gate for each branch, or for each of its features."""
    return [(*leading, branches, *last) for last in ([], [ONE], [width])]


@microsoft("BranchwiseRMSNorm")
def branchwise_rms_normalization(
    x: Ranked, scale: Rows | None = None, *, num_branches: Branches = 0
) -> Tensor:
    """Divides each branch by its root mean square."""
    _, branches, width = _by_branch(x, num_branches)
    require_shape_among("scale", scale, [branches * width], [branches, width], [width])
    return x.like(x.shape)


@microsoft("HyperConnectionPreMix")
def mix_before(streams: Ranked, pre_mix: Tensor, *, num_branches: Branches = 0) -> Tensor:
    """A weighted sum of the branches."""
    leading, branches, width = _by_branch(streams, num_branches)
    require_shape_among("pre_mix", pre_mix, *_gates(leading, branches, width), streams.shape)
    return streams.like([*leading, width])


@microsoft("HyperConnectionPostMix")
def mix_after(
    streams: Ranked, block_output: Ranked, post_mix: Tensor, *, num_branches: Branches = 0
) -> Tensor:
    """Mixes the branches, and adds a share of a block's output to each."""
    leading, branches, width = _by_branch(streams, num_branches)
    require_shape("block_output", block_output, [*leading, width])
    require_shape_among("post_mix", post_mix, *_gates(leading, branches, width))
    return streams.like(streams.shape)
