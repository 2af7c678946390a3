"""Tensors of more than 2^31 elements in a few megabytes: the same pages, mapped again and again."""

import ctypes
import mmap
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod
from typing import Any

import numpy as np

from ...ops import Data
from .memory import LIBC, Memory, Placement
from .processes import limited_memory

_CHUNK = 1 << 21
FLANK = 1 << 36
"""The bytes on each side that cannot be touched: as far as a 32-bit offset can reach."""
_MAP_FIXED, _MADV_COLLAPSE = 0x10, 25
_HEADROOM = 1 << 28
_map = ctypes.CFUNCTYPE(
    ctypes.c_ssize_t, *[ctypes.c_size_t] * 2, *[ctypes.c_int] * 3, ctypes.c_long
)(("mmap", LIBC))
_advise = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * 2, ctypes.c_int)(("madvise", LIBC))


class AliasedMemory(Memory):
    """Only the end of a large buffer has pages of its own, to show if it is ever written."""

    def __init__(self, placement: Placement, alignment: int = 1) -> None:
        super().__init__(placement, alignment)
        self._ranges: list[tuple[int, int]] = []

    def allocate(self, name: str, shape: Sequence[int], dtype: Any) -> Any:
        poison = np.full(np.dtype(dtype).itemsize, self.placement.poison, np.uint8)
        return self.filled(name, shape, poison.view(dtype))

    def filled(self, name: str, shape: Sequence[int], value: Data) -> Data:
        if (size := prod(shape) * value.itemsize) <= 2 * _CHUNK:
            array: Data = super().allocate(name, shape, value.dtype)
            array[...] = value.flat[0]
            return array
        length = -(-size // _CHUNK) * _CHUNK
        whole = np.frombuffer(mmap.mmap(-1, length + 2 * FLANK, mmap.MAP_PRIVATE, 0), np.uint8)
        first, pages = (whole.ctypes.data + FLANK) // _CHUNK * _CHUNK, os.memfd_create(name)
        with open(pages, "wb") as file:
            file.write(np.full(2 * _CHUNK // value.itemsize, value.flat[0]).tobytes())
            file.flush()
            for start in range(0, length, _CHUNK):
                access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | _MAP_FIXED
                offset = _CHUNK * (start + _CHUNK == length)
                if _map(first + start, _CHUNK, access, flags, pages, offset) == -1:
                    raise MemoryError(f"cannot map {name}")
        _advise(first, _CHUNK, _MADV_COLLAPSE)  # as one huge page, if it can be, it faults once
        self._ranges.append((first, length))
        start = (length - size) // self._alignment * self._alignment
        array = np.asarray(_Pointer(first + start, size, whole)).view(value.dtype).reshape(shape)
        self.buffers[name] = array
        return array

    @contextmanager
    def kept_small(self) -> Iterator[None]:
        """Keeps a kernel from making real copies, and each mapping from counting as resident."""
        is_done = threading.Event()

        def release() -> None:
            while not is_done.wait(0.002):
                for start, length in self._ranges:
                    _advise(start, length, mmap.MADV_DONTNEED)  # shared pages keep their contents

        (thread := threading.Thread(target=release)).start()
        try:
            with limited_memory(_HEADROOM):
                yield
        finally:
            is_done.set()
            thread.join()


class _Pointer:
    """Writable bytes within an `owner`, which NumPy takes for read-only as it was first mapped."""

    def __init__(self, address: int, size: int, owner: object) -> None:
        self.__array_interface__ = {"data": (address, False), "shape": (size,), "typestr": "u1"}
        self._owner = owner
