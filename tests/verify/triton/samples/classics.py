"""Correct launchers of well-known operators. CASES has their types and references."""

import torch
import torch.nn.functional as F
import triton
import triton.language as tl

CASES = {}


def case(*types, **options):
    def register(launcher):
        CASES[launcher.__name__] = (launcher, types, options)
        return launcher

    return register


@triton.jit
def _flip(x, out, n, sx, BLOCK: tl.constexpr):
    step = tl.num_programs(0).to(tl.int64) * BLOCK
    for start in range(tl.program_id(0).to(tl.int64) * BLOCK, n, step):
        i = start + tl.arange(0, BLOCK)
        tl.store(out + (n - 1 - i), tl.load(x + i * sx, mask=i < n), mask=i < n)


@case("float32[N]", reference=lambda x: x.flip(0))
def flip(x):
    n = x.numel()
    assert n < 2**40
    out = torch.empty(n, dtype=x.dtype, device=x.device)
    _flip[(min(triton.cdiv(n, 32), 3),)](x, out, n, x.stride(0), BLOCK=32)
    return out


@triton.jit
def _permute(x, out, n, B, C, sa, sb, sc, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    b, c, a = i % B, i // B % C, i // (B * C)
    tl.store(out + i, tl.load(x + a * sa + b * sb + c * sc, mask=i < n), mask=i < n)


@case("float32[A, B, C]", reference=lambda x: x.mT)
def permute(x):
    A, B, C = x.shape
    assert B * C < 2**31 and x.numel() < 2**36
    out = x.new_empty(A, C, B)
    _permute[(triton.cdiv(x.numel(), 256),)](x, out, x.numel(), B, C, *x.stride(), BLOCK=256)
    return out


@triton.jit
def _convolve(x, w, out, L, K, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.zeros([BLOCK], tl.float32)
    for k in range(K):
        total += tl.load(x + i + k, mask=i < L, other=0.0) * tl.load(w + k)
    tl.store(out + i, total, mask=i < L)


@case("float32[N]", "float32[K]", reference=lambda x, w: x.unfold(0, len(w), 1) @ w)
def convolve(x, w):
    assert 0 < len(w) <= len(x) < 2**30
    out = x.new_empty(L := len(x) - len(w) + 1)
    _convolve[(triton.cdiv(L, 64),)](x.contiguous(), w.contiguous(), out, L, len(w), BLOCK=64)
    return out


@triton.jit
def _pool(x, out, H, W, OH, OW, BLOCK: tl.constexpr):
    plane = tl.program_id(1).to(tl.int64)
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    best = tl.full([BLOCK], -float("inf"), tl.float32)
    for down in tl.static_range(3):
        for across in tl.static_range(3):
            h, w = i // OW * 2 + down - 1, i % OW * 2 + across - 1
            mask = (h >= 0) & (h < H) & (w >= 0) & (w < W)
            best = tl.maximum(best, tl.load(x + (plane * H + h) * W + w, mask, -float("inf")))
    tl.store(out + plane * OH * OW + i, best, mask=i < OH * OW)


@case("float32[C, H, W]", reference=lambda x: F.max_pool2d(x, 3, 2, 1))
def pool(x):
    C, H, W = x.shape
    assert C > 0 and 0 < H < 2**14 and 0 < W < 2**14
    out = x.new_empty(C, OH := (H + 1) // 2, OW := (W + 1) // 2)
    _pool[(triton.cdiv(OH * OW, 128), C)](x.contiguous(), out, H, W, OH, OW, BLOCK=128)
    return out


@triton.jit
def _cross_entropy(logits, labels, losses, V, sx, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    logits += row * sx
    top, total = -float("inf"), 0.0
    for start in range(0, V, BLOCK):
        cols = start + tl.arange(0, BLOCK)
        v = tl.load(logits + cols, mask=cols < V, other=-float("inf"))
        new_top = tl.maximum(top, tl.max(v))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(v - new_top))
        top = new_top
    tl.store(losses + row, top + tl.log(total) - tl.load(logits + tl.load(labels + row)))


@case(
    *("float32[M, V]", "int64[M]"),
    reference=lambda logits, labels: F.cross_entropy(logits, labels, reduction="none"),
    where="0 <= labels < V",
)
def cross_entropy(logits, labels):
    M, V = logits.shape
    assert V < 2**30
    if logits.stride(-1) != 1:
        logits = logits.contiguous()
    losses, block = logits.new_empty(M), min(1024, triton.next_power_of_2(V))
    _cross_entropy[(M,)](logits, labels.contiguous(), losses, V, logits.stride(0), BLOCK=block)
    return losses


@triton.jit
def _rotate(x, angles, out, S, HALF: tl.constexpr, BLOCK: tl.constexpr):
    token = tl.program_id(0).to(tl.int64)
    i = tl.arange(0, BLOCK)
    mask = i < HALF
    angle = tl.load(angles + token % S * HALF + i, mask=mask)
    at = token * 2 * HALF + 2 * i
    even, odd = tl.load(x + at, mask=mask), tl.load(x + at + 1, mask=mask)
    tl.store(out + at, even * tl.cos(angle) - odd * tl.sin(angle), mask=mask)
    tl.store(out + at + 1, even * tl.sin(angle) + odd * tl.cos(angle), mask=mask)


def _rotated(x, angles):
    even, odd, cos, sin = x[..., ::2], x[..., 1::2], angles.cos(), angles.sin()
    return torch.stack([even * cos - odd * sin, even * sin + odd * cos], -1).flatten(-2)


@case("float32[B, S, 2*H]", "float32[S, H]", reference=_rotated)
def rotate(x, angles):
    B, S, D = x.shape
    out = torch.empty_like(x := x.contiguous())
    _rotate[(B * S,)](x, angles.contiguous(), out, S, D // 2, triton.next_power_of_2(D // 2))
    return out


@triton.jit
def _split_matmul(a, b, c, M, N, K, B: tl.constexpr):
    rows = tl.program_id(0) * B + tl.arange(0, B)[:, None]
    cols = tl.program_id(1) * B + tl.arange(0, B)[None, :]
    ks = tl.program_id(2) * B + tl.arange(0, B)
    left = tl.load(a + rows * K + ks[None, :], mask=(rows < M) & (ks[None, :] < K), other=0.0)
    right = tl.load(b + ks[:, None] * N + cols, mask=(ks[:, None] < K) & (cols < N), other=0.0)
    tl.atomic_add(c + rows * N + cols, tl.dot(left, right), mask=(rows < M) & (cols < N))


@case("float32[M, K]", "float32[K, N]", reference=torch.matmul, contiguous=True)
def split_matmul(a, b):
    (M, K), N = a.shape, b.shape[1]
    assert max(M * K, K * N, M * N) < 2**31
    c = a.new_zeros(M, N)
    _split_matmul[tuple(triton.cdiv(size, 32) for size in (M, N, K))](a, b, c, M, N, K, B=32)
    return c


@triton.jit
def _lower_triangle(x, out, N, sxb, sxm, sxn, B: tl.constexpr):
    batch = tl.program_id(2).to(tl.int64)
    rows = (tl.program_id(0) * B + tl.arange(0, B)).to(tl.int64)[:, None]
    cols = (tl.program_id(1) * B + tl.arange(0, B)).to(tl.int64)[None, :]
    v = tl.load(x + batch * sxb + rows * sxm + cols * sxn, (cols <= rows) & (rows < N), 0)
    tl.store(out + (batch * N + rows) * N + cols, v, mask=(rows < N) & (cols < N))


@case("int32[B, N, N]", reference=torch.tril)
def lower_triangle(x):
    out, tiles = x.new_empty(x.shape), triton.cdiv(x.shape[1], 16)
    _lower_triangle[(tiles, tiles, len(x))](x, out, x.shape[1], *x.stride(), B=16)
    return out


@triton.jit
def _cumulative(x, out, N, BLOCK: tl.constexpr):
    first = tl.program_id(0).to(tl.int64) * N
    cols, carry = tl.arange(0, BLOCK), 0.0
    for _ in range(tl.cdiv(N, BLOCK)):
        v = tl.load(x + first + cols, mask=cols < N, other=0.0)
        tl.store(out + first + cols, carry + tl.cumsum(v, 0), mask=cols < N)
        carry += tl.sum(v)
        cols += BLOCK


@case("float32[A, B, N]", reference=lambda x: x.cumsum(-1))
def cumulative(x):
    assert 0 < x.shape[-1] < 2**30
    rows = x.reshape(-1, x.shape[-1]).contiguous()
    out = torch.empty_like(rows)
    _cumulative[(len(rows),)](rows, out, rows.shape[1], BLOCK=64)
    return out.view(x.shape)


@triton.jit
def _pad(x, out, n, width, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    source = tl.minimum(tl.maximum(i - width, 0), n - 1)
    tl.store(out + i, tl.load(x + source), mask=i < n + 2 * width)


@case("float32[N]", "int", reference=lambda x, width: F.pad(x[None], (width,) * 2, "replicate")[0])
def pad(x, width):
    assert 0 < len(x) < 2**29 and 0 <= width < 2**28
    out = x.new_empty(len(x) + 2 * width)
    _pad[(triton.cdiv(len(out), 128),)](x.contiguous(), out, len(x), width, BLOCK=128)
    return out


@triton.jit
def _gated(x, out, H, sx, BLOCK: tl.constexpr):
    row, cols = tl.program_id(0).to(tl.int64), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    gate = tl.load(x + row * sx + cols, mask=cols < H).to(tl.float32)
    up = tl.load(x + row * sx + H + cols, mask=cols < H)
    tl.store(out + row * H + cols, gate * tl.sigmoid(gate) * up, mask=cols < H)


@case("bfloat16[M, N]", reference=lambda x: F.silu(x[:, : x.shape[1] // 2]) * x.chunk(2, 1)[-1])
def gated(x):
    M, N = x.shape
    assert N % 2 == 0 and x.stride(1) == 1
    out = x.new_empty(M, N // 2)
    _gated[(M, triton.cdiv(N // 2, 128))](x, out, N // 2, x.stride(0), BLOCK=128)
    return out


@triton.jit
def _pack(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    low = tl.load(x + (i << 1), mask=2 * i < n, other=0) & 15
    high = tl.load(x + (i << 1) + 1, mask=2 * i + 1 < n, other=0) & 15
    tl.store(out + i, low | high << 4, mask=i < (n + 1) >> 1)


@case("uint8[N]", reference=lambda x: x[::2] & 15 | F.pad(x, (0, len(x) % 2))[1::2] << 4)
def pack(x):
    assert len(x) < 2**30
    out = x.new_empty((len(x) + 1) // 2)
    _pack[(triton.cdiv(len(out), 64),)](x.contiguous(), out, len(x), BLOCK=64)
    return out


@triton.jit
def _segment_sum(values, bounds, out, BLOCK: tl.constexpr):
    segment = tl.program_id(0).to(tl.int64)
    start, end = tl.load(bounds + segment), tl.load(bounds + segment + 1)
    total = tl.zeros([BLOCK], tl.int64)
    while start < end:
        i = start + tl.arange(0, BLOCK)
        total += tl.load(values + i, mask=i < end, other=0)
        start += BLOCK
    tl.store(out + segment, tl.sum(total))


def _segment_sums(values, bounds):
    sums = [values[start:end].sum() for start, end in bounds.unfold(0, 2, 1).tolist()]
    return torch.stack(sums)


@case("int32[N]", "int64[S]", reference=_segment_sums, where="0 <= bounds <= N", contiguous=True)
def segment_sum(values, bounds):
    assert len(bounds) > 1
    out = bounds.new_empty(len(bounds) - 1)
    _segment_sum[(len(out),)](values, bounds, out, BLOCK=32)
    return out


@triton.jit
def _causal(q, k, out, S, D: tl.constexpr, B: tl.constexpr):
    head = tl.program_id(1).to(tl.int64) * S * D
    rows, ds = tl.program_id(0) * B + tl.arange(0, B), tl.arange(0, D)
    queries = tl.load(q + head + rows[:, None] * D + ds[None, :], rows[:, None] < S, 0.0)
    total = tl.zeros([B], tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * B, B):
        cols = start + tl.arange(0, B)
        keys = tl.load(k + head + cols[None, :] * D + ds[:, None], cols[None, :] < S, 0.0)
        total += tl.sum(tl.where(cols[None, :] <= rows[:, None], tl.dot(queries, keys), 0), 1)
    tl.store(out + tl.program_id(1).to(tl.int64) * S + rows, total, mask=rows < S)


@case(*["float32[B, H, S, D]"] * 2, reference=lambda q, k: (q @ k.mT).tril().sum(-1))
def causal(q, k):
    B, H, S, D = q.shape
    assert D in (16, 32, 64) and S < 2**20
    out = q.new_empty(B, H, S)
    _causal[(triton.cdiv(S, 16), B * H)](q.contiguous(), k.contiguous(), out, S, D=D, B=16)
    return out


@triton.jit
def _weight_gradient(x, dy, parts, M, N, rows_each, BLOCK: tl.constexpr):
    part, cols = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    total = tl.zeros([BLOCK], tl.float32)
    for row in range(part * rows_each, min((part + 1) * rows_each, M)):
        at = row * N + cols
        total += tl.load(x + at, mask=cols < N) * tl.load(dy + at, mask=cols < N)
    tl.store(parts + part * N + cols, total, mask=cols < N)


@case(*["float32[M, N]"] * 2, reference=lambda x, dy: (x * dy).sum(0), contiguous=True)
def weight_gradient(x, dy):
    M, N = x.shape
    count = torch.cuda.get_device_properties(x.device).multi_processor_count
    parts, block = x.new_empty(count, N), triton.next_power_of_2(N)
    _weight_gradient[(count,)](x, dy, parts, M, N, triton.cdiv(M, count), BLOCK=block)
    return parts.sum(0)


@triton.jit
def _dropout(x, out, n, p, seed, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    kept = tl.rand(seed, i) > p
    tl.store(out + i, tl.load(x + i, mask=(i < n) & kept, other=0) / (1 - p), mask=i < n)


@case("float32[N]", "float", "int")
def dropout(x, p, seed):
    assert x.is_contiguous() and len(x) < 2**30 and 0 <= p < 1
    out = torch.empty_like(x)
    _dropout[(triton.cdiv(len(x), 256),)](x, out, len(x), p, seed, BLOCK=256)
    return out


@triton.jit
def _upsample(x, out, W, factor, BLOCK: tl.constexpr):
    row, cols = tl.program_id(0).to(tl.int64), tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    mask = cols < W * factor
    v = tl.load(x + row // factor * W + cols // factor, mask=mask)
    tl.store(out + row * W * factor + cols, v, mask=mask)


@case(
    "float32[H, W]", "int", reference=lambda x, f: x.repeat_interleave(f, 0).repeat_interleave(f, 1)
)
def upsample(x, factor):
    H, W = x.shape
    assert 0 < factor <= 8
    out = x.new_empty(H * factor, W * factor)
    _upsample[(H * factor, triton.cdiv(W * factor, 64))](x.contiguous(), out, W, factor, BLOCK=64)
    return out
