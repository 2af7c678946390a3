"""The operators of `ai.onnx.ml` that need more than a rule, such as those on maps."""

from .....shapes import DType, ShapeError, Size
from ..node import GraphNode
from ..values import FLOAT32, INT64, Gap, SequenceInfo, TensorInfo
from .registry import by_rule, handles

_STRING = DType("string")


@handles("ai.onnx.ml.LabelEncoder")
def _label_encoder(node: GraphNode) -> list[TensorInfo]:
    """At opset 1 it is a CategoryMapper."""
    if node.version == 1:
        node.op_type = "ai.onnx.ml.CategoryMapper"
    elif values := node.attrs.get("values_tensor"):
        keys = node.tensor(0)
        return [TensorInfo(values.dtype, keys.shape, gap=keys.gap)]
    return by_rule(node)


@handles("ai.onnx.ml.ZipMap")
def _zip_map(node: GraphNode) -> list[SequenceInfo]:
    """There is a map from labels to scores for each sample. Only their number is kept."""
    labels = node.attrs.get("classlabels_strings") or node.attrs.get("classlabels_int64s", ())
    if (shape := node.tensor(0).shape) is None:
        return [SequenceInfo(None, node.state.fresh_size(node.gap()), None)]
    if len(shape) not in (1, 2):
        raise ShapeError(f"the scores must have rank 1 or 2, not {len(shape)}")
    message = "{scores} scores do not fit {labels} labels"
    node.require(Size(shape[-1]) == len(labels), message, scores=shape[-1], labels=len(labels))
    return [SequenceInfo(None, shape[0] if len(shape) == 2 else 1, None)]


@handles("ai.onnx.ml.DictVectorizer")
def _dict_vectorizer(node: GraphNode) -> list[TensorInfo]:
    """The dtype is that of the map's values, which is not kept."""
    keys = node.attrs.get("string_vocabulary") or node.attrs.get("int64_vocabulary", ())
    return [TensorInfo(None, (1, len(keys)))]


@handles("ai.onnx.ml.CastMap")
def _cast_map(node: GraphNode) -> list[TensorInfo]:
    dtype = {"TO_FLOAT": FLOAT32, "TO_INT64": INT64, "TO_STRING": _STRING}.get(
        node.attrs["cast_to"]
    )
    if node.attrs["map_form"] == "SPARSE":
        return [TensorInfo(dtype, (1, node.attrs["max_map"]))]
    return [TensorInfo(dtype, (1, node.state.fresh_size(Gap("values", node.label))))]
