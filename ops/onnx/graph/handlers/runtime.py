"""The operators that onnxruntime adds, where they need more than their rules."""

from collections.abc import Sequence

from .....shapes import Size, all_of
from ...rules.declaring import RULES
from ...schemas import runtime_schema, schema_of
from ..node import GraphNode
from ..values import Gap, TensorInfo, ValueInfo
from .registry import HANDLERS, by_rule, handles


def _by_rule_or_unknown(node: GraphNode, gap: Gap | None = None) -> list[TensorInfo]:
    """A rule leaves out the last outputs if the CPU kernel does not give them."""
    outputs = by_rule(node, gap)
    return outputs + [_lost(node)] * (node.output_count - len(outputs))


def _lost(node: GraphNode) -> TensorInfo:
    return TensorInfo(None, None, gap=Gap("unsupported", node.label))


handles(*(x for x in RULES if schema_of(x) is runtime_schema(x)))(_by_rule_or_unknown)


@handles("MemcpyFromHost", "MemcpyToHost")
def _copy(node: GraphNode) -> Sequence[ValueInfo]:
    return HANDLERS["Identity"](node)


@handles("com.microsoft.Range")
def _range(node: GraphNode) -> Sequence[ValueInfo]:
    dtype = node.tensor(0).dtype
    one = TensorInfo(dtype, (), (1.0 if dtype and dtype.kind == "f" else 1,))
    node.op_type, node.inputs = "Range", [*node.inputs[:2], node.input(2) or one]
    return HANDLERS["Range"](node)


@handles("com.microsoft.QLinearConcat")
def _quantized_concat(node: GraphNode) -> list[TensorInfo]:
    node.inputs[2:] = node.inputs[2::3]
    return by_rule(node)


@handles("com.microsoft.RotaryEmbedding")
def _rotary_embedding(node: GraphNode) -> list[TensorInfo]:
    """A lone position is that of the first token, and the others follow it."""
    outputs, table, first = by_rule(node), node.tensor(2).shape, node.scalar(1)
    if (shape := outputs[0].shape) and table and first is not None:
        end, message = Size(first) + shape[-2], "{end} positions exceed the {rows} of the table"
        node.require(end <= table[0], message, end=end, rows=table[0])
    return outputs


@handles("com.microsoft.MultiHeadAttention", "com.microsoft.DecoderMaskedMultiHeadAttention")
def _multi_head_attention(node: GraphNode) -> list[TensorInfo]:
    """The scores have the dtype that the model declares."""
    outputs = by_rule(node)
    if "Decoder" in node.op_type and not node.input(5):
        outputs[1:1] = [_lost(node)] * 2
    return outputs[:3] + [scores._replace(dtype=None) for scores in outputs[3:]]


@handles("com.microsoft.Tokenizer")
def _tokenizer(node: GraphNode) -> list[TensorInfo]:
    """An empty input gives a lower rank."""
    node.assume(
        "the inputs are not empty", all_of(Size(x) >= 1 for x in node.tensor(0).shape or ())
    )
    return by_rule(node)


@handles("com.microsoft.BeamSearch", "com.microsoft.WhisperBeamSearch")
def _beam_search(node: GraphNode) -> list[TensorInfo]:
    """Unless it is stated, the size of the vocabulary is that which the logits declare."""
    if node.attrs.get("model_type") == 2:  # older exports of Whisper use the plain operator
        node.op_type = "com.microsoft.WhisperBeamSearch"
    for logits in node.attrs["decoder"].proto.output[:1]:
        words = [dim.dim_value for dim in logits.type.tensor_type.shape.dim[2:]]
        if node.attrs.get("vocab_size", -1) < 1:
            node.attrs["vocab_size"] = words[0] if words and words[0] >= 2 else -1
    return _by_rule_or_unknown(node, Gap("undeclared", node.label))


@handles("com.microsoft.nchwc.ReorderInput")
def _reorder_input(node: GraphNode) -> list[TensorInfo]:
    return by_rule(node, Gap("undeclared", node.label))
