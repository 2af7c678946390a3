"""Correct matrix products and attention, in the styles that are common."""

import torch
import triton
import triton.language as tl


@triton.jit
def _tile(pid, M, N, BM: tl.constexpr, BN: tl.constexpr, GROUP: tl.constexpr, ORDER: tl.constexpr):
    down, across = tl.cdiv(M, BM), tl.cdiv(N, BN)
    if ORDER == "swizzled":
        return tl.swizzle2d(pid // across, pid % across, down, across, GROUP)
    in_group = GROUP * across
    first = pid // in_group * GROUP
    height = min(down - first, GROUP)
    turn = pid if ORDER == "rotated" else pid % in_group
    return first + turn % height, (pid % in_group) // height


@triton.jit
def _product(
    a, b, c, tile_m, tile_n, M, N, K, sam, sak, sbk, sbn, scm, scn,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    rows = (tile_m * BM + tl.arange(0, BM)) % M
    columns = (tile_n * BN + tl.arange(0, BN)) % N
    ks = tl.arange(0, BK)
    a += rows[:, None] * sam + ks[None, :] * sak
    b += ks[:, None] * sbk + columns[None, :] * sbn
    total = tl.zeros((BM, BN), dtype=tl.float32)
    for k in range(tl.cdiv(K, BK)):
        left = tl.load(a, mask=ks[None, :] < K - k * BK, other=0.0)
        right = tl.load(b, mask=ks[:, None] < K - k * BK, other=0.0)
        total = tl.dot(left, right, total)
        a += BK * sak
        b += BK * sbk
    ms, ns = tile_m * BM + tl.arange(0, BM), tile_n * BN + tl.arange(0, BN)
    mask = (ms[:, None] < M) & (ns[None, :] < N)
    tl.store(c + scm * ms[:, None] + scn * ns[None, :], total.to(tl.float16), mask=mask)


@triton.jit
def _grouped(
    a, b, c, M, N, K, sam, sak, sbk, sbn, scm, scn,
    BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, GROUP: tl.constexpr, ORDER: tl.constexpr,
):  # fmt: skip
    m, n = _tile(tl.program_id(0), M, N, BM, BN, GROUP, ORDER)
    _product(a, b, c, m, n, M, N, K, sam, sak, sbk, sbn, scm, scn, BM, BN, BK)


def _operands(a, b):
    (M, K), N = a.shape, b.shape[1]
    assert max(M, N, K) <= 2**15
    a, b, c = a.contiguous(), b.contiguous(), a.new_empty((M, N))
    return c, (a, b, c, M, N, K, K, 1, N, 1, *c.stride())


def grouped(a, b, order="grouped"):
    c, arguments = _operands(a, b)
    grid = (triton.cdiv(c.shape[0], 32) * triton.cdiv(c.shape[1], 16),)
    _grouped[grid](*arguments, BM=32, BN=16, BK=16, GROUP=8, ORDER=order)
    return c


def rotated(a, b):
    return grouped(a, b, "rotated")


def swizzled(a, b):
    return grouped(a, b, "swizzled")


@triton.jit
def _persistent(a, b, c, M, N, K, sam, sak, sbk, sbn, scm, scn, SMS: tl.constexpr):
    for tile in tl.range(tl.program_id(0), tl.cdiv(M, 32) * tl.cdiv(N, 16), SMS):
        m, n = _tile(tile, M, N, 32, 16, 4, "grouped")
        _product(a, b, c, m, n, M, N, K, sam, sak, sbk, sbn, scm, scn, 32, 16, 16)


def persistent_product(a, b):
    c, arguments = _operands(a, b)
    tiles = triton.cdiv(c.shape[0], 32) * triton.cdiv(c.shape[1], 16)
    _persistent[(min(132, tiles),)](*arguments, SMS=132)
    return c


@triton.jit
def _split_k(a, b, c, M, N, K, sam, sak, sbk, sbn, B: tl.constexpr, SPLIT: tl.constexpr):
    pid, part = tl.program_id(0).to(tl.int64), tl.program_id(1)
    rows = pid // tl.cdiv(N, B) * B + tl.arange(0, B)
    columns = pid % tl.cdiv(N, B) * B + tl.arange(0, B)
    ks = (part * B + tl.arange(0, B)).to(tl.int64)
    total = tl.zeros((B, B), tl.float32)
    for _ in range(tl.cdiv(K, B * SPLIT)):
        left = (rows[:, None] < M) & (ks[None, :] < K)
        right = (ks[:, None] < K) & (columns[None, :] < N)
        x = tl.load(a + rows[:, None] * sam + ks[None, :] * sak, left, 0.0)
        total += tl.dot(x, tl.load(b + ks[:, None] * sbk + columns[None, :] * sbn, right, 0.0))
        ks += B * SPLIT
    mask = (rows < M)[:, None] & (columns < N)[None, :]
    tl.atomic_add(c + rows[:, None] * N + columns[None, :], total, mask)


def split_k(a, b):
    (M, K), N = a.shape, b.shape[1]
    assert max(M, N, K) < 2**30
    c = a.new_zeros((M, N))
    grid = (triton.cdiv(M, 16) * triton.cdiv(N, 16), 4)
    _split_k[grid](a, b, c, M, N, K, *a.stride(), *b.stride(), B=16, SPLIT=4)
    return c


@triton.jit
def _batched(a, b, c, M, N, K, sa, sb, sc, B: tl.constexpr):
    batch, m, n = tl.program_id(2).to(tl.int64), tl.program_id(0) * B, tl.program_id(1) * B
    left = tl.make_block_ptr(a + batch * sa[0], (M, K), sa[1:], (m, 0), (B, B), (1, 0))
    right = tl.make_block_ptr(b + batch * sb[0], (K, N), sb[1:], (0, n), (B, B), (1, 0))
    total = tl.zeros((B, B), tl.float32)
    for _ in range(0, K, B):
        x = tl.load(left, boundary_check=(0, 1), padding_option="zero")
        total += tl.dot(x, tl.load(right, boundary_check=(0, 1), padding_option="zero"))
        left, right = tl.advance(left, (0, B)), right.advance((B, 0))
    out = tl.make_block_ptr(c + batch * sc[0], (M, N), sc[1:], (m, n), (B, B), (1, 0))
    tl.store(out, total.to(c.dtype.element_ty), boundary_check=(0, 1))


def batched(a, b):
    (L, M, K), N = a.shape, b.shape[2]
    assert max(M, N, K) < 2**30
    c = a.new_empty((L, M, N))
    grid = (triton.cdiv(M, 16), triton.cdiv(N, 16), L)
    _batched[grid](a, b, c, M, N, K, a.stride(), b.stride(), c.stride(), B=16)
    return c


@triton.jit
def _causal(q, k, out, lse, H, S, sq, sk, so, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    start, both = tl.program_id(0) * BM, tl.program_id(1).to(tl.int64)
    z, h = both // H, both % H
    rows, ds = start + tl.arange(0, BM).to(tl.int64), tl.arange(0, D).to(tl.int64)
    at = z * sq[0] + h * sq[1] + rows[:, None] * sq[2] + ds[None, :] * sq[3]
    queries = tl.load(q + at, mask=rows[:, None] < S, other=0.0)
    k += z * sk[0] + h * sk[1]
    total, weights = tl.zeros([BM, D], tl.float32), tl.zeros([BM], tl.float32)
    for low in range(0, tl.minimum(start + BM, S), BN):
        ts = tl.multiple_of(low, BN) + tl.arange(0, BN).to(tl.int64)
        keys = tl.load(k + ts[None, :] * sk[2] + ds[:, None] * sk[3], ts[None, :] < S, 0.0)
        p = tl.where(rows[:, None] >= ts[None, :], tl.math.exp2(tl.dot(queries, keys)), 0.0)
        weights += p.sum(1)
        total += tl.dot(p.to(keys.dtype), keys.T)
    tl.store(lse + both * S + rows, tl.log(weights), mask=rows < S)
    at = z * so[0] + h * so[1] + rows[:, None] * so[2] + ds[None, :] * so[3]
    tl.store(out + at, total / weights[:, None], mask=rows[:, None] < S)


def causal(q, k):
    Z, H, S, D = q.shape
    assert S < 2**30 and D in (16, 64)
    out, lse = q.new_empty(q.shape), torch.empty((Z, H, S), device=q.device)
    strides = (q.stride(), k.stride(), out.stride())
    _causal[(triton.cdiv(S, 32), Z * H)](q, k, out, lse, H, S, *strides, D=D, BM=32, BN=16)
    return out, lse


@triton.jit
def _convolution(x, w, out, L, C, H, W, F, R, OH, OW, pad, STRIDE: tl.constexpr, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    filters = tl.program_id(1) * B + tl.arange(0, B)
    n, oh, ow = i // (OH * OW), i % (OH * OW) // OW, i % OW
    total = tl.zeros((B, B), tl.float32)
    for k in range(C * R * R):
        c, r, s = k // (R * R), k // R % R, k % R
        h, v = oh * STRIDE + r - pad, ow * STRIDE + s - pad
        live = (n < L) & (h >= 0) & (h < H) & (v >= 0) & (v < W)
        pixels = tl.load(x + ((n * C + c) * H + h) * W + v, live, 0.0)
        total += pixels[:, None] * tl.load(w + filters * C * R * R + k, filters < F, 0.0)[None, :]
    at = (n[:, None] * F + filters[None, :]) * OH * OW + oh[:, None] * OW + ow[:, None]
    tl.store(out + at, total, (i[:, None] < L * OH * OW) & (filters[None, :] < F))


def convolution(x, w, pad):
    (L, C, H, W), (F, _, R, _) = x.shape, w.shape
    assert 0 <= pad < R <= min(H, W) and max(L, C, H, W, F) <= 64 and L * C * F > 0
    OH, OW = (H + 2 * pad - R) // 2 + 1, (W + 2 * pad - R) // 2 + 1
    out = x.new_empty((L, F, OH, OW))
    grid = (triton.cdiv(L * OH * OW, 16), triton.cdiv(F, 16))
    x, w = x.contiguous(), w.contiguous()
    _convolution[grid](x, w, out, L, C, H, W, F, R, OH, OW, pad, STRIDE=2, B=16)
    return out


@triton.jit
def _unpack(packed, scales, out, K, N, GROUP: tl.constexpr, B: tl.constexpr):
    ks = tl.program_id(0).to(tl.int64) * B + tl.arange(0, B)[:, None]
    ns = tl.program_id(1) * B + tl.arange(0, B)[None, :]
    mask = (ks < K) & (ns < N)
    nibbles = (tl.load(packed + (ks >> 3) * N + ns, mask) >> ((ks & 7) * 4)) & 15
    tl.store(out + ks * N + ns, nibbles * tl.load(scales + ks // GROUP * N + ns, mask), mask)


def unpack(packed, scales):
    K, N = packed.shape[0] * 8, packed.shape[1]
    assert scales.shape[0] == triton.cdiv(K, 32)
    out = scales.new_empty((K, N))
    grid = (triton.cdiv(K, 16), triton.cdiv(N, 16))
    _unpack[grid](packed.contiguous(), scales.contiguous(), out, K, N, GROUP=32, B=16)
    return out


MATRICES = ["float16[M, K]", "float16[K, N]"]
CASES = {
    "grouped": (grouped, MATRICES, {}),
    "rotated": (rotated, MATRICES, {}),
    "swizzled": (swizzled, MATRICES, {}),
    "persistent_product": (persistent_product, MATRICES, {}),
    "split_k": (split_k, ["float32[M, K]", "float32[K, N]"], {}),
    "batched": (batched, ["float32[L, M, K]", "float32[L, K, N]"], {}),
    "causal": (causal, ["float32[Z, H, S, D]"] * 2, {}),
    "convolution": (convolution, ["float32[L, C, H, W]", "float32[F, C, R, R]", "int"], {}),
    "unpack": (unpack, ["int32[P, N]", "float32[G, N]"], {}),
}
