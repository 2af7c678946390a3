"""Outside kernels against catalogue operators."""

import ctypes
import os
import time
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.ops.calls import Call
from shapeproof.shapes import ShapeError
from shapeproof.verify.fuzzing import campaign
from shapeproof.verify.fuzzing.choices import Choices
from shapeproof.verify.fuzzing.data import fill
from shapeproof.verify.implementations.subjects import PythonKernel
from shapeproof.verify.scopes.profiles import PROFILES

SMALL = replace(PROFILES["default"], has_large_case=False)


def tile(data, *, reps):
    if any(times < 1 for times in reps):
        raise ValueError("reps must be positive")
    return np.tile(data, reps)


def matmul(left, right):
    (rows, inner), (columns, other) = left.shape, right.shape
    if inner != other:
        raise ValueError("the inner sizes differ")
    out = np.zeros((rows, columns), left.dtype)
    for k in reversed(range(inner)):
        out += left[:, k, None] * right[:, k]
    return out


def refutation(name, kernel, kind, **options):
    found = verify.check_kernel(name, kernel, profile=SMALL, **options)
    assert (found.status, found.counterexample and found.counterexample.kind) == ("refuted", kind)
    return found.counterexample


@pytest.mark.parametrize("seed", range(4))
def test_right_kernels_raise_no_alarm(seed):
    name, kernel, attrs = [
        ("tile", tile, {}),
        ("cinn.mul_base", matmul, {}),
        ("add", lambda left, right: left + right, {}),
        ("transpose", lambda data, axes: data.transpose(axes), {}),
    ][seed % 4]
    found = verify.check_kernel(name, kernel, attrs=attrs, seed=seed, profile=SMALL)
    assert (found.status, found.counterexample) == ("passed", None) and found.cases >= 200


def test_wrong_values_in_a_right_shape():
    def repeating(data, *, reps):
        out = tile(data, reps=reps)
        return np.repeat(data, reps[0]) if data.ndim == len(reps) == 1 else out

    found = refutation("tile", repeating, "wrong value")
    assert (found.shapes, found.attrs) == ([[2]], {"reps": [2]})
    assert not np.array_equal(repeating(*found.inputs, **found.attrs), np.tile(*found.inputs, 2))
    exec(found.reproducer, {"repeating": repeating})


def test_a_skipped_vector_tail():
    def vectorised(left, right):
        out = np.atleast_1d(left + right)
        if (length := out.shape[-1]) >= 32:
            out[..., length - length % 8 :] = 0
        return out.reshape(np.broadcast_shapes(left.shape, right.shape))

    assert sorted(refutation("add", vectorised, "wrong value").shapes) == [[], [33]]


def test_an_unwritten_empty_sum():
    def lazy(left, right):
        out = matmul(left, right)
        return out if left.shape[1] else np.empty(out.shape, out.dtype)

    assert refutation("cinn.mul_base", lazy, "unwritten output").shapes == [[1, 0], [1, 0]]


def test_a_wrong_dtype():
    def widening(left, right):
        return (left + right).astype(np.promote_types(left.dtype, np.int16))

    assert refutation("add", widening, "wrong dtype").dtypes[0] not in ("int64", "float32")
    options = {"dtypes": ["float32", "int64"], "profile": SMALL}
    assert verify.check_kernel("add", widening, **options).status == "passed"


def test_lost_nan():
    found = refutation("maximum", np.fmax, "wrong value", dtypes=["float32"])
    assert found.shapes == [[], []] and np.isnan(found.inputs).sum() == 1


def test_lost_int64_precision():
    def through_floats(data, *, reps):
        return tile(data.astype(np.float64), reps=reps).astype(data.dtype)

    found = refutation("tile", through_floats, "wrong value", dtypes=["int64"])
    assert found.shapes == [[]] and abs(int(found.inputs[0])) > 2**53


def test_a_modified_input():
    def in_place(left, right):
        return np.add(left, right, out=left) if left.shape == right.shape else left + right

    found = refutation("add", in_place, "modified input")
    assert found.shapes == [[], []] and found.marked.reason == "modified"


def test_an_accepted_invalid_call():
    found = refutation("tile", lambda data, reps: np.tile(data, reps), "invalid call accepted")
    assert (found.shapes, found.attrs) == ([[]], {"reps": [0]})


def test_a_refused_valid_call():
    def needing_elements(data, *, reps):
        data.max()
        return tile(data, reps=reps)

    found = refutation("tile", needing_elements, "valid call refused")
    assert (found.shapes, found.attrs) == ([[0]], {"reps": []})


@pytest.mark.parametrize("end", [lambda: ctypes.string_at(1), os.abort, lambda: os._exit(0)])
def test_a_crash_shrinks(end):
    def crashing(data, *, reps):
        return end() if data.size > 2 else tile(data, reps=reps)

    assert refutation("tile", crashing, "crash").shapes == [[3]]


def test_a_read_past_the_end_names_the_buffer():
    def peeking(left, right):
        ctypes.string_at(right.ctypes.data, right.nbytes + 1)
        return left + right

    assert "past the end of" in refutation("add", peeking, "memory fault").problem


@pytest.mark.parametrize("wait", [lambda: None, lambda: time.sleep(1)])
def test_a_hang_shrinks(wait, monkeypatch):
    monkeypatch.setattr(campaign, "_CONFIRMING_SECONDS", 0.1)
    monkeypatch.setattr(campaign, "_SHRINKING_SECONDS", 0.1)
    monkeypatch.setattr(campaign.Trial, "seconds", 0.3)

    def hanging(data, *, reps):
        while data.size == 2:
            wait()
        return tile(data, reps=reps)

    assert refutation("tile", hanging, "hang", max_rank=2).shapes == [[2]]


def test_a_failure_that_does_not_come_back_is_unknown(tmp_path):
    def once(data, *, reps):
        out = tile(data, reps=reps)
        if not (tmp_path / "failed").exists():
            (tmp_path / "failed").touch()
            return out[None]
        return out

    found = verify.check_kernel("tile", once, profile="quick")
    assert found.status == "unknown" and "did not come back" in found.reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"attrs": {"rep": [2]}}, "did you mean 'reps'"),
        ({"dtypes": ["float33"]}, "unknown dtype"),
        ({"max_rank": -1}, "max_rank"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ShapeError, match=message):
        verify.check_kernel("tile", tile, **options)


def test_a_fault_at_one_pair_of_values_is_found_and_cut_down_to_it():
    def power(base, exponent):
        is_wrong = (base == 1) & np.isnan(exponent)
        return np.where(is_wrong, exponent, np.float_power(base, exponent))

    found = refutation("power", power, "wrong value", dtypes=["float64"], max_rank=1, seed=1)
    assert found.shapes == [[], []] and found.inputs[0] == 1 and np.isnan(found.inputs[1])


def test_a_fault_past_the_first_block_of_a_sum():
    def first_block(left, right):
        if left.ndim != 2 or left.shape[1:] != right.shape[1:]:
            raise ValueError("the inner sizes differ")
        return left[:, :256] @ right[:, :256].T

    found = refutation("cinn.mul_base", first_block, "wrong value", dtypes=["int32"])
    assert found.shapes == [[1, 257], [1, 257]]


def test_a_kernel_may_take_for_ever_over_an_output_that_is_too_large(monkeypatch):
    monkeypatch.setattr(campaign.Trial, "seconds", 0.1)
    arange, bounds = ops.get("arange"), [np.array(bound) for bound in (1, -(2**63), -1)]
    call = Call(((),) * 3, tuple(bound.dtype for bound in bounds), (("dtype", "int64"),))
    with campaign.Trial(arange, PythonKernel(lambda *_, dtype: sum(1 for _ in count()))) as trial:
        verdict = trial.judge(campaign.Example(call, tuple(bounds)))
    assert (verdict.validity, verdict.fault) == ("discarded", None)


@pytest.mark.parametrize("style", ["distinct", "extreme", "wild"])
@pytest.mark.parametrize(("reach", "is_wrong"), [(64, False), (32, True)])
def test_a_long_solve_may_sum_in_any_order_but_not_drop_terms(style, reach, is_wrong):
    def solve(x, y, **_):
        band = np.triu(np.tril(x, -1), -reach).astype("float64")
        return np.linalg.solve(band + np.eye(len(x)), y).astype(y.dtype)

    solver = ops.get("paddle.triangular_solve")
    attrs = solver.signature.parse({"upper": False, "unitriangular": True})
    call = Call(((64, 64), (64, 2)), (np.dtype("float32"),) * 2, tuple(attrs.items()))
    with campaign.Trial(solver, PythonKernel(solve)) as trial:
        verdict = trial.judge(fill(solver, call, Choices("solve"), style))
    assert (verdict.fault is not None) == is_wrong
