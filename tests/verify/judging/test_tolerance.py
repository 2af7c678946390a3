"""The allowance that a case is measured to need, and those that users state."""

from contextlib import nullcontext
from typing import Annotated

import numpy as np
import pytest
from ml_dtypes import bfloat16

from shapeproof import ops, verify
from shapeproof.verify.judging.tolerance import Tolerance
from shapeproof.verify.scopes.profiles import Profile

Vector = Annotated[ops.Tensor, ops.Input("float32", rank=1)]


def is_refuted(kernel, formula, *inputs, floats="rounded"):
    """The reference is the formula in float64, rounded once."""

    def reference(arrays):
        return [np.asarray(formula(*(x.astype("float64") for x in arrays)), arrays[0].dtype)]

    with np.errstate(all="ignore"):
        got = np.asarray(kernel(*inputs), inputs[0].dtype)
        return Tolerance(floats, inputs, reference, True).differs(got, *reference(inputs)).any()


def softmax(x):
    powers = np.exp(x - x.max())
    return powers / powers.sum()


@pytest.mark.parametrize("floats", ["rounded", "summed"])
@pytest.mark.parametrize(("dtype", "floor"), [("float16", 1e-4), (bfloat16, 1e-9), ("f4", 1e-9)])
def test_no_small_result_may_be_dropped(dtype, floor, floats):
    def kernel(x, floor=0):
        return (result := softmax(x.astype("float32"))) * (result > floor)

    x = np.linspace(-12, 12, 50).astype(dtype)
    assert not is_refuted(kernel, softmax, x, floats=floats)
    assert is_refuted(lambda x: kernel(x, floor), softmax, x, floats=floats)


def test_cancellation_is_allowed_as_far_as_the_inputs_cause_it():
    x = np.float32([1e4, 0.001, -1e4])
    assert not is_refuted(np.sum, np.sum, x)
    assert is_refuted(lambda x: x.sum() + 1, np.sum, x)


@pytest.mark.parametrize("shape", [(1, 8193), (8193,)])
def test_a_row_times_a_column_is_no_longer_a_sum_than_the_row(shape):
    row, column = np.full(shape, 0.1, "float32"), np.full((8193, 1), 0.3, "float32")

    def running_sum(row, column):
        return np.cumsum(row.ravel() * column.ravel())[-1].reshape(*shape[:-1], 1)

    assert not is_refuted(running_sum, np.matmul, row, column, floats="summed")
    assert is_refuted(lambda x, y: 0.999 * x @ y, np.matmul, row, column, floats="summed")


def test_a_formula_may_cancel_only_where_its_terms_are_as_large_as_the_inputs():
    x = np.float32([-20, -12, 3])
    assert not is_refuted(lambda x: np.log(1 + np.exp(x)), lambda x: np.logaddexp(0, x), x)
    assert is_refuted(lambda x: np.exp(x) - 1, np.expm1, x / 2**20)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_an_edge_is_no_matter_of_rounding(dtype):
    x = np.array([1, 2], dtype)
    assert is_refuted(lambda x: x * (x > 1), lambda x: x * (x >= 1), x)


def test_the_references_own_error_is_allowed():
    def lossy(arrays):
        return [arrays[0] + 4096 - 4096]

    x = np.float32([1e-5, 0.3])
    tolerance = Tolerance("rounded", [x], lossy, True)
    assert not tolerance.differs(x, *lossy([x])).any()
    assert tolerance.differs(x + np.float32(0.01), *lossy([x])).all()


def test_a_zero_by_symmetry_may_be_noise_in_a_sum():
    def transform(x, noise=0):
        return np.array([x.sum(), (x[0] - x[1]) * 1e-17 + noise])

    x = np.float32([1, 1, 2])
    assert not is_refuted(lambda x: transform(x, 1e-7), transform, x, floats="summed")
    assert is_refuted(lambda x: transform(x, 1e-3), transform, x, floats="summed")


def test_a_kernel_may_jitter_a_little_but_not_be_biased():
    def differs(kernel):
        x = np.float32([110.1, 109.7])
        tolerance = Tolerance("rounded", [x], lambda _: [x * 0], True, rerun_kernel=kernel)
        return tolerance.differs(*kernel([x]), x * 0).any()

    def residual(arrays):
        return [np.float32(arrays[0].astype("float64") * 300 - arrays[0] * 300)]

    assert not differs(residual)
    assert differs(lambda arrays: [residual(arrays)[0] * 1000])
    assert differs(lambda arrays: [arrays[0] * 0 + np.float32(1e-3)])


def test_what_never_repeats_itself_gets_no_allowance_for_that():
    x, generator = np.ones(4, "float32"), np.random.default_rng(0)
    tolerance = Tolerance("summed", [x], lambda _: [generator.random(4)], is_between_runs=True)
    assert tolerance.differs(x * 1.01, x).all()


def scaling(**options):
    @ops.operator(**options)
    def same(x: Vector):
        return x.like(x.shape)

    same.reference(lambda x: x, validates=False)
    return same


@pytest.mark.parametrize(
    ("options", "is_wrong"),
    [
        ({"floats": "rounded"}, True),
        ({"rtol": 2e-3}, False),
        ({"rtol": {"float16": 2e-3}}, True),
        ({"atol": {np.float32: 0.01}}, False),
        ({"atol": 0.002}, True),
    ],
)
def test_a_stated_tolerance_takes_the_place_of_the_measured_one(options, is_wrong):
    (operator := scaling(**options)).kernel(lambda x: x * 1.001)
    with pytest.raises(AssertionError, match="should be") if is_wrong else nullcontext():
        verify.replay(operator, np.float32([1, 5]))


def test_a_check_may_state_its_own_tolerance():
    brief = Profile(max_rank=1, cases=10, optimised=1, is_directed=False)
    operator, options = scaling(), {"profile": brief, "valid_only": True, "rtol": 2e-3}
    assert verify.check_kernel(operator, lambda x: x * 1.001, **options).status == "passed"
    assert operator.floats == "exact" and not operator.tolerance


@pytest.mark.parametrize("bound", [-1, "1e-3", float("nan"), {"float32": -1}])
def test_a_bad_tolerance_is_refused(bound):
    with pytest.raises(ValueError, match="atol must be a number"):
        scaling(atol=bound)
