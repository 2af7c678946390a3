"""The calls on which onnxruntime and ONNX's evaluator leave the specification.

The reference passes over these, so they count neither for a rule nor against it.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ...shapes import ShapeError
from ...shapes.rules.recording import Recording
from ..declaration.operator import Operator
from ..declaration.signature import site_of
from ..declaration.tensor import Data
from .schemas import PREFIX

Misstep = Literal["accepts", "refuses", "errs"]
"""It accepts an invalid call; it refuses a valid one; or it does either, or gives a wrong shape."""


@dataclass(frozen=True)
class Call:
    operator: Operator
    arrays: Sequence[Data]
    attrs: Mapping[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.attrs.get(name)

    def shape(self, position: int = 0) -> tuple[int, ...]:
        return self.arrays[position].shape if position < len(self.arrays) else ()

    def numbers(self, *names: str) -> list[int]:
        values = [self[name] for name in names or self.attrs]
        entries = (
            x for each in values for x in (each if isinstance(each, list | tuple) else [each])
        )
        return [each for each in entries if type(each) is int]


class Deviation(NamedTuple):
    op_types: str
    misstep: Misstep
    calls: str
    covers: Callable[[Call], Any]


def _is_off_signature(call: Call) -> bool:
    signature = call.operator.signature
    try:
        with Recording().active():
            ranks = [each.ndim for each in call.arrays]
            signature.resolve(
                site_of(signature.slots(len(ranks)), ranks, signature.parse(call.attrs))
            )
    except ShapeError:
        return True
    return False


def _is_empty(call: Call) -> bool:
    return any(each.size == 0 for each in call.arrays) or 0 in call.numbers("size", "sizes")


def _overhangs(call: Call) -> bool:
    kernel, sizes = call["kernel_shape"] or (), call.shape()[2:]
    pads, dilations = call["pads"] or [0] * 2 * len(kernel), call["dilations"] or [1] * len(kernel)
    axes = zip(kernel, dilations, sizes, pads, pads[len(kernel) :], strict=False)
    return any(
        (width - 1) * step >= size + before + after for width, step, size, before, after in axes
    )


def _has_wide_pads(call: Call) -> bool:
    pairs = zip(call["pads"] or (), 2 * list(call["kernel_shape"] or ()), strict=False)
    return any(pad >= width for pad, width in pairs)


def _has_long_output(call: Call) -> bool:
    pairs = zip(call["output_padding"] or (), call["strides"] or [1] * 8, strict=False)
    return bool(call["output_shape"]) or any(extra >= stride for extra, stride in pairs)


def _has_uneven_ellipses(call: Call) -> bool:
    terms = zip(call["equation"].partition("->")[0].split(","), call.arrays, strict=False)
    return len({array.ndim - len(term) for term, array in terms if "..." in term}) > 1


def _has_odd_scales(call: Call) -> bool:
    is_single = call.arrays[1].size == 1
    return (is_single and call["block_size"]) or (
        len(call.arrays) > 2 and call.shape(2) != call.shape(1)
    )


def _has_odd_labels(call: Call) -> bool:
    scores = call.shape()
    has_odd_weights = len(call.arrays) > 2 and call.shape(2) != scores[1:2]
    return has_odd_weights or call.shape(1) != scores[:1] + scores[2:]


_CONVOLUTIONS = "Conv ConvInteger QLinearConv"
_POOLS = "AveragePool LpPool MaxPool"
_WINDOWS = f"{_CONVOLUTIONS} {_POOLS} Col2Im ConvTranspose DeformConv MaxUnpool"
_LOSSES = "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss"
_REDUCTIONS = (
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSum ReduceSumSquare"
)
_QUANTISERS = "DequantizeLinear QuantizeLinear"

DEVIATIONS = [
    Deviation(
        f"{_WINDOWS} {_LOSSES} {_REDUCTIONS} {_QUANTISERS} AffineGrid ArgMax ArgMin Attention "
        "CausalConvWithState CenterCropPad Compress CumProd CumSum DFT Dropout EyeLike "
        "GatherND Multinomial "
        "GlobalAveragePool GlobalLpPool GlobalMaxPool GroupedMatMul GroupNormalization Hardmax "
        "LogCumSumExp LogSoftmax LpNormalization MaxRoiPool MeanVarianceNormalization "
        "MelWeightMatrix NonZero OneHot Pad Resize RoiAlign RotaryEmbedding Softmax STFT Upsample",
        "accepts",
        "a rank or an attribute is out of range",
        _is_off_signature,
    ),
    Deviation(
        f"{_WINDOWS} {_QUANTISERS} Attention GRU LSTM MelWeightMatrix Resize RNN RotaryEmbedding",
        "errs",
        "an attribute overflows int32",
        lambda call: any(abs(each) >= 2**31 for each in call.numbers()),
    ),
    Deviation(
        f"{_WINDOWS} {_LOSSES} AffineGrid ArgMax ArgMin Attention CausalConvWithState "
        "DepthToSpace DFT GlobalLpPool GridSample GroupedMatMul GroupNormalization MaxRoiPool "
        "MeanVarianceNormalization Pad Resize RoiAlign RotaryEmbedding SpaceToDepth STFT Upsample",
        "errs",
        "a tensor is empty",
        _is_empty,
    ),
    Deviation(
        "Concat GatherND GlobalAveragePool GlobalMaxPool", "accepts", "a tensor is empty", _is_empty
    ),
    Deviation(
        "BlackmanWindow HammingWindow HannWindow LayerNormalization ReduceMax ReduceMin "
        "MatMul Multinomial RMSNormalization",
        "refuses",
        "a tensor is empty",
        _is_empty,
    ),
    Deviation(
        "Bernoulli Pad MeanVarianceNormalization",
        "refuses",
        "the input is a scalar",
        lambda call: not call.shape(),
    ),
    Deviation(
        "DeformConv LRN", "refuses", "the rank is above 4", lambda call: len(call.shape()) > 4
    ),
    Deviation("LRN", "refuses", "size is even", lambda call: call["size"] % 2 == 0),
    Deviation(
        f"{_CONVOLUTIONS} {_POOLS}",
        "errs",
        "SAME padding is dilated",
        lambda call: "SAME" in (call["auto_pad"] or "") and max(call["dilations"] or [1]) > 1,
    ),
    Deviation(_POOLS, "refuses", "a pad is as wide as the kernel", _has_wide_pads),
    Deviation(
        _POOLS,
        "errs",
        "the window is larger than the padded input",
        lambda call: "SAME" not in (call["auto_pad"] or "") and _overhangs(call),
    ),
    Deviation("ConvTranspose", "refuses", "the output is lengthened", _has_long_output),
    Deviation(
        "Attention",
        "errs",
        "inputs of rank 4 come with head counts, or the mask is a vector",
        lambda call: len(call.shape(3)) == 1 or (len(call.shape()) == 4 and call.numbers()),
    ),
    Deviation(
        "DFT",
        "accepts",
        "one bin is all there is to make a real signal of",
        lambda call: call["inverse"] and call["onesided"] and call.shape()[call["axis"]] == 1,
    ),
    Deviation(
        "GroupedMatMul",
        "accepts",
        "the bias or the indices do not fit",
        lambda call: (
            call.shape(2)[:1] != call.shape(0)[:1]
            or call.shape(3) not in ((), (call.shape(1)[0], call.shape(1)[2 - call["transB"]]))
        ),
    ),
    Deviation(
        "MeanVarianceNormalization",
        "accepts",
        "the default axes are out of range",
        lambda call: not call["axes"] and len(call.shape()) < 4,
    ),
    Deviation(
        "Pad",
        "errs",
        "a mode that copies is given a negative pad",
        lambda call: call["mode"] != "constant" and min(call["pads"] or [0]) < 0,
    ),
    Deviation(
        "Attention",
        "accepts",
        "the ranks differ, or the mask is longer than the keys",
        lambda call: (
            len({len(call.shape(position)) for position in range(3)}) > 1
            or call.shape(3)[-1] > call.shape(1)[-2] + sum(call.shape(4)[2:3])
        ),
    ),
    Deviation(
        "DFT",
        "accepts",
        "a one-sided transform has the wrong kind of input",
        lambda call: call["onesided"] and call.shape()[-1] != 1 + call["inverse"],
    ),
    Deviation(
        "Reshape",
        "refuses",
        "-1 stands beside a copied size of 0",
        lambda call: (
            -1 in call["shape"] and (0, 0) in zip(call["shape"], call.shape(), strict=False)
        ),
    ),
    Deviation(
        "Attention",
        "accepts",
        "it has no kernel for the dtypes, and runs a definition that checks little",
        lambda call: (
            call.arrays[0].dtype == "float64"
            or call.arrays[0].dtype != call.arrays[2].dtype
            or call.arrays[3].dtype not in ("bool", call.arrays[0].dtype)
        ),
    ),
    Deviation("Einsum", "refuses", "the ellipses differ in length", _has_uneven_ellipses),
    Deviation(
        "GatherND",
        "accepts",
        "the batch sizes differ",
        lambda call: (
            call.shape(0)[: call["batch_dims"]] != call.shape(1)[: call["batch_dims"]]
            or call["batch_dims"] not in range(len(call.shape(1)))
        ),
    ),
    Deviation("Gemm", "errs", "A is no matrix", lambda call: len(call.shape()) != 2),
    Deviation(
        "GroupNormalization",
        "accepts",
        "the scale or the bias is not one a channel",
        lambda call: not call.shape(1) == call.shape(2) == call.shape(0)[1:2],
    ),
    Deviation(_LOSSES, "accepts", "the labels or weights do not fit", _has_odd_labels),
    Deviation(
        "PRelu",
        "accepts",
        "the slope is larger than the input",
        lambda call: (
            len(call.shape(1)) > len(call.shape(0))
            or any(
                a == 1 != b for a, b in zip(call.shape(0)[::-1], call.shape(1)[::-1], strict=False)
            )
        ),
    ),
    Deviation(_QUANTISERS, "errs", "the scale and the zero point are ill-matched", _has_odd_scales),
    Deviation(
        "Resize",
        "errs",
        "the aspect ratio is kept on a negative axis",
        lambda call: call["keep_aspect_ratio_policy"] != "stretch" and min(call["axes"] or [0]) < 0,
    ),
    Deviation(
        "RotaryEmbedding", "accepts", "a head's width is odd", lambda call: _head_width(call) % 2
    ),
    Deviation(
        "Split",
        "accepts",
        "neither split nor num_outputs is given",
        lambda call: not call["split"] and call["num_outputs"] is None,
    ),
    Deviation(
        "STFT",
        "refuses",
        "there is neither a window nor a frame length",
        lambda call: len(call.arrays) < 2 and call["frame_length"] is None,
    ),
    Deviation(
        "Transpose", "refuses", "an axis is negative", lambda call: min(call["perm"] or [0]) < 0
    ),
]


def _head_width(call: Call) -> int:
    width = call.shape()[-1] // ((call["num_heads"] or 1) if len(call.shape()) == 3 else 1)
    return int(call["rotary_embedding_dim"] or width)


def known_deviation(call: Call, misstep: Misstep) -> str | None:
    """The description of a deviation of this kind that covers the call."""
    op_type = call.operator.name.removeprefix(PREFIX)
    for each in DEVIATIONS:
        if each.misstep == misstep and op_type in each.op_types.split():
            # A description is of calls that are otherwise sound, and may not apply to others.
            with suppress(IndexError, TypeError, ZeroDivisionError):
                if each.covers(call):
                    return each.calls
    return None
