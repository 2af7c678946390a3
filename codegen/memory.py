"""The memory that a kernel's outputs get."""

import ctypes
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..shapes import ShapeError
from ..shapes.dtypes import DType
from ..shapes.limits import INT64_MAX
from .llvm.streaming import LINE

_ALIGNED_BYTES = 8 << 20
"""For a smaller output, aligning it costs more than it saves."""
_KEPT_BYTES = range(32 << 20, 256 << 20)
"""`malloc` gives a block this large back to the system, which has to clear it for the next call."""
_freed = deque[NDArray[np.uint8]](maxlen=2)


def check_limit(name: str, shape: Sequence[int], dtype: DType) -> None:
    """Enforces exactly the limit that the proofs assume."""
    if _extent(shape, dtype) > INT64_MAX:
        raise ShapeError(f"{name}, {dtype}{list(shape)}, is too large: the limit is 2^63 - 1 bytes")


def _extent(shape: Sequence[int], dtype: DType) -> int:
    return dtype.itemsize * prod(size or 1 for size in shape)


def allocate(name: str, shape: tuple[int, ...], dtype: DType) -> NDArray[Any]:
    check_limit(name, shape, dtype)
    try:
        return np.ndarray(shape, dtype.dtype, _aligned(prod(shape) * dtype.itemsize))
    except (MemoryError, ValueError) as error:
        raise ShapeError(f"cannot allocate {name}, {dtype}{list(shape)}: {error}") from None


def allocator(name: str, shape: tuple[int, ...], dtype: DType) -> Callable[[], NDArray[Any]]:
    """Returns the quickest way to make one such array on each call."""
    if _extent(shape, dtype) < _ALIGNED_BYTES:
        return partial(np.empty, shape, dtype.dtype)
    return partial(allocate, name, shape, dtype)


def _aligned(size: int) -> NDArray[np.uint8]:
    """Returns bytes that start a cache line. The last large blocks to be freed are used again."""
    block = None
    if size in _KEPT_BYTES:
        with suppress(IndexError):
            block = _freed.pop()
    if block is None or not size <= len(block) - LINE <= 2 * size:
        block = np.empty(size + LINE, np.uint8)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(block.data)) % LINE
    memory = np.frombuffer(block.data, np.uint8, size, start)
    if size in _KEPT_BYTES:
        weakref.finalize(memory, _freed.append, block)  # every view of `memory` keeps it alive
    return memory
