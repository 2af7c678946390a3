"""Sequences and optional values."""

from typing import Any

from onnx import TensorProto

from .....shapes import ShapeError, Size, ceil_divide, total
from ...rules.declaring import RULES
from ...schemas import dtype_of
from ..application import apply, as_integer
from ..node import GraphNode
from ..values import (
    BOOL,
    INT64,
    Gap,
    OptionalInfo,
    SequenceInfo,
    TensorInfo,
    ValueInfo,
    common_item,
)
from .registry import handles

MAX_ITEMS = 1024
"""A longer sequence is known only by its length and by what its items share."""


def sequence(node: GraphNode, position: int = 0) -> SequenceInfo:
    found = node.input(position)
    if isinstance(found, TensorInfo) and found.shape is None:
        return SequenceInfo(found.dtype, node.state.fresh_size(node.gap()), found)
    if not isinstance(found, SequenceInfo):
        raise ShapeError(f"input {position} must be a sequence")
    return found


def any_item(node: GraphNode, items: SequenceInfo) -> TensorInfo:
    item = items.item or TensorInfo(items.dtype, None, gap=node.gap())
    return node.state.completed(item, items.gap or node.gap())


def _position(node: GraphNode, given: int, items: SequenceInfo, is_new: bool = False) -> int | None:
    """Returns the position that an input names, by default the last, if it finds a known item."""
    count = Size(items.length)
    at = as_integer(node, node.scalar(given)) if node.input(given) else (count if is_new else -1)
    message = "the position {at} must lie in a sequence of {count}"
    node.require((-count <= Size(at)) & (Size(at) < count + is_new), message, at=at, count=count)
    plain = Size(at).value
    return plain if isinstance(plain, int) and items.items is not None else None


@handles("SequenceEmpty")
def _empty(node: GraphNode) -> list[ValueInfo]:
    return [SequenceInfo.of(dtype_of(node.attrs.get("dtype", TensorProto.FLOAT)), [])]


@handles("SequenceConstruct")
def _construct(node: GraphNode) -> list[ValueInfo]:
    return [SequenceInfo.of(node.tensor(0).dtype, list(map(node.tensor, range(len(node.inputs)))))]


@handles("SequenceLength")
def _length(node: GraphNode) -> list[ValueInfo]:
    return [TensorInfo(INT64, (), (sequence(node).length,))]


@handles("SequenceAt")
def _at(node: GraphNode) -> list[ValueInfo]:
    items = sequence(node)
    at = _position(node, 1, items)
    return [any_item(node, items) if at is None else (items.items or ())[at]]


@handles("SequenceInsert")
def _insert(node: GraphNode) -> list[ValueInfo]:
    items, new = sequence(node), node.tensor(1)
    at, known = _position(node, 2, items, is_new=True), list(items.items or ())
    length, summary = node.state.simplify(Size(items.length) + 1), common_item([items.item, new])
    if at is None or len(known) >= MAX_ITEMS:
        return [SequenceInfo(new.dtype, length, summary, gap=items.gap)]
    known.insert(at, new)
    return [SequenceInfo(new.dtype, length, summary, tuple(known))]


@handles("SequenceErase")
def _erase(node: GraphNode) -> list[ValueInfo]:
    items = sequence(node)
    at, known = _position(node, 1, items), list(items.items or ())
    if at is None:
        return [items._replace(length=node.state.simplify(Size(items.length) - 1), items=None)]
    del known[at]
    return [SequenceInfo.of(items.dtype, known)]


@handles("SplitToSequence")
def _split(node: GraphNode) -> list[ValueInfo]:
    x, state = node.tensor(0), node.state
    parts = node.tensor(1) if node.input(1) else TensorInfo(INT64, (), (1,))
    if x.shape is None:
        return [SequenceInfo(x.dtype, state.fresh_size(node.gap()), x)]
    shape, axis = x.shape, node.axis(node.attrs["axis"], len(x.shape))
    size = Size(shape[axis])

    drops_axis = not node.attrs["keepdims"] and not parts.shape
    if drops_axis and node.input(1):
        # PyTorch has exported `unbind` so. On longer parts onnxruntime fails.
        if not isinstance(node.scalar(1), int):
            lost = TensorInfo(x.dtype, None, gap=node.gap())
            return [SequenceInfo(x.dtype, state.fresh_size(node.gap()), lost)]
        if drops_axis := node.scalar(1) == 1:
            node.assume("the runtime drops the split axis as onnxruntime does; ONNX would keep it")

    def item(part: Any) -> TensorInfo:
        middle = [] if drops_axis else [part if part is None else node.size(part)]
        return TensorInfo(x.dtype, (*shape[:axis], *middle, *shape[axis + 1 :]))

    if parts.elements is None:
        state.unchecked[node.gap()] = None
        length = parts.shape[0] if parts.shape else state.fresh_size(node.gap())
        return [SequenceInfo(x.dtype, length, item(None))]
    sizes = list(map(Size, parts.elements))
    if parts.shape:
        message = "the parts {parts} must be >= 0 and sum to {size}"
        for condition in (total(sizes) == size, *(part >= 0 for part in sizes)):
            node.require(condition, message, parts=sizes, size=size)
        return [SequenceInfo.of(x.dtype, list(map(item, sizes)))]
    (part,) = sizes
    node.require(part >= 1, "split must be >= 1, not {part}", part=part)
    count = node.size(ceil_divide(size, part))
    if isinstance(count, int) and count <= MAX_ITEMS:
        sizes = [*[part] * (count - 1), size - part * (count - 1)][:count]
        return [SequenceInfo.of(x.dtype, list(map(item, sizes)))]
    return [SequenceInfo(x.dtype, count, item(part if state.simplify(size % part) == 0 else None))]


@handles("ConcatFromSequence")
def _concatenate(node: GraphNode) -> list[ValueInfo]:
    items, is_new = sequence(node), node.attrs["new_axis"]
    node.require(Size(items.length) >= 1, "the sequence must not be empty")
    if items.item is None or items.item.shape is None:
        node.state.unchecked[(items.item and items.item.gap) or node.gap()] = None
        return [any_item(node, items)]
    axis = node.axis(node.attrs["axis"], len(items.item.shape) + is_new)
    shapes = [list(item.shape or ()) for item in items.items or [items.item]]
    for shape in shapes:
        shape[axis:axis] = [1] * is_new
    if items.items is None:
        (shape,) = shapes
        gap = items.gap or node.gap()
        if None in shape[:axis] + shape[axis + 1 :]:
            node.state.unchecked[gap] = None
        if shape[axis] is not None:
            shape[axis] = node.size(Size(shape[axis]) * items.length)
        return [node.state.completed(TensorInfo(items.dtype, tuple(shape)), gap)]
    node.schema, node.inputs = None, [TensorInfo(items.dtype, tuple(shape)) for shape in shapes]
    return list(apply(node, RULES["Concat"]).outputs)


@handles("Optional")
def _optional(node: GraphNode) -> list[ValueInfo]:
    given = node.input(0)
    return [OptionalInfo(given or TensorInfo(None, None, gap=node.gap()), given is not None)]


@handles("OptionalHasElement")
def _has_element(node: GraphNode) -> list[ValueInfo]:
    given = node.input(0)
    answer = given.is_present if isinstance(given, OptionalInfo) else given is not None
    if isinstance(given, TensorInfo) and given.dtype is None:  # it may not be a tensor at all
        answer = None
    return [TensorInfo(BOOL, (), None if answer is None else (answer,))]


@handles("OptionalGetElement")
def _get_element(node: GraphNode) -> list[ValueInfo]:
    given = node.input(0)
    if given is None or (isinstance(given, OptionalInfo) and given.is_present is False):
        raise ShapeError("the optional value is absent")
    if isinstance(given, OptionalInfo) and given.is_present is None:
        node.state.unchecked[Gap("values", node.label)] = None
    return [given.inner if isinstance(given, OptionalInfo) else given]
