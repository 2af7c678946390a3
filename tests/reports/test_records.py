"""`assert result` holds only for a success."""

from typing import get_args

import pytest

from shapeproof.reports import Check, OperatorResult, Report, Status


@pytest.mark.parametrize("status", get_args(Status))
def test_only_a_success_is_true(status):
    check = Check("fuzz", "fuzz", status, "none")
    alone = OperatorResult("copy", [check])
    assert bool(check) == bool(alone) == (status in ("proved", "passed"))
    beside_a_proof = OperatorResult("copy", [Check("proof", "covered", "proved", "none"), check])
    report = Report([beside_a_proof], 0, "quick", {})
    assert bool(beside_a_proof) == bool(report) == (status not in ("refuted", "unknown"))


def test_nothing_and_half_a_run_are_false(samples):
    assert not OperatorResult("copy", [])
    assert {name for name, report in samples.items() if report} == {
        "passing",
        "mutation",
        "accepted",
    }
