"""A candidate becomes a counterexample only if its fault is seen."""

import json
from dataclasses import replace

import pytest

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")

import triton.language as tl  # noqa: E402

from shapeproof import verify  # noqa: E402
from shapeproof.reports import Counterexample, Marked, as_json  # noqa: E402
from shapeproof.reports.files import read_record  # noqa: E402
from shapeproof.shapes import ShapeError  # noqa: E402
from shapeproof.verify.triton.candidates import Candidate, TensorArgument  # noqa: E402
from shapeproof.verify.triton.confirmation import confirm  # noqa: E402
from shapeproof.verify.triton.records import candidate_of  # noqa: E402

from .samples import basic, features  # noqa: E402


def tensor(shape, strides, dtype="float32", **contents):
    return TensorArgument(dtype, tuple(shape), tuple(strides), **contents)


def confirmed(launcher, obligation, *arguments, program=None, **details):
    named = dict(zip("abc", arguments, strict=False))
    details |= {"launch": 0, "programs": ((program, 0, 0),)} if program is not None else {}
    return confirm(launcher, launcher.__name__, Candidate(obligation, "", named, **details))


ONE = tensor([1], [1])
FAULTS = {
    "in-bounds": (basic.take, ONE, tensor([1], [1], "int64", values={0: -1})),
    "covered": (basic.relu, tensor([1, 513], [513, 1])),
    "disjoint-writes": (basic.row_sum, tensor([1, 1025], [1025, 1])),
}


def test_a_counterexample_says_where_and_how():
    found = confirmed(basic.silu, "in-bounds", tensor([2, 1], [2, 1])).counterexample
    assert found.call == "silu(float32[2, 1] with strides [2, 1])"
    assert found.problem.startswith("program (0, 0, 0) of _silu loads x[0, 1], in a gap")
    assert found.marked == Marked("x", [2, 1], "out of range", [[0, 1]])
    assert found.launch.programs == [[0, 0, 0]] and found.place in found.problem
    assert found.statement == "v = tl.load(x + i, mask=i < n)"


@pytest.mark.parametrize("obligation", FAULTS)
def test_a_stored_counterexample_is_confirmed_again(obligation, tmp_path):
    launcher, *arguments = FAULTS[obligation]
    found = confirmed(launcher, obligation, *arguments).counterexample
    (path := tmp_path / "stored.json").write_text(json.dumps({"format": 1, **as_json(found)}))
    stored = read_record(Counterexample, path, 1)
    assert confirm(launcher, launcher.__name__, candidate_of(stored)).counterexample == found


@pytest.mark.parametrize(
    "damage", [{"strides": [[1]]}, {"strides": [[1], [-1]]}, {"dtypes": ["float32", "cuda"]}]
)
def test_a_damaged_counterexample_is_refused(damage):
    launcher, *arguments = FAULTS["in-bounds"]
    found = confirmed(launcher, "in-bounds", *arguments).counterexample
    with pytest.raises(ShapeError, match=r"stride|dtype"):
        candidate_of(replace(found, **damage))


@pytest.mark.parametrize("obligation", FAULTS)
def test_the_reproducer_shows_the_fault(obligation):
    launcher, *arguments = FAULTS[obligation]
    found = confirmed(launcher, obligation, *arguments).counterexample
    with pytest.raises(AssertionError) as raised:
        exec(found.reproducer, {})
    assert str(raised.value) == found.problem


def test_a_watched_call_without_a_fault_gives_its_result():
    assert verify.watched(basic.relu)(-torch.ones(1, 3)).tolist() == [[0, 0, 0]]
    with pytest.raises(ValueError, match="cannot be watched for 'bounds'"):
        verify.watched(basic.relu, "bounds")


def test_the_reproducer_makes_the_same_call(monkeypatch):
    index = tensor([2], [3], "int64", values={3: -5}, fill=0)
    calls = []
    found = confirmed(gather, "in-bounds", tensor([2], [1]), index).counterexample
    monkeypatch.setitem(globals(), "gather", lambda *arguments: calls.append(arguments))
    exec(found.reproducer, {})
    ((x, index),) = calls
    assert x.shape == (2,) and index.tolist() == [0, -5] and index.stride() == (3,)


def gather(x, index):
    return basic.take(x, index.contiguous())


def test_a_call_that_runs_clean_or_is_refused_confirms_nothing():
    assert confirmed(basic.vector_add, "in-bounds", ONE, ONE) == (None, "the call runs clean", True)
    assert confirmed(basic.axpy, "covered", ONE, ONE).counterexample is None
    refused = confirmed(basic.axpy, "in-bounds", ONE, tensor([2], [1]))
    assert refused.ran_clean and refused.reason.startswith("the launcher raises AssertionError")


def test_a_call_that_cannot_be_run_is_not_called_clean():
    found = confirmed(basic.relu, "covered", tensor([1, 2**29 + 1], [0, 0]))
    assert found == (None, "the call is too large to run", False)


def test_a_wrap_in_a_huge_call_is_evaluated_and_says_so():
    x = tensor([2**21 + 1, 1024], [1024, 1])
    found = confirmed(basic.bias_add, "no-overflow", x, tensor([1024], [1]), program=2**21)
    assert "2097152 * 1024 = 2147483648, which wraps" in found.counterexample.problem
    assert "too large to run" in found.counterexample.problem
    assert confirmed(basic.softmax, "no-overflow", x, program=2**21).ran_clean


@triton.jit
def _walk(x, rows, n, stride):
    at = tl.load(rows) * stride
    for _ in range(n):
        tl.load(x + at)
        at += stride


def walk(x, rows):
    assert rows.min().item() >= 0
    _walk[(1,)](x.to(x.device), rows.int(), len(x) - rows.item(), x.stride(0))


@pytest.mark.parametrize(("size", "wraps"), [(2**21, False), (2**21 + 1, True)])
def test_a_huge_call_may_read_small_tensors_and_have_long_loops(size, wraps):
    arguments = tensor([size], [1024]), tensor([1], [1], "int64", fill=5)
    found = confirmed(walk, "no-overflow", *arguments, program=0)
    assert (found.counterexample is not None, found.ran_clean) == (wraps, not wraps)


@triton.autotune([triton.Config({"BLOCK": 4}), triton.Config({"BLOCK": 8})], key=[])
@triton.jit
def _zero(x, BLOCK: tl.constexpr):
    tl.store(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), 0)


def zero(x):
    _zero[(torch.cuda.get_device_properties(0).multi_processor_count,)](x)


@pytest.mark.parametrize(("config", "processors", "fails"), [(0, 2, 0), (1, 2, 1), (0, 3, 1)])
def test_the_config_and_the_device_are_the_candidates(config, processors, fails):
    details = {"configs": (config,), "device": {"multi_processor_count": processors}}
    found = confirmed(zero, "in-bounds", tensor([8], [1]), **details)
    assert (found.counterexample is not None) == fails
    assert not fails or f"autotuned to BLOCK={4 << config}, program" in found.counterexample.problem


def test_a_custom_op_for_cuda_alone_is_entered():
    op = torch.ops.samples.doubled.default
    assert features.doubled and confirmed(op, "in-bounds", tensor([3], [2])).ran_clean
