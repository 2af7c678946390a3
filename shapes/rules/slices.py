"""Python's slices on symbolic sizes, in forms that stay inside int64."""

from typing import NamedTuple

from .size import Size, SizeLike, clamp, maximum, minimum, select


class Slice(NamedTuple):
    """Position `k < length` of the result is position `start + k * step` of the axis."""

    start: Size
    step: Size
    length: Size


def from_end(position: SizeLike, size: Size) -> Size:
    """Returns a position in which negative numbers count from the end."""
    return select(Size(position) < 0, size + position, position)


def python_slice(size: Size, begin: SizeLike | None, end: SizeLike | None, step: SizeLike) -> Slice:
    """`range(size)[begin:end:step]`, for a step that is not 0."""
    step = Size(step)

    def bound(position: SizeLike | None, missing: SizeLike, shift: int) -> Size:
        if position is None:
            return Size(missing)
        return clamp(from_end(position, size), shift, size + shift)

    first, stop = bound(begin, 0, 0), bound(end, size, 0)
    last, floor = bound(begin, size - 1, -1), bound(end, -1, -1)
    # How far the last position could be from the first. One division is easier to prove than two.
    reach = select(step > 0, maximum(stop - first, 0) - 1, minimum(floor - last, 0) + 1)
    return Slice(select(step > 0, first, last), step, reach // step + 1)
