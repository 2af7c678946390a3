"""Correct reductions, scans and normalisations, in the styles that are common."""

import torch
import triton
import triton.language as tl


@triton.jit
def _cumsum(x, out, N, sm, sn, B: tl.constexpr):
    row, carry = tl.program_id(0).to(tl.int64), 0.0
    for block in range(tl.cdiv(N, B) - 1, -1, -1):
        columns = block * B + tl.arange(0, B).to(tl.int64)
        values = tl.load(x + row * sm + columns * sn, columns < N, 0.0)
        tl.store(out + row * N + columns, tl.cumsum(values, 0, reverse=True) + carry, columns < N)
        carry += tl.sum(values)


def cumsum(x):
    M, N = x.shape
    assert N < 2**30
    out = x.new_empty((M, N))
    _cumsum[(M,)](x, out, N, *x.stride(), B=32)
    return out


@triton.jit
def _argmax(x, out, picked, N, B: tl.constexpr):
    x += tl.program_id(0).to(tl.int64) * N
    best, best_at = -float("inf"), 0
    for start in range(0, N, B):
        columns = start + tl.arange(0, B)
        top, at = tl.max(tl.load(x + columns, columns < N, -float("inf")), 0, return_indices=True)
        best_at = tl.where(top > best, start + at, best_at)
        best = tl.maximum(best, top)
    tl.store(out + tl.program_id(0), best_at)
    tl.store(picked + tl.program_id(0), tl.load(x + best_at, best_at < N))


def argmax(x):
    M, N = x.shape
    assert 0 < N < 2**30
    out, picked = torch.empty(M, dtype=torch.int32, device=x.device), x.new_empty(M)
    _argmax[(M,)](x.contiguous(), out, picked, N, B=32)
    return out, picked


@triton.jit
def _middle_sum(x, out, R, inner, B: tl.constexpr):
    blocks = tl.cdiv(inner, B)
    outer = (tl.program_id(0) // blocks).to(tl.int64)
    columns = tl.program_id(0) % blocks * B + tl.arange(0, B)
    x += outer * R * inner + columns
    total = tl.zeros([B], tl.float32)
    for _ in range(R):
        total += tl.load(x, columns < inner)
        x += inner
    tl.store(out + outer * inner + columns, total, columns < inner)


def middle_sum(x):
    A, R, H, W = x.shape
    assert H * W < 2**30
    out = x.new_empty((A, H, W))
    _middle_sum[(A * triton.cdiv(H * W, 32),)](x.contiguous(), out, R, H * W, B=32)
    return out


@triton.jit
def _group_norm(x, w, out, means, C, HW, G, B: tl.constexpr):
    batch, group = tl.program_id(0).to(tl.int64), tl.program_id(1)
    channels = C // G
    base, size = batch * C * HW + group * channels * HW, channels * HW
    total = tl.zeros([B], tl.float32)
    for start in range(0, size, B):
        i = start + tl.arange(0, B)
        total += tl.load(x + base + i, i < size, 0.0)
    mean = tl.sum(total) / size
    tl.store(means + batch * G + group, mean)
    for start in range(0, size, B):
        i = start + tl.arange(0, B)
        weight = tl.load(w + group * channels + i // HW, i < size)
        tl.store(out + base + i, (tl.load(x + base + i, i < size) - mean) * weight, i < size)


def group_norm(x, w, groups):
    L, C, H, W = x.shape
    assert groups > 0 and C % groups == 0 and C * H * W < 2**30 and H * W > 0
    out, means = x.new_empty(x.shape), x.new_empty((L, groups))
    _group_norm[(L, groups)](x.contiguous(), w.contiguous(), out, means, C, H * W, groups, B=32)
    return out, means


@triton.jit
def _batch_norm(x, out, L, C, S, B: tl.constexpr):
    channel = tl.program_id(0)
    for start in range(0, L * S, B):
        i = start + tl.arange(0, B)
        at = i // S * C * S + channel * S + i % S
        tl.store(out + at, tl.load(x + at, i < L * S), i < L * S)


def batch_norm(x):
    L, C, H, W = x.shape
    assert 0 < x.numel() < 2**30
    out = x.new_empty(x.shape)
    _batch_norm[(C,)](x.contiguous(), out, L, C, H * W, B=32)
    return out


@triton.jit
def _partial_sums(x, parts, n, share, B: tl.constexpr):
    first = tl.program_id(0) * share
    last, total = tl.minimum(first + share, n), tl.zeros([B], tl.float32)
    for start in range(first, last, B):
        i = start + tl.arange(0, B)
        total += tl.load(x + i, i < last, 0.0)
    tl.store(parts + tl.program_id(0), tl.sum(total))


@triton.jit
def _subtract_sum(x, parts, out, n, share, PARTS: tl.constexpr, B: tl.constexpr):
    total = tl.sum(tl.load(parts + tl.arange(0, PARTS)))
    for start in range(0, share, B):
        within = start + tl.arange(0, B)
        i = tl.program_id(0) * share + within
        mask = (within < share) & (i < n)
        tl.store(out + i, tl.load(x + i, mask) - total, mask)


def two_passes(x):
    n = x.numel()
    assert n < 2**30
    x, parts, out = x.contiguous(), x.new_empty(16), x.new_empty(x.shape)
    _partial_sums[(16,)](x, parts, n, triton.cdiv(n, 16), B=32)
    _subtract_sum[(16,)](x, parts, out, n, triton.cdiv(n, 16), PARTS=16, B=32)
    return out, parts


@triton.jit
def _cross_entropy(x, labels, loss, V, sm, IGNORED: tl.constexpr, B: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    x += row * sm
    label = tl.load(labels + row)
    if label == IGNORED:
        tl.store(loss + row, 0.0)
        return
    picked, total = tl.load(x + label), 0.0
    for start in range(0, V, B):
        columns = start + tl.arange(0, B)
        values = tl.exp(tl.load(x + columns, columns < V, float("-inf")))
        total += tl.sum(values)
        tl.store(x + columns, values, columns < V)
    tl.store(loss + row, tl.log(total) - picked)


def cross_entropy(x, labels):
    M, V = x.shape
    assert x.stride(1) == 1 and V < 2**30
    loss, block = x.new_empty(M), min(1024, triton.next_power_of_2(V))
    _cross_entropy[(M,)](x, labels.contiguous(), loss, V, x.stride(0), IGNORED=-1, B=block)
    return loss


@triton.jit
def _segment_sum(x, starts, out, B: tl.constexpr):
    first, last = tl.load(starts + tl.program_id(0)), tl.load(starts + tl.program_id(0) + 1)
    total = tl.zeros([B], tl.float32)
    for start in range(0, last - first, B):
        i = start + tl.arange(0, B)
        total += tl.load(x + first + i, i < last - first, 0.0)
    tl.store(out + tl.program_id(0), tl.sum(total))


def segment_sum(x, starts):
    assert len(starts) > 0 and len(x) < 2**30
    out = x.new_empty(len(starts) - 1)
    _segment_sum[(len(out),)](x.contiguous(), starts.contiguous(), out, B=32)
    return out


@triton.jit
def _search(edges, x, out, n, count, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    values = tl.load(x + i, i < n)
    low, high = tl.zeros([B], tl.int32), tl.zeros([B], tl.int32) + count
    for _ in range(20):
        middle, is_open = (low + high) // 2, low < high
        is_above = tl.load(edges + middle, is_open) < values
        low = tl.where(is_open & is_above, middle + 1, low)
        high = tl.where(is_open & ~is_above, middle, high)
    tl.store(out + i, low, i < n)


def search(edges, x):
    assert len(edges) < 2**19 and len(x) < 2**30
    out = torch.empty(len(x), dtype=torch.int32, device=x.device)
    _search[(triton.cdiv(len(x), 32),)](
        edges.contiguous(), x.contiguous(), out, len(x), len(edges), B=32
    )
    return out


@triton.jit
def _last_column_first(x, out, M, N, BM: tl.constexpr, BN: tl.constexpr):
    rows = tl.program_id(0).to(tl.int64) * BM + tl.arange(0, BM)
    columns = tl.arange(0, BN)
    mask = (rows < M)[:, None] & (columns < N)[None, :]
    values = tl.load(x + rows[:, None] * N + columns[None, :], mask, 0.0)
    sums = tl.sum(values, 1, keep_dims=True) + tl.zeros([BM, BN], tl.float32)
    tl.store(out + rows[:, None] + 0 * columns[None, :], sums, mask & (columns == N - 1)[None, :])


def by_the_last_lane(x):
    M, N = x.shape
    assert N > 0
    out, block = x.new_empty(M), triton.next_power_of_2(N)
    height = max(1, 256 // block)
    _last_column_first[(triton.cdiv(M, height),)](x.contiguous(), out, M, N, height, block)
    return out


MATRIX, IMAGES = "float32[M, N]", "float32[L, C, H, W]"
CASES = {
    "cumsum": (cumsum, [MATRIX], {}),
    "argmax": (argmax, [MATRIX], {}),
    "middle_sum": (middle_sum, [IMAGES], {}),
    "group_norm": (group_norm, [IMAGES, "float32[C]", "int"], {}),
    "batch_norm": (batch_norm, [IMAGES], {}),
    "two_passes": (two_passes, [MATRIX], {}),
    "cross_entropy": (cross_entropy, [MATRIX, "int64[M]"], {"where": "-1 <= labels < N"}),
    "segment_sum": (segment_sum, ["float32[N]", "int32[S]"], {"where": "0 <= starts <= N"}),
    "search": (search, ["float32[E]", "float32[N]"], {}),
    "by_the_last_lane": (by_the_last_lane, [MATRIX], {}),
}
