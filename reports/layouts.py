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
NOT_A_NUMBER = 0xFF
"""Any float that is made of this byte is a NaN."""


def laid_out(array: Array, layout: str) -> Array:
    """Returns the same elements in another layout, with NaN or -1 in the gaps between them."""
    return placed(array, layout, lambda count: _poisoned(count, array.dtype))


def placed(array: Array, layout: str, allocate: Callable[[int], Array]) -> Array:
    """Returns the elements in a layout, as a view of `allocate(count)`, which they end with."""
    strides, offset = strides_of(array, layout)
    last = offset + sum((size - 1) * x for size, x in zip(array.shape, strides, strict=True))
    storage, width = allocate(last + 1 if array.size else 0), array.itemsize
    view = np.ndarray(
        array.shape, array.dtype, storage, offset * width, [x * width for x in strides]
    )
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
    layout, axes = layout if array.size else DENSE, list(range(array.ndim))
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


def _poisoned(count: int, dtype: np.dtype[Any]) -> Array:
    return np.full(count * dtype.itemsize, NOT_A_NUMBER, np.uint8).view(dtype)
