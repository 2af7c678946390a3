"""The range of an index tensor that Range made, and the requirement that it fits its table."""

from collections.abc import Sequence
from typing import Any

from ....shapes import Size, any_of, select
from .applying import Applied
from .node import Node
from .values import INDICES, Dense, Dim, Span

_KEEP_ELEMENTS = {
    "Cast",
    "Expand",
    "Flatten",
    "Reshape",
    "Squeeze",
    "Tile",
    "Transpose",
    "Unsqueeze",
}


def spanned(node: Node, applied: Applied, out: Dense) -> Dense:
    """The first output of a node, with its span if it has one."""
    if out.element not in INDICES or out.shape is None or applied.attrs is None:
        return out
    if out.contents is not None and not any(each and each.spans for each in applied.tensors):
        return out
    ends = _ends(node, [each for each in applied.tensors if each], applied.attrs, out.shape)
    sizes = [Span(*map(node.state.simplify, pair)) for pair in ends]
    return out._replace(spans=tuple(sizes)) if all(map(node.state.is_plain, sizes)) else out


def require_indices_fit(node: Node, applied: Applied) -> None:
    if node.op_type not in _LOOKUPS or applied.attrs is None:
        return
    data, indices = node.tensor(0).shape or (), node.tensor(1)
    if node.op_type.endswith("ND"):
        width = (indices.shape or ())[-1]
        first = applied.attrs.get("batch_dims", 0)
        sizes = data[first : first + width] if isinstance(width, int) else ()
    else:
        sizes = (data[applied.attrs["axis"]],)
    is_empty = any_of(Size(size) == 0 for size in indices.shape or ())
    for column, size in enumerate(sizes):
        for low, high in _column_spans(node, indices, column, len(sizes)):
            fits = (Size(high) < size) & (Size(low) >= -Size(size))
            message = "the indices {low} to {high} must lie in an axis of size {size}"
            node.require(is_empty | fits, message, low=low, high=high, size=size)


_LOOKUPS = {"Gather", "GatherElements", "GatherND", "Scatter", "ScatterElements", "ScatterND"}


def _column_spans(node: Node, indices: Dense, column: int, width: int) -> Sequence[Span]:
    if indices.contents is None:
        return indices.spans[column::width] if len(indices.spans) % width == 0 else []
    entries = indices.contents[column::width]
    numbers = [each for each in entries if isinstance(each, int)]
    formulas = [each for each in entries if not isinstance(each, int)]
    # A lone hidden index may be a loop's counter, whose range is known.
    kept = [each for each in formulas if len(entries) == 1 or not node.state.hidden_in(each)]
    return [*[Span(min(numbers), max(numbers)) for _ in numbers[:1]], *(Span(x, x) for x in kept)]


def _whole_span(tensor: Dense) -> tuple[Size, Size] | None:
    if len(tensor.spans) == 1:
        return Size(tensor.spans[0].low), Size(tensor.spans[0].high)
    contents = tensor.contents or ()
    if len(contents) == 1:
        return Size(contents[0]), Size(contents[0])
    if contents and all(isinstance(each, int) for each in contents):
        return Size(min(contents)), Size(max(contents))
    return None


def _ends(
    node: Node, tensors: list[Dense], attrs: dict[str, Any], shape: tuple[Dim, ...]
) -> list[tuple[Size, Size]]:
    if node.op_type == "Range":
        start, delta = attrs["start"], attrs["delta"]
        last = start + delta * (Size(shape[0]) - 1)
        return [(select(delta > 0, start, last), select(delta > 0, last, start))]
    if node.op_type == "Cast" and len(tensors[0].spans) > 1:
        return [(Size(low), Size(high)) for low, high in tensors[0].spans]
    spans = [each.element in INDICES and _whole_span(each) for each in tensors]
    known = [each for each in spans if each]
    if not known or len(known) < len(spans):
        return []
    if node.op_type in _KEEP_ELEMENTS:
        return known
    if node.op_type == "Concat":
        are_columns = all((each.shape or ())[-1] == 1 for each in tensors)
        return known if are_columns and attrs["axis"] == len(shape) - 1 else []
    if node.op_type not in ("Add", "Sub", "Mul") or not _are_independent(*tensors):
        return []
    (a, b), (c, d) = known
    if node.op_type == "Mul":
        facts = node.state.ledger.facts
        return [(a * c, b * d)] if all(facts.lowest(x.expression) >= 0 for x in (a, c)) else []
    return [(a + c, b + d) if node.op_type == "Add" else (a - d, b - c)]


def _are_independent(left: Dense, right: Dense) -> bool:
    """Whether broadcasting pairs every element of one with every element of the other."""
    return all(
        1 in pair for pair in zip((left.shape or ())[::-1], (right.shape or ())[::-1], strict=False)
    )
