"""What the author's `arguments` function shows about a native kernel: what it can be told."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ...ops import Data
from ...reports.layouts import DENSE, strides_of


class WatchedArray(np.ndarray[Any, Any]):
    """An input that notes which of its strides are read."""

    axes_read: set[int]

    def __array_finalize__(self, _: object) -> None:
        self.axes_read = set()

    @property  # type: ignore[misc]
    def strides(self) -> tuple[int, ...]:
        strides = _WatchedStrides(super().strides)
        strides.axes_read = self.axes_read
        return strides

    @property
    def is_described(self) -> bool:
        """Whether every stride that is not the dense one was read, and so can reach the kernel."""
        plain = np.asarray(self)
        pairs = enumerate(zip(plain.strides, strides_of(plain, DENSE)[0], strict=True))
        unusual = {axis for axis, (actual, dense) in pairs if actual != dense * plain.itemsize}
        return not plain.size or unusual <= self.axes_read


class _WatchedStrides(tuple[int, ...]):
    axes_read: set[int]

    def __iter__(self) -> Iterator[int]:
        self.axes_read.update(range(len(self)))
        return super().__iter__()

    def __getitem__(self, index: Any) -> Any:
        axes = range(len(self))[index]
        self.axes_read.update(axes if isinstance(axes, range) else [axes])
        return super().__getitem__(index)

    def __add__(self, other: Any) -> Any:
        return self[:] + other

    def __radd__(self, other: Any) -> Any:
        return other + self[:]


def wrapped_size(arguments: Sequence[Any], tensors: Sequence[Data]) -> int | None:
    """Returns a size that has wrapped in a narrow argument, as ctypes and `astype` let it."""
    sizes = {x for t in tensors for x in (*t.shape, *t.strides, t.size, t.nbytes) if x >= 1 << 15}
    for value in arguments if sizes else ():
        for number, bits in _narrow_integers(value, tensors):
            for size in sizes if number not in sizes else ():
                if (size - number) % (1 << bits) == 0:
                    return size
    return None


def _narrow_integers(value: Any, tensors: Sequence[Data]) -> list[tuple[int, int]]:
    """Returns the integers of 16 or 32 bits in an argument that is no tensor, with their bits."""
    if isinstance(value, ctypes._SimpleCData | ctypes.Array | np.generic | np.ndarray):
        with suppress(TypeError, ValueError):  # NumPy cannot read pointers
            array = np.asarray(value)
            is_narrow = array.dtype.kind in "iu" and array.itemsize in (2, 4)
            if is_narrow and not any(np.may_share_memory(array, x) for x in tensors):
                return [(int(number), 8 * array.itemsize) for number in array.flat[:64]]
    return []
