"""The ways in which an input may lie in memory. A record holds just the name of one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DENSE, OFFSET, EXPANDED = "dense", "offset", "expanded"
LAYOUTS = (
    DENSE,
    "transposed",
    "column-major",
    "channels-last",
    "sliced",
    "padded",
    OFFSET,
    EXPANDED,
    "odd-strided",
)
LEAST_RANKS = dict.fromkeys(LAYOUTS, 1) | {
    OFFSET: 0,
    "transposed": 2,
    "column-major": 3,
    "channels-last": 4,
}
"""Below its rank, a layout would be the same as an earlier one, and is taken for dense."""
NOT_A_NUMBER = 0xFF
"""Any float that is made of this byte is a NaN."""


def laid_out(
    array: Array,
    layout: str,
    gap: int = NOT_A_NUMBER,
    allocate: Callable[[int], Array] = lambda size: np.empty(size, np.uint8),
) -> Array:
    """Returns the same elements in another layout, with the byte `gap` between them."""
    strides, offset = strides_of(array, layout)
    last = offset + sum((size - 1) * x for size, x in zip(array.shape, strides, strict=True))
    storage = allocate((last + 1 if array.size else 0) * (width := array.itemsize))
    storage[:] = gap
    steps = [stride * width for stride in strides]
    view = np.ndarray(array.shape, array.dtype, storage, offset * width, steps)
    view[...] = array
    return view


def layout_of(array: Array) -> str:
    """Returns the layout that `laid_out` gave an array, or else "dense"."""
    base = array.base if isinstance(array.base, np.ndarray) else array
    offset = (array.ctypes.data - base.ctypes.data) // array.itemsize
    actual = [stride // array.itemsize for stride in array.strides], offset
    return next((layout for layout in LAYOUTS if strides_of(array, layout) == actual), DENSE)


def differs_from_dense(array: Array, layout: str) -> bool:
    return strides_of(array, layout) != strides_of(array, DENSE)


def strides_of(array: Array, layout: str) -> tuple[list[int], int]:
    """Returns the strides, and the offset of the first element, both in elements."""
    if layout not in LAYOUTS:
        raise ValueError(f"unknown layout {layout!r}; there are {', '.join(LAYOUTS)}")
    axes = list(range(array.ndim))
    layout = layout if array.size and array.ndim >= LEAST_RANKS[layout] else DENSE
    outermost_first = {
        "transposed": axes[:-2] + axes[-2:][::-1],
        "column-major": axes[::-1],
        "channels-last": axes[:1] + axes[2:] + axes[1:2],
    }
    strides, step = [0] * array.ndim, 2 if layout == "sliced" else 1
    for axis in reversed(outermost_first.get(layout, axes)):
        size = array.shape[axis]
        if layout == EXPANDED and _is_constant(array, axis):
            continue
        strides[axis] = 2 * array.size + 5 if layout == "odd-strided" and size == 1 else step
        # Padding leaves a gap after each row, and another after each matrix.
        step *= size + (layout == "padded" and axis >= array.ndim - 2)
    return strides, int(layout == OFFSET)


def _is_constant(array: Array, axis: int) -> bool:
    first = np.broadcast_to(array.take([0], axis), array.shape)
    return first.tobytes() == array.tobytes()
