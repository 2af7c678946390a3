"""The calls on which onnxruntime and ONNX's evaluator leave the specification.

The reference passes over these, so they count neither for a rule nor against it.
"""

from collections.abc import Callable
from contextlib import suppress
from math import prod
from typing import Any, NamedTuple

from ...ops.declaration.signature import site_of
from ...shapes import ShapeError
from ...shapes.rules.recording import Recording
from .models import NodeCall


class Deviation(NamedTuple):
    op_types: str
    """Their short names, or * for all."""
    calls: str
    covers: Callable[[NodeCall], Any]


def integers(call: NodeCall, *names: str) -> list[int]:
    """Returns the integers in the named attributes, or in all of them."""
    values = (call[name] for name in names or call.attrs)
    lists = (value if isinstance(value, list | tuple) else [value] for value in values)
    return [entry for entries in lists for entry in entries if type(entry) is int]


def is_off_signature(call: NodeCall) -> bool:
    signature = call.operator.signature
    arrays, absent = signature.present(call.arrays)
    try:
        with Recording().active():
            slots, ranks = signature.slots(len(arrays), absent), [x.ndim for x in arrays]
            signature.resolve(site_of(slots, ranks, signature.parse(call.attrs)))
    except ShapeError:
        return True
    return False


def is_empty(call: NodeCall) -> bool:
    return any(x.size == 0 for x in call.feeds.values()) or 0 in integers(call, "size", "sizes")


def overhangs(call: NodeCall) -> bool:
    kernel, sizes = call["kernel_shape"] or call.shape(1)[2:], call.shape()[2:]
    pads, dilations = call["pads"] or [0] * 2 * len(kernel), call["dilations"] or [1] * len(kernel)
    axes = zip(kernel, dilations, sizes, pads, pads[len(kernel) :], strict=False)
    return any(
        (width - 1) * step >= size + before + after for width, step, size, before, after in axes
    )


def has_wide_pads(call: NodeCall) -> bool:
    pairs = zip(call["pads"] or (), 2 * list(call["kernel_shape"] or ()), strict=False)
    return any(pad >= width for pad, width in pairs)


def has_wide_output_padding(call: NodeCall) -> bool:
    pairs = zip(call["output_padding"] or (), call["strides"] or [1] * 8, strict=False)
    return any(extra >= stride for extra, stride in pairs)


def _has_uneven_ellipses(call: NodeCall) -> bool:
    terms = zip(call["equation"].partition("->")[0].split(","), call.feeds.values(), strict=False)
    return len({array.ndim - len(term) for term, array in terms if "..." in term}) > 1


def has_odd_scales(call: NodeCall) -> bool:
    has_odd_zero_point = call.input(2) is not None and call.shape(2) != call.shape(1)
    return has_odd_zero_point or (prod(call.shape(1)) == 1 and call["block_size"])


def _has_odd_labels(call: NodeCall) -> bool:
    scores = call.shape()
    has_odd_weights = call.input(2) is not None and call.shape(2) != scores[1:2]
    return has_odd_weights or call.shape(1) != scores[:1] + scores[2:]


def _has_short_mask(call: NodeCall) -> bool:
    queries, keys = call.shape(0)[-2], call.shape(1)[-2] + sum(call.shape(4)[2:3])
    return call.shape(3)[-2] < queries or call.shape(3)[-1] < keys


_CONVOLUTIONS = "Conv ConvInteger QLinearConv"
_POOLS = "AveragePool LpPool MaxPool"
_WINDOWS = f"{_CONVOLUTIONS} {_POOLS} Col2Im ConvTranspose DeformConv MaxUnpool"
_LOSSES = "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss"
_REDUCTIONS = (
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSum ReduceSumSquare"
)
_QUANTIZERS = "DequantizeLinear QuantizeLinear"

ACCEPTS = [
    Deviation(
        f"{_WINDOWS} {_LOSSES} {_REDUCTIONS} {_QUANTIZERS} AffineGrid ArgMax ArgMin Attention "
        "CausalConvWithState CenterCropPad Compress CumProd CumSum DFT Dropout EyeLike "
        "DepthToSpace GatherND Multinomial SpaceToDepth "
        "GlobalAveragePool GlobalLpPool GlobalMaxPool GroupedMatMul GroupNormalization Hardmax "
        "LogCumSumExp LogSoftmax LpNormalization MaxRoiPool MeanVarianceNormalization "
        "MelWeightMatrix NonZero OneHot Pad Resize RoiAlign RotaryEmbedding Softmax STFT Upsample",
        "a rank or an attribute is out of range",
        is_off_signature,
    ),
    Deviation("Concat GatherND GlobalAveragePool GlobalMaxPool", "a tensor is empty", is_empty),
    Deviation(
        "DFT",
        "one bin is all there is to make a real signal of",
        lambda call: call["inverse"] and call["onesided"] and call.shape()[call["axis"]] == 1,
    ),
    Deviation(
        "GroupedMatMul",
        "the bias or the indices do not fit",
        lambda call: (
            call.shape(2)[:1] != call.shape(0)[:1]
            or call.shape(3) not in ((), (call.shape(1)[0], call.shape(1)[2 - call["transB"]]))
        ),
    ),
    Deviation(
        "MeanVarianceNormalization",
        "the default axes are out of range",
        lambda call: not call["axes"] and len(call.shape()) < 4,
    ),
    Deviation(
        "Attention",
        "the ranks differ, or the mask is longer than the keys",
        lambda call: (
            len({len(call.shape(position)) for position in range(3)}) > 1
            or call.shape(3)[-1] > call.shape(1)[-2] + sum(call.shape(4)[2:3])
        ),
    ),
    Deviation(
        "DFT",
        "a one-sided transform has the wrong kind of input",
        lambda call: call["onesided"] and call.shape()[-1] != 1 + call["inverse"],
    ),
    Deviation(
        "GatherND",
        "the batch sizes differ",
        lambda call: (
            call.shape(0)[: call["batch_dims"]] != call.shape(1)[: call["batch_dims"]]
            or call["batch_dims"] not in range(len(call.shape(1)))
        ),
    ),
    Deviation(
        "GroupNormalization",
        "the scale or the bias is not one a channel",
        lambda call: not call.shape(1) == call.shape(2) == call.shape(0)[1:2],
    ),
    Deviation("GRU LSTM RNN", "the hidden size is 0", lambda call: call.shape(2)[-1] == 0),
    Deviation(_LOSSES, "the labels or weights do not fit", _has_odd_labels),
    Deviation(
        "PRelu",
        "the slope is larger than the input",
        lambda call: (
            len(call.shape(1)) > len(call.shape(0))
            or any(
                a == 1 != b for a, b in zip(call.shape(0)[::-1], call.shape(1)[::-1], strict=False)
            )
        ),
    ),
    Deviation("RotaryEmbedding", "a head's width is odd", lambda call: _head_width(call) % 2),
    Deviation(
        "Split",
        "neither split nor num_outputs is given",
        lambda call: not call["split"] and call["num_outputs"] is None,
    ),
]
"""It accepts an invalid call."""

REFUSES = [
    Deviation(
        "BlackmanWindow HammingWindow HannWindow LayerNormalization ReduceMax ReduceMin "
        "MatMul Multinomial RMSNormalization",
        "a tensor is empty",
        is_empty,
    ),
    Deviation(
        "Bernoulli Pad MeanVarianceNormalization",
        "the input is a scalar",
        lambda call: not call.shape(),
    ),
    Deviation("DeformConv LRN", "the rank is above 4", lambda call: len(call.shape()) > 4),
    Deviation(
        f"{_POOLS} GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample MaxUnpool",
        "the rank is above 5",
        lambda call: len(call.shape()) > 5,
    ),
    Deviation("LRN", "size is even", lambda call: call["size"] % 2 == 0),
    Deviation(f"{_POOLS} MaxUnpool", "a pad is as wide as the kernel", has_wide_pads),
    Deviation("ConvTranspose", "the output is lengthened", has_wide_output_padding),
    Deviation(
        "Reshape",
        "-1 stands beside a copied size of 0",
        lambda call: (
            -1 in call["shape"] and (0, 0) in zip(call["shape"], call.shape(), strict=False)
        ),
    ),
    Deviation(
        "RotaryEmbedding",
        "the sequence is longer than the table, though its positions are not",
        lambda call: call.shape(3)[1] > call.shape(1)[0],
    ),
    Deviation("Attention", "the mask is broadcast or padded", _has_short_mask),
    Deviation("Einsum", "the ellipses differ in length", _has_uneven_ellipses),
    Deviation(
        "STFT",
        "there is neither a window nor a frame length",
        lambda call: call.input(1) is None and call["frame_length"] is None,
    ),
    Deviation("Transpose", "an axis is negative", lambda call: min(call["perm"] or [0]) < 0),
]
"""It refuses a valid call."""

ERRS = [
    Deviation(
        f"{_WINDOWS} {_QUANTIZERS} Attention GRU LSTM MelWeightMatrix Resize RNN RotaryEmbedding",
        "an attribute overflows int32",
        lambda call: any(abs(number) >= 2**31 for number in integers(call)),
    ),
    Deviation(
        f"{_WINDOWS} {_LOSSES} AffineGrid ArgMax ArgMin Attention CausalConvWithState "
        "DepthToSpace DFT GlobalLpPool GridSample GroupedMatMul GroupNormalization MaxRoiPool "
        "MeanVarianceNormalization Pad Resize RoiAlign RotaryEmbedding SpaceToDepth STFT Upsample",
        "a tensor is empty",
        is_empty,
    ),
    Deviation(
        f"{_CONVOLUTIONS} {_POOLS}",
        "SAME padding is dilated",
        lambda call: "SAME" in (call["auto_pad"] or "") and max(call["dilations"] or [1]) > 1,
    ),
    Deviation(
        f"{_POOLS} DeformConv",
        "the window is larger than the padded input",
        lambda call: "SAME" not in (call["auto_pad"] or "") and overhangs(call),
    ),
    Deviation("Attention", "the mask is a vector", lambda call: len(call.shape(3)) == 1),
    Deviation(_QUANTIZERS, "the scale and the zero point are ill-matched", has_odd_scales),
    Deviation(
        "Resize",
        "the aspect ratio is kept on a negative axis",
        lambda call: call["keep_aspect_ratio_policy"] != "stretch" and min(call["axes"] or [0]) < 0,
    ),
]
"""It does either, or gives a wrong shape."""


def _head_width(call: NodeCall) -> int:
    width = call.shape()[-1] // ((call["num_heads"] or 1) if len(call.shape()) == 3 else 1)
    return int(call["rotary_embedding_dim"] or width)


def skip_deviation(call: NodeCall, deviations: list[Deviation]) -> None:
    """Raises NotImplementedError if one of these covers the call."""
    for deviation in deviations:
        if deviation.op_types == "*" or call.short_name in deviation.op_types.split():
            # A description is of calls that are otherwise sound, and may not apply to others.
            with suppress(IndexError, TypeError, ZeroDivisionError):
                if deviation.covers(call):
                    raise NotImplementedError(f"the runtime is no judge where {deviation.calls}")
