"""`pixel_shuffle` with one slip, which no test on an image one pixel wide shows."""

import pixel_shuffle as good

from shapeproof import ops
from shapeproof.codegen import compute


@ops.operator
def pixel_shuffle_buggy(x: good.Images, *, r: good.Factor):
    return good.pixel_shuffle(x, r=r)


@pixel_shuffle_buggy.compute
def _(out, x, *, r):
    def element(at):
        n, c, h, w = at
        return x[n, (c * r + h % r) * r + w, h // r, w // r]  # the slip: w, for w % r

    return compute(out.shape, element)


pixel_shuffle_buggy.reference(good.reference)
