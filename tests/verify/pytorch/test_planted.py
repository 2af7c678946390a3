"""The benchmark's custom ops, in the quick profile."""

import sys
from pathlib import Path

import pytest

from shapeproof import verify

pytest.importorskip("torch", reason="torch is not installed")
sys.path.insert(0, str(Path(__file__).parents[3]))
from benchmarks.custom_ops.operators import MAKERS, make
from shapeproof.verify.pytorch.discovery import Discovery
from shapeproof.verify.pytorch.kernel import SchemaKernel
from shapeproof.verify.pytorch.probing import Prober


@pytest.mark.parametrize("name", MAKERS)
def test_a_fault_is_found_with_a_script_that_tells_the_twins_apart(name, fails):
    faulty, right = (verify.from_torch(make(name, is_faulty)[0]) for is_faulty in (True, False))
    checks = verify.check_operator(faulty, profile="quick").checks
    every = [found for check in checks for found in check.counterexamples]
    found = next((x for x in every if MAKERS[name][1] in x.problem), None)
    assert found, [x.problem for x in every]
    assert fails(found.reproducer)
    assert not fails(found.reproducer.replace("_faulty", "")), found.reproducer
    result = verify.check_operator(right, profile="quick")
    assert result, [(x.counterexample, x.reason) for x in result.checks]


def test_a_rotary_embedding_gets_valid_calls_on_any_seed():
    operator = verify.from_torch(make("rotary", is_faulty=False)[0])
    with Prober(SchemaKernel(operator)) as prober:
        for seed in range(3):
            prober.renew()
            (discovery := Discovery(prober, f"{operator.name} {seed}", 4)).search(720)
            assert any(not call.is_empty for call in discovery.valid), seed
