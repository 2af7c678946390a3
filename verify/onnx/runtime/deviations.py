"""The calls on which onnxruntime's own kernels are no judge of their rules.

These kernels check little, and may read outside their inputs. Some take less than their schemas.
"""

import numpy as np

from ..deviations import (
    Deviation,
    has_wide_output_padding,
    has_wide_pads,
    integers,
    is_off_signature,
    overhangs,
)
from ..models import NodeCall

_POOLS = "MaxpoolWithMask NhwcMaxPool QLinearAveragePool nchwc.AveragePool nchwc.MaxPool"
_CONVOLUTIONS = "FusedConv QLinearConv nchwc.Conv"
_CLASSIFIERS = "LinearClassifier SVMClassifier TreeEnsembleClassifier"


def _is_empty(call: NodeCall) -> bool:
    """A cache with no entries yet is the usual first call, and is judged."""
    names = [x.name for x in call.operator.signature.inputs] + [""] * len(call.arrays)
    caches = {"past_key": 2, "past_value": 2, "past": 3}
    axes = ((at, axis) for at in range(len(call.arrays)) for axis in range(len(call.shape(at))))
    return any(call.shape(at)[axis] == 0 and caches.get(names[at]) != axis for at, axis in axes)


def _has_partial_head(call: NodeCall) -> bool:
    heads = call["num_heads"] + (0 if call.shape("key") else 2 * call["kv_num_heads"])
    return heads > 0 and any(hidden % heads for hidden in call.shape()[2:3])


def _is_dilated(call: NodeCall) -> bool:
    return "SAME" in call["auto_pad"] and max(call["dilations"] or [1]) > 1


def _overhangs(call: NodeCall) -> bool:
    is_last = call.shape()[1:] and (call.short_name == "NhwcMaxPool" or call["channels_last"])
    first = call.map_arrays(lambda x: np.moveaxis(x, -1, 1)) if is_last else call
    return "SAME" not in call["auto_pad"] and overhangs(first)


def _has_odd_labels(call: NodeCall) -> bool:
    return sum(bool(x) for name, x in call.attrs.items() if name.startswith("classlabels")) != 1


def _has_odd_blocks(call: NodeCall) -> bool:
    filters, channels = call.shape(1)[:2]
    is_depthwise, is_first = channels == 1 and call["group"] == filters, call.shape()[1] < 8
    fits = is_depthwise or (call["group"] == 1 and (is_first or channels % 16 == 0))
    return not fits


ACCEPTS = [
    Deviation("*", "a rank or an attribute is out of range", is_off_signature),
    Deviation("*", "a tensor is empty", _is_empty),
    Deviation(
        "MultiHeadAttention",
        "a cache is kept for values that are not as wide as the keys",
        lambda call: call.shape("past_key") and call.shape("key")[-1] != call.shape("value")[-1],
    ),
    Deviation(
        "SkipLayerNormalization SkipSimplifiedLayerNormalization",
        "the skip has a batch of its own",
        lambda call: (
            len(call.shape(1)) == 3
            and (len(call.shape()) == 2 or call.shape(1)[0] not in (1, call.shape()[0]))
        ),
    ),
    Deviation(_CLASSIFIERS, "there are no labels, or two kinds", _has_odd_labels),
    Deviation(
        "GroupQueryAttention",
        "the heads do not divide the hidden size, which is not checked if query_seqlens is given",
        lambda call: call.shape("query_seqlens") and _has_partial_head(call),
    ),
]
"""It accepts an invalid call."""

REFUSES = [
    Deviation("*", "a tensor is empty", _is_empty),
    Deviation(_CONVOLUTIONS, "SAME padding is dilated", _is_dilated),
    Deviation("Attention", "the mask has rank 4", lambda call: len(call.shape("mask_index")) == 4),
    Deviation(
        "Attention",
        "there are a past and a bias",
        lambda call: call.shape("past") and call.shape("attention_bias"),
    ),
    Deviation(_POOLS, "a pad is as wide as the kernel", has_wide_pads),
    Deviation("ConvTransposeWithDynamicPads", "the output is lengthened", has_wide_output_padding),
    Deviation("LinearClassifier", "there is no intercept", lambda call: not call["intercepts"]),
    Deviation(
        "Pad",
        "an axis is cropped, and the pads are not constant",
        lambda call: call["mode"] != "constant" and min(call["pads"]) < 0,
    ),
    Deviation(
        "BeamSearch GreedySearch Sampling WhisperBeamSearch",
        "the search is wider or longer than the runtime allows",
        lambda call: (call["num_beams"] or 1) > 128 or call["max_length"] > 4096,
    ),
    Deviation("WhisperBeamSearch", "one token is wanted", lambda call: call["max_length"] == 2),
    Deviation(
        "SparseAttention",
        "the only token is rotated",
        lambda call: call["do_rotary"] and call["total_sequence_length"] == 1,
    ),
    Deviation(
        "GroupQueryAttention",
        "a window's cache is quantised",
        lambda call: call["sliding_window_cache"] and call["kv_cache_bit_width"],
    ),
    Deviation(
        "GroupQueryAttention SparseAttention",
        "a rotary table is given, but not used",
        lambda call: call.shape("cos_cache") and not call["do_rotary"],
    ),
    Deviation(
        "nchwc.ReorderOutput",
        "a block may have 8 channels",
        lambda call: call.shape()[1] - call["channels"] >= 8,
    ),
    Deviation("nchwc.Conv", "a group may not fill whole blocks", _has_odd_blocks),
]
"""It refuses a valid call."""

ERRS = [
    Deviation(
        "*",
        "an attribute nears int32's end",
        lambda call: max(map(abs, [0, *integers(call)])) >= 2**30,
    ),
    Deviation(_POOLS, "SAME padding is dilated", _is_dilated),
    Deviation("Tokenizer", "a tensor is empty", _is_empty),
    Deviation(_POOLS, "the window is larger than the padded input", _overhangs),
    Deviation(
        "Attention",
        "the values are narrower than the keys",
        lambda call: call["qkv_hidden_sizes"][2] < call["qkv_hidden_sizes"][1],
    ),
]
"""It does either, gives a wrong shape, or crashes."""
