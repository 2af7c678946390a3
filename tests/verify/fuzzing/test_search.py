"""Hypothesis draws the cases, sees their failures and shrinks them, the same way every time."""

import os
import subprocess
import sys
from dataclasses import replace
from typing import Annotated

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies

from shapeproof import ops, verify
from shapeproof.verify.fuzzing.calls import Generator
from shapeproof.verify.fuzzing.campaign import Campaign
from shapeproof.verify.fuzzing.search import Examples, search
from shapeproof.verify.implementations.subjects import as_subject
from shapeproof.verify.judging.trials import Trial
from shapeproof.verify.scopes.domain import Domain
from shapeproof.verify.scopes.profiles import PROFILES

DRAWN_ONLY = replace(PROFILES["quick"], cases=30, is_directed=False)


@ops.operator
def negated(x: Annotated[ops.Tensor, ops.Input("float32")]):
    return x.like(x.shape)


negated.reference(np.negative)


@pytest.fixture(autouse=True)
def no_earlier_failure(tmp_path, monkeypatch):
    monkeypatch.setenv("SHAPEPROOF_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def judged(monkeypatch):
    """Each example that the trials of a test judge."""
    seen, judge = [], Trial.judge
    monkeypatch.setattr(Trial, "judge", lambda self, x: seen.append(x.digest) or judge(self, x))
    return seen


def wrong_if(condition):
    def kernel(x):
        return x.copy() if condition(x) else -x

    return kernel


def test_hypothesis_alone_shrinks_the_rank_the_sizes_and_the_elements():
    kernel = wrong_if(lambda x: x.ndim > 1 and x.shape[1] > 2)
    with Trial(negated, as_subject(kernel, validates=True)) as trial:
        campaign = Campaign(Domain(negated), trial, DRAWN_ONLY, seed=1)
        assert next(campaign.failures()).example.arrays[0].size > 3
        assert next(campaign.failures(shrinks=True)).example.arrays[0].tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("condition", "values"),
    [(lambda x: x.size > 10, list(range(1, 12))), (lambda x: np.isinf(x).any(), [np.inf])],
    ids=["a size that is not drawn", "an element"],
)
def test_what_hypothesis_did_not_draw_is_shrunk_too(condition, values):
    found = verify.check_kernel(negated, wrong_if(condition), max_rank=1, profile="quick")
    assert np.abs(found.counterexample.values[0]).tolist() == values


def test_the_last_failure_is_tried_first_and_changes_no_other_case(judged):
    def check(condition, seed):
        judged.clear()
        return verify.check_kernel(negated, wrong_if(condition), profile=DRAWN_ONLY, seed=seed)

    clean, cases = check(lambda x: False, 0), list(judged)
    first = check(lambda x: x.size > 2, 0).counterexample
    assert check(lambda x: x.size > 2, 1).counterexample == first
    remembered = judged[0]
    assert (check(lambda x: False, 0), judged) == (clean, [remembered, *cases])
    assert (check(lambda x: False, 0), judged) == (clean, cases)
    assert check(lambda x: False, 1).status == "passed" and judged != cases


def test_a_damaged_last_failure_is_passed_over(tmp_path):
    kernel = wrong_if(lambda x: x.size > 2)
    first = verify.check_kernel(negated, kernel, profile=DRAWN_ONLY)
    (path,) = tmp_path.glob("cache/failures-*/*")
    path.write_text(path.read_text().replace("float32", "int8"))
    assert verify.check_kernel(negated, kernel, profile=DRAWN_ONLY) == first


def test_the_users_own_test_and_profile_change_nothing(judged):
    verify.check_kernel(negated, np.negative, profile=DRAWN_ONLY)
    alone, before = list(judged), hypothesis.settings.default
    theirs = {"phases": [hypothesis.Phase.generate], "max_examples": 1, "derandomize": True}
    hypothesis.settings.register_profile("before", before)
    hypothesis.settings.register_profile("theirs", deadline=None, **theirs)
    hypothesis.settings.load_profile("theirs")

    @hypothesis.given(strategies.none())
    def outer(_):
        judged.clear()
        assert verify.check_kernel(negated, np.negative, profile=DRAWN_ONLY).status == "passed"

    try:
        outer()
    finally:
        hypothesis.settings.load_profile("before")
    assert judged == alone


def test_other_modules_change_no_case_and_no_folder_is_left(tmp_path):
    """Hypothesis mixes the constants of local modules into its draws."""
    (tmp_path / "constants.py").write_text(f"NUMBERS = {list(range(2, 300))}")
    script = """if True:
        from shapeproof import ops
        from shapeproof.verify.fuzzing import calls, search
        from shapeproof.verify.scopes.domain import Domain

        import constants

        seen, examples = [], search.Examples(calls.Generator(Domain(ops.get("tile"))))
        search.search(examples, seen.append, "seed", 40, shrinks=False)
        print(seen)
    """
    command = [sys.executable, "-B", "-c", script]
    theirs = subprocess.check_output(
        command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "1"}
    )
    ours, examples = [], Examples(Generator(Domain(ops.get("tile"))))
    search(examples, ours.append, "seed", 40, shrinks=False)
    assert theirs.decode().strip() == repr(ours) and len(ours) == 40
    assert not (tmp_path / ".hypothesis").exists()
