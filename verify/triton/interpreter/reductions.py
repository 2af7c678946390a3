"""Reductions and scans, a block at a time. The interpreter calls `combine` for each element."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import ReduceOps, ScanOps, TensorHandle

from ....ops import Data
from .shadows import blurred

_unwrap = tl.core._unwrap_if_constexpr
_standard = tl.standard
_IN_NUMPY = (
    *(_standard._sum_combine, _standard._elementwise_max, _standard._elementwise_min),
    *(_standard._argmax_combine_tie_break_left, _standard._argmin_combine_tie_break_left),
)


class BranchOnBlockError(TypeError):
    """An `if` met a block, which may only mean that `combine` was written for scalars."""


def reduce(input: Any, axis: Any, combine_fn: Any, keep_dims: Any = False, **_: Any) -> Any:
    axis, keep_dims, blocks = _unwrap(axis), bool(keep_dims), _as_blocks(input)
    if any(combine_fn is known for known in _IN_NUMPY):
        # A GPU adds in a tree, whose error is far below that of a running sum in 16 bits.
        is_narrow = (dtype := blocks[0].dtype).is_floating() and dtype.primitive_bitwidth < 32
        first = blocks[0].to(tl.float32) if is_narrow else blocks[0]
        first, *others = ReduceOps(axis, combine_fn, keep_dims).apply((first, *blocks[1:]))
        return _like(input, [first.to(dtype) if is_narrow else first, *others])
    parts = [block.handle.data.ravel() if axis is None else block.handle.data for block in blocks]
    try:
        while (length := parts[0].shape[axis or 0]) > 1:
            halves = (np.arange(first, length, 2) for first in (0, 1))
            left, right = ([part.take(at, axis or 0) for part in parts] for at in halves)
            parts = _combined(combine_fn, blocks, left, right)
    except BranchOnBlockError:
        slowly = ReduceOps(axis and axis % parts[0].ndim, SimpleNamespace(fn=combine_fn), keep_dims)
        return _like(input, slowly.apply(blocks))
    shape = blocks[0].handle.data.sum(axis, keepdims=keep_dims).shape
    return _like(input, _as_tensors([part.reshape(shape) for part in parts], blocks))


def associative_scan(input: Any, axis: Any, combine_fn: Any, reverse: Any = False, **_: Any) -> Any:
    blocks = _as_blocks(input)
    shape = blocks[0].handle.data.shape
    axis = _unwrap(axis) % len(shape)
    flipped = (axis,) if reverse else ()
    parts = [np.flip(block.handle.data, flipped) for block in blocks]
    indices = np.indices(shape, sparse=True)[axis]
    try:
        for distance in (1 << bit for bit in range(shape[axis].bit_length() - 1)):
            earlier = [np.roll(part, distance, axis) for part in parts]
            pairs = zip(_combined(combine_fn, blocks, earlier, parts), parts, strict=True)
            parts = [np.where(indices >= distance, *pair) for pair in pairs]
    except BranchOnBlockError:
        return _like(input, ScanOps(axis, SimpleNamespace(fn=combine_fn), reverse).apply(blocks))
    return _like(input, _as_tensors([np.flip(part, flipped) for part in parts], blocks))


def _as_blocks(given: Any) -> tuple[Any, ...]:
    return (given,) if isinstance(given, tl.tensor) else tuple(given)


def _like(given: Any, results: Sequence[Any]) -> Any:
    for result in results:
        blurred(result.handle, *(block.handle for block in _as_blocks(given)))
    return results[0] if isinstance(given, tl.tensor) else tuple(results)


def _as_tensors(parts: Sequence[Data], blocks: Sequence[Any]) -> list[Any]:
    return [
        tl.tensor(
            TensorHandle(np.atleast_1d(part), block.dtype),
            tl.block_type(block.dtype, list(part.shape)) if part.shape else block.dtype,
        )
        for part, block in zip(parts, blocks, strict=True)
    ]


def _combined(
    combine: Callable[..., Any], blocks: Sequence[Any], left: list[Data], right: list[Data]
) -> list[Data]:
    results = _as_blocks(combine(*_as_tensors(left, blocks), *_as_tensors(right, blocks)))
    return [
        np.broadcast_to(result.handle.data, part.shape).astype(part.dtype)
        for result, part in zip(results, left, strict=True)
    ]
