"""The smallest language models that onnxruntime's searches take as their subgraphs."""

from functools import cache

import onnx

_LOGITS = """
    dims = Shape({ids})
    words = Constant<value_ints = [{words}]>()
    size = Concat<axis = 0>(dims, words)
    logits = ConstantOfShape(size)
    floats = Cast<to = 1>({ids})
    axes = Constant<value_ints = [1, 3]>()
    new = Unsqueeze(floats, axes)"""
_GPT = """(int32[B, S] input_ids, int32[B, S] position_ids, int32[B, T] attention_mask,
    float[2, B, 1, P, 1] past_0) => (float[B, S, {words}] logits, float[2, B, 1, T, 1] present_0) {{
    {logits}
    first = Constant<value_ints = [0]>()
    one = Unsqueeze(new, first)
    both = Concat<axis = 0>(one, one)
    present_0 = Concat<axis = 3>(past_0, both) }}"""
_ENCODER = """({inputs}, int32[B, S] decoder_input_ids) => (float[B, S, {words}] logits,
    float[B, E, 1] encoder_hidden_states,
    float[B, 1, S, 1] present_key_self_0, float[B, 1, S, 1] present_value_self_0,
    float[B, 1, E, 1] present_key_cross_0, float[B, 1, E, 1] present_value_cross_0) {{
    {logits}
    present_key_self_0 = Identity(new)
    present_value_self_0 = Identity(new)
    heard = Cast<to = 1>(encoder_input_ids)
    rows = Constant<value_ints = [0, -1, 1]>()
    encoder_hidden_states = Reshape(heard, rows)
    heads = Constant<value_ints = [0, 1, -1, 1]>()
    present_key_cross_0 = Reshape(heard, heads)
    present_value_cross_0 = Reshape(heard, heads) }}"""
_DECODER = """(int32[B, 1] input_ids, {mask}
    float[B, 1, P, 1] past_key_self_0, float[B, 1, P, 1] past_value_self_0,
    float[B, 1, E, 1] past_key_cross_0, float[B, 1, E, 1] past_value_cross_0) =>
    (float[B, 1, {words}] logits,
    float[B, 1, T, 1] present_key_self_0, float[B, 1, T, 1] present_value_self_0) {{
    {logits}
    present_key_self_0 = Concat<axis = 2>(past_key_self_0, new)
    present_value_self_0 = Concat<axis = 2>(past_value_self_0, new) }}"""
_MASK = "int32[B, E] encoder_attention_mask"


@cache
def decoders(family: str, words: int) -> dict[str, onnx.GraphProto]:
    """Returns the graph attributes of a search with "gpt", "t5" or "whisper"."""

    def graph(template: str, ids: str = "input_ids", **parts: str) -> onnx.GraphProto:
        logits = _LOGITS.format(ids=ids, words=words)
        return onnx.parser.parse_graph(
            "main" + template.format(logits=logits, words=words, **parts)
        )

    if family == "gpt":
        return {"decoder": graph(_GPT)}
    inputs, mask = f"int32[B, E] encoder_input_ids, {_MASK}", f"{_MASK},"
    if family == "whisper":
        inputs, mask = "float[B, F, E] encoder_input_ids", ""
    encoder = graph(_ENCODER, "decoder_input_ids", inputs=inputs)
    return {"encoder": encoder, "decoder": graph(_DECODER, mask=mask)}
