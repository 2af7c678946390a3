"""Buffers between guard pages, and poison, so that a stray access or a missed one shows.

An audit's scripts get a copy of this code, so it imports nothing of ours.
"""

import ctypes
import mmap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod
from typing import Any, NamedTuple

import numpy as np

GUARD, USUAL_REGION, MARGIN, MOST_BYTES = 1 << 20, 1 << 18, 4096, 1 << 29
M_PERTURB = -6
LIBC = ctypes.CDLL(None, use_errno=True)
REGIONS: list[Any] = []  # a fresh mapping costs several times a whole case


class Placement(NamedTuple):
    """A guard page catches only the side that a buffer touches, so a case runs once for each."""

    side: str
    only: str | None = None
    """The one buffer that touches its guard. It is set to find out which a crash was about."""
    is_sealed: bool = False
    """Whether the inputs' elements cannot be read at all, to see if an answer needs them."""
    is_traced: bool = False
    """Whether a crash is to be told by its address."""

    @property
    def poison(self) -> int:
        return 0xA5 if self.side == "end" else 0x5B


SIDES = (Placement("end"), Placement("start"))
UNGUARDED = Placement("end", only="")
SEALED = Placement("end", is_sealed=True)


class Memory:
    """The buffers of one run. They are reused by the next."""

    def __init__(self, placement: Placement, alignment: int = 1) -> None:
        self.placement, self._alignment = placement, alignment
        self.buffers: dict[str, Any] = {}
        self._margins: list[tuple[str, Any, Any]] = []

    def allocate(self, name: str, shape: Sequence[int], dtype: Any) -> Any:
        """Returns a poisoned array, for an output."""
        dtype = np.dtype(dtype)
        if dtype.itemsize * prod(max(size, 1) for size in shape) > MOST_BYTES:
            raise MemoryError(f"{name} is too large to fuzz")
        size = dtype.itemsize * prod(shape)
        region = self._region(size + 2 * MARGIN)
        is_tight = self.placement.only in (None, name)
        start = 0 if is_tight else MARGIN
        if is_tight and self.placement.side == "end":
            start = (len(region) - size) // self._alignment * self._alignment
        low, end = max(start - MARGIN, 0), start + size
        # Another byte, so that a copy of the margin is not taken for an element never written.
        region[low : end + MARGIN] = self.placement.poison + 1
        region[start:end] = self.placement.poison
        self._margins.append((name, region[low:start], region[end : end + MARGIN]))
        self.buffers[name] = np.ndarray(shape, dtype, region, start)
        return self.buffers[name]

    def copy(self, name: str, array: Any) -> Any:
        placed = self.allocate(name, array.shape, array.dtype)
        placed[...] = array
        return placed

    def overrun(self) -> tuple[str, str, int] | None:
        """Returns the side, the buffer and the address, if something was written beside one."""
        poison = bytes([self.placement.poison + 1])
        for name, before, after in self._margins:
            for side, margin in (("before the start", before), ("past the end", after)):
                if margin.tobytes() != poison * len(margin):
                    return side, name, margin.ctypes.data + int((margin != poison[0]).argmax())
        return None

    @contextmanager
    def poisoned_heap(self, sizes: Sequence[int] | None = None) -> Iterator[None]:
        """Poisons what a kernel allocates itself: blocks of these sizes, or else all blocks.

        NumPy and malloc hand out the small blocks that were freed last. To poison all blocks takes
        glibc, and touches even memory that the kernel only reserves.
        """
        set_option = getattr(LIBC, "mallopt", lambda *_: 0)
        set_option(M_PERTURB, self.placement.poison ^ 0xFF if sizes is None else 0)
        for size in (size for size in sizes or () if size < GUARD):
            [np.full(size, self.placement.poison, np.uint8) for _ in range(8)].clear()
        try:
            yield
        finally:
            set_option(M_PERTURB, 0)

    def _region(self, size: int) -> Any:
        if size > USUAL_REGION:
            return guarded_region(-(-size // USUAL_REGION) * USUAL_REGION)
        while len(REGIONS) <= len(self._margins):
            REGIONS.append(guarded_region(USUAL_REGION))
        return REGIONS[len(self._margins)]


def guarded_region(size: int) -> Any:
    whole = np.frombuffer(mmap.mmap(-1, size + 2 * GUARD, flags=mmap.MAP_PRIVATE), np.uint8)
    for offset in (0, GUARD + size):
        if LIBC.mprotect(ctypes.c_void_p(whole.ctypes.data + offset), ctypes.c_size_t(GUARD), 0):
            raise OSError(ctypes.get_errno(), "cannot protect a guard page")
    return whole[GUARD : GUARD + size]


def sealed(array: Any) -> Any:
    """Returns an array of the same type, to read any element of which is a crash."""
    return np.ndarray(array.shape, array.dtype, mmap.mmap(-1, array.nbytes + 1, prot=0))
