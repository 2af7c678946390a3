"""A rule that refuses a rare valid call is caught at any seed, and with few drawn calls."""

from typing import Annotated

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.ops import Enumerated, Input, Integers, Tensor
from shapeproof.shapes import Size, Sizes, product, require
from shapeproof.verify.scopes.profiles import Profile

FEW = Profile(max_rank=4, cases=10, optimised=0)
SPLIT = -4


def expect(condition):
    if not condition:
        raise ValueError


def with_limit(most):
    Count = Annotated[int, Enumerated(lambda site: range(3), "<= 2 outputs")]

    def copies(x: Annotated[Tensor, Input("int8")], *, count: Count):
        require(1 <= count <= most, "too many or too few")
        return [x.like(x.shape)] * count

    @(declared := ops.operator(copies)).reference
    def _(x, *, count):
        expect(1 <= count <= 37)
        return [x] * count

    return declared


def with_code(taken, wanted):
    Codes = Annotated[Sizes, Integers(low=1, codes=range(SPLIT, 1))]

    def coded(x: Annotated[Tensor, Input("int8", rank=1)], *, codes: Codes):
        is_split = bool(codes) and type(codes[0]) is int and codes[0] == SPLIT
        sizes = codes[1 : 1 + taken] if is_split else codes
        require(all(isinstance(size, Size) for size in sizes), "unknown code")
        require(not is_split or len(sizes) == wanted == len(codes) - 1, "a split has two sizes")
        require(product(sizes) == x.shape[0], "the sizes must hold the elements")
        return x.like(sizes)

    @(declared := ops.operator(coded)).reference
    def _(x, *, codes):
        sizes = codes[1:] if len(codes) == 3 and codes[0] == SPLIT else codes
        expect(x.ndim == 1 and all(size > 0 for size in sizes))
        return x.reshape(sizes)

    return declared


def with_rank(highest):
    def placed(
        at: Annotated[Tensor, Input("int8", max_rank=highest)],
        fill: Annotated[Tensor, Input("int8", rank=0)],
        *,
        shape: Annotated[Sizes, Integers(low=0)],
    ):
        require((at.shape[1] if at.rank == 2 else Size(1)) == len(shape), "one for each axis")
        return fill.like(shape)

    @(declared := ops.operator(placed)).reference
    def _(at, fill, *, shape):
        expect(at.ndim <= 2 and fill.ndim == 0 and [*at.shape[1:], 1][0] == len(shape))
        return np.full(shape, fill)

    return declared


def fuzz(declared, seed):
    return verify.check_operator(declared, checks=["fuzz"], profile=FEW, seed=seed).checks[0]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("declare", "arguments", "refusal"),
    [
        (with_limit, [36], "too many"),
        (with_code, [1, 2], "a split has two"),
        (with_code, [2, 3], "a split has two"),
        (with_rank, [1], "at must have rank"),
    ],
    ids=["a limit", "too few entries read", "too many entries wanted", "a rank"],
)
def test_a_rule_that_refuses_too_much_is_refuted(
    declare, arguments, refusal, seed, tmp_path, monkeypatch
):
    monkeypatch.setenv("SHAPEPROOF_CACHE_DIR", str(tmp_path))
    found = fuzz(declare(*arguments), seed).counterexample
    assert found.kind == "valid call refused" and refusal in repr(found)


def test_a_limit_that_is_too_lax_is_refuted():
    assert fuzz(with_limit(38), 0).counterexample.attrs == {"count": 38}


@pytest.mark.parametrize(
    ("declare", "arguments"), [(with_limit, [37]), (with_code, [2, 2]), (with_rank, [2])]
)
def test_the_right_rule_passes(declare, arguments):
    assert fuzz(declare(*arguments), 0).status == "passed"
