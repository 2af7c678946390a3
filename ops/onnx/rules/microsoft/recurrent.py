"""Layers that carry a state of a fixed size from one call to the next."""

from typing import Annotated

from .....shapes import Size, maximum, product, require
from ....declaration.numeric import Integer
from ....declaration.tensor import Input, Tensor
from ..declaring import (
    ONE,
    ZERO,
    Cube,
    Image,
    Matrix,
    PositionVector,
    Positive,
    Spatial,
    Vector,
    divided,
    microsoft,
    require_shape,
    require_together,
)
from ..recurrent import Direction, long_short_term_memory
from ..windows import causal_convolution
from .text import packed_batch

Capacity = Annotated[Size, Integer(low=0, high=8)]
Packed = Annotated[Tensor, Input(min_rank=2, max_rank=4)]
ByHead = Annotated[Tensor, Input(min_rank=3, max_rank=4)]


@microsoft("DynamicQuantizeLSTM")
def quantized_lstm(
    x: Cube,
    w: Cube,
    r: Cube,
    b: Matrix | None = None,
    sequence_lens: PositionVector | None = None,
    initial_h: Cube | None = None,
    initial_c: Cube | None = None,
    *,
    hidden_size: Positive,
    direction: Direction = "forward",
) -> list[Tensor]:
    """LSTM, with 8-bit weights that are transposed."""
    w, r = (y.like([y.shape[0], y.shape[2], y.shape[1]]) for y in (w, r))
    inputs = x, w, r, b, sequence_lens, initial_h, initial_c
    return long_short_term_memory(*inputs, hidden_size=hidden_size, direction=direction)


@microsoft("AttnLSTM")
def attention_lstm(
    x: Cube,
    sequence_lens: PositionVector | None,
    initial_h: Cube | None,
    initial_c: Cube | None,
    m: Cube,
    *,
    hidden_size: Positive,
    direction: Direction = "forward",
) -> list[Tensor]:
    """An LSTM that attends to a memory `m`: the hidden states, and the last state and cell."""
    steps, batch, _ = x.shape
    state = x.like([1 + (direction == "bidirectional"), batch, hidden_size])
    require_shape("sequence_lens", sequence_lens, [batch])
    require_shape("initial_h", initial_h, state.shape)
    require_shape("initial_c", initial_c, state.shape)
    require_shape("M", m, [batch, *m.shape[1:]])
    return [x.like([steps, *state.shape]), state, state]


@microsoft("CausalConvWithState")
def causal_convolution_with_state(
    input: Spatial,
    weight: Cube,
    bias: Vector | None = None,
    past_state: Spatial | None = None,
    *,
    dilation: Positive = ONE,
    channels_last: bool = False,
) -> list[Tensor]:
    """ONNX's operator. With `channels_last`, the channels may be spread over several axes."""
    if not channels_last:
        require(input.rank == 3, "with the channels first, the input must have rank 3")
        return causal_convolution(input, weight, bias, past_state, dilation=dilation)
    batch, length, *channels = input.shape
    first = input.like([batch, product(channels), length])
    state = input.resized(1, causal_convolution(first, weight, bias, dilation=dilation)[1].shape[2])
    require_shape("past_state", past_state, state.shape)
    return [input.like(input.shape), state]


@microsoft("VarlenCausalConvWithState")
def packed_causal_convolution(
    input: Matrix,
    weight: Cube,
    cumulative_sequence_length: PositionVector,
    bias: Vector | None,
    initial_state: Cube,
    *,
    dilation: Positive = ONE,
    state_update_capacity: Capacity = ZERO,
) -> list[Tensor]:
    """CausalConvWithState on packed sequences. It also gives the inputs that it captured."""
    batch, channels = packed_batch(cumulative_sequence_length, input), input.shape[1]
    unpacked = input.like([batch, channels, 1])
    _, state = causal_convolution(unpacked, weight, bias, initial_state, dilation=dilation)
    return [input.like(input.shape), state, input.like([batch, state_update_capacity, channels])]


@microsoft("LinearAttention")
def linear_attention(
    query: Cube,
    key: Cube,
    value: Cube,
    past_state: Image | None = None,
    *,
    q_num_heads: Positive,
    kv_num_heads: Positive,
) -> list[Tensor]:
    """Attention by a recurrence on a matrix a head: the result, and those matrices."""
    batch, length, _ = query.shape
    width = divided(query.shape[2], q_num_heads, "the hidden size of the queries")
    value_width = divided(value.shape[2], kv_num_heads, "the hidden size of the values")
    require(width >= 1, "a head must not be empty")
    key_heads = divided(key.shape[2], width, "the hidden size of the keys")
    require(key_heads >= 1, "there must be a head of keys")
    divided(kv_num_heads, key_heads, "kv_num_heads")
    is_grouped = (q_num_heads % kv_num_heads == 0) | (kv_num_heads % q_num_heads == 0)
    require(is_grouped, "one of q_num_heads and kv_num_heads must divide the other")
    for name, tensor in {"key": key, "value": value}.items():
        require_shape(name, tensor, [batch, length, tensor.shape[2]])
    state = (past_state or query).like([batch, kv_num_heads, width, value_width])
    require_shape("past_state", past_state, state.shape)
    return [query.like([batch, length, maximum(q_num_heads, kv_num_heads) * value_width]), state]


@microsoft("GatedDeltaNet")
def gated_delta_net(
    query: Packed,
    key: ByHead | None = None,
    value: ByHead | None = None,
    cu_seqlens: PositionVector | None = None,
    initial_state: Image | None = None,
) -> list[Tensor]:
    """LinearAttention on tokens that are split by head, or packed: the result, and the state."""
    require_together("key and value", key, value)
    if key and value:
        require(query.rank >= 3, "the queries must be split by head")
        *tokens, shared, width = query.shape
        heads, value_width = value.shape[-2:]
        require_shape("key", key, query.shape)
        require_shape("value", value, [*tokens, heads, value_width])
    else:
        require(query.rank <= 3 and bool(initial_state), "packed tokens need an initial state")
        assert initial_state is not None
        (*tokens, hidden), (_, heads, value_width, width) = query.shape, initial_state.shape
        require(width >= 1, "a head must not be empty")
        shared = divided(hidden - heads * value_width, 2 * width, "the width of queries and keys")
    require(shared >= 1, "there must be a head of queries")
    divided(heads, shared, "the number of heads of values")
    if len(tokens) == 2:
        require(cu_seqlens is None, "a batch that has an axis cannot have cu_seqlens")
        batch = tokens[0]
    elif cu_seqlens:
        batch = cu_seqlens.shape[0] - 1
    else:
        require(initial_state is not None, "the batch needs cu_seqlens or an initial state")
        batch = (initial_state or query).shape[0]
    require(batch >= 1, "there must be a sequence")
    if cu_seqlens is None:
        divided(product(tokens), batch, "the number of tokens")
    state = Tensor([batch, heads, value_width, width], "float32")
    require_shape("initial_state", initial_state, state.shape)
    return [query.like([*tokens, heads, value_width]), state]
