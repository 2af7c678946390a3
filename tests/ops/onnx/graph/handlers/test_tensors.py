"""Valid nodes in forms that a rule alone would refuse."""

import pytest

from shapeproof import ops
from shapeproof.ops.onnx import infer_model


def test_a_split_into_many_parts(confirmed):
    parts, ones = ", ".join(f"y{k}" for k in range(200)), ", ".join("1" * 200)
    text = f"""(float[N, 200] x) => (float y0) <int64[200] s = {{{ones}}}>
        {{ {parts} = Split<axis = 1>(x, s) }}"""
    assert str(confirmed(text, {"N": 2}).types["y199"]) == "float32[N, 1]"


def test_an_empty_auto_pad_leaves_the_pads(confirmed):
    text = """(float[1, 1, H] x, float[1, 1, 3] w) => (float y)
        { y = Conv<auto_pad = "", pads = [1, 1]>(x, w) }"""
    assert str(confirmed(text, {"H": 5}).outputs["y"]) == "float32[1, 1, H]"


@pytest.mark.parametrize(("less", "other"), [(1, -1), (2, 4), (3, 2), (2, 0)])
def test_a_computed_entry_of_a_new_shape_may_be_a_code(confirmed, less, other):
    text = f"""(float[N, 4] x) => (float y) <int64[1] a = {{{less}}}, int64[1] b = {{{other}}}>
        {{ n = Shape<end = 1>(x) k = Sub(n, a) s = Concat<axis = 0>(k, b) y = Reshape(x, s) }}"""
    confirmed(text, *({"N": size} for size in range(1, 7)))


def test_a_quotient_is_assumed_to_be_no_code(confirmed):
    text = """(float[N, 4] x) => (float y) <int64[1] two = {2}, int64[1] rest = {-1}>
        { n = Shape<end = 1>(x) k = Div(n, two) s = Concat<axis = 0>(k, rest) y = Reshape(x, s) }"""
    inference = confirmed(text, *({"N": size} for size in range(1, 8)))
    assert "N >= 2" in map(str, inference.assumes)


def test_a_custom_rule_need_not_expect_the_ranks_that_are_guessed_for_it(parse):
    @ops.operator("local.Project")
    def project(x: ops.Tensor, *, width: int) -> ops.Tensor:
        return x.like([x.shape[0], width])

    text = "(float[N] x) => (float y) { t = local.Mystery(x) y = local.Project<width = 7>(t) }"
    model = parse(text)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    assert infer_model(model).outputs["y"].shape[1] == 7
