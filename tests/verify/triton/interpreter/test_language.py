"""A kernel means here what it means to Triton's compiler, where the plain interpreter differs."""

import pytest

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")

import triton.language as tl  # noqa: E402
from triton.language import exp2  # noqa: E402
from triton.language.extra.cuda.libdevice import rsqrt  # noqa: E402
from triton.language.extra.libdevice import erf, pow  # noqa: E402
from triton.tools.tensor_descriptor import TensorDescriptor  # noqa: E402

from ..samples.watching import run_watched  # noqa: E402

THREE = tl.constexpr(3)


@triton.jit
def _apply(x, out, scale, function: tl.constexpr):
    i = tl.arange(0, 8)
    tl.store(out + i, function(tl.load(x + i), scale))


def applied(function, x, dtype=None):
    out = torch.zeros(8, dtype=dtype or x.dtype)
    run_watched(lambda: _apply[(1,)](x, out, 0.5, function), [])
    return out


@triton.jit
def scaled(v, scale):
    return v * scale.to(v.dtype) + v


@triton.jit
def imported(v, scale):
    return exp2(v) + rsqrt(v) + erf(v) + pow(v, scale)


@triton.jit
def logical(v, _):
    return tl.where((v > 1 and not v > THREE) or v > 6, min(v, 2.5), max(v, 4))


@triton.jit
def truncated(v, _):
    whole = v.to(tl.int32) - 4
    return whole // 3 * 10 + whole % 3


@triton.jit
def _product(left, right):
    return left * right


@triton.jit
def _branching(left, right):
    if left > right:
        return left
    return right


@triton.jit
def reduced(v, _):
    return tl.reduce(v, 0, _product) + tl.reduce(v, 0, _branching) + v.argmax(0) + v.sum()


@triton.jit
def scanned(v, _):
    return tl.cumsum(v, 0, reverse=True) + tl.associative_scan(v, 0, _branching)


@triton.jit
def rearranged(v, _):
    even, odd = tl.split(tl.reshape(tl.sort(v, descending=True), (4, 2)))
    return tl.interleave(odd, even) + tl.flip(v, 0) + tl.reshape(v.reshape(2, 4).T, (8,))


@triton.jit
def through_float8(v, _):
    return (v * 100).to(tl.float8e4nv).to(tl.float32)


@triton.jit
def softmaxed(v, _):
    return tl.softmax(v) + tl.sigmoid(v) + tl.clamp(v, 2, 3) + tl.abs(-v) + tl.fma(v, v, v)


@triton.jit
def looped(v, _):
    count = 0
    while count < 3:
        count += 1
    for step in range(count, 0, -1):
        v += step.to(tl.float32) if step != 2 else 0.0
    return v


@triton.jit
def towards_zero(v, _):
    tl.extra.cuda.gdc_wait()
    return (-v.exp().abs()).to(tl.bfloat16, fp_downcast_rounding="rtz")


def _rearranged(x):
    swapped = x.sort(descending=True).values.view(4, 2).flip(1).flatten()
    return swapped + x.flip(0) + x.view(2, 4).T.flatten()


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (imported, lambda x: x.exp2() + x.rsqrt() + x.erf() + x.sqrt()),
        (logical, lambda x: x.clamp(max=2.5).where((x > 1) & (x <= 3) | (x > 6), x.clamp(4))),
        (truncated, lambda x: ((x - 4) / 3).trunc() * 10 + (x - 4).fmod(3)),
        (reduced, lambda x: (x.prod() + x.max() + x.argmax() + x.sum()).expand(8)),
        (scanned, lambda x: x.flip(0).cumsum(0).flip(0) + x.cummax(0).values),
        (rearranged, _rearranged),
        (through_float8, lambda x: (x * 100).clamp(max=448).to(torch.float8_e4m3fn).float()),
        (softmaxed, lambda x: x.softmax(0) + x.sigmoid() + x.clamp(2, 3) + x + x * x + x),
        (towards_zero, lambda x: -(x.exp().view(torch.int32) & -65536).view(torch.float32)),
        (looped, lambda x: x + 4),
    ],
    ids=lambda value: getattr(value, "__name__", "").strip("<_>"),
)
def test_a_function_gives_what_pytorch_gives(function, expected):
    x = torch.tensor([3.0, 1, 7, 2, 8, 5, 4, 6])
    torch.testing.assert_close(applied(function, x), expected(x))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_floats_are_rounded_to_nearest(dtype):
    x = torch.linspace(1, 9, 8).to(dtype)
    assert torch.equal(applied(scaled, x), x * 0.5 + x)


@triton.jit
def _random(out, seed):
    tl.store(out + tl.arange(0, 256), tl.rand(seed, tl.arange(0, 256)))


def test_random_numbers_may_wrap():
    out = torch.zeros(256)
    run_watched(lambda: _random[(1,)](out, 12345), [])
    assert 0 <= out.min() < 0.1 < 0.9 < out.max() < 1


@triton.jit
def _add_all(total, x):
    tl.atomic_add(total + tl.arange(0, 4) // 2, tl.load(x + tl.arange(0, 4)))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.int64])
def test_lanes_of_an_atomic_may_share_an_element(dtype):
    total = torch.zeros(2, dtype=dtype)
    run_watched(lambda: _add_all[(2,)](total, torch.arange(4).to(dtype)), [])
    assert total.tolist() == [2, 10]


@triton.jit
def _descriptors(source, out, M):
    target = tl.make_tensor_descriptor(out, [M, 4], [4, 1], [4, 4])
    target.store([0, 0], source.load([0, 0]) + 1)


def test_a_descriptor_keeps_inside_its_shape():
    x, out = torch.ones(3, 4), torch.zeros(3, 4)
    run_watched(lambda: _descriptors[(1,)](TensorDescriptor.from_tensor(x, [4, 4]), out, 3), [])
    assert torch.equal(out, x + 1)


@triton.jit
def _checked(BLOCK: tl.constexpr):
    tl.static_assert(BLOCK != 4)
    tl.arange(0, BLOCK)


@pytest.mark.parametrize("block", [0, 3, 4, 2**21])
def test_what_the_compiler_refuses_is_a_refusal(block):
    with pytest.raises((AssertionError, ValueError)):
        run_watched(lambda: _checked[(1,)](block), [])
