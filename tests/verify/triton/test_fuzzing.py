"""The `fuzz` check of launchers, and replaying what any of their checks finds."""

import pytest

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")

import triton.language as tl  # noqa: E402

from shapeproof import verify  # noqa: E402
from shapeproof.reports import Check, Counterexample  # noqa: E402
from shapeproof.shapes import ShapeError  # noqa: E402
from shapeproof.verify.results.replays import check_again  # noqa: E402
from shapeproof.verify.triton.running import with_faults_seen  # noqa: E402

from .samples import basic, features, traps  # noqa: E402

VECTOR = "float32[N]"


def fuzzed(launcher, *types, **options):
    operator = verify.from_torch(launcher, *types, **options)
    return verify.check_operator(operator, checks=["fuzz"], profile="quick")["fuzz"]


@pytest.mark.parametrize("name", ["doubled"])
def test_a_correct_launcher_passes(name):
    launcher, types, options = features.CASES[name]
    check = fuzzed(launcher, *types, **options)
    assert check.status == "passed" and check.counts["compared"] > 20


def test_a_fault_has_its_line_and_a_reproducer_that_shows_it():
    found = fuzzed(basic.axpy, VECTOR, VECTOR).counterexample
    assert (found.kind, found.call) == ("memory fault", "axpy(float32[1], float32[1])")
    assert found.statement == "b = tl.load(y + i)" and found.place in found.problem
    with pytest.raises(AssertionError, match=r"loads y\[1\], outside its shape"):
        exec(found.reproducer, {})


@triton.autotune([triton.Config({"STEP": step}) for step in (1, 1, 2)], key=[])
@triton.jit
def _count(out, STEP: tl.constexpr):
    tl.store(out + tl.program_id(0), tl.program_id(0) * STEP)


def count(x):
    _count[(len(x),)](out := x.new_empty(len(x)))
    return out


def test_a_wrong_value_names_its_config_and_long_calls_are_discarded():
    check = fuzzed(count, VECTOR, reference=lambda x: torch.arange(len(x)).float())
    assert check.counterexample.problem.startswith("when autotuned to STEP=2, out[1] is 2")
    assert check.counts["discarded"] > 0


def test_garbage_that_a_kernel_copies_is_found_without_a_reference():
    def launcher(x):
        traps._copy[(1,)](x.new_empty(8), out := x.new_zeros(8), min(len(x), 8))
        return out

    assert fuzzed(launcher, VECTOR).status == "refuted"


def test_what_fuzz_sees_refutes_an_open_proof_and_replays():
    operator = verify.from_torch(traps.TRAPS["mask_of_values"][0], VECTOR)
    check = verify.check_operator(operator, checks=["covered", "fuzz"], profile="quick")["covered"]
    assert check.counterexample.problem.startswith("nothing writes element [0] of output 0")
    assert check_again(operator, "covered", check.counterexample).status == "refuted"
    mended = verify.from_torch(traps.TRAPS["both_sides_of_a_value"][0], VECTOR)
    assert check_again(mended, "covered", check.counterexample).status == "passed"


@pytest.mark.parametrize(("wraps", "status"), [("proved", "refuted"), ("refuted", "proved")])
def test_a_proof_stands_against_a_run_only_if_a_wrap_may_be_to_blame(wraps, status):
    found = Counterexample("f", [], [], {}, "memory fault", "it strays", place="f.py:1")
    checks = {
        "in-bounds": Check("proof", "in-bounds", "proved", ""),
        "no-overflow": Check("proof", "no-overflow", wraps, ""),
        "fuzz": Check("fuzz", "fuzz", "refuted", "", counterexample=found),
    }
    assert with_faults_seen("in-bounds", checks).status == status


@pytest.mark.parametrize(
    ("name", "mended"),
    [("axpy", basic.vector_add), ("bias_add", lambda x, bias: basic.softmax(x))],
)
def test_a_proofs_counterexample_replays_until_it_is_mended(name, mended):
    launcher, types, fault = basic.CASES[name]
    operator = verify.from_torch(launcher, *types)
    found = verify.check_operator(operator, checks=[fault]).counterexample
    assert check_again(operator, fault, found).status == "refuted"
    assert check_again(verify.from_torch(mended, *types), fault, found).status == "passed"
    with pytest.raises(ShapeError, match="does not fit the arguments"):
        check_again(verify.from_torch(basic.softmax, "float32[M, N]"), fault, found)
