"""Operators that work along axes: reductions, running totals and softmax."""

from collections.abc import Sequence
from typing import Annotated, Literal

from ....shapes import Size, product, require
from ...declaration.structural import Axis, AxisSet
from ...declaration.tensor import Input, Tensor
from .declaring import Channels, Ranked, Spatial, Vector, require_shape, rule

Reduction = Literal["mean", "sum", "none"]
Labels = Annotated[Tensor, Input(min_rank=1, positions=True)]


def _reduced(data: Tensor, axes: Sequence[int], keepdims: bool) -> list[Size | int]:
    sizes = enumerate(data.shape)
    return [1 if axis in axes else size for axis, size in sizes if keepdims or axis not in axes]


@rule(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSum ReduceSumSquare"
)
def reduce(
    data: Tensor,
    *,
    axes: AxisSet | None = None,
    keepdims: bool = True,
    noop_with_empty_axes: bool = False,
) -> Tensor:
    """Reduces the listed axes. With none listed it reduces all, unless `noop_with_empty_axes`."""
    every = () if noop_with_empty_axes else range(data.rank)
    return data.like(_reduced(data, axes or every, keepdims))


@rule("ArgMax ArgMin")
def arg_extreme(data: Ranked, *, axis: Axis = 0, keepdims: bool = True) -> Tensor:
    """The position of the largest or smallest element along an axis."""
    require(data.shape[axis] >= 1, "axis {axis} must not be empty", axis=axis)
    return Tensor(_reduced(data, [axis], keepdims), "int64")


@rule("CumProd CumSum Hardmax LogCumSumExp LogSoftmax LpNormalization Softmax")
def along_axis(x: Ranked, *, axis: Axis = -1) -> Tensor:
    """A function of each line of elements along an axis."""
    return x.like(x.shape)


@rule("GlobalAveragePool GlobalLpPool GlobalMaxPool")
def global_pool(x: Spatial) -> Tensor:
    """Reduces all the axes after the batch and the channels, to size 1."""
    require(product(x.shape[1:]) >= 1, "only the batch of {shape} may be empty", shape=x.shape)
    return x.like(_reduced(x, range(2, x.rank), keepdims=True))


@rule("NegativeLogLikelihoodLoss")
def likelihood_loss(
    scores: Channels,
    labels: Labels,
    weights: Vector | None = None,
    *,
    reduction: Reduction = "mean",
) -> Tensor:
    """The loss of each label, or their mean or sum. The classes lie along axis 1."""
    require_shape("the labels", labels, [scores.shape[0], *scores.shape[2:]])
    require_shape("the weights", weights, [scores.shape[1]])
    return scores.like(labels.shape if reduction == "none" else [])


@rule("SoftmaxCrossEntropyLoss")
def cross_entropy_loss(
    scores: Channels,
    labels: Labels,
    weights: Vector | None = None,
    *,
    reduction: Reduction = "mean",
) -> list[Tensor]:
    """NegativeLogLikelihoodLoss after LogSoftmax, and the result of that LogSoftmax."""
    loss = likelihood_loss(scores, labels, weights, reduction=reduction)
    return [loss, scores.like(scores.shape)]
