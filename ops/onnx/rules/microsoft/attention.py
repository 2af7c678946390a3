"""Attention whose cache, if it has one, grows by the new tokens."""

from typing import Annotated

from .....shapes import Size, Sizes, require, total
from ....catalogue.paddle.products import require_same_inner
from ....declaration.numeric import Integers
from ....declaration.tensor import Input, Tensor
from ..declaring import (
    ZERO,
    Count,
    Cube,
    Image,
    Matrix,
    Positive,
    Vector,
    divided,
    microsoft,
    require_shape,
    require_shape_among,
    require_together,
)

Mask = Annotated[Tensor, Input(min_rank=1, max_rank=3, positions=True)]
Past = Annotated[Tensor, Input(rank=5)]
Heads = Annotated[Tensor, Input(min_rank=3, max_rank=4)]


def require_bias_fits(bias: Tensor | None, scores: Sizes) -> None:
    """It may serve the whole batch, or all the heads."""
    batch, heads, *rest = scores
    options = ([first, second, *rest] for first in (batch, 1) for second in (heads, 1))
    require_shape_among("attention_bias", bias, *options)


def require_room(keys: Size, room: Size) -> None:
    require(keys <= room, "{keys} keys exceed the cache of {room}", keys=keys, room=room)


def _masks(scores: Sizes) -> list[list[Size]]:
    """Returns the shapes of the keys' lengths, of those with offsets, and of the plain masks."""
    batch, _, queries, keys = scores
    return [[batch], [3 * batch + 2], [batch, keys], [batch, queries, keys]]


@microsoft("Attention")
def attention(
    input: Cube,
    weights: Matrix,
    bias: Vector | None = None,
    mask_index: Annotated[Tensor, Input(min_rank=1, max_rank=4, positions=True)] | None = None,
    past: Past | None = None,
    attention_bias: Image | None = None,
    *,
    num_heads: Positive,
    qkv_hidden_sizes: Annotated[Sizes, Integers(low=1, lengths=lambda _: [3])] | None = None,
) -> list[Tensor]:
    """Projects to queries, keys and values, and attends. It also gives the cache."""
    (batch, length, features), packed = input.shape, weights.shape[1]
    require_same_inner(features, weights.shape[0])
    require_shape("the bias", bias, [packed])
    sizes = qkv_hidden_sizes or [divided(packed, 3, "the width of the weights")] * 3
    fits = (total(sizes) == packed) & (sizes[0] == sizes[1])
    require(
        fits, "the hidden sizes {sizes} do not fit weights of {packed}", sizes=sizes, packed=packed
    )
    width, _, value_width = (divided(size, num_heads, "a hidden size") for size in sizes)
    keys = length + (past.shape[3] if past else 0)
    require_shape("past", past, [2, batch, num_heads, keys - length, width])
    require(past is None or width == value_width, "with a past, keys and values must be as wide")
    scores = batch, num_heads, length, keys
    require_bias_fits(attention_bias, scores)
    if mask_index and mask_index.rank == 4:
        require_shape("the mask", mask_index, [batch, 1, *[mask_index.shape[3]] * 2])
        require(keys <= mask_index.shape[3], "the mask must cover {keys} keys", keys=keys)
    else:
        require_shape_among(
            "the mask", mask_index, *_masks(scores), [2 * batch], [batch, 1], [1, 1]
        )
    return [
        input.like([batch, length, sizes[2]]),
        input.like([2, batch, num_heads, keys, value_width]),
    ]


@microsoft("QAttention")
def quantized_attention(
    input: Cube,
    weight: Matrix,
    bias: Vector,
    mask_index: Mask | None = None,
    past: Past | None = None,
    *,
    num_heads: Positive,
) -> list[Tensor]:
    """Attention, with 8-bit inputs and weights."""
    outputs = attention(input, weight, bias, mask_index, past, num_heads=num_heads)
    return [bias.like(output.shape) for output in outputs]


def by_head(query: Tensor, key: Tensor, value: Tensor, heads: Size) -> Sizes:
    """Returns the number of new keys, and the width of a head of keys and of values."""
    batch, width = query.shape[0], divided(query.shape[2], heads, "the hidden size")
    if key.rank == 4:
        require_shape("key", key, [batch, heads, key.shape[2], width])
        require_shape("value", value, key.shape)
        return key.shape[2], width, width
    require_shape("key", key, [batch, key.shape[1], query.shape[2]])
    require_shape("value", value, [*key.shape[:2], value.shape[-1]])
    return key.shape[1], width, divided(value.shape[-1], heads, "the hidden size of the values")


@microsoft("MultiHeadAttention")
def multi_head_attention(
    query: Cube,
    key: Heads,
    value: Heads,
    key_padding_mask: Mask | None = None,
    attention_bias: Image | None = None,
    past_key: Image | None = None,
    past_value: Image | None = None,
    *,
    num_heads: Positive,
    past_sequence_length: Count | None = None,
) -> list[Tensor]:
    """Attention without the projection: the result, the keys and values so far, and the scores."""
    batch, length = query.shape[:2]
    new, width, value_width = by_head(query, key, value, num_heads)
    require_together("past_key and past_value", past_key, past_value)
    past = past_key.shape[2] if past_key else ZERO
    require_shape("past_key", past_key, [batch, num_heads, past, width])
    require_shape("past_value", past_value, [batch, num_heads, past, width])
    require(
        past_key is None or width == value_width, "with a past, keys and values must be as wide"
    )
    keys = room = past + new
    if past_key and past_sequence_length is not None:  # the cache is a buffer, updated in place
        keys, room = past_sequence_length + new, past
        require_room(keys, room)
    scores = batch, num_heads, length, keys
    require_bias_fits(attention_bias, scores)
    require_shape_among("the mask", key_padding_mask, *_masks(scores))
    return [
        query.like([batch, length, num_heads * value_width]),
        query.like([batch, num_heads, room, width]),
        query.like([batch, num_heads, room, value_width]),
        query.like(scores),
    ]
