"""Operators on words and tokens."""

from typing import Annotated

from .....shapes import Size, require, unknown
from ....declaration.numeric import Integer
from ....declaration.tensor import Input, Tensor
from ..declaring import (
    ZERO,
    Image,
    Matrix,
    PositionMatrix,
    PositionVector,
    Positive,
    Rows,
    Vector,
    microsoft,
    require_shape,
    require_single,
)

Order = Annotated[Size, Integer(low=2)]


@microsoft("Tokenizer")
def tokenizer(x: Rows) -> Tensor:
    """The tokens of each string, padded to the most that any has."""
    return x.like([*x.shape, unknown("tokens")])


@microsoft("WordConvEmbedding")
def word_embedding(sequence: PositionMatrix, w: Image, b: Vector, c: Matrix) -> Tensor:
    """Embeds the characters of each word, convolves them, and keeps each filter's maximum."""
    filters, channels, width, _ = w.shape
    require_shape("W", w, [filters, channels, width, c.shape[1]])
    require_shape("B", b, [filters])
    message = "words of {length} characters are too short for a window of {width}"
    require(width <= sequence.shape[1], message, length=sequence.shape[1], width=width)
    return w.like([sequence.shape[0], filters])


@microsoft("NGramRepeatBlock")
def block_repeats(input_ids: PositionMatrix, scores: Matrix) -> Tensor:
    """Rules out each token that would repeat an n-gram."""
    require_shape("scores", scores, [input_ids.shape[0], scores.shape[1]])
    return scores.like(scores.shape)


@microsoft("BifurcationDetector")
def detect_bifurcation(
    src_tokens: PositionVector,
    cur_tokens: PositionVector,
    prev_suffix_match_idx: Annotated[Tensor, Input(max_rank=1, positions=True)],
    pred_tokens: PositionVector | None = None,
) -> list[Tensor]:
    """The tokens so far, with the predictions that follow the source, and where they match it."""
    require_single("prev_suffix_match_idx", prev_suffix_match_idx)
    count = cur_tokens.shape[0]
    if pred_tokens is not None:
        fits = (pred_tokens.shape[0] >= 1) & (pred_tokens.shape[0] <= src_tokens.shape[0] + 1)
        require(fits, "there must be a prediction for each source token that is left, and one more")
        count += unknown("accepted", 1, pred_tokens.shape[0])
    return [cur_tokens.like([count]), cur_tokens.like(prev_suffix_match_idx.shape)]


@microsoft("NGramHashMapping")
def hash_ngrams(
    input_ids: Matrix,
    past_ids: Matrix | None = None,
    *,
    max_ngram_size: Order,
    n_head_per_ngram: Positive,
) -> list[Tensor]:
    """The hashes of the n-grams that end at each token, and the tokens that the next call needs."""
    history = input_ids.like([input_ids.shape[0], max_ngram_size - 1])
    require_shape("past_ids", past_ids, history.shape)
    return [input_ids.like([*input_ids.shape, (max_ngram_size - 1) * n_head_per_ngram]), history]


@microsoft("VarlenNGramHashMapping")
def hash_packed_ngrams(
    input_ids: Vector,
    cumulative_sequence_length: PositionVector,
    past_ids: Matrix | None = None,
    *,
    max_ngram_size: Order,
    n_head_per_ngram: Positive,
    state_update_capacity: Annotated[Size, Integer(low=0, high=8)] = ZERO,
) -> list[Tensor]:
    """NGramHashMapping on packed sequences, with their last segments and the captured states."""
    batch, kept = packed_batch(cumulative_sequence_length, input_ids), max_ngram_size - 1
    require_shape("past_ids", past_ids, [batch, kept])
    return [
        input_ids.like([*input_ids.shape, kept * n_head_per_ngram]),
        input_ids.like([batch, kept]),
        Tensor([batch, kept], "int32"),
        input_ids.like([batch, state_update_capacity, kept]),
    ]


def packed_batch(offsets: Tensor, tokens: Tensor) -> Size:
    """Returns the number of sequences, each of which has a token."""
    batch, count = offsets.shape[0] - 1, tokens.shape[0]
    message = "{count} tokens cannot make {batch} sequences"
    require((batch >= 1) & (batch <= count), message, batch=batch, count=count)
    return batch
