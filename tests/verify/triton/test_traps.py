"""No trap draws a false proof or a false alarm, and well-known operators are proved."""

import pytest

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")

from shapeproof import verify  # noqa: E402
from shapeproof.verify.pytorch.operator import OBLIGATIONS  # noqa: E402

from .samples import classics  # noqa: E402
from .samples.traps import TRAPS  # noqa: E402


@pytest.mark.parametrize("name", TRAPS)
def test_a_trap_draws_no_false_verdict(name):
    launcher, types, options, fault = TRAPS[name]
    operator = verify.from_torch(launcher, *types, **options)
    if fault:
        assert verify.check_operator(operator, checks=[fault]).status in ("refuted", "unknown")
    else:
        assert verify.check_operator(operator, checks=OBLIGATIONS).counterexample is None


@pytest.mark.parametrize("name", ["flip", "permute", "cross_entropy", "pool", "weight_gradient"])
def test_a_well_known_operator_is_proved(name):
    launcher, types, options = classics.CASES[name]
    operator = verify.from_torch(launcher, *types, **options)
    result = verify.check_operator(operator, checks=OBLIGATIONS)
    assert result.status == "passed" and result["in-bounds"].status == "proved"
