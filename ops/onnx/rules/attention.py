"""Attention, and the rotation of its queries and keys."""

from typing import Annotated

from ....shapes import Size, Sizes, require, require_broadcasts_to, select
from ...declaration.tensor import Input, Tensor
from .declaring import ZERO, Count, Image, PositionVector, Positive, divided, require_shape, rule

Heads = Annotated[Tensor, Input(min_rank=3, max_rank=4)]
Table = Annotated[Tensor, Input(min_rank=2, max_rank=3)]


def _by_head(x: Tensor, heads: Size | None) -> Sizes:
    """Returns the batch, the heads, the length and the width of a head. Rank 3 packs the heads."""
    if x.rank == 4:
        require(x.shape[1] >= 1, "there must be a head")
        return x.shape
    require(heads is not None, "an input of rank 3 needs its number of heads")
    assert heads is not None
    return x.shape[0], heads, x.shape[1], divided(x.shape[2], heads, "the hidden size")


@rule("Attention")
def attention(
    q: Heads,
    k: Heads,
    v: Heads,
    attn_mask: Annotated[Tensor, Input(min_rank=1, max_rank=4)] | None = None,
    past_key: Image | None = None,
    past_value: Image | None = None,
    nonpad_kv_seqlen: PositionVector | None = None,
    *,
    q_num_heads: Positive | None = None,
    kv_num_heads: Positive | None = None,
) -> list[Tensor]:
    """Scaled dot-product attention: the result, the keys and values so far, and the scores."""
    require(q.rank == k.rank == v.rank, "Q, K and V must have one rank")
    batch, heads, queries, width = _by_head(q, q_num_heads)
    keys, values = (x.like(_by_head(x, kv_num_heads)) for x in (k, v))
    (_, shared, length, _), value_width = keys.shape, values.shape[3]
    require_shape("K, by head,", keys, [batch, shared, length, width])
    require_shape("V, by head,", values, [batch, shared, length, value_width])
    divided(heads, shared, "the number of query heads")
    require((past_key is None) == (past_value is None), "past_key and past_value go together")
    require(past_key is None or nonpad_kv_seqlen is None, "nonpad_kv_seqlen excludes a past")
    past = Size(0) if past_key is None else past_key.shape[2]
    require_shape("past_key", past_key, [batch, shared, past, width])
    require_shape("past_value", past_value, [batch, shared, past, value_width])
    require_shape("nonpad_kv_seqlen", nonpad_kv_seqlen, [batch])
    total = past + length
    if attn_mask is not None:
        require_broadcasts_to(attn_mask.shape[:-1], (batch, heads, queries))
        message = "the mask must cover at most {total} keys, not {covered}"
        require(attn_mask.shape[-1] <= total, message, total=total, covered=attn_mask.shape[-1])
    packed = [batch, queries, heads * value_width]
    return [
        q.like(packed if q.rank == 3 else [batch, heads, queries, value_width]),
        k.like([batch, shared, total, width]),
        v.like([batch, shared, total, value_width]),
        q.like([batch, heads, queries, total]),
    ]


@rule("RotaryEmbedding")
def rotary_embedding(
    x: Heads,
    cos_cache: Table,
    sin_cache: Table,
    position_ids: Annotated[Tensor, Input(rank=2, positions=True, indexes=("cos_cache", 0))]
    | None = None,
    *,
    num_heads: Positive | None = None,
    rotary_embedding_dim: Count = ZERO,
) -> Tensor:
    """Rotates pairs of features by angles that depend on the position."""
    batch, _, length, width = _by_head(x, num_heads)
    rotated = select(rotary_embedding_dim == 0, width, rotary_embedding_dim)
    message = "{rotated} features cannot be rotated in a head of {width}"
    require(rotated <= width, message, rotated=rotated, width=width)
    rows = [batch, length] if position_ids is None else cos_cache.shape[:1]
    require_shape("cos_cache", cos_cache, [*rows, divided(rotated, 2, "the rotated width")])
    require_shape("sin_cache", sin_cache, cos_cache.shape)
    require_shape("position_ids", position_ids, [batch, length])
    return x.like(x.shape)
