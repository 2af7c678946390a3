"""Searches that generate text, by running the language model in their subgraphs."""

from typing import Annotated, Literal

from .....shapes import Size, require, unknown
from ....declaration.numeric import Integer
from ....declaration.tensor import Input, Tensor
from ..declaring import ONE, Positive, microsoft

Prompts = Annotated[Tensor, Input("int32", rank=2, positions=True)]
Vocabulary = Annotated[Size | int, Integer(low=2, codes=[-1])]


@microsoft("GreedySearch Sampling")
def greedy_search(input_ids: Prompts, *, max_length: Positive) -> Tensor:
    """Continues each prompt to `max_length` tokens, padded."""
    batch, prompt = input_ids.shape
    message = "max_length, {most}, must exceed the prompt's {prompt} tokens"
    require(prompt < max_length, message, most=max_length, prompt=prompt)
    return Tensor([batch, max_length], "int32")


@microsoft("BeamSearch")
def beam_search(
    input_ids: Prompts,
    *,
    max_length: Positive,
    num_beams: Positive,
    num_return_sequences: Positive,
    vocab_size: Vocabulary = -1,
    model_type: Literal[0, 1] = 0,
) -> list[Tensor]:
    """The best continuations of each prompt, their scores, and the scores at each step.

    Where there is an encoder, the decoder's own prompt sets the number of steps.
    """
    batch, prompt = input_ids.shape
    greedy_search(input_ids.resized(1, 1 if model_type else prompt), max_length=max_length)
    message = "{count} of {beams} beams cannot be returned"
    require(num_return_sequences <= num_beams, message, count=num_return_sequences, beams=num_beams)
    steps = unknown("steps", 0, max_length) if model_type else max_length - prompt
    words = vocab_size if isinstance(vocab_size, Size) else unknown("vocabulary", 1)
    return [
        Tensor([batch, num_return_sequences, max_length], "int32"),
        Tensor([batch, num_return_sequences], "float32"),
        Tensor([steps, batch, num_beams, words], "float32"),
    ]


@microsoft("WhisperBeamSearch")
def whisper_beam_search(
    input_ids: Annotated[Tensor, Input("float32", rank=3)],
    *,
    max_length: Positive,
    num_beams: Positive,
    num_return_sequences: Positive,
    vocab_size: Vocabulary = -1,
) -> list[Tensor]:
    """BeamSearch from the features of a recording."""
    input_ids = input_ids.like([input_ids.shape[0], ONE])
    return beam_search(**locals(), model_type=1)
