"""Floats show an overflow that a correct kernel avoids, and keep to the range of their input."""

from math import inf
from typing import Annotated

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.shapes import DType, require
from shapeproof.verify.fuzzing.choices import Choices
from shapeproof.verify.fuzzing.data import fill
from shapeproof.verify.results.stored import call_of
from shapeproof.verify.scopes.profiles import Profile

BRIEF = Profile(max_rank=1, cases=10, optimised=0, has_large_case=False)


def fuzz(floats, dtype, correct, kernel):
    @ops.operator(floats=floats)
    def declared(x: Annotated[ops.Tensor, ops.Input(dtype, rank=1)]):
        require(x.shape[0] >= 1, "there must be an element")
        return x.like(x.shape)

    declared.reference(lambda x: correct(x.astype(np.longdouble)).astype(dtype), validates=False)
    return verify.check_kernel(declared, kernel, valid_only=True, profile=BRIEF)


def softmax(x, shifts=True):
    powers = np.exp(x - x.max() * shifts)
    return powers / powers.sum()


@pytest.mark.parametrize(("floats", "dtype"), [("rounded", "float32"), ("summed", "float64")])
def test_a_careless_exp_overflows_and_a_careful_one_does_not(floats, dtype):
    assert fuzz(floats, dtype, softmax, softmax).status == "passed"
    found = fuzz(floats, dtype, softmax, lambda x: softmax(x, shifts=False)).counterexample
    assert found.kind == "wrong value" and np.isfinite(found.inputs[0]).all()


def test_only_a_pointwise_operator_gets_nan():
    def mixing(x):
        return np.nan_to_num(x) + np.nan_to_num(x[0])

    assert fuzz("rounded", "float32", lambda x: x + x[0], mixing).status == "passed"
    found = fuzz("rounded", "float32", lambda x: x + 0, np.nan_to_num).counterexample
    assert not np.isfinite(found.inputs[0]).all()


@pytest.mark.parametrize(
    ("dtype", "low", "high", "ends"),
    [
        ("float32", 0, 1, (0, 1)),
        ("float16", 0.1, 1e9, (0.10003662109375, 65504)),
        ("bfloat16", -inf, 0, (-inf, 0)),
        ("float64", 1e-3, None, (1e-3, inf)),
        ("int8", -2.5, 1000, (-2, 127)),
        ("int64", None, -1, (-(2**63), -1)),
    ],
)
def test_elements_keep_to_their_range_and_reach_its_ends(dtype, low, high, ends):
    @ops.operator
    def ranged(x: Annotated[ops.Tensor, ops.Input(dtype, low=low, high=high)]):
        return x.like(x.shape)

    call, pick = call_of(ranged, [(50,)], [DType(dtype)], {}), Choices(0)
    elements = np.concatenate([fill(ranged, call, pick).arrays[0] for _ in range(40)])
    assert (float(elements.min()), float(elements.max())) == ends


def test_a_counterexample_keeps_to_the_range():
    @ops.operator
    def halved(x: Annotated[ops.Tensor, ops.Input("float32", rank=1, low=-0.5, high=-0.25)]):
        return x.like(x.shape)

    halved.reference(lambda x: x / 2, validates=False)
    found = verify.check_kernel(halved, np.copy, valid_only=True, profile=BRIEF).counterexample
    assert -0.5 <= found.inputs[0].item() <= -0.25
    with pytest.raises(ValueError, match="no element is between low=1 and high=0"):
        ops.Input(low=1, high=0)
