"""Correct launchers, each with a feature of real code. CASES has their types and references."""

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.autotune([triton.Config({"BLOCK": size}) for size in (32, 64, 256)], key=["n"])
@triton.heuristics({"EVEN": lambda args: args["n"] % args["BLOCK"] == 0})
@triton.jit
def _tuned(x, out, n, sx, BLOCK: tl.constexpr, EVEN: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    if EVEN:
        tl.store(out + i, tl.load(x + i * sx) * 2)
    else:
        tl.store(out + i, tl.load(x + i * sx, mask=i < n) * 2, mask=i < n)


def tuned(x):
    n = len(x)
    out = torch.empty(n, dtype=x.dtype, device=x.device)
    _tuned[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x, out, n, x.stride(0))
    return out


@triton.jit
def _block_pointers(x, out, M, N, sxm, sxn, BM: tl.constexpr, BN: tl.constexpr):
    first = tl.program_id(0) * BM
    tile = tl.make_block_ptr(x, (M, N), (sxm, sxn), (first, 0), (BM, BN), (1, 0))
    total = tl.zeros([BM], tl.float32)
    for _ in range(tl.cdiv(N, BN)):
        total += tl.sum(tl.load(tile, boundary_check=(0, 1), padding_option="zero"), axis=1)
        tile = tl.advance(tile, (0, BN))
    tl.store(tl.make_block_ptr(out, (M,), (1,), (first,), (BM,), (0,)), total, boundary_check=(0,))


def block_pointers(x):
    M, N = x.shape
    assert M < 2**30 and N < 2**30
    out = torch.empty(M, dtype=x.dtype, device=x.device)
    _block_pointers[(triton.cdiv(M, 8),)](x, out, M, N, *x.stride(), BM=8, BN=32)
    return out


@triton.jit
def _histogram(labels, counts, n, stride, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    label = tl.load(labels + i * stride, mask=i < n, other=0)
    tl.atomic_add(counts + label, 1, mask=i < n)


def histogram(labels):
    counts = torch.zeros(7, dtype=torch.int32, device="cuda")
    _histogram[(triton.cdiv(len(labels), 64),)](labels, counts, len(labels), labels.stride(0), 64)
    return counts


@triton.jit
def _tanh(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + i, mask=i < n).to(tl.float32)
    tl.store(out + i, libdevice.tanh(v).to(out.dtype.element_ty), mask=i < n)


def tanh(x):
    assert x.is_cuda and x.numel() < 2**30
    x = x.contiguous()
    out = torch.empty_like(x)
    with torch.cuda.device(x.device):
        _tanh[(triton.cdiv(x.numel(), 128),)](x, out, x.numel(), BLOCK=128)
    return out


@triton.jit
def _persistent(x, out, M, N, sxm, sxn, BLOCK: tl.constexpr):
    cols = tl.arange(0, BLOCK).to(tl.int64)
    for row in tl.range(tl.program_id(0), M, tl.num_programs(0), num_stages=2):
        at = row.to(tl.int64)
        v = tl.load(x + at * sxm + cols * sxn, mask=cols < N)
        tl.store(out + at * N + cols, -v, mask=cols < N)


def persistent(x):
    M, N = x.shape
    assert M < 2**30 and 0 < N <= 4096
    out = x.new_empty((M, N))
    programs = min(M, torch.cuda.get_device_properties(x.device).multi_processor_count)
    _persistent[(programs,)](x, out, M, N, *x.stride(), BLOCK=triton.next_power_of_2(N))
    return out


@triton.jit
def _partial_sums(x, parts, n, sx, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(parts + tl.program_id(0), tl.sum(tl.load(x + i * sx, mask=i < n, other=0), axis=0))


@triton.jit
def _final_sum(parts, out, count, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out, tl.sum(tl.load(parts + i, mask=i < count, other=0), axis=0))


def two_launches(x):
    count = triton.cdiv(len(x), 64)
    assert 0 < count <= 1024
    parts, out = x.new_empty(count), x.new_empty(())
    _partial_sums[(count,)](x, parts, len(x), x.stride(0), BLOCK=64)
    _final_sum[(1,)](parts, out, count, BLOCK=1024)
    return out


@triton.jit
def _picked(logits, labels, out, sm, sv, sl):
    row = tl.program_id(0).to(tl.int64)
    label = tl.load(labels + row * sl)
    if label < 0:
        tl.store(out + row, 0.0)
        return
    tl.store(out + row, tl.load(logits + row * sm + label * sv))


def picked(logits, labels):
    out = logits.new_empty(len(logits))
    _picked[(len(logits),)](logits, labels, out, *logits.stride(), labels.stride(0))
    return out


def _picked_reference(logits, labels):
    padded = torch.cat([logits.new_zeros(len(logits), 1), logits], 1)
    return padded.gather(1, labels[:, None] + 1)[:, 0]


@triton.jit
def _grouped(a, b, c, M, N, K, B: tl.constexpr, GROUP: tl.constexpr):
    pid = tl.program_id(0)
    down, across = tl.cdiv(M, B), tl.cdiv(N, B)
    first = pid // (GROUP * across) * GROUP
    height = min(down - first, GROUP)
    rows = (first + pid % (GROUP * across) % height) * B + tl.arange(0, B)
    cols = pid % (GROUP * across) // height * B + tl.arange(0, B)
    ks = tl.arange(0, B)
    pa = a + (rows % M)[:, None] * K + ks[None, :]
    pb = b + ks[:, None] * N + (cols % N)[None, :]
    total = tl.zeros((B, B), tl.float32)
    for k in range(tl.cdiv(K, B)):
        left = tl.load(pa, mask=ks[None, :] < K - k * B, other=0.0)
        right = tl.load(pb, mask=ks[:, None] < K - k * B, other=0.0)
        total = tl.dot(left, right, total)
        pa += B
        pb += B * N
    mask = (rows[:, None] < M) & (cols[None, :] < N)
    tl.store(c + rows[:, None] * N + cols[None, :], total.to(tl.float16), mask=mask)


def grouped(a, b):
    (M, K), N = a.shape, b.shape[1]
    assert max(M, N, K) <= 2**14
    c = a.new_empty((M, N))
    grid = (triton.cdiv(M, 16) * triton.cdiv(N, 16),)
    _grouped[grid](a.contiguous(), b.contiguous(), c, M, N, K, B=16, GROUP=2)
    return c


@triton.jit
def _larger(left, right):
    return tl.maximum(left, right)


@triton.jit
def _running_max(x, out, N, sxm, sxn, BLOCK: tl.constexpr):
    row, cols = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK).to(tl.int64)
    v = tl.load(x + row * sxm + cols * sxn, mask=cols < N, other=0)
    tl.store(out + row * N + cols, tl.associative_scan(v, 0, _larger), mask=cols < N)


def running_max(x):
    M, N = x.shape
    assert 0 < N <= 1024
    out = x.new_empty((M, N))
    _running_max[(M,)](x, out, N, *x.stride(), BLOCK=triton.next_power_of_2(N))
    return out


@triton.jit
def _increment(x, n, sx, step, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i * sx, tl.load(x + i * sx, mask=i < n) + step, mask=i < n)


def in_place(x):
    _increment[(triton.cdiv(len(x), 32),)](x, len(x), x.stride(0), 1.5, BLOCK=32)
    return x


@triton.jit
def _reverse(x, out, n, BLOCK: tl.constexpr):
    for start in range((n - 1) // BLOCK * BLOCK, -1, -BLOCK):
        i = start + tl.arange(0, BLOCK)
        tl.store(out + i, tl.load(x + (n - 1 - i), mask=i < n), mask=i < n)


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        assert 0 < len(x) < 2**30
        out = x.new_empty(len(x))
        _reverse[(1,)](x.contiguous(), out, len(x), BLOCK=64)
        return out

    @staticmethod
    def backward(ctx, gradient):
        return Reverse.apply(gradient)


@triton.jit
def _halves(x, out, H, sxm, sxn, BLOCK: tl.constexpr):
    row, cols = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK).to(tl.int64)
    for half in tl.static_range(2):
        v = tl.load(x + row * sxm + (half * H + cols) * sxn, mask=cols < H)
        tl.store(out + row * 2 * H + (1 - half) * H + cols, v, mask=cols < H)


@torch.library.triton_op("samples::swap_halves", mutates_args=())
def swap_halves(x: torch.Tensor) -> torch.Tensor:
    M, N = x.shape
    assert N % 2 == 0 and 0 < N <= 512
    out = x.new_empty((M, N))
    torch.library.wrap_triton(_halves)[(M,)](x, out, N // 2, *x.stride(), BLOCK=256)
    return out


@torch.library.custom_op("samples::doubled", mutates_args=(), device_types="cuda")
def doubled(x: torch.Tensor) -> torch.Tensor:
    return tuned(x)


@doubled.register_fake
def _(x):
    return x.new_empty(len(x))


CASES = {
    "tuned": (tuned, ["float32[N]"], {"reference": lambda x: x * 2}),
    "block_pointers": (block_pointers, ["float32[M, N]"], {"reference": lambda x: x.sum(1)}),
    "histogram": (
        histogram,
        ["int64[N]"],
        {"reference": lambda x: x.bincount(minlength=7).int(), "where": "0 <= labels < 7"},
    ),
    "tanh": (tanh, ["bfloat16[M, N]"], {"reference": torch.tanh}),
    "persistent": (persistent, ["float16[M, N]"], {"reference": torch.neg}),
    "two_launches": (two_launches, ["float32[N]"], {"reference": torch.sum}),
    "picked": (
        picked,
        ["float32[M, V]", "int64[M]"],
        {"reference": _picked_reference, "where": "-1 <= labels < V"},
    ),
    "grouped": (grouped, ["float16[M, K]", "float16[K, N]"], {"reference": torch.matmul}),
    "running_max": (running_max, ["int32[M, N]"], {"reference": lambda x: x.cummax(1).values}),
    "in_place": (in_place, ["float32[N]"], {"reference": lambda x: x.add_(1.5)}),
    "reverse": (Reverse.apply, ["float32[N]"], {"reference": lambda x: x.flip(0)}),
    "swap_halves": (
        swap_halves,
        ["float32[M, N]"],
        {"reference": lambda x: x.roll(x.shape[1] // 2, 1)},
    ),
    "doubled": (doubled, ["float32[N]"], {"reference": lambda x: x * 2}),
}
