"""The elements of a tensor, as places in memory. A gap between rows is no element."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....ops import Data

Axes = Sequence[tuple[int, int]]
"""Strides and sizes, the largest stride first."""


class Region:
    """A tensor as it lay when a kernel was given it. Offsets count elements from its first."""

    def __init__(self, name: str, tensor: Any) -> None:
        self.name, self.shape, self.strides = name, list(tensor.shape), list(tensor.stride())
        self.width: int = tensor.element_size()
        self.start: int = tensor.storage_offset()
        self.has_memory = not tensor.is_meta
        self.address: int = tensor.data_ptr() if self.has_memory else 0
        self.storage = tensor.untyped_storage()  # kept, so that no other takes its key
        self.key: int = self.storage._cdata
        self.is_empty = 0 in self.shape
        pairs = zip(self.strides, self.shape, strict=True)
        self._axes = _merged(sorted((x for x in pairs if x[0] and x[1] > 1), reverse=True))
        self.span = 0 if self.is_empty else _reach(self._axes) + 1

    def touched(self, addresses: Data, width: int) -> Data:
        """Returns a row for each address: the offsets that an access of `width` bytes meets."""
        first = (addresses - np.uint64(self.address)).view(np.int64)[:, None]
        if width == self.width and not (first % width).any():
            return np.asarray(first // width)
        return np.add(first, [*range(0, width, self.width), width - 1]) // self.width

    def contains(self, offsets: Data) -> Data:
        return np.zeros(offsets.shape, bool) if self.is_empty else _contains(self._axes, offsets)

    def offsets(self) -> Data:
        """Returns each element's offset, in the tensor's shape."""
        steps = (np.arange(size) * x for size, x in zip(self.shape, self.strides, strict=True))
        return np.asarray(sum(np.ix_(*steps), start=np.int64(0)))

    def bytes_of(self, offsets: Data) -> Data:
        """Returns where the elements' bytes are in the storage, along a new last axis."""
        return np.asarray(np.add.outer((offsets + self.start) * self.width, range(self.width)))

    @property
    def overlaps_itself(self) -> bool:
        if self.is_empty:
            return False
        if any(size > 1 and not x for size, x in zip(self.shape, self.strides, strict=True)):
            return True
        axes = self._axes
        if all(stride > _reach(axes[at + 1 :]) for at, (stride, _) in enumerate(axes)):
            return False
        return np.prod(self.shape, dtype=float) > self.span or (
            np.unique(offsets := self.offsets()).size < offsets.size
        )

    def position(self, offset: int) -> list[int] | None:
        """Returns indices that lead to an offset. Only the innermost may leave its axis."""
        shape, strides, position = self.shape, self.strides, [0] * len(self.shape)
        # The stride of an outer axis of size 1 is arbitrary, and would only mislead.
        moving = [
            at for at, x in enumerate(strides) if x and (shape[at] > 1 or at + 1 == len(shape))
        ]
        moving.sort(key=lambda axis: -strides[axis])
        for axis in moving:
            index = offset // strides[axis]
            position[axis] = index if axis == moving[-1] else max(min(index, shape[axis] - 1), 0)
            offset -= position[axis] * strides[axis]
        return None if offset else position


def _reach(axes: Axes) -> int:
    return sum(stride * (size - 1) for stride, size in axes)


def _merged(axes: Axes) -> Axes:
    merged: list[tuple[int, int]] = []
    for stride, size in axes:
        joins = merged and merged[-1][0] == stride * size
        merged.append((stride, size * merged.pop()[1] if joins else size))
    return merged


def _contains(axes: Axes, offsets: Data) -> Data:
    if not axes:
        return np.asarray(offsets == 0)
    (stride, size), *inner = axes
    index, found = np.clip(offsets // stride, 0, size - 1), np.zeros(offsets.shape, bool)
    # Where rows overlap, an offset may also belong to one of the rows before.
    for back in range(min(size, _reach(inner) // stride + 1)):
        found |= (index >= back) & _contains(inner, offsets - (index - back) * stride)
        if found.all():
            break
    return found
