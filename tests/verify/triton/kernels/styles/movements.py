"""Correct kernels that move elements about, in the styles that are common."""

import torch
import triton
import triton.language as tl


@triton.jit
def _max_pool(x, out, n, C, H, W, OH, OW, sn, sc, sh, sw, K: tl.constexpr, B: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * B + tl.arange(0, B)
    ow, oh, c, batch = i % OW, i // OW % OH, i // (OW * OH) % C, i // (OW * OH * C)
    best = tl.full([B], float("-inf"), tl.float32)
    for r in tl.static_range(K):
        for s in tl.static_range(K):
            at = batch * sn + c * sc + (oh * K + r) * sh + (ow * K + s) * sw
            best = tl.maximum(best, tl.load(x + at, mask=i < n))
    tl.store(out + i, best, mask=i < n)


def max_pool(x):
    L, C, H, W = x.shape
    out = x.new_empty((L, C, H // 2, W // 2))
    n = out.numel()
    assert n < 2**31
    _max_pool[(triton.cdiv(n, 64),)](x, out, n, C, H, W, H // 2, W // 2, *x.stride(), K=2, B=64)
    return out


@triton.jit
def _average_pool(x, out, H, W, OH, OW, size, step, B: tl.constexpr):
    plane, oh = tl.program_id(0).to(tl.int64) // OH, tl.program_id(0) % OH
    ow = tl.program_id(1) * B + tl.arange(0, B)
    total = tl.zeros([B], tl.float32)
    for r in range(size):
        for s in range(size):
            total += tl.load(x + plane * H * W + (oh * step + r) * W + ow * step + s, ow < OW)
    tl.store(out + plane * OH * OW + oh * OW + ow, total / (size * size), ow < OW)


def average_pool(x, size, step):
    L, C, H, W = x.shape
    assert 0 < size <= min(H, W) and 0 < step <= 8 and max(H, W) < 2**15
    OH, OW = (H - size) // step + 1, (W - size) // step + 1
    out = x.new_empty((L, C, OH, OW))
    grid = (L * C * OH, triton.cdiv(OW, 32))
    _average_pool[grid](x.contiguous(), out, H, W, OH, OW, size, step, B=32)
    return out


@triton.jit
def _causal_filter(x, w, out, C, T, K: tl.constexpr, B: tl.constexpr):
    batch, channel = tl.program_id(2).to(tl.int64), tl.program_id(1).to(tl.int64)
    ts = tl.program_id(0) * B + tl.arange(0, B)
    row, total = (batch * C + channel) * T, tl.zeros([B], tl.float32)
    for k in tl.static_range(K):
        source = ts - (K - 1) + k
        live = (source >= 0) & (ts < T)
        total += tl.load(x + row + source, live, 0.0) * tl.load(w + channel * K + k)
    tl.store(out + row + ts, total, ts < T)


def causal_filter(x, w):
    L, C, T = x.shape
    assert T < 2**30 and w.shape[1] < 100
    out = torch.empty_like(x := x.contiguous())
    _causal_filter[(triton.cdiv(T, 32), C, L)](x, w.contiguous(), out, C, T, w.shape[1], B=32)
    return out


@triton.jit
def _to_channels_last(x, out, n, C, H, W, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    w, rest = i % W, i // W
    h, rest = rest % H, rest // H
    c, batch = rest % C, rest // C
    tl.store(out + ((batch * H + h) * W + w) * C + c, tl.load(x + i, i < n), i < n)


def to_channels_last(x):
    L, C, H, W = x.shape
    n = x.numel()
    assert n < 2**30
    out = x.new_empty((L, H, W, C))
    _to_channels_last[(triton.cdiv(n, 64),)](x.contiguous(), out, n, C, H, W, B=64)
    return out


@triton.jit
def _upsample(x, out, n, H, W, scale, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    plane = i // (H * scale * W * scale)
    rest = i - plane * (H * scale * W * scale)
    h = rest // (W * scale)
    w = rest - h * (W * scale)
    tl.store(out + i, tl.load(x + plane * H * W + h // scale * W + w // scale, i < n), i < n)


def upsample(x, scale):
    C, H, W = x.shape
    assert scale > 0
    out = x.new_empty((C, H * scale, W * scale))
    n = out.numel()
    assert 0 < n < 2**30
    _upsample[(triton.cdiv(n, 64),)](x.contiguous(), out, n, H, W, scale, B=64)
    return out


@triton.jit
def _reflect(x, out, N, pad, sm, sn, B: tl.constexpr):
    row, columns = tl.program_id(0).to(tl.int64), tl.program_id(1) * B + tl.arange(0, B)
    source = tl.abs(columns - pad)
    source = tl.where(source >= N, 2 * N - 2 - source, source).to(tl.int64)
    mask = columns < N + 2 * pad
    tl.store(out + row * (N + 2 * pad) + columns, tl.load(x + row * sm + source * sn, mask), mask)


def reflect(x, pad):
    M, N = x.shape
    assert 0 <= pad < N < 2**20
    out = x.new_empty((M, N + 2 * pad))
    _reflect[(M, triton.cdiv(N + 2 * pad, 32))](x, out, N, pad, *x.stride(), B=32)
    return out


@triton.jit
def _flip_and_roll(x, flipped, rolled, N, shift, B: tl.constexpr):
    row, columns = tl.program_id(0).to(tl.int64) * N, tl.program_id(1) * B + tl.arange(0, B)
    values = tl.load(x + row + columns, columns < N)
    tl.store(flipped + row + (N - 1 - columns), values, columns < N)
    tl.store(rolled + row + (columns + shift) % N, values, columns < N)


def flip_and_roll(x, shift):
    M, N = x.shape
    assert 0 < N < 2**20
    flipped, rolled = x.new_empty((M, N)), x.new_empty((M, N))
    _flip_and_roll[(M, triton.cdiv(N, 32))](x.contiguous(), flipped, rolled, N, shift % N, B=32)
    return flipped, rolled


@triton.jit
def _rotate(x, cos, out, S, H, D: tl.constexpr, HEADS: tl.constexpr, HALF: tl.constexpr):
    token = tl.program_id(0).to(tl.int64)
    heads, ds = tl.arange(0, HEADS)[:, None], tl.arange(0, HALF)[None, :]
    mask, at = (heads < H) & (ds < D // 2), token * H * D + heads * D + ds
    c = tl.load(cos + token % S * (D // 2) + ds, ds < D // 2)
    first, second = tl.load(x + at, mask), tl.load(x + at + D // 2, mask)
    tl.store(out + at, first * c - second, mask)
    tl.store(out + at + D // 2, second * c + first, mask)


def rotate(x, cos):
    L, S, H, D = x.shape
    assert D % 2 == 0 and cos.shape[1] == D // 2
    out = torch.empty_like(x := x.contiguous())
    blocks = (triton.next_power_of_2(H), triton.next_power_of_2(D // 2))
    _rotate[(L * S,)](x, cos.contiguous(), out, S, H, D, *blocks)
    return out


@triton.jit
def _interleave(a, b, out, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(out + 2 * i, tl.load(a + i, i < n), i < n)
    tl.store(out + 2 * i + 1, tl.load(b + i, i < n), i < n)


def interleave(a, b):
    n = len(a)
    assert n < 2**29
    out = a.new_empty(2 * n)
    _interleave[(triton.cdiv(n, 32),)](a.contiguous(), b.contiguous(), out, n, B=32)
    return out


@triton.jit
def _unrolled(x, out, n, B: tl.constexpr, TIMES: tl.constexpr):
    for step in tl.static_range(TIMES):
        i = (tl.program_id(0) * TIMES + step) * B + tl.arange(0, B)
        tl.store(out + i, tl.load(x + i, i < n), i < n)


def unrolled(x):
    n = x.numel()
    assert n < 2**30
    out = torch.empty_like(x := x.contiguous())
    _unrolled[(triton.cdiv(n, 32 * 4),)](x, out, n, B=32, TIMES=4)
    return out


@triton.jit
def _grid_stride(x, out, n, B: tl.constexpr):
    start = tl.program_id(0) * B
    while start < n:
        i = start + tl.arange(0, B)
        keep = tl.rand(7, i) > 0.5
        tl.store(out + i, tl.where(keep, tl.load(x + i, i < n), 0.0), i < n)
        start += tl.num_programs(0) * B


def grid_stride(x):
    n = x.numel()
    assert n < 2**30
    out = torch.empty_like(x := x.contiguous())
    _grid_stride[(min(triton.cdiv(n, 32), 100),)](x, out, n, B=32)
    return out


@triton.jit
def _copy_rows(x, out, M, N, share, B: tl.constexpr):
    first = tl.program_id(0).to(tl.int64) * share
    x, out, columns = x + first * N, out + first * N, tl.arange(0, B)
    for _ in range(first, min(first + share, M)):
        tl.store(out + columns, tl.load(x + columns, columns < N), columns < N)
        x += N
        out += N


def copy_rows(x):
    M, N = x.shape
    out = torch.empty_like(x := x.contiguous())
    _copy_rows[(24,)](x, out, M, N, triton.cdiv(M, 24), B=triton.next_power_of_2(N))
    return out


@triton.jit
def _triangle(x, out, N, B: tl.constexpr):
    rows = tl.program_id(0).to(tl.int64) * B + tl.arange(0, B)[:, None]
    columns = tl.program_id(1) * B + tl.arange(0, B)[None, :]
    mask = (rows < N) & (columns < N)
    if tl.program_id(1) > tl.program_id(0):
        tl.store(out + rows * N + columns, 0.0, mask)
        return
    values = tl.load(x + rows * N + columns, mask & (columns <= rows), 0.0)
    tl.store(out + rows * N + columns, values, mask)


def triangle(x):
    out, tiles = x.new_empty(x.shape), triton.cdiv(len(x), 16)
    _triangle[(tiles, tiles)](x.contiguous(), out, len(x), B=16)
    return out


@triton.jit
def _gather(x, index, out, K, sm, sn, B: tl.constexpr):
    row, columns = tl.program_id(0).to(tl.int64), tl.program_id(1) * B + tl.arange(0, B)
    at = tl.load(index + row * K + columns, columns < K)
    tl.store(out + row * K + columns, tl.load(x + row * sm + at * sn, columns < K), columns < K)


def gather(x, index):
    M, K = index.shape
    out = x.new_empty((M, K))
    _gather[(M, triton.cdiv(K, 32))](x, index.contiguous(), out, K, *x.stride(), B=32)
    return out


@triton.jit
def _index_add(x, index, out, V, D, B: tl.constexpr):
    token = tl.program_id(0).to(tl.int64)
    row = tl.load(index + token)
    row = tl.where(row < 0, row + V, row)
    if row < 0 or row >= V:
        return
    for start in range(0, D, B):
        ds = start + tl.arange(0, B)
        tl.atomic_add(out + row * D + ds, tl.load(x + token * D + ds, ds < D), ds < D)


def index_add(x, index, rows):
    T, D = x.shape
    assert D < 2**30
    out = x.new_zeros((rows, D))
    _index_add[(T,)](x.contiguous(), index.contiguous(), out, rows, D, B=32)
    return out


@triton.jit
def _stack(a, b, out, n, B: tl.constexpr):
    i, which = tl.program_id(0) * B + tl.arange(0, B), tl.program_id(1)
    source = a if which == 0 else b
    tl.store(out + which * n + i, tl.load(source + i, i < n), i < n)


def stack(a, b):
    n = a.numel()
    assert n < 2**29
    out = a.new_empty((2, *a.shape))
    _stack[(triton.cdiv(n, 32), 2)](a.contiguous(), b.contiguous(), out, n, B=32)
    return out


MATRIX, IMAGES = "float32[M, N]", "float32[L, C, H, W]"
CASES = {
    "max_pool": (max_pool, [IMAGES], {}),
    "average_pool": (average_pool, [IMAGES, "int", "int"], {}),
    "causal_filter": (causal_filter, ["float32[L, C, T]", "float32[C, K]"], {}),
    "to_channels_last": (to_channels_last, [IMAGES], {}),
    "upsample": (upsample, ["float32[C, H, W]", "int"], {}),
    "reflect": (reflect, [MATRIX, "int"], {}),
    "flip_and_roll": (flip_and_roll, [MATRIX, "int"], {}),
    "rotate": (rotate, ["float32[L, S, H, D]", "float32[S, E]"], {}),
    "interleave": (interleave, ["float32[N]"] * 2, {}),
    "unrolled": (unrolled, [MATRIX], {}),
    "grid_stride": (grid_stride, [MATRIX], {}),
    "copy_rows": (copy_rows, [MATRIX], {}),
    "triangle": (triangle, ["float32[N, N]"], {}),
    "gather": (gather, [MATRIX, "int64[M, K]"], {"where": "0 <= index < N"}),
    "index_add": (index_add, ["float32[T, D]", "int64[T]", "int"], {}),
    "stack": (stack, [MATRIX] * 2, {}),
}
