"""The operators for which a node needs more than its rule: older opsets, constants and floats."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np
from onnx import TensorProto

from ....shapes import ShapeError, Size, select
from ...declaration.tensor import Data
from ..reals import combine, rounded
from ..rules.declaring import RULES
from .applying import apply, rankless
from .following import followed
from .node import Node
from .spans import require_indices_fit, spanned
from .values import Dense, Gap, Value, names_of

Handler = Callable[[Node], Sequence[Value]]
HANDLERS: dict[str, Handler] = {}
_INT32_MAX = 2**31 - 1


def handles(*op_types: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(op_types, handler))
        return handler

    return register


def by_rule(node: Node, gap: Gap | None = None) -> list[Dense]:
    applied = apply(node, RULES[node.op_type], gap)
    require_indices_fit(node, applied)
    first, *others = followed(node, applied)
    return [spanned(node, applied, first), *others]


def _integers(entries: Sequence[object]) -> Dense:
    return Dense(TensorProto.INT64, (len(entries),), tuple(entries))


@handles("Identity")
def _identity(node: Node) -> list[Value]:
    return [each for each in node.inputs if each is not None]


@handles("Constant")
def _constant(node: Node) -> list[Value]:
    if len(node.attrs) != 1:
        raise ShapeError(f"it must have one value, not {len(node.attrs)}")
    ((name, value),) = node.attrs.items()
    if isinstance(value, Dense):
        return [value]
    element = {"f": TensorProto.FLOAT, "i": TensorProto.INT64}.get(name[6:7], TensorProto.STRING)
    is_list = isinstance(value, list)
    found = Dense(element, (len(value),) if is_list else ())
    return [
        found._replace(contents=tuple(value) if is_list else (value,)) if found.is_small else found
    ]


@handles("ConstantOfShape")
def _constant_of_shape(node: Node) -> list[Dense]:
    fill = node.attrs.get("value")
    node.attrs["dtype"] = fill.element if fill else TensorProto.FLOAT
    return by_rule(node)


@handles("Reshape")
def _reshape(node: Node) -> list[Dense]:
    """An entry that depends on values may turn out to be a code."""
    state, old, entries = node.state, node.tensor(0).shape, node.tensor(1).contents
    if entries is None or not state.symbols.any_since(
        0, (x for each in entries for x in names_of(each))
    ):
        return by_rule(node)
    sizes = list(entries)
    for axis, entry in enumerate(entries):
        if state.hidden_in(entry) and state.ledger.facts.lowest(entry) < 1:
            sizes[axis] = state.fresh_size(node.gap())
        elif old and axis < len(old) and not node.attrs.get("allowzero") and names_of(entry):
            sizes[axis] = state.simplify(select(Size(entry) == 0, old[axis], entry))
    if any(
        each is not entry and state.hidden_in(entry)
        for each, entry in zip(sizes, entries, strict=True)
    ):
        # Nothing says that the fresh sizes are not 0, so the codes are settled without the rule.
        return [_reshaped_to_unknown(node, sizes)]
    node.inputs[1] = _integers(sizes)
    return by_rule(node)


def _reshaped_to_unknown(node: Node, entries: list[object]) -> Dense:
    data, old = node.tensor(0), node.tensor(0).shape or ()
    sizes = [None if each == -1 else each for each in entries]
    for axis, entry in enumerate(entries):
        if entry == 0 and not node.attrs.get("allowzero"):
            sizes[axis] = old[axis] if axis < len(old) else None
    shown = tuple(each if each is None else node.state.size(each, node.label) for each in sizes)
    out = node.state.completed_tensor(Dense(data.element, shown), node.gap())
    if data.shape is not None:
        counts = [prod(map(Size, each), start=Size(1)) for each in (out.shape or (), old)]
        node.require(
            counts[0] == counts[1], "the number of elements must stay {count}", count=counts[1]
        )
    return out


@handles("Slice")
def _slice(node: Node) -> list[Dense]:
    """Exporters that count in int32 write "to the end" as its largest number."""
    ends = node.tensor(2) if len(node.inputs) > 2 else None
    if ends and ends.contents and _INT32_MAX in ends.contents:
        endless = tuple(2**63 - 1 if each == _INT32_MAX else each for each in ends.contents)
        node.inputs[2] = ends._replace(contents=endless)
    return by_rule(node)


@handles("Range")
def _range(node: Node) -> list[Dense]:
    element, ends = node.tensor(0).element, [node.scalar(position) for position in range(3)]
    if "int" in TensorProto.DataType.Name(element).lower():
        return by_rule(node)
    node.require(ends[2] != 0, "delta must not be 0")
    try:
        if None in ends:
            raise ArithmeticError
        distance = combine("Sub", (ends[1], ends[0]), "float64")
        count = rounded(combine("Div", (distance, ends[2]), "float64"), "ceil")
    except ArithmeticError:
        return [Dense(element, (node.state.fresh_size(node.gap()),))]
    return [Dense(element, (node.state.size(select(count > 0, count, 0), node.label),))]


@handles("Resize", "Upsample")
def _resize(node: Node) -> list[Dense]:
    scales = node.input(2 if node.version >= 11 else 1)
    is_known = not isinstance(scales, Dense) or scales.contents is not None
    return by_rule(node, Gap("inexpressible", node.label) if is_known else None)


@handles("Split")
def _split(node: Node) -> list[Dense]:
    parts = node.input(1)
    if (
        "split" in node.attrs
        or "num_outputs" in node.attrs
        or (parts and node.tensor(1).count != 0)
    ):
        return by_rule(node)
    node.attrs["num_outputs"] = node.output_count
    shape, axis = node.tensor(0).shape or (), node.attrs["axis"]
    if -len(shape) <= axis < len(shape):
        message = "{size} must be a multiple of the {count} outputs"
        size = Size(shape[axis])
        node.require(size % node.output_count == 0, message, size=size, count=node.output_count)
    return by_rule(node)


@handles("BatchNormalization")
def _batch_normalization(node: Node) -> list[Dense]:
    """Before opset 14, further outputs are what asks for training, and there may be four."""
    wanted, node.output_count = node.output_count, min(node.output_count, 3)
    node.attrs.setdefault("training_mode", wanted > 1)
    outputs = by_rule(node)
    return outputs + outputs[-1:] * (wanted - len(outputs))


@handles("GroupNormalization")
def _group_normalization(node: Node) -> list[Dense]:
    """Before opset 21 there is a scale for each group, not for each channel."""
    x = node.tensor(0)
    if node.version < 21:
        node.inputs[1:] = [Dense(x.element, x.shape and x.shape[1:2], gap=x.gap)] * 2
    return by_rule(node)


@handles("Gemm")
def _gemm(node: Node) -> list[Dense]:
    """Before opset 29, A is a matrix."""
    a = node.tensor(0)
    if node.version < 29 and a.shape is None:
        node.inputs[0] = node.state.completed(Dense(a.element, (None, None)), node.gap())
    elif node.version < 29:
        node.require(len(a.shape or ()) == 2, "A must be a matrix, not {shape}", shape=a.shape)
    return by_rule(node)


@handles("ConvTranspose")
def _transposed_convolution(node: Node) -> list[Dense]:
    """Some exporters put the batch and the channels in `output_shape` too."""
    weights = node.tensor(1).shape
    if weights and len(node.attrs.get("output_shape", ())) == len(weights):
        node.attrs["output_shape"] = node.attrs["output_shape"][2:]
    return by_rule(node)


def _numbers(tensor: Dense) -> Data | None:
    if tensor.contents is None or any(map(names_of, tensor.contents)):
        return None
    return np.array(tensor.contents).reshape(tensor.shape or ())


@handles("NonZero")
def _non_zero(node: Node) -> list[Dense]:
    x = node.tensor(0)
    if x.shape == ():  # runtimes disagree on whether it has one row or none
        return [node.state.completed_tensor(Dense(TensorProto.INT64, (None, None)), node.gap())]
    if (numbers := _numbers(x)) is None:
        return by_rule(node)
    found = np.array(np.nonzero(numbers))
    out = Dense(TensorProto.INT64, found.shape)
    return [out._replace(contents=tuple(found.ravel().tolist())) if out.is_small else out]


@handles("Compress", "Unique")
def _selection(node: Node) -> list[Dense]:
    """On constants, the size that depends on values can be counted."""
    outputs, axis = by_rule(node), node.attrs.get("axis")
    numbers, shape = _numbers(node.tensor(len(node.inputs) - 1)), outputs[0].shape
    if numbers is not None and shape is not None and not np.isnan(numbers).any():
        is_unique = node.op_type == "Unique"
        count = np.unique(numbers, axis=axis).shape[axis or 0] if is_unique else numbers.sum()
        if node.state.simplify(select(Size(shape[axis or 0]) == int(count), 1, 0)) != 0:
            node.state.ledger.facts.assume((Size(shape[axis or 0]) == int(count)).expression)
    return outputs


@handles("ImageDecoder")
def _image_decoder(node: Node) -> list[Dense]:
    channels = 1 if node.attrs["pixel_format"] == "Grayscale" else 3
    image = Dense(TensorProto.UINT8, (None, None, channels))
    return [node.state.completed_tensor(image, Gap("values", node.label))]


@handles("TfIdfVectorizer")
def _term_frequencies(node: Node) -> list[Dense]:
    shape = node.tensor(0).shape
    if shape is None:
        return rankless(node)
    return [
        Dense(TensorProto.FLOAT, (*shape[:-1], max(node.attrs["ngram_indexes"], default=-1) + 1))
    ]


@handles("DequantizePacked")
def _dequantize_packed(node: Node) -> list[Dense]:
    shape = node.attrs["shape"]
    node.require(min(shape, default=-1) >= 0, "{shape} is no shape of rank >= 1", shape=shape)
    return [Dense(node.attrs["output_dtype"], tuple(shape))]
