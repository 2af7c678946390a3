"""The range of an index tensor that Range made, and the requirement that it fits its table."""

from collections.abc import Sequence
from typing import Any

from ....shapes import Size, any_of, select
from ...declaration.operator import Operator
from .application import Application
from .node import GraphNode
from .propagation import RESHAPES
from .values import INDICES, Dim, TensorInfo

INDICES_FIT = "the indices {low} to {high} must lie in an axis of size {size}"
POSITIONS_FIT = "the positions {low} to {high} must lie in {name}, which has {size}"
_KEEP_ELEMENTS = {*RESHAPES, "Cast", "Expand", "Tile", "Transpose"}
_LOOKUPS = {"Gather", "GatherElements", "GatherND", "Scatter", "ScatterElements", "ScatterND"}


def with_ranges(node: GraphNode, applied: Application, out: TensorInfo) -> TensorInfo:
    """Returns the first output of a node, with the range of its elements if that is known."""
    if out.dtype not in INDICES or out.shape is None or applied.attrs is None:
        return out
    operands, simplify = list(filter(None, applied.operands)), node.state.simplify
    if out.elements is not None and not any(operand.ranges for operand in operands):
        return out
    ends = _output_ranges(node, operands, applied.attrs, out.shape)
    ranges = tuple((simplify(low), simplify(high)) for low, high in ends)
    return out._replace(ranges=ranges) if all(map(node.state.is_plain, ranges)) else out


def require_indices_fit(node: GraphNode, applied: Application) -> None:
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
        for low, high in _known_ranges(node, indices, size, column, len(sizes)):
            fits = (Size(high) < size) & (Size(low) >= -Size(size))
            node.require(is_empty | fits, INDICES_FIT, low=low, high=high, size=size)


def require_positions_fit(node: GraphNode, operator: Operator, applied: Application) -> None:
    """The same for each input of which the rule says what it `indexes`."""
    named = {x.name: y for x, y in zip(operator.signature.inputs, applied.operands, strict=False)}
    for parameter in operator.signature.inputs:
        name, axis = parameter.spec.indexes or ("", 0)
        positions, table = named[parameter.name], named.get(name)
        if positions and positions.dtype in INDICES and table and table.shape:
            size = table.shape[node.axis(axis, len(table.shape))]
            is_empty = any_of(Size(x) == 0 for x in positions.shape or ())
            for low, high in _known_ranges(node, positions, size, 0, 1):
                fits = (Size(low) >= 0) & (Size(high) < size)
                node.require(
                    is_empty | fits, POSITIONS_FIT, low=low, high=high, name=name, size=size
                )


def _known_ranges(
    node: GraphNode, indices: TensorInfo, size: Dim, column: int, width: int
) -> Sequence[tuple[Dim, Dim]]:
    """Also notes a lookup of which some indices are not known."""
    ranges = _column_ranges(node, indices, column, width)
    opaque = [x for x in indices.elements or () if node.state.opaque_in(x)]
    is_counter = indices.size == 1 and node.state.symbols.gap_in(opaque, "").cause != "values"
    if not ranges or (opaque and not is_counter):
        node.state.notes.lookups.setdefault(size, node.label)
    return ranges


def _column_ranges(
    node: GraphNode, indices: TensorInfo, column: int, width: int
) -> Sequence[tuple[Dim, Dim]]:
    if indices.elements is None:
        return indices.ranges[column::width] if len(indices.ranges) % width == 0 else []
    entries = indices.elements[column::width]
    numbers = [entry for entry in entries if isinstance(entry, int)]
    formulas = [entry for entry in entries if not isinstance(entry, int)]
    # A lone opaque index may be a loop's counter, whose range is known.
    kept = [(x, x) for x in formulas if len(entries) == 1 or not node.state.opaque_in(x)]
    return [(min(numbers), max(numbers)), *kept] if numbers else kept


def _whole_range(tensor: TensorInfo) -> list[Size]:
    elements = tensor.elements or ()
    if len(tensor.ranges) == 1:
        return list(map(Size, tensor.ranges[0]))
    if len(elements) == 1 or (elements and all(isinstance(x, int) for x in elements)):
        return [Size(min(elements)), Size(max(elements))]
    return []


def _output_ranges(
    node: GraphNode, operands: list[TensorInfo], attrs: dict[str, Any], shape: tuple[Dim, ...]
) -> Sequence[Sequence[Size | Dim]]:
    if node.op_type == "Range":
        start, delta = attrs["start"], attrs["delta"]
        last = start + delta * (Size(shape[0]) - 1)
        return [(select(delta > 0, start, last), select(delta > 0, last, start))]
    if node.op_type == "Cast" and len(operands[0].ranges) > 1:
        return operands[0].ranges
    known = [_whole_range(operand) if operand.dtype in INDICES else [] for operand in operands]
    if not all(known):
        return []
    if node.op_type in _KEEP_ELEMENTS:
        return known
    if node.op_type == "Concat":
        are_columns = all((operand.shape or ())[-1] == 1 for operand in operands)
        return known if are_columns and attrs["axis"] == len(shape) - 1 else []
    if node.op_type not in ("Add", "Sub", "Mul") or not _are_independent(*operands):
        return []
    (a, b), (c, d) = known
    if node.op_type == "Mul":
        facts = node.state.ledger.facts
        return [(a * c, b * d)] if all(facts.lowest(x.expression) >= 0 for x in (a, c)) else []
    return [(a + c, b + d) if node.op_type == "Add" else (a - d, b - c)]


def _are_independent(left: TensorInfo, right: TensorInfo) -> bool:
    """Returns whether broadcasting pairs every element of one with every element of the other."""
    pairs = zip(reversed(left.shape or ()), reversed(right.shape or ()), strict=False)
    return all(1 in pair for pair in pairs)
