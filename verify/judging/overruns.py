"""Faults that name the element, outside its tensor, that a kernel touched."""

import re
from collections.abc import Mapping
from math import prod

import numpy as np

from ...ops import Data
from ...reports.records import Marked
from .faults import Fault, FaultKind

_BOUNDS_TEST = re.compile(r"(?:reads|writes) (.+)\[([-\d, ]+)\], outside its shape \[([\d, ]+)\]")


def overrun_at(address: int, buffers: Mapping[str, Data], reach: int, verb: str) -> Fault | None:
    """Returns the fault of an access beside the nearest buffer, if one is within `reach` bytes."""

    def distance(name: str) -> int:
        low, high = np.lib.array_utils.byte_bounds(buffers[name])
        return int(max(low - address, address - high))

    if (name := min(buffers, key=distance, default=None)) is None or distance(name) > reach:
        return None
    array = buffers[name]
    offset = (address - array.ctypes.data) // array.itemsize
    # A vector that straddles the end may be reported by its start.
    offset = offset if offset < 0 or not array.flags.c_contiguous else max(offset, array.size)
    side = "before the start" if offset < 0 else "past the end"
    marked = marked_at(name, array.shape, offset) if array.flags.c_contiguous else None
    return Fault(FaultKind.MEMORY_FAULT, f"the kernel {verb} {side} of {name}", marked)


def marked_at(name: str, shape: tuple[int, ...], offset: int) -> Marked:
    """Returns the element at a row-major offset. Only the first axis is out of range."""
    inner = [max(size, 1) for size in shape[1:]]
    row, rest = divmod(offset, prod(inner))
    position = [row, *map(int, np.unravel_index(rest, inner))]
    return Marked(name, list(shape or (1,)), "out of range", [position])


def failed_bounds_test(message: str) -> Fault:
    """Returns the fault that our checked build reports in these words."""
    marked = None
    if found := _BOUNDS_TEST.search(message):
        position, shape = ([int(x) for x in numbers.split(",")] for numbers in found.groups()[1:])
        marked = Marked(found[1], shape, "out of range", [position])
    return Fault(FaultKind.MEMORY_FAULT, message, marked)
