"""Each function makes a right op, or with `is_faulty` its twin, and gives a sample for opcheck.

The sample is the one that an author would write: valid, dense, and of round sizes.
"""

import ctypes
import math

import numpy as np
import torch
from torch import Tensor, randn
from torch.nn import functional

MAKERS = {}


def planted(problem):
    """`problem` is a part of what the check must say of the faulty twin."""

    def register(maker):
        MAKERS[maker.__name__] = maker, problem

    return register


def make(name, is_faulty):
    """Returns the op, and its sample."""
    kernel, fake, sample, *mutated = MAKERS[name][0](is_faulty)
    qualified = f"planted::{name}{'_faulty' * is_faulty}"
    operator = torch.library.custom_op(qualified, kernel, mutates_args=mutated)
    operator.register_fake(fake)
    return operator, sample


def require_floats(first, *others):
    torch._check(first.is_floating_point() and all(x.dtype == first.dtype for x in others))


@planted("says out is")
def rotary(is_faulty):
    def kernel(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        require_floats(x, cos, sin)
        torch._check(x.ndim == 4 and cos.ndim == 2 and sin.shape == cos.shape)
        torch._check(2 * cos.shape[1] == x.shape[3] and cos.shape[0] == x.shape[2])
        left, right = x[..., : cos.shape[1]], x[..., cos.shape[1] :]
        return torch.cat([left * cos - right * sin, left * sin + right * cos], -1).contiguous()

    def fake(x, cos, sin):
        batch, heads, length, width = x.shape
        return x.new_empty(batch, *((length, heads) if is_faulty else (heads, length)), width)

    return kernel, fake, (randn(2, 4, 4, 8), randn(4, 4), randn(4, 4))


@planted("says out is")
def pooled(is_faulty):
    def kernel(x: Tensor, window: int, ceil_mode: bool = False) -> Tensor:
        torch._check(x.ndim == 3 and x.dtype == torch.float32 and 1 <= window <= x.shape[2])
        return functional.avg_pool1d(x.contiguous(), window, ceil_mode=ceil_mode).contiguous()

    def fake(x, window, ceil_mode=False):
        rounds_up = ceil_mode and not is_faulty
        return x.new_empty(*x.shape[:2], (x.shape[2] + (window - 1) * rounds_up) // window)

    return kernel, fake, (randn(2, 3, 8), 2)


@planted("says out is")
def packed_bits(is_faulty):
    def kernel(x: Tensor) -> Tensor:
        if x.dtype != torch.bool or x.ndim < 1:
            raise TypeError("expected flags")
        return torch.tensor(np.packbits(x.contiguous().numpy(), -1)).contiguous()

    def fake(x):
        count = x.shape[-1] // 8 if is_faulty else math.ceil(x.shape[-1] / 8)
        return x.new_empty(*x.shape[:-1], count, dtype=torch.uint8)

    return kernel, fake, (randn(4, 16) > 0,)


@planted("says out[1] is")
def split_reduction(is_faulty):
    def kernel(x: Tensor) -> tuple[Tensor, Tensor]:
        torch._check(x.ndim == 2 and x.dtype == torch.float32)
        parts = x.tensor_split(4 if x.shape[1] > 20000 else 1, 1)
        partial = torch.stack([part.sum(1) for part in parts])
        return partial.sum(0), partial

    def fake(x):
        is_split = x.shape[1] >= 20000 if is_faulty else x.shape[1] > 20000
        return x.new_empty(x.shape[0]), x.new_empty(4 if is_split else 1, x.shape[0])

    return kernel, fake, (randn(4, 64),)


@planted("but the kernel gives int64")
def row_sums(is_faulty):
    def kernel(x: Tensor, dim: int) -> Tensor:
        torch._check(-x.ndim <= dim < x.ndim)
        return x.sum(dim).contiguous()

    def fake(x, dim):
        shape = [size for axis, size in enumerate(x.shape) if axis != dim % x.ndim]
        dtype = x.dtype if is_faulty or x.is_floating_point() else torch.int64
        return x.new_empty(shape, dtype=dtype)

    return kernel, fake, (randn(4, 8), 1)


@planted("has the strides")
def silu(is_faulty):
    def kernel(x: Tensor) -> Tensor:
        return functional.silu(x)

    def fake(x):
        return x.new_empty(x.shape) if is_faulty else torch.empty_like(x)

    return kernel, fake, (randn(4, 8),)


@planted("shares the memory of x")
def scaled(is_faulty):
    def kernel(x: Tensor, factor: float) -> Tensor:
        require_floats(x)
        return (x * factor).contiguous()

    def fake(x, factor):
        return x.contiguous() if is_faulty else x.new_empty(x.shape)

    return kernel, fake, (randn(4, 8), 2.0)


@planted("must not also be an input")
def padded(is_faulty):
    def kernel(x: Tensor, multiple: int) -> Tensor:
        torch._check(x.ndim >= 1 and multiple >= 1)
        if is_faulty and x.shape[-1] % multiple == 0:
            return x.contiguous()
        out = x.new_zeros(*x.shape[:-1], x.shape[-1] + -x.shape[-1] % multiple)
        out[..., : x.shape[-1]] = x
        return out

    def fake(x, multiple):
        return x.new_empty(*x.shape[:-1], (x.shape[-1] + multiple - 1) // multiple * multiple)

    return kernel, fake, (randn(4, 5), 8)


@planted("overwrites residual")
def add_norm(is_faulty):
    def kernel(x: Tensor, residual: Tensor | None, weight: Tensor, eps: float = 1e-6) -> Tensor:
        require_floats(x, weight, *[residual] * (residual is not None))
        assert x.ndim >= 1 and weight.shape == x.shape[-1:]
        if residual is not None:
            assert residual.shape == x.shape
            x = residual.add_(x) if is_faulty else residual + x
        return (x * (x.square().mean(-1, keepdim=True) + eps).rsqrt() * weight).contiguous()

    def fake(x, residual, weight, eps=1e-6):
        return x.new_empty(x.shape)

    return kernel, fake, (randn(4, 8), randn(4, 8), randn(8))


@planted("unwritten")
def blocked_relu(is_faulty):
    def kernel(x: Tensor) -> Tensor:
        torch._check(x.ndim == 2 and x.dtype == torch.float32)
        out, width = x.new_empty(x.shape), x.shape[1]
        for block in range(max(width // 256, 1) if is_faulty else -(-width // 256)):
            columns = slice(256 * block, 256 * (block + 1))
            out[:, columns] = x[:, columns].relu()
        return out

    return kernel, lambda x: x.new_empty(x.shape), (randn(4, 512),)


@planted("says out is float32[1..")
def positives(is_faulty):
    def kernel(x: Tensor) -> Tensor:
        return x[x > 0]

    def fake(x):
        return x.new_empty(torch.library.get_ctx().new_dynamic_size(min=int(is_faulty)))

    return kernel, fake, (randn(16),)


@planted("fixes ids.shape[0]")
def lookup(is_faulty):
    def kernel(table: Tensor, ids: Tensor) -> Tensor:
        torch._check(table.ndim == 2 and ids.ndim == 1)
        return table.index_select(0, ids)

    def fake(table, ids):
        return table.new_empty(len(ids) if is_faulty else ids.shape[0], table.shape[1])

    return kernel, fake, (randn(8, 4), torch.tensor([1, 5, 2]))


@planted("on symbolic sizes")
def attention(is_faulty):
    def kernel(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Tensor:
        require_floats(q, k, v)
        assert q.ndim == k.ndim == 4 and k.shape == v.shape and q.shape[3] in (32, 64)
        assert q.shape[:2] == k.shape[:2] and q.shape[3] == k.shape[3] and k.numel() and q.numel()
        return functional.scaled_dot_product_attention(q, k, v, is_causal=causal).contiguous()

    def fake(q, k, v, causal):
        assert q.shape[3] in ({32, 64} if is_faulty else (32, 64))
        return q.new_empty(q.shape)

    return kernel, fake, (*randn(3, 2, 2, 8, 32).clone().unbind(), True)


@planted("refuses a call that the kernel accepts")
def joined(is_faulty):
    def kernel(parts: list[Tensor], dim: int) -> Tensor:
        torch._check(len({(x.ndim, x.dtype) for x in parts}) == 1 and parts[0].ndim >= 2)
        return torch.cat(parts, dim).contiguous()

    def fake(parts, dim):
        torch._check(dim >= 0 or not is_faulty)
        shape = list(parts[0].shape)
        shape[dim] = sum(x.shape[dim] for x in parts)
        return parts[0].new_empty(shape)

    return kernel, fake, ([randn(2, 4), randn(2, 8)], 1)


@planted("says out is")
def reduced(is_faulty):
    def kernel(x: Tensor, target: Tensor, reduction: str, dtype: torch.dtype) -> Tensor:
        require_floats(x, target)
        torch._check(x.shape == target.shape and dtype.is_floating_point)
        return functional.l1_loss(x, target, reduction=reduction).to(dtype).contiguous()

    def fake(x, target, reduction, dtype):
        is_whole = reduction != "mean" if is_faulty else reduction == "none"
        return x.new_empty(x.shape if is_whole else (), dtype=dtype)

    return kernel, fake, (randn(4, 8), randn(4, 8), "mean", torch.float32)


@planted("is not that of dense inputs")
def native_copy(is_faulty):
    def kernel(x: Tensor) -> Tensor:
        torch._check(0 not in x.stride())
        source, out = x if is_faulty else x.contiguous(), x.new_empty(x.shape)
        ctypes.memmove(out.data_ptr(), source.data_ptr(), out.nbytes)
        return out

    return kernel, lambda x: x.new_empty(x.shape), (randn(4, 8),)


@planted("overwrites values")
def cache_update(is_faulty):
    def kernel(cache: Tensor, slots: Tensor, values: Tensor, scale: float | None = None) -> None:
        require_floats(cache, values)
        assert cache.ndim == 3 and values.shape == (*slots.shape, *cache.shape[1:])
        if scale is not None:
            values = values.mul_(scale) if is_faulty else values * scale
        cache.index_copy_(0, slots, values)

    sample = randn(8, 2, 4), torch.tensor([1, 5]), randn(2, 2, 4)
    return kernel, lambda cache, slots, values, scale=None: None, sample, "cache"


@planted("says out is")
def grouped_scales(is_faulty):
    def kernel(weight: Tensor, group: int) -> Tensor:
        assert weight.ndim == 2 and weight.dtype == torch.bfloat16
        assert group in (32, 64, 128) and weight.shape[1] % group == 0
        groups = weight.reshape(weight.shape[0], weight.shape[1] // group, group)
        return groups.abs().amax(-1).contiguous()

    def fake(weight, group):
        return weight.new_empty(weight.shape[0], weight.shape[1] // (128 if is_faulty else group))

    return kernel, fake, (randn(4, 256).bfloat16(), 128)
