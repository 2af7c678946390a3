"""Attention whose cache may be a buffer of a fixed size, and the rotation of its heads."""

from typing import Annotated, Literal

from .....shapes import Condition, Size, Sizes, maximum, require, select
from ....declaration.numeric import Integer
from ....declaration.tensor import Input, Tensor
from ..declaring import (
    ZERO,
    Count,
    Cube,
    Image,
    Matrix,
    PositionVector,
    Positive,
    divided,
    microsoft,
    require_shape,
    require_shape_among,
    require_together,
)
from .attention import Heads, by_head, require_bias_fits, require_room

_ROWS = ("cos_cache", 0)
Lengths = Annotated[Tensor, Input(min_rank=1, max_rank=2, positions=True)]
HeadCount = Annotated[Size | int, Integer(low=1, codes=[0])]


def _grouped(
    query: Tensor, key: Tensor | None, value: Tensor | None, heads: Size, shared: Size
) -> Size:
    """Returns the width of a head. Without keys and values, the queries are packed with them."""
    require_together("key and value", key, value)
    divided(heads, shared, "num_heads")
    width = divided(query.shape[2], heads if key else heads + 2 * shared, "the hidden size")
    require(
        (width >= 8) & (width % 8 == 0),
        "a head's width, {width}, must be a multiple of 8",
        width=width,
    )
    if key is not None:
        require_shape("key", key, [query.shape[0], key.shape[1], shared * width])
        require_shape("value", value, key.shape)
    return width


def _require_rows(cos_cache: Tensor, length: Size, unless: Condition | bool = False) -> None:
    rows, message = cos_cache.shape[0], "{length} positions exceed the {rows} of the rotary table"
    require((length <= rows) | unless, message, length=length, rows=rows)


def _require_table(cos_cache: Tensor | None, length: Size, width: Size) -> None:
    require(cos_cache is not None, "do_rotary needs cos_cache and sin_cache")
    assert cos_cache is not None
    _require_rows(cos_cache, length)
    pairs = cos_cache.shape[1]
    fits = (pairs >= 8) & (pairs % 8 == 0) & (2 * pairs <= width) & (width % 16 == 0)
    require(fits, "{pairs} pairs cannot be rotated in a head of {width}", pairs=pairs, width=width)


@microsoft("GroupQueryAttention")
def group_query_attention(
    query: Cube,
    key: Cube | None,
    value: Cube | None,
    past_key: Image | None,
    past_value: Image | None,
    seqlens_k: Lengths,
    cos_cache: Matrix | None = None,
    attention_bias: Image | None = None,
    query_seqlens: PositionVector | None = None,
    *,
    total_sequence_length: Positive,
    num_heads: Positive,
    kv_num_heads: Positive,
    do_rotary: bool = False,
    sliding_window_cache: bool = False,
    kv_cache_bit_width: Literal[0, 4, 8] = 0,
) -> list[Tensor]:
    """The result, the keys and values so far, and the scores. A longer cache keeps its length."""
    (batch, length, _), keys = query.shape, total_sequence_length
    width = _grouped(query, key, value, num_heads, kv_num_heads)
    require_together("past_key and past_value", past_key, past_value)
    stored, past = (
        width // (2 if kv_cache_bit_width == 4 else 1),
        past_key.shape[2] if past_key else 0,
    )
    require_shape("past_key", past_key, [batch, kv_num_heads, past, stored])
    require_shape("past_value", past_value, [batch, kv_num_heads, past, stored])
    require_shape_among("seqlens_k", seqlens_k, [batch], [batch, 1], [1, batch])
    if key is not None:  # a layer that shares the cache of another has no keys of its own
        fits = (key.shape[1] == length) | ((key.shape[1] == 0) & bool(past_key))
        require(fits, "there must be a key for each of the {length} queries", length=length)
    require_shape("query_seqlens", query_seqlens, [batch])
    new = key.shape[1] if key else length
    require(length <= keys, "{length} tokens exceed the total, {keys}", length=length, keys=keys)
    if query_seqlens is not None:
        require((new == length) & bool(past_key), "query_seqlens needs new keys and a past")
    elif not sliding_window_cache:
        message = (
            "a total of {keys} must be that of {past} cached and {new} new keys, or fit the cache"
        )
        require((keys == past + new) | (keys <= past), message, keys=keys, past=past, new=new)
    if query_seqlens is None:
        message = "a batch of {batch} can add only one token to a past, not {length}"
        fits = (batch <= 1) | (length <= 1) | (length == keys)
        require(fits, message, batch=batch, length=length)
    if do_rotary:
        _require_table(cos_cache, keys, width)
    scores = batch, num_heads, length, keys
    require_bias_fits(attention_bias, scores)
    is_special = sliding_window_cache or kv_cache_bit_width
    require(past_key is not None or not is_special, "a windowed or quantised cache needs a past")
    kept = past if sliding_window_cache else maximum(past, keys)
    present = (past_key or query).like([batch, kv_num_heads, kept, stored])
    outputs = [query.like([batch, length, num_heads * width]), present, present]
    return outputs if sliding_window_cache else [*outputs, query.like(scores)]


@microsoft("SparseAttention")
def sparse_attention(
    query: Cube,
    key: Cube | None,
    value: Cube | None,
    past_key: Image,
    past_value: Image,
    cos_cache: Matrix | None = None,
    *,
    total_sequence_length: Positive,
    num_heads: Positive,
    kv_num_heads: Positive,
    do_rotary: bool = False,
) -> list[Tensor]:
    """GroupQueryAttention on some blocks of keys only. The cache is updated in place."""
    (batch, length, _), room = query.shape, past_key.shape[2]
    width = _grouped(query, key, value, num_heads, kv_num_heads)
    require_shape("key", key, [batch, length, kv_num_heads * width])
    require_shape("past_key", past_key, [batch, kv_num_heads, room, width])
    require_shape("past_value", past_value, past_key.shape)
    keys = total_sequence_length
    require(length <= keys, "{length} tokens exceed the total, {keys}", length=length, keys=keys)
    require_room(keys, room)
    if do_rotary:
        _require_table(cos_cache, keys, width)
    cache = past_key.like(past_key.shape)
    return [query.like([batch, length, num_heads * width]), cache, cache]


@microsoft("DecoderMaskedMultiHeadAttention")
def decoder_attention(
    query: Cube,
    key: Heads,
    value: Heads,
    past_key: Image | None = None,
    past_value: Image | None = None,
    *,
    num_heads: Positive,
    past_sequence_length: Count = ZERO,
) -> list[Tensor]:
    """MultiHeadAttention for one token. Without a past, it gives only the result and the scores."""
    batch = query.shape[0]
    new, width, value_width = by_head(query, key, value, num_heads)
    require(query.shape[1] == 1, "there must be one token, not {count}", count=query.shape[1])
    require_together("past_key and past_value", past_key, past_value)
    require(width == value_width, "keys and values must be as wide")
    out = query.like([batch, 1, num_heads * width])
    if past_key is None:
        return [out, query.like([batch, num_heads, 1, new])]
    cache = query.like([batch, num_heads, past_key.shape[2], width])
    require_shape("past_key", past_key, cache.shape)
    require_shape("past_value", past_value, cache.shape)
    require(new == 1, "one key joins the cache, not {new}", new=new)
    require_room(past_sequence_length + 1, cache.shape[2])
    return [out, cache, cache, query.like([batch, num_heads, 1, past_sequence_length + 1])]


def _require_rotation(
    x: Tensor, cos_cache: Tensor, sin_cache: Tensor, heads: Size | int, rotated: Size
) -> Sizes:
    """Returns the batch and the length."""
    require_shape("sin_cache", sin_cache, cos_cache.shape)
    pairs = cos_cache.shape[1]
    require(pairs >= 1, "the rotary table must not be empty")
    require(isinstance(heads, Size) or rotated == 0, "rotary_embedding_dim needs num_heads")
    if x.rank == 4:
        width = x.shape[3]
    elif isinstance(heads, Size):
        width = divided(x.shape[2], heads, "the hidden size")
    else:
        divided(x.shape[2], width := 2 * pairs, "the hidden size")
    fits = (rotated <= width) & ((pairs == width // 2) | (pairs == rotated // 2))
    require(fits, "{pairs} pairs cannot be rotated in a head of {width}", pairs=pairs, width=width)
    return x.shape[0], x.shape[-2]


@microsoft("RotaryEmbedding")
def rotary_embedding(
    input: Heads,
    position_ids: Annotated[Tensor, Input(max_rank=2, positions=True, indexes=_ROWS)],
    cos_cache: Matrix,
    sin_cache: Matrix,
    *,
    num_heads: HeadCount = 0,
    rotary_embedding_dim: Count = ZERO,
    is_packed_batching: bool = False,
) -> Tensor:
    """Rotates pairs of features, by a position for each token or by that of the first."""
    batch, length = _require_rotation(input, cos_cache, sin_cache, num_heads, rotary_embedding_dim)
    require_shape_among("position_ids", position_ids, [batch, length], [1], [])
    _require_rows(cos_cache, length, unless=is_packed_batching and position_ids.rank == 2)
    return input.like(input.shape)


@microsoft("MRotaryEmbedding")
def multimodal_rotary_embedding(
    input: Heads,
    position_ids: Annotated[Tensor, Input(rank=3, positions=True, indexes=_ROWS)],
    cos_cache: Matrix,
    sin_cache: Matrix,
    *,
    num_heads: HeadCount = 0,
    rotary_embedding_dim: Count = ZERO,
    is_packed_batching: bool = False,
) -> Tensor:
    """RotaryEmbedding, by a position in time, in height and in width."""
    batch, length = _require_rotation(input, cos_cache, sin_cache, num_heads, rotary_embedding_dim)
    require(input.rank == 4 or isinstance(num_heads, Size), "an input of rank 3 needs num_heads")
    width = input.shape[3] if input.rank == 4 else input.shape[2] // num_heads
    rotated = select(rotary_embedding_dim == 0, width, rotary_embedding_dim)
    require(2 * cos_cache.shape[1] == rotated, "the table must have half the rotated width")
    require_shape("position_ids", position_ids, [3, batch, length])
    _require_rows(cos_cache, length, unless=is_packed_batching)
    return input.like(input.shape)
