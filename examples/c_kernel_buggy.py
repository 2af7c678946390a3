"""`subsample` with the C function that leaves the end of a row unwritten."""

import c_kernel as good

from shapeproof import ops, verify


@ops.operator
def subsample_buggy(x: good.Rows, *, step: good.Step):
    return good.subsample(x, step=step)


subsample_buggy.reference(good.reference)
subsample_buggy.kernel(verify.CFunction(good.library, "subsample_buggy", good.arguments))
