"""A pass needs enough valid calls that are not empty, in every mode."""

from typing import Annotated, Literal

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.codegen import compute
from shapeproof.shapes import require

Vector = Annotated[ops.Tensor, ops.Input("float32", rank=1)]
LETTERS = tuple("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")


def fuzz(operator):
    return verify.check_operator(operator, checks=["fuzz"], profile="quick")["fuzz"]


def copying(passes_over):
    @ops.operator
    def copied(x: ops.Tensor, *, mode: Literal["a", "b", "c", "d"]):
        return x.like(x.shape)

    def kernel(x, *, mode):
        if passes_over(x, mode):
            raise verify.Unsupported
        return x.copy()

    copied.reference(lambda x: x)
    copied.kernel(kernel)
    return copied


@pytest.mark.parametrize(
    ("passes_over", "status", "reason"),
    [
        (lambda x, mode: x.size > 1, "unknown", "discarded, since the kernel passed over it"),
        (lambda x, mode: mode == "c" and x.size, "unknown", "no valid call with mode='c' ran"),
        (lambda x, mode: x.dtype == "int8", "passed", "every valid call with int8 was discarded"),
    ],
    ids=["most cases", "a mode", "a dtype"],
)
def test_what_a_kernel_passes_over_is_named(passes_over, status, reason):
    check = fuzz(copying(passes_over))
    assert check.status == status and reason in check.reason and check.counts["discarded"] > 0


def test_cases_that_only_ask_about_validity_are_no_discards():
    check = fuzz(copying(lambda x, mode: False))
    assert (check.status, check.reason, check.counts["discarded"]) == ("passed", "", 0)


def test_empty_calls_are_no_evidence():
    @ops.operator
    def nothing(x: Vector):
        require(x.shape[0] == 0, "it must be empty")
        return x.like([1])

    nothing.kernel(lambda x: np.zeros(1, x.dtype))
    check = fuzz(nothing)
    assert check.status == "unknown" and "only 0 valid calls ran that are not empty" in check.reason


def test_a_values_function_that_raises_counts_against_a_pass():
    operator = copying(lambda x, mode: False)
    operator.values(lambda generator, x: [x.sorted()])
    check = fuzz(operator)
    assert check.status == "unknown" and "`values` raised AttributeError" in check.reason


@pytest.mark.parametrize("wrong", "qZ")
def test_each_of_many_modes_is_tried(wrong):
    @ops.operator
    def lettered(x: Vector, *, letter: Literal[LETTERS]):
        return x.like(x.shape)

    lettered.kernel(lambda x, letter: x[1:] if letter == wrong else x.copy())
    assert fuzz(lettered).counterexample.attrs == {"letter": wrong}


def test_a_mode_is_tried_at_the_rank_and_size_that_it_needs():
    @ops.operator
    def pooled(x: Annotated[ops.Tensor, ops.Input("int8")], *, mode: Literal["any", "3d"]):
        require(mode == "any" or x.rank == 5, "3d needs five axes")
        if mode == "3d":
            require(x.shape[4] % 5000 == 0, "the rows must be whole blocks")
        return x.like(x.shape)

    pooled.kernel(lambda x, mode: x.ravel() if mode == "3d" and x.size else x.copy())
    assert fuzz(pooled).counterexample.shapes == [[1, 1, 1, 1, 5000]]


def test_a_float_is_drawn_within_its_range_and_at_its_ends():
    @ops.operator
    def dropped(x: Vector, *, rate: Annotated[float, ops.Real(low=0.125, high=0.75)]):
        return x.like(x.shape)

    dropped.kernel(lambda x, rate: x.copy() if 0.125 <= rate <= 0.75 else x[:0])
    assert fuzz(dropped).status == "passed"
    for end in (0.125, 0.75):
        check = fuzz(dropped.variant(kernel=lambda x, rate, end=end: x[:0] if rate == end else +x))
        assert check.counterexample.attrs == {"rate": end}


def test_no_trace_outlives_a_change_to_a_helper():
    step = 2

    @ops.operator
    def halved(x: Vector):
        return x.like([x.shape[0] // 2])

    halved.compute(lambda out, x: compute(out.shape, lambda at: x[step * at[0]]))
    assert fuzz(halved).status == "passed"
    ops.run(halved, np.zeros(8, "float32"))
    step = 3
    assert fuzz(halved).status == "refuted"
