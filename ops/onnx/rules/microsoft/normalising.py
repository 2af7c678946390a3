"""Normalisations that are fused with a sum, a lookup or a gate."""

from typing import Annotated

from .....shapes import require
from ....declaration.tensor import Input, Tensor
from ..declaring import (
    ONE,
    Cube,
    Image,
    Matrix,
    PositionMatrix,
    Ranked,
    Vector,
    divided,
    microsoft,
    require_shape,
    require_shape_among,
    require_together,
)

Tokens = Annotated[Tensor, Input(min_rank=2, max_rank=3)]


def _rows_of(table: str) -> Input:
    return Input(rank=2, positions=True, indexes=(table, 0))


@microsoft("SkipLayerNormalization")
def skip_layer_normalization(
    input: Tokens,
    skip: Tokens,
    gamma: Vector,
    beta: Vector | None = None,
    bias: Vector | None = None,
) -> list[Tensor]:
    """Normalises `input + skip + bias`. It also gives the mean, inverse deviation and that sum."""
    shared = [input.shape[1:], (ONE, *input.shape[1:])] if input.rank == 3 else []
    require_shape_among("skip", skip, input.shape, *shared)
    for name, vector in {"gamma": gamma, "beta": beta, "bias": bias}.items():
        require_shape(name, vector, input.shape[-1:])
    statistic = Tensor([*input.shape[:-1], 1], "float32")
    return [input.like(input.shape), statistic, statistic, input.like(input.shape)]


@microsoft("SkipSimplifiedLayerNormalization")
def skip_rms_normalization(
    input: Tokens, skip: Tokens, gamma: Vector, bias: Vector | None = None
) -> list[Tensor]:
    """SkipLayerNormalization by the root mean square."""
    return skip_layer_normalization(input, skip, gamma, bias=bias)


@microsoft("EmbedLayerNormalization")
def embed_layer_normalization(
    input_ids: Annotated[Tensor, _rows_of("word_embedding")],
    segment_ids: Annotated[Tensor, _rows_of("segment_embedding")] | None,
    word_embedding: Matrix,
    position_embedding: Matrix,
    segment_embedding: Matrix | None,
    gamma: Vector,
    beta: Vector,
    mask: PositionMatrix | None = None,
    position_ids: Annotated[Tensor, _rows_of("position_embedding")] | None = None,
) -> list[Tensor]:
    """BERT's normalised sum of embeddings, the length of each mask, and the sum itself."""
    (batch, length), hidden = input_ids.shape, word_embedding.shape[1]
    require(not segment_ids or bool(segment_embedding), "segment_ids need their embedding")
    require_shape("segment_ids", segment_ids, input_ids.shape)
    require_shape("mask", mask, input_ids.shape)
    require_shape_among("position_ids", position_ids, input_ids.shape, [1, length])
    for table in filter(None, (position_embedding, segment_embedding)):
        require_shape("each embedding", table, [table.shape[0], hidden])
    require_shape("gamma", gamma, [hidden])
    require_shape("beta", beta, [hidden])
    if position_ids is None:
        rows, message = position_embedding.shape[0], "{length} tokens exceed the {rows} positions"
        require((batch == 0) | (length <= rows), message, length=length, rows=rows)
    embedded = word_embedding.like([batch, length, hidden])
    return [embedded, Tensor([batch], "int32"), embedded]


@microsoft("QEmbedLayerNormalization")
def quantized_embed_layer_normalization(
    input_ids: Annotated[Tensor, _rows_of("word_embedding_quant")],
    segment_ids: Annotated[Tensor, _rows_of("segment_embedding")] | None,
    word_embedding_quant: Matrix,
    position_embedding_quant: Matrix,
    segment_embedding: Matrix | None,
    gamma_quant: Vector,
    beta_quant: Vector,
    mask: PositionMatrix | None = None,
) -> list[Tensor]:
    """EmbedLayerNormalization with 8-bit tables."""
    require_together("segment_ids and segment_embedding", segment_ids, segment_embedding)
    embedded, lengths, _ = embed_layer_normalization(*locals().values())
    return [Tensor(embedded.shape, "float32"), lengths]


@microsoft("GatedRMSNorm")
def gated_rms_normalization(x: Ranked, scale: Vector, gate: Ranked) -> Tensor:
    """Normalises each run of features as long as `scale`, and multiplies by a gate."""
    require(scale.shape[0] >= 1, "the scale must not be empty")
    divided(x.shape[-1], scale.shape[0], "the number of features")
    require_shape("the gate", gate, x.shape)
    return x.like(x.shape)


@microsoft("EngramGate")
def engram_gate(
    key: Image,
    query: Image,
    value: Cube,
    key_norm_scale: Matrix,
    query_norm_scale: Matrix,
    conv_norm_scale: Matrix | None = None,
) -> list[Tensor]:
    """The value for each branch, gated by its key and query. With a scale, the same normalised."""
    batch, length, branches, hidden = key.shape
    require_shape("query", query, key.shape)
    require_shape("value", value, [batch, length, hidden])
    for scale in (key_norm_scale, query_norm_scale, conv_norm_scale):
        require_shape("each scale", scale, [branches, hidden])
    return [key.like(key.shape)] * (1 if conv_norm_scale is None else 2)
