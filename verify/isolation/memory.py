"""Buffers between guard pages, filled with poison, so that a stray access or a missed one shows."""

import ctypes
import mmap
from dataclasses import dataclass
from math import prod
from typing import Literal

import numpy as np

from ...ops import Data
from ...shapes import DType
from ..judging.faults import Fault, Unsupported

_GUARD = 1 << 20
_USUAL = 1 << 18
_CANARY = 4096
_MOST_BYTES = 1 << 29
_LIBC = ctypes.CDLL(None, use_errno=True)


@dataclass(frozen=True)
class Placement:
    """A guard page catches only the side that a buffer touches, so a case runs once for each."""

    side: Literal["end", "start"]
    only: str | None = None
    """The one buffer that touches its guard. It is set to find out which a crash was about."""

    @property
    def poison(self) -> int:
        return 0xA5 if self.side == "end" else 0x5B


class _Region:
    def __init__(self, size: int) -> None:
        mapping = mmap.mmap(-1, size + 2 * _GUARD, flags=mmap.MAP_PRIVATE)
        whole = np.frombuffer(mapping, np.uint8)
        for offset in (0, _GUARD + size):
            guard = ctypes.c_void_p(whole.ctypes.data + offset)
            if _LIBC.mprotect(guard, ctypes.c_size_t(_GUARD), 0):
                raise OSError(ctypes.get_errno(), "cannot protect a guard page")
        self.body = whole[_GUARD : _GUARD + size]


_regions: list[_Region] = []  # a fresh mapping costs several times a whole case


class Memory:
    """The buffers of one run. They are reused by the next."""

    def __init__(self, placement: Placement, alignment: int = 1) -> None:
        self.placement, self._alignment = placement, alignment
        self._margins: list[tuple[str, Data, Data]] = []

    def allocate(self, name: str, shape: tuple[int, ...], dtype: DType) -> Data:
        """A poisoned buffer, for an output."""
        if dtype.itemsize * prod(max(size, 1) for size in shape) > _MOST_BYTES:
            raise Unsupported(f"{name} is too large to fuzz")
        size = dtype.itemsize * prod(shape)
        body = self._region(size + 2 * _CANARY).body
        is_tight = self.placement.only in (None, name)
        start = 0 if is_tight else _CANARY
        if is_tight and self.placement.side == "end":
            start = (len(body) - size) // self._alignment * self._alignment
        low, end = max(start - _CANARY, 0), start + size
        # Another byte, so that a copy of the margin is not taken for an element never written.
        body[low : end + _CANARY] = self.placement.poison + 1
        body[start:end] = self.placement.poison
        self._margins.append((name, body[low:start], body[end : end + _CANARY]))
        return np.ndarray(shape, dtype, body, start)

    def copy(self, name: str, array: Data) -> Data:
        placed = self.allocate(name, array.shape, DType(array.dtype))
        placed[...] = array
        return placed

    def poison_heap(self, sizes: list[int]) -> None:
        """A kernel that allocates its own outputs gets the blocks that were freed last."""
        for size in sizes:
            blocks = [np.full(size, self.placement.poison, np.uint8) for _ in range(8)]
            blocks.clear()

    def check_margins(self) -> None:
        poison = bytes([self.placement.poison + 1])
        for name, before, after in self._margins:
            for side, margin in (("before the start", before), ("past the end", after)):
                if margin.tobytes() != poison * len(margin):
                    raise Fault("memory fault", f"the kernel writes {side} of {name}")

    def _region(self, size: int) -> _Region:
        if size > _USUAL:
            return _Region(-(-size // _USUAL) * _USUAL)
        while len(_regions) <= len(self._margins):
            _regions.append(_Region(_USUAL))
        return _regions[len(self._margins)]
