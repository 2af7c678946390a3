"""The judge alone, on outcomes that are written by hand."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from shapeproof.verify.judging.judge import judge, judge_inference
from shapeproof.verify.judging.outcomes import Outcome
from shapeproof.verify.judging.tolerance import Tolerance

RIGHT = np.int8([1, 2])
REFERENCE, REFUSAL = Outcome("the reference", [RIGHT]), Outcome(refusal="no")


def ran(*outputs, **more):
    return Outcome(outputs=list(outputs), **more)


def inferred(shape, dtype=None):
    return Outcome("inference", inferred=[(shape, dtype)])


def kinds(faults):
    return [fault.kind for fault in faults]


@pytest.mark.parametrize(
    ("kernel", "inference", "kind"),
    [
        (ran(RIGHT[None]), inferred([1, 2]), "wrong shape"),
        (ran(RIGHT[:1]), inferred([range(2)]), "wrong shape"),
        (ran(RIGHT, RIGHT), Outcome(inferred=[]), "wrong shape"),
        (ran(RIGHT.astype("int16")), inferred(None, "int16"), "wrong dtype"),
        (REFUSAL, REFUSAL, "valid call refused"),
    ],
)
def test_a_fault_has_one_name_whoever_shows_it(kernel, inference, kind):
    assert kinds(judge(kernel, against=REFERENCE)) == [kind]
    assert kinds(judge(inference, against=REFERENCE)) == [kind]
    assert kinds(judge_inference(inference, ran(RIGHT))) == ["inference disagrees with the kernel"]


def test_what_is_not_known_is_no_fault():
    for outcome in (inferred(None), inferred([None]), inferred([range(3)], "int8"), Outcome()):
        assert not kinds(judge(outcome, against=REFERENCE))
    assert not kinds(judge(ran(RIGHT), against=Outcome()))
    assert kinds(judge(inferred(None), against=REFUSAL)) == ["invalid call accepted"]


def test_each_wrong_result_is_a_fault_of_its_own():
    wrong, right = (ran(x, RIGHT, x, mutated={"x": x}) for x in (RIGHT[::-1], RIGHT))
    assert [fault.marked.tensor for fault in judge(wrong, against=right)] == [
        "out[0]",
        "out[2]",
        "x",
    ]


def test_runs_must_agree_with_each_other():
    kept = [ran(np.int8([1, poison]), poison=poison) for poison in (5, 6)]
    assert kinds(judge(*kept, against=REFERENCE)) == ["unwritten output"]
    added_to = [ran(np.int8([1, poison + 2]), poison=poison) for poison in (5, 6)]
    assert kinds(judge(*added_to, against=Outcome())) == ["memory fault"]


@pytest.mark.parametrize("floats", ["rounded", "summed"])
def test_each_float_of_two_bytes_has_its_own_precision(floats):
    def differs(dtype, got, beside=()):
        tolerance = Tolerance(floats, [np.ones(1, other) for other in beside])
        return tolerance.differs(np.array([got], dtype), np.array([64], dtype)).item()

    assert differs("float16", 64.5) and not differs(bfloat16, 64.5) and differs(bfloat16, 67)
    assert not differs("float32", 64.5, ["float16", bfloat16])
    assert not Tolerance().differs(*np.full((2, 1), np.nan, bfloat16)).any()
