"""The rules as operators, and as a graph applies them."""

import onnx
import pytest

from shapeproof import ops
from shapeproof.ops.onnx import infer_model, names
from shapeproof.ops.onnx.graph.special import HANDLERS


def test_every_operator_of_the_default_domain_is_handled():
    schemas = [each for each in onnx.defs.get_all_schemas() if not each.domain]
    expanded = {x.name for x in schemas if x.has_function or x.has_context_dependent_function}
    ruled = {name.removeprefix("onnx.") for name in names()}
    assert {each.name for each in schemas} <= ruled | HANDLERS.keys() | expanded


def test_the_rules_are_no_part_of_the_catalogue():
    assert "onnx.Conv" in names()
    assert not set(names()) & set(ops.names())


def test_element_types_that_rules_do_not_know(parse):
    model = parse("""(bfloat16[N] x, string[N] s) => (float y) {
        a = Add(x, x) b = Cast<to = 22>(a) c = Concat<axis = 0>(s, s) y = Cast<to = 1>(b) }""")
    types = infer_model(model).types
    assert [types[name].dtype.name for name in "abc"] == ["bfloat16", "int4", "object"]


@pytest.mark.parametrize(
    ("opset", "body", "expected"),
    [
        (11, "y = Unsqueeze<axes = [0, -1]>(x)", "1, N, 6, 1"),
        (11, "y, z = Split<axis = 1, split = [2, 4]>(x)", "N, 2"),
        (13, "y, z = Split(x)", "N // 2, 6"),
        (17, "y = ReduceMax<axes = [0], keepdims = 0>(x)", "6"),
        (10, "y = Pad<pads = [1, 0, 1, 0]>(x)", "N + 2, 6"),
        (9, "y = Slice<starts = [1], ends = [3], axes = [1]>(x)", "N, 2"),
    ],
)
def test_older_opsets(confirmed, opset, body, expected):
    text = f"(float[N, 6] x) => (float y) {{ {body} }}"
    inference = confirmed(text, {"N": 4}, {"N": 5}, opset=opset)
    assert str(inference.outputs["y"]) == f"float32[{expected}]"
