"""How CINN relates the axes of two layouts."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ...shapes import Size, TensorType
from ...shapes.layout import Layout
from ..inference import infer
from .products import Shape


class LayoutSplit(NamedTuple):
    shape: Shape
    """That of the output."""
    axes: dict[int, list[int]] | None
    """None if both layouts have blocks."""


def layout_split_map(shape: Iterable[Any], src_layout: str, dst_layout: str) -> LayoutSplit:
    """Returns the output shape of `cinn.layout_transform`, and where each unblocked axis lies.

    The keys are the axes of the layout that has no blocks: the source, if neither has any. A value
    is `[axis]` in the other layout, or `[primal axis, block axis, factor]` if it is split there.
    """
    layouts = {"src_layout": src_layout, "dst_layout": dst_layout}
    (output,) = infer("cinn.layout_transform", TensorType(shape), **layouts).outputs
    sizes = [Size(size).value for size in output.shape]
    plain, other = sorted(map(Layout.parse, layouts.values()), key=_has_blocks)
    if _has_blocks(plain):
        return LayoutSplit(sizes, None)
    places = (
        [other.primal(letter), *(int(x) for block in other.blocks(letter) for x in block)]
        for letter in plain.letters
    )
    return LayoutSplit(sizes, dict(enumerate(places)))


def _has_blocks(layout: Layout) -> bool:
    return len(layout.tokens) > len(layout.letters)
