"""The work that the fuzzer saves on our own kernels hides no fault."""

from typing import Annotated

import numpy as np
import pytest

from shapeproof import ops
from shapeproof.codegen import compute, loops, when, where
from shapeproof.ops import Input, Tensor
from shapeproof.ops.calls import Call
from shapeproof.ops.catalogue import gathering
from shapeproof.shapes import DType
from shapeproof.verify.fuzzing.campaign import Campaign
from shapeproof.verify.fuzzing.data import Example
from shapeproof.verify.judging.trials import Trial
from shapeproof.verify.scopes.domain import Domain
from shapeproof.verify.scopes.profiles import Profile


def copying(body):
    @ops.operator
    def copied(x: Annotated[Tensor, Input("int8")]):
        return x.like(x.shape)

    copied.compute(body)
    copied.reference(lambda x: x)
    return copied


def keeps_the_greater(out, x):
    with loops(out.shape) as at:
        out[at] = where(out[at] > x[at], out[at], x[at])


def skips_the_first(out, x):
    with loops(out.shape) as at, when(at[0] > 0):
        out[at] = x[at]


@pytest.mark.parametrize(
    ("body", "elements", "kind"),
    [(keeps_the_greater, [1, 2], "wrong value"), (skips_the_first, [-91, 2], "unwritten output")],
)
def test_a_run_that_is_right_only_for_its_poison_is_repeated(body, elements, kind):
    """The first run's poison is -91 as an int8, and the second's is 91."""
    example = Example(Call(((2,),), (DType("int8"),), ()), (np.array(elements, "int8"),))
    with Trial(copying(body)) as trial:
        assert trial.judge(example).fault.kind == kind


def test_hypothesis_shrinks_a_failure_that_waited_in_a_batch():
    def wrong_if_wide(out, x):
        is_wide = (x.shape[2] > 4) if x.rank == 3 else False
        return compute(out.shape, lambda at: where(is_wide, 0, x[at]))

    profile, declared = Profile(4, 200, 0, is_directed=False), copying(wrong_if_wide)
    with Trial(declared) as trial:
        campaign = Campaign(Domain(declared), trial, profile, seed=0)
        failure = next(campaign.failures(shrinks=True))
    assert campaign.tally.cases > 8 and failure.is_shrunk
    assert failure.example.call.shapes[0][:2] == (1, 1)


@pytest.mark.parametrize("seed", range(2))
def test_a_bad_position_that_an_empty_output_never_reads(monkeypatch, seed):
    monkeypatch.setattr(gathering, "check_if_unread", lambda *_: None)
    declared = gathering.take.variant()
    domain = Domain.of(declared, 2, ["int8"], {"mode": "fast", "axis": 0, "batch_dims": 0})
    with Trial(declared) as trial:
        failure = next(Campaign(domain, trial, Profile(2, 24, 0), seed).failures())
    assert failure.fault.kind == "invalid call accepted" and 0 in failure.example.call.shapes[0]
