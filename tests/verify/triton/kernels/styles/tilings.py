"""Correct kernels that share out their output in less usual ways."""

import torch
import triton
import triton.language as tl


@triton.jit
def _grouped_copy(x, out, M, N, sm, sn, group, BM: tl.constexpr, BN: tl.constexpr):
    pid = tl.program_id(0).to(tl.int64)
    down, across = tl.cdiv(M.to(tl.int64), BM), tl.cdiv(N, BN)
    number = pid // (group * across)
    within = pid - number * (group * across)
    height = tl.minimum(down - number * group, group)
    rows = (number * group + within % height) * BM + tl.arange(0, BM)[:, None]
    columns = within // height * BN + tl.arange(0, BN)[None, :]
    mask = (rows < M) & (columns < N)
    tl.store(out + rows * N + columns, tl.load(x + rows * sm + columns * sn, mask), mask)


def any_group(x, group):
    M, N = x.shape
    assert 0 < group <= 64 and M < 2**31 and N < 2**20
    out, width = x.new_empty((M, N)), min(64, triton.next_power_of_2(N))
    grid = (triton.cdiv(M, 16) * triton.cdiv(N, width),)
    _grouped_copy[grid](x, out, M, N, *x.stride(), group, BM=16, BN=width)
    return out


@triton.jit
def _heads_first(x, out, S, H, D, sb, ss, sd, BS: tl.constexpr, BD: tl.constexpr):
    pid, blocks = tl.program_id(0).to(tl.int64), tl.cdiv(S, BS)
    batch, head, block = pid // (H * blocks), pid // blocks % H, blocks - 1 - pid % blocks
    tokens, ds = block * BS + tl.arange(0, BS)[:, None], tl.arange(0, BD)[None, :]
    mask = (tokens < S) & (ds < D)
    values = tl.load(x + batch * sb + tokens * ss + (head * D + ds) * sd, mask)
    tl.store(out + ((batch * H + head) * S + tokens) * D + ds, values, mask)


def heads_first(x, heads):
    L, S, E = x.shape
    assert 0 < heads <= 128 and E % heads == 0 and S < 2**20
    out, D = x.new_empty((L, heads, S, E // heads)), E // heads
    grid = (L * heads * triton.cdiv(S, 16),)
    _heads_first[grid](x, out, S, heads, D, *x.stride(), BS=16, BD=triton.next_power_of_2(D))
    return out


@triton.jit
def _body_and_tail(x, out, N, B: tl.constexpr):
    x, out = x + tl.program_id(0).to(tl.int64) * N, out + tl.program_id(0).to(tl.int64) * N
    i = tl.arange(0, B)
    for _ in range(N // B):
        tl.store(out + i, tl.load(x + i))
        i += B
    if N % B != 0:
        tl.store(out + i, tl.load(x + i, i < N), i < N)


def body_and_tail(x):
    M, N = x.shape
    out = x.new_empty((M, N))
    _body_and_tail[(M,)](x.contiguous(), out, N, B=32) if N < 2**30 else out.zero_()
    return out


@triton.jit
def _copy(x, out, n, B: tl.constexpr, IS_WHOLE: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * B + tl.arange(0, B)
    mask = None if IS_WHOLE else i < n
    tl.store(out + i, tl.load(x + i, mask), mask)


def two_launches(x):
    x, out, whole = x.contiguous(), x.new_empty(len(x)), len(x) // 64 * 64
    _copy[(whole // 64,)](x, out, whole, B=64, IS_WHOLE=True)
    _copy[(1,)](x[whole:], out[whole:], len(x) - whole, B=64, IS_WHOLE=False)
    return out


def masked_if_uneven(x):
    out = x.new_empty(len(x))
    _copy[(triton.cdiv(len(x), 64),)](x.contiguous(), out, len(x), 64, len(x) % 64 == 0)
    return out


@triton.jit
def _ones(out, n):
    i = tl.program_id(0).to(tl.int64) * 32 + tl.arange(0, 32)
    tl.store(out + i, 1.0, i < n)


def ones_like(x):
    _ones[(triton.cdiv(x.numel(), 32),)](out := torch.empty_like(x), x.numel())
    return out


@triton.jit
def _pairs(x, out, n, B: tl.constexpr):
    i = tl.program_id(0) * 2 * B + tl.arange(0, 2 * B)
    real, imaginary = tl.split(tl.reshape(tl.load(x + i, i < 2 * n), (B, 2)))
    at = tl.reshape(i, (B, 2))
    tl.store(out + at, tl.join(imaginary, real), at // 2 < n)


def pairs(x):
    assert len(x) < 2**29
    out = torch.empty_like(x := x.contiguous())
    _pairs[(triton.cdiv(len(x), 16),)](x, out, len(x), B=16)
    return out


@triton.jit
def _shuffle(x, out, C, H, W, R: tl.constexpr, B: tl.constexpr):
    channel, h = tl.program_id(0), tl.program_id(1)
    ws = tl.program_id(2) * B + tl.arange(0, B)
    c, r, s = channel // (R * R), channel % (R * R) // R, channel % R
    values = tl.load(x + (channel * H + h) * W + ws, ws < W)
    tl.store(out + (c * H * R + h * R + r) * (W * R) + ws * R + s, values, ws < W)


def pixel_shuffle(x):
    C, H, W = x.shape
    assert C % 4 == 0 and x.numel() < 2**30
    out = x.new_empty((C // 4, H * 2, W * 2))
    _shuffle[(C, H, triton.cdiv(W, 32))](x.contiguous(), out, C, H, W, R=2, B=32)
    return out


@triton.jit
def _repeat(x, out, N, times, B: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    for start in range(tl.program_id(1) * B, N, tl.num_programs(1) * B):
        columns = start + tl.arange(0, B)
        values = tl.load(x + row * N + columns, columns < N)
        for copy in range(times):
            tl.store(out + (row * times + copy) * N + columns, values, columns < N)


def repeat_rows(x, times):
    M, N = x.shape
    assert N < 2**30
    out = x.new_empty((M * times, N))
    _repeat[(M, min(8, triton.cdiv(N, 32)))](x.contiguous(), out, N, times, B=32)
    return out


@triton.jit
def _append(new, cache, lengths, T, D, sb, st, B: tl.constexpr):
    batch, ds = tl.program_id(0).to(tl.int64), tl.arange(0, B)
    at = tl.load(lengths + batch)
    if (at >= 0) & (at < T):
        tl.store(cache + batch * sb + at * st + ds, tl.load(new + batch * D + ds, ds < D), ds < D)
        tl.store(lengths + batch, at + 1)


def append(new, cache, lengths):
    L, T, D = cache.shape
    assert cache.stride(2) == 1 and lengths.is_contiguous()
    block = triton.next_power_of_2(D)
    _append[(L,)](new.contiguous(), cache, lengths, T, D, *cache.stride()[:2], B=block)
    return cache


@triton.jit
def _described(x, out, M, N, B: tl.constexpr):
    source = tl.make_tensor_descriptor(x, [M, N], [N, 1], [B, B])
    target = tl.make_tensor_descriptor(out, [N, M], [M, 1], [B, B])
    m, n = tl.program_id(0) * B, tl.program_id(1) * B
    target.store([n, m], source.load([m, n]).T)


def described(x):
    M, N = x.shape
    assert M % 4 == 0 and N % 4 == 0 and max(M, N) < 2**20
    out = x.new_empty((N, M))
    _described[(triton.cdiv(M, 16), triton.cdiv(N, 16))](x.contiguous(), out, M, N, B=16)
    return out


@triton.jit
def _diagonal(x, out, N, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(out + i * (N + 1), tl.load(x + i * N + (N - 1 - i), i < N), i < N)


def diagonal(x):
    assert len(x) < 2**15
    out = x.new_zeros(x.shape)
    _diagonal[(triton.cdiv(len(x), 32),)](x.contiguous(), out, len(x), B=32)
    return out


MATRIX, CUBE = "float32[M, N]", "float32[L, T, D]"
CASES = {
    "any_group": (any_group, [MATRIX, "int"], {}),
    "heads_first": (heads_first, [CUBE, "int"], {}),
    "body_and_tail": (body_and_tail, [MATRIX], {}),
    "two_launches": (two_launches, ["float32[N]"], {}),
    "masked_if_uneven": (masked_if_uneven, ["float32[N]"], {}),
    "ones_like": (ones_like, [CUBE], {}),
    "pairs": (pairs, ["float32[N, 2]"], {}),
    "pixel_shuffle": (pixel_shuffle, [CUBE], {}),
    "repeat_rows": (repeat_rows, [MATRIX, "int"], {}),
    "append": (append, ["float32[L, D]", CUBE, "int64[L]"], {}),
    "described": (described, [MATRIX], {}),
    "diagonal": (diagonal, ["float32[N, N]"], {}),
}
