"""The types of outputs, as far as they are known. An audit's scripts get a copy of this code."""

from collections.abc import Sequence

Extent = int | range | None
"""A size that depends on values is a range. None is a size, a shape or a dtype that is unknown."""
OutputType = tuple[Sequence[Extent] | None, str | None]


def mismatch(stated: Sequence[OutputType], actual: Sequence[OutputType]) -> str | None:
    """Returns the first thing that differs: "count", "rank", "size" or "dtype"."""
    if len(stated) != len(actual):
        return "count"
    for (shape, dtype), (actual_shape, actual_dtype) in zip(stated, actual, strict=True):
        if shape is not None and actual_shape is not None:
            if len(shape) != len(actual_shape):
                return "rank"
            if not all(map(allows, shape, actual_shape)):
                return "size"
        if dtype and actual_dtype and dtype != actual_dtype:
            return "dtype"
    return None


def allows(size: Extent, actual: Extent) -> bool:
    if size is None or actual is None:
        return True
    return actual in size if isinstance(size, range) else size == actual


def has_negative_size(types: Sequence[OutputType]) -> bool:
    sizes = (size for shape, _ in types for size in shape or [])
    return any(not isinstance(size, range | None) and size < 0 for size in sizes)


def show_types(types: Sequence[OutputType]) -> str:
    return ", ".join(
        f"{dtype or ''}[{'...' if shape is None else ', '.join(map(_show_size, shape))}]"
        for shape, dtype in types
    )


def _show_size(size: Extent) -> str:
    if isinstance(size, range):
        return f"{size.start}..{size.stop - 1}"
    return "?" if size is None else str(size)
