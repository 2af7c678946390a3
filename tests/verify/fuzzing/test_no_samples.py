"""A short declaration, with no samples, catches the faults that picked samples miss."""

from typing import Annotated

import numpy as np

from shapeproof import ops, verify

Vector = Annotated[ops.Tensor, ops.Input("uint8", rank=1)]


def counterexample(kernel, takes=Vector, profile="quick"):
    @ops.operator
    def backwards(x: takes):
        return x.like(x.shape)

    @backwards.reference
    def _(x):
        (size,) = x.shape
        return x[size::-1]

    backwards.kernel(kernel)
    return verify.check_operator(backwards, profile=profile).counterexample


def test_a_fault_at_size_0():
    found = counterexample(lambda x: np.append(x[-1], x[-2::-1]))
    assert (found.kind, found.shapes) == ("valid call refused", [[0]])


def test_a_fault_past_2_to_the_24():
    def counting_in_floats(x):
        out, tail = x[::-1].copy(), np.arange(max(len(x) - 8, 0), len(x))
        out[tail] = out[np.minimum(tail.astype("float32").astype(int), len(x) - 1)]
        return out

    found = counterexample(counting_in_floats, profile="default")
    assert (found.kind, found.shapes) == ("wrong value", [[2**24 + 2]])


def test_a_rule_that_accepts_an_invalid_call():
    found = counterexample(np.flip, takes=ops.Tensor)
    assert (found.kind, found.shapes) == ("invalid call accepted", [[]])
