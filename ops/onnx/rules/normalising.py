"""Operators that rescale a tensor by statistics of its own."""

from typing import Annotated

from ....shapes import require, require_broadcasts_to
from ...declaration.structural import Axis, AxisSet, Enumerated
from ...declaration.tensor import Tensor
from .declaring import Channels, Positive, Ranked, Spatial, Vector, divided, require_shape, rule


@rule("BatchNormalization")
def batch_normalization(
    x: Ranked,
    scale: Vector,
    bias: Vector,
    mean: Vector,
    variance: Vector,
    *,
    training_mode: bool = False,
) -> list[Tensor]:
    """Normalises each channel. In training, it also gives the new running mean and variance."""
    channels = x.shape[1:2] or [1]
    for name, vector in {"scale": scale, "B": bias, "mean": mean, "var": variance}.items():
        require_shape(name, vector, channels)
    return [x.like(x.shape), *[mean.like(channels)] * (2 * training_mode)]


@rule("InstanceNormalization")
def instance_normalization(x: Spatial, scale: Vector, bias: Vector) -> Tensor:
    """Normalises each channel of each instance."""
    require_shape("scale", scale, x.shape[1:2])
    require_shape("B", bias, x.shape[1:2])
    return x.like(x.shape)


@rule("GroupNormalization")
def group_normalization(
    x: Channels, scale: Vector, bias: Vector, *, num_groups: Positive
) -> Tensor:
    """Normalises each group of channels of each instance."""
    divided(x.shape[1], num_groups, "the number of channels")
    return instance_normalization(x, scale, bias)


@rule("LayerNormalization")
def layer_normalization(
    x: Ranked, scale: Tensor, bias: Tensor | None = None, *, axis: Axis = -1
) -> list[Tensor]:
    """Normalises over the axes from `axis` on. It also gives their mean and inverse deviation."""
    for operand in filter(None, (scale, bias)):
        require_broadcasts_to(operand.shape, x.shape)
    statistic = Tensor([*x.shape[:axis], *[1] * (x.rank - axis)], "float32")
    return [x.like(x.shape), statistic, statistic]


@rule("RMSNormalization")
def rms_normalization(x: Ranked, scale: Tensor, *, axis: Axis = -1) -> Tensor:
    """Divides by the root mean square over the axes from `axis` on."""
    require_broadcasts_to(scale.shape, x.shape)
    return scale.like(x.shape)


@rule("MeanVarianceNormalization")
def mean_variance_normalization(x: Tensor, *, axes: AxisSet | None = None) -> Tensor:
    """Normalises over the listed axes, by default 0, 2 and 3."""
    require(bool(axes) or x.rank >= 4, "the default axes need rank >= 4")
    return x.like(x.shape)


@rule("LRN")
def local_response_normalization(
    x: Spatial, *, size: Annotated[int, Enumerated(lambda _: (1, 3, 5), "size <= 5")]
) -> Tensor:
    """Normalises over `size` neighbouring channels."""
    require(size >= 1, "size must be >= 1, not {size}", size=size)
    return x.like(x.shape)
