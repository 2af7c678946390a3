"""Each verdict on generated operators and loop programs is held against brute force.

`python benchmarks/prover_soundness.py --seed N --count 1 --show` prints one that fails.
"""

from dataclasses import replace

import pytest

from shapeproof import ops, verify
from shapeproof.codegen import ir

from .generated.findings import ANY_RANK
from .generated.operator_oracle import examine_operators
from .generated.program_oracle import examine_programs

OPERATORS = range(30)
PROGRAMS = range(22)


@pytest.fixture(scope="module")
def operators():
    return examine_operators(OPERATORS)


@pytest.fixture(scope="module")
def programs():
    return examine_programs(PROGRAMS)


@pytest.mark.parametrize("subjects", ["operators", "programs"])
def test_no_verdict_is_contradicted(subjects, request):
    contradictions = request.getfixturevalue(subjects).contradictions
    assert not contradictions, "\n".join(contradictions)


@pytest.mark.parametrize("subjects", ["operators", "programs"])
def test_brute_force_finds_nearly_all_that_the_prover_refutes(subjects, request):
    """So it would have noticed, had those checks been proved."""
    counts = request.getfixturevalue(subjects).counts
    missed = counts["refutations that brute force misses"]
    assert counts["refutations that brute force finds"] >= max(10, 5 * missed)


def test_many_operators_are_right_and_many_are_wrong(operators):
    assert operators.counts["operators passed"] >= len(OPERATORS) // 5
    assert operators.counts["operators refuted"] >= len(OPERATORS) // 5
    assert operators.verdicts["schedule", "proved"] >= len(OPERATORS) // 4
    assert operators.counts["calls run"] >= len(OPERATORS)
    assert not operators.counts["declarations refused"]


@pytest.mark.parametrize("name", ["well-formed", "in-bounds", "covered", "law"])
def test_each_check_of_an_operator_gets_each_verdict(operators, name):
    assert operators.verdicts[name, "proved"] >= len(OPERATORS) // 4
    assert operators.verdicts[name, ANY_RANK] and operators.verdicts[name, "refuted"]


@pytest.mark.parametrize("name", ["in-bounds", "covered", "no-overflow", "disjoint-writes"])
def test_each_check_of_a_program_gets_each_verdict(programs, name):
    assert programs.verdicts[name, "proved"] >= 5 and programs.verdicts[name, "refuted"]


def proves_all(check, result):
    return replace(check, status="proved") if check.status == "refuted" else check


def claims_any_rank(check, result):
    return replace(check, scope=ANY_RANK)


def blames_in_bounds(check, result):
    blamed = replace(check, status="refuted", counterexample=result.counterexample)
    return blamed if check.name == "in-bounds" else check


@pytest.mark.parametrize(
    ("mistake", "seed", "expected"),
    [
        (proves_all, 9, "false proof: in-bounds"),
        (proves_all, 19, "false proof: covered"),
        (proves_all, 21, "false proof: law"),
        (proves_all, 55, "false proof: no-overflow"),
        (claims_any_rank, 27, "false proof: in-bounds"),
        (blames_in_bounds, 19, "false alarm: in-bounds"),
    ],
)
def test_a_planted_verdict_is_contradicted(monkeypatch, mistake, seed, expected):
    def check_operator(*arguments, original=verify.check_operator, **options):
        result = original(*arguments, **options)
        return replace(result, checks=[mistake(check, result) for check in result.checks])

    monkeypatch.setattr(verify, "check_operator", check_operator)
    assert expected in "".join(examine_operators([seed]).contradictions)


def test_a_kernel_that_gives_other_values_than_its_compute_is_noticed(monkeypatch):
    run = ops.run
    monkeypatch.setattr(ops, "run", lambda *arguments, **attrs: run(*arguments, **attrs) + 1)
    assert "other code runs: schedule" in "".join(examine_operators([6]).contradictions)


def test_a_prover_that_overlooks_grid_loops_is_contradicted(monkeypatch):
    monkeypatch.setattr(ir, "CONCURRENT", ("parallel",))
    assert "false proof: disjoint-writes" in "".join(examine_programs([13]).contradictions)
