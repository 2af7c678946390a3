"""The operators on tensors that need more than their rules: older opsets, constants and floats."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import TensorProto

from .....shapes import Condition, DType, ShapeError, Size, all_of, maximum, product, select
from .....shapes.limits import INT64_MAX
from .....shapes.symbolic.nodes import FloorDiv
from ...floats import combine, rounded
from ...schemas import CODES, dtype_of
from ..application import constant_array, unranked
from ..node import GraphNode
from ..values import FLOAT32, INT64, INTEGERS, NO_CODE, Dim, Gap, TensorInfo, ValueInfo, names_of
from .registry import by_rule, handles

_INT32_MAX = 2**31 - 1
_GROUP = 16


@handles("Identity")
def _identity(node: GraphNode) -> list[ValueInfo]:
    return list(filter(None, node.inputs))


@handles("Constant")
def _constant(node: GraphNode) -> list[ValueInfo]:
    if len(node.attrs) != 1:
        raise ShapeError(f"it must have one value, not {len(node.attrs)}")
    ((name, value),) = node.attrs.items()
    if isinstance(value, TensorInfo):
        return [value]
    dtype = {"f": FLOAT32, "i": INT64}.get(name.removeprefix("value_")[:1], DType("string"))
    shape, elements = ((len(value),), value) if isinstance(value, list) else ((), [value])
    return [TensorInfo(dtype, shape).with_constant(lambda: elements)]


@handles("ConstantOfShape")
def _constant_of_shape(node: GraphNode) -> list[TensorInfo]:
    fill = node.attrs.get("value")
    node.attrs["dtype"] = CODES.get(fill.dtype) if fill else TensorProto.FLOAT
    return by_rule(node)


@handles("Max", "Mean", "Min", "Sum")
def _variadic(node: GraphNode) -> list[TensorInfo]:
    """Many inputs are taken in groups, between which a formula that grows is cut short."""
    while len(node.inputs) > _GROUP:
        node.inputs[:_GROUP] = by_rule(replace(node, inputs=node.inputs[:_GROUP]))
    return by_rule(node)


@handles("Reshape")
def _reshape(node: GraphNode) -> list[TensorInfo]:
    """A computed entry may turn out to be a code: 0 copies a size, and -1 takes the rest."""
    state, old, entries = node.state, node.tensor(0).shape, node.tensor(1).elements
    if entries is not None and -1 in entries and not node.attrs.get("allowzero"):
        for size, entry in zip(old or (), entries, strict=False):
            if entry in (0, size):
                state.notes.divisors.setdefault(size, node.label)
            if entry == size == 0:
                _assume_specification(node, "infers no size beside an empty one")
    if entries is None or not any(map(names_of, entries)):
        return by_rule(node)
    sizes, has_open_code = list(entries), False
    gap = state.symbols.gap_in(entries, node.label)
    for axis, entry in enumerate(entries):
        if state.opaque_in(entry) and state.ledger.facts.lowest(entry) < 1:
            sizes[axis], has_open_code = state.fresh_size(gap), True
        elif axis < len(old or ()) and not node.attrs.get("allowzero") and _may_be(node, entry, 0):
            sizes[axis] = state.simplify(select(Size(entry) == 0, (old or ())[axis], entry))
    if has_open_code:
        # Nothing says that the fresh sizes are not 0, so the codes are settled without the rule.
        return [_reshaped_to_unknown(node, sizes, gap)]
    if old is not None and -1 not in entries:
        sizes = [_with_rest(node, old, sizes, axis) for axis in range(len(sizes))]
    node.inputs[1] = TensorInfo(INT64, (len(sizes),), tuple(sizes))
    return by_rule(node)


def _with_rest(node: GraphNode, old: Sequence[Dim], entries: Sequence[Dim], axis: int) -> Dim:
    """Returns an entry of a new shape, or else what the others leave where it comes to -1."""
    if not _may_be(node, entries[axis], -1):
        return entries[axis]
    copied = () if node.attrs.get("allowzero") else old
    sizes = [copied[at] if x == 0 and at < len(copied) else x for at, x in enumerate(entries)]
    is_code, others = Size(entries[axis]) == -1, sizes[:axis] + sizes[axis + 1 :]
    message = "no size can be inferred beside {others}"
    node.require(~is_code | all_of(Size(size) >= 1 for size in others), message, others=others)
    rest = product(old) // maximum(product(others), 1)
    return node.state.simplify(select(is_code, rest, entries[axis]))


def _may_be(node: GraphNode, entry: Dim, code: int) -> bool:
    """Returns whether formulas must allow for the code. Otherwise the rule requires a size.

    Quotients are everywhere in exports, and are codes only for inputs that are too small for the
    model. Allowing for that would make every later formula long.
    """
    if isinstance(entry, int):
        return False
    is_code = node.state.ledger.facts.simplify((Size(entry) == code).expression)
    if node.state.symbols.nonempty.decide(is_code) is False:
        return False
    if node.state.symbols.has_fresh([entry]) or not entry.has(FloorDiv):
        return True
    node.assume(NO_CODE, ~Condition(is_code))
    return False


def _reshaped_to_unknown(node: GraphNode, entries: list[object], gap: Gap) -> TensorInfo:
    data, old = node.tensor(0), node.tensor(0).shape or ()
    sizes = [None if entry == -1 else entry for entry in entries]
    for axis, entry in enumerate(entries):
        if entry == 0 and not node.attrs.get("allowzero"):
            sizes[axis] = old[axis] if axis < len(old) else None
    shape = tuple(size if size is None else node.size(size) for size in sizes)
    out = node.state.completed(TensorInfo(data.dtype, shape), gap)
    if data.shape is not None:
        is_kept = product(out.shape or ()) == product(old)
        node.require(is_kept, "the number of elements must stay {count}", count=product(old))
    return out


@handles("Slice")
def _slice(node: GraphNode) -> list[TensorInfo]:
    """Exporters that count in int32 write "to the end" as its largest number."""
    if len(node.inputs) > 2 and (ends := node.tensor(2).elements):
        if _INT32_MAX in ends:
            sizes = node.tensor(0).shape or ()
            node.assume("2^31 - 1 is past the end", all_of(Size(x) <= _INT32_MAX for x in sizes))
            ends = tuple(INT64_MAX if end == _INT32_MAX else end for end in ends)
            node.inputs[2] = node.tensor(2)._replace(elements=ends)
        steps = node.tensor(4).elements if node.input(4) else None
        for end, step in zip(ends, steps or (), strict=False):
            if end == INT64_MAX:
                _assume_specification(node, "slices backwards to the start", Size(step) > 0)
    return by_rule(node)


def _assume_specification(
    node: GraphNode, deviation: str, agrees: Condition | bool = False
) -> None:
    node.assume(f"the runtime follows the specification: onnxruntime {deviation}", agrees)


@handles("AveragePool", "LpPool", "MaxPool")
def _pool(node: GraphNode) -> list[TensorInfo]:
    if "SAME" in node.attrs["auto_pad"] and set(node.attrs.get("dilations", ())) - {1}:
        _assume_specification(node, "leaves the dilations out of SAME padding")
    return by_rule(node)


@handles("Range")
def _range(node: GraphNode) -> list[TensorInfo]:
    dtype, ends = node.tensor(0).dtype, [node.scalar(position) for position in range(3)]
    if dtype in INTEGERS:
        return by_rule(node)
    node.require(ends[2] != 0, "delta must not be 0")
    try:
        if None in ends:
            raise ArithmeticError
        distance = combine("Sub", (ends[1], ends[0]), "float64")
        with node.recording():
            count = rounded(combine("Div", (distance, ends[2]), "float64"), "ceil")
    except ArithmeticError:
        return [TensorInfo(dtype, (node.state.fresh_size(node.gap()),))]
    return [TensorInfo(dtype, (node.size(select(count > 0, count, 0)),))]


@handles("Resize", "Upsample")
def _resize(node: GraphNode) -> list[TensorInfo]:
    keeps_ratio = node.attrs.get("keep_aspect_ratio_policy", "stretch") != "stretch"
    if keeps_ratio and min(node.attrs.get("axes") or [0]) < 0:
        _assume_specification(node, "does not keep the aspect ratio on negative axes")
    scales = node.input(2 if node.version >= 11 else 1)
    is_known = not isinstance(scales, TensorInfo) or scales.elements is not None
    return by_rule(node, Gap("inexpressible", node.label) if is_known else None)


@handles("Split")
def _split(node: GraphNode) -> list[TensorInfo]:
    if {"split", "num_outputs"} & node.attrs.keys() or (node.input(1) and node.tensor(1).size != 0):
        return by_rule(node)
    node.attrs["num_outputs"] = node.output_count
    shape, axis = node.tensor(0).shape or (), node.attrs["axis"]
    if -len(shape) <= axis < len(shape):
        message = "{size} must be a multiple of the {count} outputs"
        size = Size(shape[axis])
        node.require(size % node.output_count == 0, message, size=size, count=node.output_count)
    return by_rule(node)


@handles("BatchNormalization")
def _batch_normalization(node: GraphNode) -> list[TensorInfo]:
    """Before opset 14, further outputs are what asks for training, and there may be four."""
    wanted, node.output_count = node.output_count, min(node.output_count, 3)
    node.attrs.setdefault("training_mode", wanted > 1)
    outputs = by_rule(node)
    return outputs + outputs[-1:] * (wanted - len(outputs))


@handles("GroupNormalization")
def _group_normalization(node: GraphNode) -> list[TensorInfo]:
    """Before opset 21 there is a scale for each group, not for each channel."""
    x = node.tensor(0)
    if node.version < 21:
        node.inputs[1:] = [TensorInfo(x.dtype, x.shape and x.shape[1:2], gap=x.gap)] * 2
    return by_rule(node)


@handles("Gemm")
def _gemm(node: GraphNode) -> list[TensorInfo]:
    """Before opset 29, A is a matrix."""
    a = node.tensor(0)
    if node.version < 29 and a.shape is None:
        node.inputs[0] = node.state.completed(TensorInfo(a.dtype, (None, None)), node.gap())
    elif node.version < 29:
        node.require(len(a.shape or ()) == 2, "A must be a matrix, not {shape}", shape=a.shape)
    return by_rule(node)


@handles("ConvTranspose")
def _transposed_convolution(node: GraphNode) -> list[TensorInfo]:
    """Some exporters put the batch and the channels in `output_shape` too."""
    weights = node.tensor(1).shape
    if weights and len(node.attrs.get("output_shape", ())) == len(weights):
        node.attrs["output_shape"] = node.attrs["output_shape"][2:]
    return by_rule(node)


@handles("NonZero")
def _non_zero(node: GraphNode) -> list[TensorInfo]:
    x = node.tensor(0)
    if x.shape == ():  # runtimes disagree on whether it has one row or none
        return [node.state.completed(TensorInfo(INT64, (None, None)), node.gap())]
    if (numbers := constant_array(x)) is None:
        return by_rule(node)
    found = np.array(np.nonzero(numbers))
    return [TensorInfo(INT64, found.shape).with_constant(found.ravel().tolist)]


@handles("Compress", "Unique")
def _selection(node: GraphNode) -> list[TensorInfo]:
    """On constants, the size that depends on values can be counted."""
    outputs, axis = by_rule(node), node.attrs.get("axis")
    numbers, shape = constant_array(node.tensor(len(node.inputs) - 1)), outputs[0].shape
    if numbers is not None and shape is not None and not np.isnan(numbers).any():
        is_unique = node.op_type == "Unique"
        count = np.unique(numbers, axis=axis).shape[axis or 0] if is_unique else numbers.sum()
        if node.state.simplify(select(Size(shape[axis or 0]) == int(count), 1, 0)) != 0:
            node.state.ledger.facts.assume((Size(shape[axis or 0]) == int(count)).expression)
    return outputs


@handles("ImageDecoder")
def _image_decoder(node: GraphNode) -> list[TensorInfo]:
    channels = 1 if node.attrs["pixel_format"] == "Grayscale" else 3
    image = TensorInfo(DType("uint8"), (None, None, channels))
    return [node.state.completed(image, Gap("values", node.label))]


@handles("TfIdfVectorizer")
def _term_frequencies(node: GraphNode) -> list[TensorInfo]:
    shape = node.tensor(0).shape
    if shape is None:
        return unranked(node)
    return [TensorInfo(FLOAT32, (*shape[:-1], max(node.attrs["ngram_indexes"], default=-1) + 1))]


@handles("DequantizePacked")
def _dequantize_packed(node: GraphNode) -> list[TensorInfo]:
    shape = node.attrs["shape"]
    node.require(min(shape, default=-1) >= 0, "{shape} is no shape of rank >= 1", shape=shape)
    return [TensorInfo(dtype_of(node.attrs["output_dtype"]), tuple(shape))]
