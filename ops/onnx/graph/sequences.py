"""Sequences and optional values."""

from typing import Any

from onnx import TensorProto

from ....shapes import ShapeError, Size, ceil_divide, total
from ..rules.declaring import RULES
from .applying import apply, as_integer
from .node import Node
from .special import handles
from .values import Dense, Listed, Maybe, Value, listed, shared

MAX_ITEMS = 256
"""A longer sequence is known only by its length and by what its items share."""


def sequence(node: Node, position: int = 0) -> Listed:
    found = node.input(position)
    if isinstance(found, Dense) and found.shape is None:
        return Listed(node.state.fresh_size(node.gap()), found, None, found.element)
    if not isinstance(found, Listed):
        raise ShapeError(f"input {position} must be a sequence")
    return found


def any_item(node: Node, items: Listed) -> Dense:
    item = items.item or Dense(items.element, None, gap=node.gap())
    return node.state.completed_tensor(item, node.gap())


def _position(node: Node, given: int, items: Listed, is_new: bool = False) -> int | None:
    """The position that an input names, by default the last, if both it and the items are known."""
    count = Size(items.length)
    at = as_integer(node, node.scalar(given)) if node.input(given) else (count if is_new else -1)
    message = "the position {at} must lie in a sequence of {count}"
    node.require((-count <= Size(at)) & (Size(at) < count + is_new), message, at=at, count=count)
    plain = Size(at).value
    return plain if isinstance(plain, int) and items.items is not None else None


@handles("SequenceEmpty")
def _empty(node: Node) -> list[Value]:
    return [listed([], node.attrs.get("dtype", TensorProto.FLOAT))]


@handles("SequenceConstruct")
def _construct(node: Node) -> list[Value]:
    return [listed([node.tensor(at) for at in range(len(node.inputs))], node.tensor(0).element)]


@handles("SequenceLength")
def _length(node: Node) -> list[Value]:
    return [Dense(TensorProto.INT64, (), (sequence(node).length,))]


@handles("SequenceAt")
def _at(node: Node) -> list[Value]:
    items = sequence(node)
    at = _position(node, 1, items)
    return [any_item(node, items) if at is None else (items.items or ())[at]]


@handles("SequenceInsert")
def _insert(node: Node) -> list[Value]:
    items, new = sequence(node), node.tensor(1)
    at, known = _position(node, 2, items, is_new=True), list(items.items or ())
    length, summary = node.state.simplify(Size(items.length) + 1), shared([items.item, new])
    if at is None or len(known) >= MAX_ITEMS:
        return [Listed(length, summary, None, new.element)]
    known.insert(at, new)
    return [Listed(length, summary, tuple(known), new.element)]


@handles("SequenceErase")
def _erase(node: Node) -> list[Value]:
    items = sequence(node)
    at, known = _position(node, 1, items), list(items.items or ())
    if at is None:
        return [items._replace(length=node.state.simplify(Size(items.length) - 1), items=None)]
    del known[at]
    return [listed(known, items.element)]


@handles("SplitToSequence")
def _split(node: Node) -> list[Value]:
    x, state = node.tensor(0), node.state
    parts = node.tensor(1) if node.input(1) else Dense(TensorProto.INT64, (), (1,))
    if x.shape is None:
        return [Listed(state.fresh_size(node.gap()), x, None, x.element)]
    shape, axis = x.shape, node.attrs["axis"]
    node.require(-len(shape) <= axis < len(shape), "there is no axis {axis}", axis=axis)
    size, axis = Size(shape[axis]), axis % len(shape)

    def item(part: Any) -> Dense:
        kept = [part if part is None else state.size(part, node.label)]
        middle = kept if node.input(1) or node.attrs["keepdims"] else []
        return Dense(x.element, (*shape[:axis], *middle, *shape[axis + 1 :]))

    if parts.contents is None:
        length = parts.shape[0] if parts.shape else state.fresh_size(node.gap())
        return [Listed(length, item(None), None, x.element)]
    sizes = list(map(Size, parts.contents))
    if parts.shape:
        message = "the parts {parts} must be >= 0 and sum to {size}"
        for condition in (total(sizes) == size, *(each >= 0 for each in sizes)):
            node.require(condition, message, parts=sizes, size=size)
        return [listed(list(map(item, sizes)), x.element)]
    (part,) = sizes
    node.require(part >= 1, "split must be >= 1, not {part}", part=part)
    count = state.size(ceil_divide(size, part), node.label)
    if isinstance(count, int) and count <= MAX_ITEMS:
        sizes = [*[part] * (count - 1), size - part * (count - 1)][:count]
        return [listed(list(map(item, sizes)), x.element)]
    return [
        Listed(count, item(part if state.simplify(size % part) == 0 else None), None, x.element)
    ]


@handles("ConcatFromSequence")
def _concatenate(node: Node) -> list[Value]:
    items, axis, is_new = sequence(node), node.attrs["axis"], node.attrs["new_axis"]
    node.require(Size(items.length) >= 1, "the sequence must not be empty")
    if items.item is None or items.item.shape is None:
        return [any_item(node, items)]
    rank = len(items.item.shape) + is_new
    node.require(-rank <= axis < rank, "there is no axis {axis}", axis=axis)
    axis %= rank
    shapes = [list(each.shape or ()) for each in items.items or [items.item]]
    for shape in shapes:
        shape[axis:axis] = [1] * is_new
    if items.items is None:
        (shape,) = shapes
        if shape[axis] is not None:
            shape[axis] = node.state.size(Size(shape[axis]) * items.length, node.label)
        return [node.state.completed_tensor(Dense(items.element, tuple(shape)), node.gap())]
    node.schema, node.inputs = None, [Dense(items.element, tuple(shape)) for shape in shapes]
    return list(apply(node, RULES["Concat"]).outputs)


@handles("Optional")
def _optional(node: Node) -> list[Value]:
    given = node.input(0)
    return [Maybe(given or Dense(0, None, gap=node.gap()), given is not None)]


@handles("OptionalHasElement")
def _has_element(node: Node) -> list[Value]:
    given = node.input(0)
    is_plain = given is None or isinstance(given, Listed) or given[0] != 0
    answer = (
        given.is_present if isinstance(given, Maybe) else (given is not None if is_plain else None)
    )
    return [Dense(TensorProto.BOOL, (), None if answer is None else (answer,))]


@handles("OptionalGetElement")
def _get_element(node: Node) -> list[Value]:
    given = node.input(0)
    if given is None or (isinstance(given, Maybe) and given.is_present is False):
        raise ShapeError("the optional value is absent")
    return [given.inner if isinstance(given, Maybe) else given]
