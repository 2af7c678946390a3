"""What the front end says when it cannot prove: the cause, its line, and the safe size."""

import inspect

import pytest

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")

import triton.language as tl  # noqa: E402

from shapeproof import verify  # noqa: E402
from shapeproof.verify.triton.kernels import decide, safe_size  # noqa: E402
from shapeproof.verify.triton.launchers.tracer import trace_launcher  # noqa: E402


def traces_of(kernel, most=2**20, **constants):
    def launcher(x):
        assert 0 < len(x) <= most
        kernel[(triton.cdiv(len(x), 8),)](x, out := x.new_empty(len(x)), len(x), **constants)
        return out

    operator = verify.from_torch(launcher, "float32[N]", contiguous=True)
    return [merged.trace for merged in trace_launcher(operator).merged]


def verdict_of(kernel, obligation, **constants):
    (trace,) = traces_of(kernel, **constants)
    return decide(trace, obligation)


def place_of(kernel, text):
    lines, first = inspect.getsourcelines(kernel.fn)
    return f"{__file__}:{first + next(x for x, line in enumerate(lines) if text in line)}"


@triton.jit
def plus(a, b):
    return a + b


@triton.jit
def scanned(x, out, n, USE: tl.constexpr):
    i = tl.program_id(0) * 8 + tl.arange(0, 8)
    ranks = tl.associative_scan(i, 0, plus)
    values = tl.associative_scan(tl.load(x + i, i < n), 0, plus) + ranks
    if USE == "address":
        values = tl.load(x + ranks)
    if USE == "mask":
        values = tl.load(x, tl.max(ranks) < n)
    tl.store(out + i, values, i < n)


@pytest.mark.parametrize("obligation", ["in-bounds", "covered", "disjoint-writes", "no-overflow"])
def test_what_is_not_modelled_stops_a_proof_only_if_an_address_needs_it(obligation):
    assert verdict_of(scanned, obligation, USE="value").status == "proved"
    verdict = verdict_of(scanned, obligation, USE="address")
    assert verdict.status == "unknown"
    assert (
        f"`associative_scan` is not modelled, at {place_of(scanned, 'ranks =')}" in verdict.reason
    )


def test_an_unmodelled_integer_in_a_mask_may_have_wrapped():
    assert verdict_of(scanned, "in-bounds", USE="mask").status == "proved"
    assert verdict_of(scanned, "no-overflow", USE="mask").status == "unknown"


@triton.jit
def assembled(x, out, n):
    tl.inline_asm_elementwise("ld.global.b32 $0, [$1];", "=r,l", [x + n], tl.int32, True, 1)


@triton.jit
def stepped_by_a_value(x, out, n):
    for i in range(n, 0, n - 9):
        tl.load(x + i)


@triton.jit
def uneven(x, out, n):
    tl.load(x + tl.arange(0, 3) * 0)


@triton.jit
def endless(x, out, n):
    endless(x, out, n)


@pytest.mark.parametrize(
    ("kernel", "cause", "text"),
    [
        (assembled, "a call of `inline_asm_elementwise` is not modelled", "tl.inline"),
        (stepped_by_a_value, "a step that may not be positive is not modelled", "for i"),
        (uneven, "Triton refuses a block of size 3, not a power of two", "arange"),
        (endless, "a nest of over 32 calls is not modelled", "    endless"),
    ],
)
def test_a_construct_that_is_not_modelled_is_unknown_with_its_line(kernel, cause, text):
    verdict = verdict_of(kernel, "in-bounds")
    assert (verdict.status, verdict.reason) == ("unknown", f"{cause}, at {place_of(kernel, text)}")


@triton.jit
def locked(x, out, n):
    lock = x.to(tl.pointer_type(tl.int32))
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(out, tl.load(out) + 1)
    tl.atomic_xchg(lock, 0)


def test_stores_under_a_lock_are_not_called_a_race():
    assert verdict_of(locked, "in-bounds").status == "proved"
    verdict = verdict_of(locked, "disjoint-writes")
    assert verdict.status == "unknown" and "wait for each other" in verdict.reason


@triton.jit
def bounded_when_it_ran(x, out, n):
    last = 0
    for i in range(n - 1):
        last = tl.maximum(last, i)
    tl.load(x + last + 1)


@triton.jit
def chosen_then_moved(x, out, n):
    rows = tl.arange(0, 2)
    pointers = tl.where(rows == 0, x, out)[:, None] + tl.zeros([2, 2], tl.int32)
    tl.store(pointers, 0.0, (rows == 0)[:, None] & (rows < n)[None, :] & (n < 9))
    tl.store(out + tl.program_id(0) * 8 + tl.arange(0, 8), 0.0, n > 1)


@pytest.mark.parametrize(
    ("kernel", "obligation"), [(bounded_when_it_ran, "in-bounds"), (chosen_then_moved, "covered")]
)
def test_a_fault_at_size_one_is_found(kernel, obligation):
    assert verdict_of(kernel, obligation).fault.model["N"] == 1


@triton.jit
def doubled(x, out, n):
    i = tl.program_id(0) * 8 + tl.arange(0, 8)
    tl.store(out + i, 0.0, 2 * i < 2 * n.to(tl.int64))


def test_the_safe_size_is_one_at_which_the_kernel_is_proved():
    traces = traces_of(doubled, 2**40)
    fault = decide(traces[0], "no-overflow").fault
    assert (fault.model["N"], fault.programs) == (2**30 + 1, ((2**27, 0, 0),))
    assert safe_size(traces) == 2**30


@triton.jit
def squared(x, out, n):
    tl.store(out, 0.0, n * n > 0)


def test_a_square_is_safe_up_to_a_smaller_size():
    assert safe_size(traces_of(squared)) == 2**15


@triton.jit
def in_one_block(x, out, N: tl.constexpr, HALVED: tl.constexpr):
    i = tl.arange(0, triton.next_power_of_2(N) // (1 + HALVED))
    tl.store(out + i, 0.0, i < N)


@pytest.mark.parametrize(("is_halved", "status"), [(False, "proved"), (True, "refuted")])
def test_a_kernel_may_round_a_constexpr_up_to_a_power_of_two(is_halved, status):
    assert verdict_of(in_one_block, "covered", HALVED=is_halved).status == status


@triton.jit
def checked_on_no_axis(x, out, n):
    block = tl.make_block_ptr(x, (n,), (1,), (tl.program_id(0) * 8,), (8,), (0,))
    tl.load(block, boundary_check=0)


@triton.jit
def first_true_operand(x, out, N: tl.constexpr):
    tl.load(x + (N - 1 or 0) * 2)


@triton.jit
def last_operand(x, out, N: tl.constexpr):
    tl.load(x + (N - 1 and N))


@triton.jit
def compared_in_float32(x, out, n, p):
    if p <= 0.1:
        tl.load(x + n)


@triton.jit
def compared_with_zero(x, out, n, p):
    if p > 0:
        tl.load(x + n)


@triton.jit
def resized(x, out, n):
    i = tl.program_id(0) * 8 + tl.arange(0, 8)
    source = tl.floor(tl.where(i < n, i * n / 7, 0.0)).to(tl.int32)
    tl.load(x + tl.minimum(tl.maximum(source, 0), n - 1))


@pytest.mark.parametrize(
    ("kernel", "constants", "obligation", "status"),
    [
        (checked_on_no_axis, {}, "in-bounds", "refuted"),
        (first_true_operand, {}, "in-bounds", "refuted"),
        (last_operand, {}, "in-bounds", "refuted"),
        (compared_in_float32, {"p": 0.1}, "in-bounds", "refuted"),
        (compared_with_zero, {"p": 1e-60}, "in-bounds", "proved"),
        (compared_with_zero, {"p": 0.1}, "in-bounds", "refuted"),
        (resized, {}, "in-bounds", "proved"),
        (resized, {}, "no-overflow", "refuted"),
    ],
)
def test_the_corners_of_the_language_are_as_triton_has_them(kernel, constants, obligation, status):
    assert verdict_of(kernel, obligation, **constants).status == status
