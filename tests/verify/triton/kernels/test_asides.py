"""An integer that wraps is followed through memory and through random numbers."""

import pytest

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")

import triton.language as tl  # noqa: E402

from ..test_proving import VECTOR, check  # noqa: E402


@triton.jit
def _starts(starts, step, STYLE: tl.constexpr):
    row = tl.program_id(0)
    if STYLE == "atomic":
        tl.atomic_add(starts + row, 1)
    else:
        tl.store(starts + row, (row.to(tl.int64) if STYLE == "wide" else row) * step)


@triton.jit
def _copy(source, target):
    tl.store(target + tl.program_id(0), tl.load(source + tl.program_id(0)))


@triton.jit
def _gather(x, starts, n):
    at = tl.load(starts + tl.program_id(0)).to(tl.int64)
    tl.load(x + at, mask=(at >= 0) & (at < n))


def copied(starts):
    _copy[(len(starts),)](starts, target := torch.empty_like(starts))
    return target


def launcher_of(style, dtype=torch.int64, between=lambda starts: starts):
    def launcher(x):
        starts = x.new_zeros(len(x) // 4096, dtype=dtype)
        _starts[(len(starts),)](starts, 4096, style)
        _gather[(len(starts),)](x, between(starts), len(x))

    return launcher


def overflow(launcher, **facts):
    return check("no-overflow", launcher, VECTOR, contiguous=True, **facts)


@pytest.mark.parametrize(
    "launcher",
    [
        launcher_of("narrow"),
        launcher_of("wide", torch.int32),
        launcher_of("narrow", torch.float64),
        launcher_of("atomic", torch.int32),
        launcher_of("narrow", between=copied),
        launcher_of("narrow", between=lambda starts: starts.clone() + 1),
        launcher_of("narrow", between=lambda x: torch.zeros_like(x).copy_(x)),
        launcher_of("narrow", between=lambda x: x.new_full(x.shape, x[-1].item())),
    ],
)
def test_a_wrap_that_is_stored_and_then_used_is_not_proved(launcher):
    result = overflow(launcher)
    assert result.status == "unknown" and "may wrap is stored to `starts`" in result.reason


def test_what_does_not_wrap_or_is_not_used_is_proved():
    assert overflow(launcher_of("wide", between=copied)).status == "proved"
    assert overflow(launcher_of("narrow"), where="N < 2**31").status == "proved"
    assert overflow(launcher_of("narrow", between=torch.zeros_like)).status == "proved"


@triton.jit
def _in_one_kernel(x, scratch, n, STYLE: tl.constexpr):
    row = tl.program_id(0)
    if STYLE == "stored":
        tl.store(scratch + row, row * 4096)
        at = tl.load(scratch + row)
    elif STYLE == "earlier iteration":
        at = row.to(tl.int64)
        for _ in range(2):
            loaded = tl.load(scratch + row)
            tl.load(x + loaded, mask=(loaded >= 0) & (loaded < n))
            tl.store(scratch + row, row * 4096)
    elif STYLE == "rand":
        at = (tl.rand(0, row * 4096) * 8).to(tl.int32)
    elif STYLE == "randint":
        at = tl.randint(0, row * 4096)
    elif STYLE == "rand that fits":
        at = (tl.rand(0, row) * 8).to(tl.int32)
    else:
        at = row
        tl.store(scratch + row, tl.rand(0, row * 4096) * 8)
    tl.load(x + at, mask=(at >= 0) & (at < n))


@pytest.mark.parametrize(
    ("style", "cause"),
    [
        ("stored", "is stored to `scratch`"),
        ("earlier iteration", "is stored to `scratch`"),
        ("rand", "goes into a random number"),
        ("randint", "`randint` is not modelled"),
        ("rand that fits", ""),
        ("rand as a value", ""),
    ],
)
def test_a_wrap_is_followed_within_a_kernel(style, cause):
    def launcher(x):
        scratch = x.new_zeros(len(x) // 4096, dtype=torch.int64)
        _in_one_kernel[(len(scratch),)](x, scratch, len(x), style)

    result = overflow(launcher)
    assert result.status == ("unknown" if cause else "proved") and cause in result.reason
