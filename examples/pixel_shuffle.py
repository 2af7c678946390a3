"""A new operator in tensor expressions: its rule and its kernel are proved for every size."""

from typing import Annotated

from shapeproof import ops
from shapeproof.codegen import compute
from shapeproof.shapes import Size, product, require

Images = Annotated[ops.Tensor, ops.Input(rank=4)]
# Without an upper end, `no-overflow` finds an r whose square leaves int64.
Factor = Annotated[Size, ops.Integer(low=1, high=2**16)]


@ops.operator
def pixel_shuffle(x: Images, *, r: Factor):
    """Spreads each group of r*r channels over an r by r block of pixels."""
    batch, channels, height, width = x.shape
    require(channels % (r * r) == 0, "r*r must divide the {channels} channels", channels=channels)
    return x.like([batch, channels // (r * r), height * r, width * r])


@pixel_shuffle.compute
def _(out, x, *, r):
    def element(at):
        n, c, h, w = at
        return x[n, (c * r + h % r) * r + w % r, h // r, w // r]

    return compute(out.shape, element)


@pixel_shuffle.law("keeps every element")
def _(out, x):
    return product(out.shape) == product(x.shape)


@pixel_shuffle.reference
def reference(x, *, r):
    batch, channels, height, width = x.shape
    groups, left_over = divmod(channels, r * r)
    if left_over or not 1 <= r <= 2**16:
        raise ValueError("the channels do not form whole groups")
    blocks = x.reshape(batch, groups, r, r, height, width).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(batch, groups, height * r, width * r)
