"""A check goes on after its first fault, and puts the wrong result first."""

import os
from typing import Annotated

import pytest

from shapeproof import ops, verify
from shapeproof.verify.scopes.profiles import Profile

BRIEF = Profile(max_rank=2, cases=20, optimised=0, has_large_case=False)


@ops.operator
def negated(x: Annotated[ops.Tensor, ops.Input("float32", rank=1)]):
    return x.like(x.shape)


negated.reference(lambda x: -x, validates=False)


def careless(x):
    if x.shape == (2,):
        raise ValueError
    return x.copy() if x.size > 100 else -x


@pytest.mark.parametrize("valid_only", [False, True])
def test_each_kind_is_reported_once_and_those_on_valid_calls_first(valid_only):
    kinds = ["wrong value", "valid call refused", *["invalid call accepted"] * (not valid_only)]
    for _ in range(2 - valid_only):  # a second run starts from the counterexample of the first
        check = verify.check_kernel(
            negated, careless, max_rank=2, profile=BRIEF, valid_only=valid_only
        )
        assert [found.kind for found in check.counterexamples] == kinds
        assert check.counterexample.shapes == [[101]]


def test_a_fault_on_a_valid_call_does_not_shrink_into_one_on_an_invalid_call():
    def crashing(x):
        return os._exit(3) if x.ndim != 1 or x.size > 40 else -x

    check = verify.check_kernel(negated, crashing, max_rank=2, profile=BRIEF)
    assert [(found.kind, found.shapes) for found in check.counterexamples] == [("crash", [[41]])]
