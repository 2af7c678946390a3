"""What a node needs in order to run, besides what its rule is given: weights, and valid values."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from onnx import numpy_helper

from ....ops import Data
from ..models import NodeCall
from .decoders import decoders

Extras = dict[str, Any]
"""Inputs and attributes by the schema's names. `outputs` lists the outputs of each run."""
_COMPLETIONS: dict[str, Callable[[NodeCall], Extras]] = {}
_MOST_ELEMENTS = 1 << 22


def completed(call: NodeCall, given: NodeCall) -> Iterator[NodeCall]:
    """Yields the runs that give a call's outputs. `given` has the dtypes that were asked for."""
    complete = _COMPLETIONS.get(call.short_name)
    try:
        extras = complete(call) if complete else dict(_FIXED.get(call.short_name, {}))
        if call.short_name == "GatherBlockQuantized":
            extras = _quantized_table(call, given.input("data"))
    except (IndexError, OverflowError, ValueError):
        raise NotImplementedError("no weights fit the call") from None
    for outputs in extras.pop("outputs", [None]):
        yield replace(call, extras=extras, outputs=outputs)


def _completes(names: str) -> Callable[[Callable[[NodeCall], Extras]], None]:
    return lambda complete: _COMPLETIONS.update(dict.fromkeys(names.split(), complete))


def _full(shape: Any, value: float = 0, dtype: Any = np.float32) -> Data:
    if prod(max(size, 1) for size in shape) > _MOST_ELEMENTS:
        raise NotImplementedError("the weights would be too large")
    return np.full([max(size, 0) for size in shape], value, dtype)


def _dtype(call: NodeCall, position: int | str = 0) -> Any:
    return getattr(call.input(position), "dtype", None)


def _has(call: NodeCall, name: str) -> bool:
    return call.input(name) is not None


def _offsets(call: NodeCall, name: str, tokens: int) -> Data:
    """Returns offsets that give each sequence one token, and the last the rest."""
    return np.array([*range(call.shape(name)[0] - 1), tokens], np.int32)


_FIXED: dict[str, Extras] = {
    "CausalConvWithState": {"outputs": [[0, 1]]},
    "FusedConv": {"activation": "Relu"},
    "FusedGemm": {"activation": "Relu"},
    "NGramRepeatBlock": {"ngram_size": 2},
    "ParametricSoftplus": {"alpha": 1.0, "beta": 1.0},
    "QLinearSoftmax": {"opset": 13},
    "ScaledTanh": {"alpha": 1.0, "beta": 1.0},
    "Tokenizer": {"mark": 1, "mincharnum": 1, "pad_value": "#", "separators": [" "]},
    "CategoryMapper": {"cats_int64s": [0], "cats_strings": ["0"]},
    "MoEGroupRouter": {"top_k": 1, "outputs": [[0], [1, 2]]},
}


@_completes("MultiHeadAttention")
def _multi_head_attention(call: NodeCall) -> Extras:
    if call["past_sequence_length"] is None or not _has(call, "past_key"):
        return {}
    batch, _, room, _ = call.shape("past_key")
    return {"cache_indirection": _full([batch, 1, room], 0, np.int32)}


@_completes("DecoderMaskedMultiHeadAttention")
def _decoder_attention(call: NodeCall) -> Extras:
    if not _has(call, "past_key"):
        return {"output_qk": 1, "past_sequence_length": None, "outputs": [[0, 3]]}
    length = _full([1], call["past_sequence_length"], np.int32)
    return {"output_qk": 1, "past_sequence_length": length, "past_present_share_buffer": 1}


@_completes("GroupQueryAttention")
def _group_query_attention(call: NodeCall) -> Extras:
    total, bits = call["total_sequence_length"], call["kv_cache_bit_width"]
    room = call.shape("past_key")[2] if _has(call, "past_key") else 0
    used = total if call["sliding_window_cache"] else min(total, room + call.shape()[1])
    extras: Extras = {
        "seqlens_k": _full(call.shape("seqlens_k"), used - 1, np.int32),
        "qk_output": 1,
    }
    if _has(call, "query_seqlens"):
        extras["seqlens_k"] = _full(call.shape("seqlens_k"), 0, np.int32)
        extras["query_seqlens"] = _full(call.shape("query_seqlens"), 1, np.int32)
    for name in filter(lambda name: _has(call, name), ("past_key", "past_value")):
        extras[name] = _full(call.shape(name), 0, {4: np.uint8, 8: np.int8}.get(bits, _dtype(call)))
    if bits:
        extras |= dict.fromkeys(["k_scale", "v_scale"], _full([1], 1))
        extras |= dict.fromkeys(["k_quant_type", "v_quant_type"], "PER_TENSOR")
    if call["sliding_window_cache"]:
        extras |= {"local_window_size": 1, "qk_output": None, "outputs": [[0, 1, 2]]}
    return extras | {"sin_cache": call.input("cos_cache")}


@_completes("SparseAttention")
def _sparse_attention(call: NodeCall) -> Extras:
    total, blocks = call["total_sequence_length"], -(-call.shape("past_key")[2] // 16)
    return {
        "sparse_block_size": 16,
        "block_row_indices": np.arange(blocks + 1, dtype=np.int32)[None],
        "block_col_indices": np.arange(blocks, dtype=np.int32)[None],
        "key_total_sequence_lengths": _full(call.shape()[:1], total, np.int32),
        "sin_cache": call.input("cos_cache"),
    }


@_completes("MRotaryEmbedding")
def _sections(call: NodeCall) -> Extras:
    pairs = call["rotary_embedding_dim"] // 2 or call.shape("cos_cache")[1]
    return {"mrope_section": [pairs, 0, 0]}


@_completes("LinearAttention")
def _linear_attention(call: NodeCall) -> Extras:
    state = _full(call.shape("past_state"), 0, _dtype(call)) if _has(call, "past_state") else None
    return {"update_rule": "linear", "past_state": state}


@_completes("GatedDeltaNet")
def _gated_delta_net(call: NodeCall) -> Extras:
    extras: Extras = {"update_rule": "linear", "outputs": [[0, 1]]}
    if _has(call, "cu_seqlens"):
        offsets = _offsets(call, "cu_seqlens", call.shape()[0])
        extras["cu_seqlens"] = np.minimum(offsets, call.shape()[0])
    return extras


@_completes("VarlenCausalConvWithState VarlenNGramHashMapping")
def _packed_sequences(call: NodeCall) -> Extras:
    offsets = _offsets(call, "cumulative_sequence_length", call.shape()[0])
    counts = _full([len(offsets) - 1], 1, np.int32) if call["state_update_capacity"] else None
    extras = {}
    if "max_ngram_size" in call.attrs:
        extras = _hashes(call) | {"segment_ids": _full(call.shape(), 0, np.int32)}
    return extras | {"cumulative_sequence_length": offsets, "capture_count": counts}


def _hashes(call: NodeCall) -> Extras:
    order, heads = call["max_ngram_size"], call["n_head_per_ngram"]
    return {
        "pad_id": 0,
        "multipliers": _full([order], 1, _dtype(call)),
        "vocab_sizes": _full([(order - 1) * heads], 3, _dtype(call)),
    }


_completes("NGramHashMapping")(_hashes)


@_completes("EngramGate LinearAttentionGate")
def _optional_second_output(call: NodeCall) -> Extras:
    is_given = call.input(len(call.operator.signature.inputs) - 1) is not None
    return {"outputs": [range(1 + is_given)]}


@_completes("QEmbedLayerNormalization")
def _quantized_embedding(call: NodeCall) -> Extras:
    scale, zero = _full([], 1), _full([], 0, _dtype(call, "gamma_quant"))
    extras = {"segment_embedding_scale": scale, "segment_embedding_zero_point": zero}
    return extras if _has(call, "segment_embedding") else {}


@_completes("QGemm")
def _quantized_gemm(call: NodeCall) -> Extras:
    if not _has(call, "y_zero_point"):
        return {}
    return {"y_scale": _full([], 1)}


@_completes("MatMulNBits")
def _packed_weights(call: NodeCall) -> Extras:
    shape = call["N"], -(-call["K"] // 16)
    scales = _full(shape, 1, _dtype(call))
    weights = _full([*shape, 8], 0, np.uint8)
    return {"block_size": 16, "B": weights, "scales": scales, "bias": call.input("bias")}


@_completes("MatMulBnb4")
def _bitsandbytes_weights(call: NodeCall) -> Extras:
    count = call["N"] * call["K"]
    weights, scales = _full([-(-count // 2)], 0, np.uint8), _full([-(-count // 16)], 1)
    return {"block_size": 16, "quant_type": 0, "B": weights, "absmax": scales}


@_completes("MatMulFpQ4")
def _blockwise_weights(call: NodeCall) -> Extras:
    """A block of 32 weights takes 16 bytes, a scale and a zero point."""
    rows, columns = [*call["b_shape"], 1, 1][:2]
    return {"B": _full([columns * -(-rows // 32) * 21], 0, np.uint8)}


def _quantized_table(call: NodeCall, data: Any) -> Extras:
    """The table keeps its dtype, since only uint8 is packed."""
    rows, width = data.shape[:-1], data.shape[-1]
    width *= 8 // call["bits"] if data.dtype == np.uint8 else 1
    return {
        "data": np.zeros_like(data),
        "quantize_axis": len(rows),
        "block_size": 16,
        "scales": _full([*rows, -(-width // 16)], 1, _dtype(call, "scales")),
    }


@_completes("GatherPacked")
def _packed_table(call: NodeCall) -> Extras:
    """The format 0 is that of plain floats, so it takes any width."""
    table = _full([2, 4 * call["K"]], 0, np.uint8)
    return {"data": table, "packed_type": 0, "output_dtype": "float32"}


@_completes("MoE QMoE")
def _experts(call: NodeCall) -> Extras:
    experts, hidden, inner = call.shape("router_probs")[1], call.shape()[-1], 16
    dtype = np.uint8 if call.short_name == "QMoE" else _dtype(call)
    extras = {
        "activation_type": "swiglu",
        "swiglu_fusion": 1,
        "fc1_experts_weights": _full([experts, 2 * inner, hidden], 0, dtype),
        "fc2_experts_weights": _full([experts, hidden, inner], 0, dtype),
    }
    if call.short_name == "QMoE":
        extras["expert_weight_bits"] = 8
        extras["fc1_scales"] = _full([experts, 2 * inner], 1, _dtype(call))
        extras["fc2_scales"] = _full([experts, hidden], 1, _dtype(call))
    return extras


@_completes("MaxpoolWithMask")
def _mask(call: NodeCall) -> Extras:
    return {"M": _full(call.shape(), 1, np.int32)}


@_completes("DynamicQuantizeLSTM")
def _lstm_scales(call: NodeCall) -> Extras:
    ways = [1 + (call["direction"] == "bidirectional")]
    scales = {f"{name}_scale": _full(ways, 1) for name in "WR"}
    lengths = _lengths(call)
    return (
        scales
        | lengths
        | {f"{name}_zero_point": _full(ways, 0, _dtype(call, "w")) for name in "WR"}
    )


def _lengths(call: NodeCall) -> Extras:
    ones = _full(call.shape("sequence_lens"), 1, np.int32)
    return {"sequence_lens": ones} if _has(call, "sequence_lens") else {}


@_completes("AttnLSTM")
def _attention_lstm(call: NodeCall) -> Extras:
    ways, hidden = 1 + (call["direction"] == "bidirectional"), call["hidden_size"]
    depth = call.shape("m")[2]
    shapes = {"W": [4 * hidden, call.shape()[2] + depth], "R": [4 * hidden, hidden]}
    shapes |= {"QW": [hidden, 2], "MW": [depth, 2], "V": [2]}
    return _lengths(call) | {
        x: _full([ways, *shape], 0, _dtype(call)) for x, shape in shapes.items()
    }


@_completes("BifurcationDetector")
def _matched_so_far(call: NodeCall) -> Extras:
    matched = call.shape()[0] + 1 - sum(call.shape("pred_tokens") or [1])
    return {"prev_suffix_match_idx": _full(call.shape(2), max(matched, 0), np.int64)}


@_completes("BeamSearch GreedySearch Sampling WhisperBeamSearch")
def _search(call: NodeCall) -> Extras:
    is_whisper, beams = call.short_name == "WhisperBeamSearch", call["num_beams"] or 1
    words = call["vocab_size"] if (call["vocab_size"] or 0) > 0 else 4 * beams
    graphs = decoders("whisper" if is_whisper else "t5" if call["model_type"] else "gpt", words)
    tokens: Extras = {
        "eos_token_id": words - 1,
        "pad_token_id": words - 1,
        "decoder_start_token_id": 0,
    }
    if call["num_beams"]:
        tokens |= {"length_penalty": _full([1], 1), "min_length": _full([1], 1, np.int32)}
    return graphs | tokens | {"outputs": [[0, 1, 2] if call["num_beams"] else [0]]}


@_completes("Imputer")
def _imputed(call: NodeCall) -> Extras:
    return (
        {"imputed_value_floats": [1.0]}
        if _dtype(call).kind == "f"
        else {"imputed_value_int64s": [1]}
    )


@_completes("Scaler")
def _offset(call: NodeCall) -> Extras:
    return {"offset": call["scale"]}


@_completes("LabelEncoder")
def _keys(call: NodeCall) -> Extras:
    count = max(map(len, call.attrs.values()))
    keys = np.arange(count).astype(str if _dtype(call).kind == "O" else _dtype(call))
    return {"keys_tensor": numpy_helper.from_array(keys.astype(_dtype(call)))}


@_completes("SVMRegressor")
def _regression_vectors(call: NodeCall) -> Extras:
    return {"coefficients": [1.0] * call.shape()[-1], "rho": [0.0], "kernel_params": [1.0] * 3}


@_completes("SVMClassifier")
def _support_vectors(call: NodeCall) -> Extras:
    classes = len(call["classlabels_ints"] or call["classlabels_strings"])
    vectors, features = sum(call["vectors_per_class"]), call.shape()[-1]
    return {
        "support_vectors": [1.0] * vectors * features,
        "coefficients": [1.0] * (vectors * (classes - 1) if vectors else classes * features),
        "rho": [0.0] * max(classes * (classes - 1) // 2, 1),
        "prob_b": call["prob_a"],
        "kernel_params": [1.0] * 3,
    }


@_completes("TreeEnsembleClassifier TreeEnsembleRegressor")
def _stump(call: NodeCall) -> Extras:
    leaf = "target" if "n_targets" in call.attrs else "class"
    nodes = {"treeids": [0] * 3, "nodeids": [0, 1, 2], "featureids": [0] * 3, "values": [0.0] * 3}
    nodes |= {"truenodeids": [1, 0, 0], "falsenodeids": [2, 0, 0]}
    leaves = {"treeids": [0, 0], "nodeids": [1, 2], "ids": [0, 0], "weights": [1.0, 1.0]}
    extras: Extras = {f"nodes_{name}": values for name, values in nodes.items()}
    extras["nodes_modes"] = ["BRANCH_LEQ", "LEAF", "LEAF"]
    return extras | {f"{leaf}_{name}": values for name, values in leaves.items()}


@_completes("TreeEnsemble")
def _stump_of_tensors(call: NodeCall) -> Extras:
    tensors = {"nodes_modes": _full([1], 0, np.uint8), "nodes_splits": _full([1], 0, _dtype(call))}
    tensors["leaf_weights"] = _full([2], 1, _dtype(call))
    lists = dict.fromkeys(["tree_roots", "nodes_featureids", "nodes_truenodeids"], (0,))
    lists |= dict.fromkeys(["nodes_falsenodeids", "nodes_trueleafs", "nodes_falseleafs"], (1,))
    return (
        {x: numpy_helper.from_array(y) for x, y in tensors.items()}
        | lists
        | {"leaf_targetids": [0, 0]}
    )
