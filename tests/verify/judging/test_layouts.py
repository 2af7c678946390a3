"""Inputs that are not dense, and tensors of more than 2^31 elements."""

import ctypes
import shutil
import subprocess
from typing import Annotated

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from shapeproof import ops, verify
from shapeproof.ops.calls import Call
from shapeproof.reports.layouts import LAYOUTS, layout_of
from shapeproof.shapes import DType
from shapeproof.verify.fuzzing.aliased import aliased_examples
from shapeproof.verify.fuzzing.calls import Generator
from shapeproof.verify.fuzzing.data import Example
from shapeproof.verify.judging.trials import Trial
from shapeproof.verify.results.counterexamples import ADAPTER, from_trial
from shapeproof.verify.results.replays import check_again
from shapeproof.verify.scopes.domain import Domain
from shapeproof.verify.scopes.profiles import Profile

BRIEF = Profile(max_rank=2, cases=20, optimised=1, has_large_case=False)
SOURCE = r"""
#include <stdint.h>
#include <stdlib.h>
#define FOR(i, n) for (int64_t i = 0; i < (n); i++)
#define COPY(name, at) void name(int64_t m, int64_t n, int64_t down, int64_t across, \
    const char *x, char *out) { FOR(i, m) FOR(j, n) out[i * n + j] = x[at]; }
COPY(rows_only, i * down + j)
COPY(one_too_far, i * n + j + 1)
/* These touch only the last row, to be quick. */
#define LAST(name, body) void name(int64_t m, int64_t n, const char *x, char *out) { \
    FOR(j, n) { int64_t at = (m - 1) * n + j; body; } }
LAST(right, out[at] = x[at])
LAST(wraps, out[at] = x[(int32_t)at])
LAST(stops, if ((int32_t)at >= 0) out[at] = x[at])
LAST(greedy, char *volatile all = malloc(m * n); all[at] = x[at]; out[at] = all[at]; free(all))
"""


def declared(dtype="float32", **spec):
    @ops.operator
    def copy(x: Annotated[ops.Tensor, ops.Input(dtype, rank=2, **spec)]):
        return x.like(x.shape)

    return copy


def check(operator, kernel):
    return verify.check_kernel(operator, kernel, profile=BRIEF, valid_only=True)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if shutil.which("cc") is None:
        pytest.skip("there is no C compiler")
    path = tmp_path_factory.mktemp("kernels") / "kernels.so"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    return path


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "bool"])
def test_each_layout_keeps_the_values_and_is_known_again(dtype):
    array = np.broadcast_to(np.arange(6).reshape(2, 1, 1, 3) % 4, (2, 2, 1, 3)).astype(DType(dtype))
    for layout in LAYOUTS:
        view = verify.laid_out(array, layout)
        assert np.array_equal(view, array) and layout_of(view) == layout


def ignoring(x):
    return as_strided(x, strides=(x.shape[1] * 4, 4)).copy() if x.strides[0] else x.copy()


def test_a_kernel_that_ignores_strides_is_refuted_with_no_reference():
    (operator := declared()).kernel(lambda x: x.ravel("K").reshape(x.shape))
    found = verify.check_operator(operator, checks=["fuzz"], profile=BRIEF).counterexample
    assert found.kind == "depends on layout" and found.call == "copy(float32[2, 2] transposed)"
    assert not found.inputs[0].flags.c_contiguous
    assert check_again(operator, "fuzz", found).counterexample.problem == found.problem
    with pytest.raises(AssertionError, match="with x transposed"):
        verify.replay(operator, *found.inputs)
    verify.replay(operator, found.inputs[0].copy())


def test_the_reproducer_keeps_the_layout():
    found, names = check(declared(), ignoring).counterexample, {"ignoring": np.asarray}
    imports, _, line = found.reproducer.rpartition("; ")
    exec(imports, names)
    assert eval(line, names).strides == found.inputs[0].strides


def test_an_input_may_be_declared_contiguous():
    found = check(declared(contiguous=True), ignoring)
    assert found.status == "passed" and set(found.coverage.layouts) == {"dense", "offset"}


def test_another_order_of_a_sum_is_no_fault_even_if_floats_are_exact():
    found = check(declared(), lambda x: x - (x / 3).sum())
    assert found.status == "passed" and len(found.coverage.layouts) == len(LAYOUTS) - 2


def test_a_write_between_the_elements():
    def zeroing(x):
        if x.strides == (8 * x.shape[1], 8) and x.shape[1] > 1:
            as_strided(x, (2,), (4,))[1] = 0
        return x.copy()

    found = check(declared(mutated=True), zeroing).counterexample
    assert found.problem == "with x sliced, the kernel writes between the elements of x"


def test_a_native_kernel_gets_the_strides_that_it_asks_for(library):
    def native(name, strides):
        kernel = verify.CFunction(library, name, lambda out, x: (*x.shape, *strides(x), x, out))
        return check(declared("uint8"), kernel)

    assert native("rows_only", lambda x: x.strides).status == "refuted"
    by_rows = native("rows_only", lambda x: (x.strides[0], 1))
    assert by_rows.status == "passed" and "padded" in by_rows.coverage.layouts


def test_an_overrun_is_marked_at_its_element(library):
    kernel = verify.CFunction(library, "one_too_far", lambda out, x: (*x.shape, 0, 0, x, out))
    with Trial(declared("uint8"), kernel) as trial:
        example = Example(Call(((2, 3),), (DType("uint8"),), ()), (np.ones((2, 3), "uint8"),))
        marked = trial.explain(example).fault.marked
    assert (marked.tensor, marked.reason, marked.positions) == ("x", "out of range", [[2, 0]])


def past_int32(library, name, arguments=lambda out, x: (*x.shape, x, out)):
    (operator := declared("uint8")).kernel(verify.CFunction(library, name, arguments))
    call = Call(((2, 3),), (DType("uint8"),), ())
    with Trial(operator) as trial:
        (example,) = aliased_examples(Generator(Domain(operator)), Valid(operator), [call])
        return operator, example, trial.explain(example)


class Valid:
    """Stands for a trial, since these kernels leave most of a small output unwritten."""

    validity = "valid"

    def __init__(self, operator):
        self.operator = operator

    def judge(self, example):
        return self


@pytest.mark.parametrize(
    ("name", "problem"),
    [("wraps", "reads or writes before the start of x"), ("stops", r"leaves out\[\d+, 4095\]")],
)
def test_an_offset_that_wraps_is_found_and_replayed(library, name, problem):
    operator, example, verdict = past_int32(library, name)
    found = from_trial(operator, example, verdict, ADAPTER)
    assert check_again(operator, "fuzz", found).counterexample.problem == found.problem
    with pytest.raises(AssertionError, match=problem):
        verify.replay(operator, *found.inputs)


def test_what_a_kernel_cannot_hold_is_passed_over(library):
    assert past_int32(library, "right")[2].validity == "valid"
    for narrow in (np.int32, ctypes.c_int):
        verdict = past_int32(library, "wraps", lambda out, x, of=narrow: (1, of(x.size), x, out))[2]
        assert verdict.fault is None and "cannot hold" in verdict.left_out
    verdict = past_int32(library, "greedy")[2]
    assert verdict.fault is None and "for want of memory" in verdict.left_out


def test_a_reference_may_be_for_valid_calls_only():
    (operator := declared()).kernel(lambda x: x.copy())
    operator.reference(lambda x: x)
    options = {"checks": ["fuzz"], "profile": BRIEF}
    assert verify.check_operator(operator, **options).counterexample.kind == "valid call refused"
    operator.reference(validates=False)(lambda x: x)
    assert verify.check_operator(operator, **options).status == "passed"
