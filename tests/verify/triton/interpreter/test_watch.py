"""Each kind of fault is seen and placed, and what only looks like one is let through."""

from dataclasses import make_dataclass

import pytest

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")

import triton.language as tl  # noqa: E402

from shapeproof.reports import Marked  # noqa: E402
from shapeproof.verify.judging.faults import Fault, TooLargeError  # noqa: E402
from shapeproof.verify.triton.interpreter.launching import interpreting  # noqa: E402
from shapeproof.verify.triton.interpreter.regions import Region  # noqa: E402
from shapeproof.verify.triton.interpreter.watch import Watch  # noqa: E402

from ..samples import basic  # noqa: E402
from ..samples.watching import run_watched  # noqa: E402


def fault_of(launcher, *arguments):
    with pytest.raises(Fault) as caught:
        run_watched(launcher, arguments)
    return caught.value


def test_a_load_past_the_end_is_placed():
    fault = fault_of(basic.axpy, torch.ones(300), torch.ones(300))
    assert fault.kind == "memory fault" and fault.marked == Marked(
        "y", [300], "out of range", [[300]]
    )
    assert "program (1, 0, 0) of _axpy loads y[300], outside its shape [300]" in fault.problem
    filename, line = fault.problem.rpartition("(")[2].rstrip(")").split(":")
    with open(filename) as source:
        assert source.readlines()[int(line) - 1].strip() == "b = tl.load(y + i)"


def test_a_gap_between_rows_is_outside():
    assert "loads x[0, 3], in a gap" in fault_of(basic.silu, torch.ones(2, 4)[:, :3]).problem


def test_a_store_outside_is_left_out():
    memory = torch.zeros(8)
    fault_of(lambda x: _fill[(1,)](x, 8), memory[:5])
    assert memory.tolist() == [1] * 5 + [0] * 3


@pytest.mark.parametrize("seed", range(30))
def test_the_elements_of_any_strides_are_told_from_the_gaps(seed):
    shape, strides = torch.randint(6, (2, 3), generator=torch.manual_seed(seed)).tolist()
    tensor = torch.arange(100).as_strided(shape, strides)
    region, offsets = Region("x", tensor), torch.arange(-9, 100).numpy()
    assert offsets[region.contains(offsets)].tolist() == tensor.unique().tolist()
    assert region.overlaps_itself == (len(tensor.unique()) < tensor.numel())


@triton.jit
def _fill(x, N: tl.constexpr):
    tl.store(x + tl.arange(0, N), 1)


@triton.jit
def _accumulate(x, N: tl.constexpr):
    tl.atomic_add(x + tl.arange(0, N), 1)


def half_filled(kernel=_fill):
    out = torch.empty(8, dtype=torch.int32, device="cuda")
    kernel[(1,)](out, 4)
    return out


@pytest.mark.parametrize(
    ("launcher", "unwritten"),
    [
        (half_filled, [[4], [5], [6], [7]]),
        (lambda: half_filled().float()[3:5], [[1]]),
        (lambda: half_filled().view(2, 4).T.contiguous()[:1], [[0, 1]]),
        (lambda: half_filled()[3:5].add_(1), [[1]]),
        (lambda: half_filled().resize_(9)[8:], [[0]]),
        (lambda: make_dataclass("Result", ["values"])(half_filled()[3:5]), [[1]]),
        (lambda: torch.zeros(2, 2).copy_(half_filled()[3:5]), [[0, 1], [1, 1]]),
        (
            lambda: (half_filled().view(4, 2).sum(1) * 2).float()[2],
            [[2, 0], [2, 1], [3, 0], [3, 1]],
        ),
        (lambda: (None, half_filled(_accumulate)[:1]), [[0]]),
    ],
)
def test_an_unwritten_element_is_followed_through_views_and_copies(launcher, unwritten):
    fault = fault_of(launcher)
    assert fault.kind == "unwritten output" and fault.marked.positions == unwritten


def test_what_pytorch_writes_or_cuts_off_is_not_unwritten():
    def launcher():
        (out := half_filled())[4] = 7
        out.masked_fill_(torch.arange(8) == 5, 7)
        return torch.cat([out.view(4, 2).sum(1), out])[:3]

    assert run_watched(launcher, []).tolist() == [2, 2, 14]


def test_a_load_of_what_another_program_stores_is_a_race():
    fault = fault_of(basic.row_sum, torch.ones(1, 1025))
    assert fault.kind == "race" and fault.marked == Marked("out", [1], "shared", [[0]])
    assert "stores to out[0], which program (0, 1, 0) loads" in fault.problem


@triton.jit
def _shift(source, target):
    tl.store(target + tl.program_id(0), tl.load(source + tl.program_id(0)))


def test_a_race_is_seen_across_two_views_of_one_tensor():
    assert fault_of(lambda x: _shift[(2,)](x[1:], x), torch.ones(3)).kind == "race"
    run_watched(lambda x: _shift[(2,)](x[2:], x), [torch.ones(4)])


@triton.jit
def _locked(total, lock):
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(total, tl.load(total) + 1)
    tl.atomic_xchg(lock, 0)


def test_stores_under_a_lock_are_no_race():
    total, lock = torch.zeros(1), torch.zeros(1, dtype=torch.int32)
    run_watched(lambda: _locked[(3,)](total, lock), [])
    assert total.item() == 3


def test_a_store_to_an_expanded_argument_is_outside_the_domain():
    with pytest.raises(TooLargeError, match="elements overlap"):
        run_watched(lambda x: _fill[(2,)](x, 1), [torch.ones(1).expand(2)])


@triton.jit
def _wrapping(x, n, USE: tl.constexpr):
    lanes = tl.arange(0, 2)
    far = lanes * n * 4
    if USE == "address":
        tl.load(x + far)
    elif USE == "masked address":
        tl.load(x + far, mask=lanes == 0)
    elif USE == "mask":
        tl.load(x + lanes, mask=far < 2)
    elif USE == "value":
        tl.store(x + lanes, far)
    elif USE == "narrowed":
        tl.load(x + (n.to(tl.int64) * 4).to(tl.int32))
    elif USE == "unsigned":
        tl.load(x + lanes, mask=(lanes - 1).to(tl.uint32) < 2)
    elif USE == "counter":
        for _ in range(0, n - 1 + n, n):
            pass


@pytest.mark.parametrize(
    ("use", "n", "words"),
    [
        (
            "address",
            2**30,
            "1073741824 * 4 = 4294967296, which wraps to 0 in int32, for the address",
        ),
        ("address", 2**62, "which wraps to 0 in int64"),
        ("mask", 2**30, "for a mask"),
        ("narrowed", 2**30, "4294967296, which wraps to 0 in int32"),
        ("counter", 2**30, "for the loop's counter"),
        ("mask", 2**31, None),  # such an argument has 64 bits
        ("masked address", 2**30, None),
        ("value", 2**30, None),
        ("unsigned", 2, None),
    ],
)
def test_a_wrap_counts_where_it_is_used(use, n, words):
    with interpreting(Watch()) as watch:
        _wrapping[(1,)](torch.ones(2), n, use)
    found = watch.violation_of("no-overflow")
    assert words in found.problem if words else found is None
