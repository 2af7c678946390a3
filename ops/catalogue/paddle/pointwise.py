"""Paddle's losses, distances and angles, which pair each element of one tensor with another's."""

from typing import Annotated

import numpy as np

from ....codegen import (
    Array,
    Computed,
    Local,
    Value,
    arithmetic,
    compute,
    elementwise,
    guard,
    hold,
    reduce,
    reduce_sum,
    when,
    where,
)
from ....shapes import Size, Sizes, broadcast, per_axis, require, require_same_shape
from ... import Data, Input, Real, Tensor, operator
from ..laws import is_one_number, shapes_agree
from ..refusing import expect
from .dtypes import Floats, LikeX, Numbers

Label = Annotated[Tensor, Input(like="input")]


@operator("paddle.huber_loss", floats="rounded")
def huber_loss(input: Floats, label: Label, *, delta: float = 1.0) -> list[Tensor]:
    """The loss of each element, and its residual `r = label - input`.

    The loss is `r * r / 2` where `|r| <= delta`, and `delta * (|r| - delta / 2)` elsewhere.

    Differs from Paddle: `delta` has a default.
    """
    require_same_shape(input.shape, label.shape)
    return [input.like(input.shape, lod=input.lod), input.like(input.shape)]


@huber_loss.compute
def _(out: list[Array], input: Array, label: Array, *, delta: Value) -> list[Computed]:
    residual, edge = compute(input.shape, lambda at: label[at] - input[at]), delta.cast(input.dtype)

    def loss(at: Sizes) -> Value:
        size = hold(abs(residual[at]))
        return where(size <= edge, size / 2 * size, edge * (size - edge / 2))

    return [compute(input.shape, loss), residual]


huber_loss.law("shapes agree")(shapes_agree)


@huber_loss.reference
def _(input: Data, label: Data, *, delta: float) -> list[Data]:
    expect(input.shape == label.shape, "other shapes")
    residual, edge = np.asarray(label - input), input.dtype.type(delta)
    linear = edge * (np.abs(residual) - 0.5 * edge)
    return [np.where(np.abs(residual) <= edge, 0.5 * residual * residual, linear), residual]


@operator("paddle.bce_loss", floats="summed")
def bce_loss(input: Floats, label: Label) -> Tensor:
    """The binary cross-entropy `-(label * log(input) + (1 - label) * log(1 - input))`.

    Each logarithm is raised to at least -100. Every input must be in `[0, 1]`.
    """
    require_same_shape(input.shape, label.shape)
    return input.like(input.shape, lod=input.lod)


@bce_loss.compute
def _(out: Array, input: Array, label: Array) -> Computed:
    def element(at: Sizes) -> Value:
        chance, message = input[at], "the input {value} at position {at} must be in [0, 1]"
        guard((chance >= 0) & (chance <= 1), message, value=chance, at=at)
        hit = arithmetic.maximum(arithmetic.log(chance), -100)
        miss = arithmetic.maximum(arithmetic.log1p(-chance), -100)
        return (label[at] - 1) * miss - label[at] * hit

    return compute(out.shape, element)


bce_loss.law("shapes agree")(shapes_agree)


@bce_loss.values
def _(generator: np.random.Generator, input: Data, label: Data) -> list[Data]:
    """Now and then one end is left open, so that some inputs lie just outside."""
    low, high = generator.choice([(0, 1)] * 8 + [(-1, 1), (0, 2)])
    chances = np.clip(generator.uniform(-0.2, 1.2, input.shape), low, high)
    return [np.asarray(chances, input.dtype), label]


@bce_loss.reference
def _(input: Data, label: Data) -> Data:
    expect(input.shape == label.shape, "other shapes")
    expect(np.array_equal(input, np.clip(input, 0, 1)), "an input is no probability")
    chances = input.astype(np.float64)
    logarithms = np.log([chances, 1 - chances]).clip(min=-100)
    return np.asarray(-(label * logarithms[0] + (1 - label) * logarithms[1]), input.dtype)


@operator("paddle.atan2", floats="rounded")
def atan2(x: Numbers, y: LikeX) -> Tensor:
    """C's `atan2(x, y)`, so `x` is the numerator. Integers give float64.

    Differs from Paddle: the shapes must be identical, and that is checked.
    """
    require_same_shape(x.shape, y.shape)
    return Tensor(x.shape, x.dtype if x.dtype.kind == "f" else "float64", x.layout, x.lod)


@atan2.compute
def _(out: Array, x: Array, y: Array) -> None:
    out.fill(lambda at: arithmetic.atan2(x[at].cast(out.dtype), y[at].cast(out.dtype)))


atan2.law("shapes agree")(shapes_agree)


@atan2.reference
def _(x: Data, y: Data) -> Data:
    expect(x.shape == y.shape, "other shapes")
    return np.asarray(np.arctan2(x, y))


Order = Annotated[float, Real((2.0, 1.0, 0.0, np.inf, -np.inf, 3.0, 0.5, -1.0))]


@operator("paddle.dist", floats="summed")
def dist(x: Floats, y: LikeX, *, p: Order = 2.0) -> Tensor:
    """The p-norm of `z = |x - y|` over the whole broadcast shape, as `[1]`. Neither may be empty.

    `p = 0` counts the z that are not 0, `inf` is the largest z, and `-inf` the smallest.

    Differs from Paddle: a NaN in z gives NaN for an infinite `p` too. Paddle 3 accepts an
    empty input.
    """

    def require_elements(size: Size) -> None:
        require(size > 0, "neither {x} nor {y} may be empty", x=x.shape, y=y.shape)

    broadcast(x.shape, y.shape)
    per_axis(require_elements, x.shape)
    per_axis(require_elements, y.shape)
    return x.like([1])


@dist.compute
def _(out: Array, x: Array, y: Array, *, p: Value) -> None:
    gaps = elementwise(lambda a, b: abs(a.cast("float64") - b.cast("float64")), x, y)
    norm = Local(0.0)
    with when(p == 0):
        norm.value = reduce_sum(gaps.shape, lambda at: (gaps[at] != 0).cast("float64"))
    with when(p == np.inf):
        norm.value = reduce(arithmetic.maximum, -np.inf, gaps.shape, gaps.__getitem__)
    with when(p == -np.inf):
        norm.value = reduce(arithmetic.minimum, np.inf, gaps.shape, gaps.__getitem__)
    with when((p != 0) & (abs(p) != np.inf)):
        norm.value = reduce_sum(gaps.shape, lambda at: gaps[at] ** p) ** (1 / p)
    out[0] = norm.value.cast(out.dtype)


dist.law("one answer")(is_one_number)


@dist.reference
def _(x: Data, y: Data, *, p: float) -> Data:
    expect(x.size and y.size, "an input is empty")
    differences = np.ravel(np.subtract(x, y, dtype=np.float64))
    return np.array([np.linalg.norm(differences, float(p))], x.dtype)
