"""The walk over nodes that are out of order, alike or malformed."""

import pytest

from shapeproof.ops.onnx import infer_model
from shapeproof.shapes import ShapeError


def test_a_node_does_not_share_the_result_of_one_that_omits_an_output(confirmed):
    text = """(float[N, 1, 8] x) => (float a) {
        a, "" = MaxPool<kernel_shape = [2]>(x) b, c = MaxPool<kernel_shape = [2]>(x) }"""
    assert str(confirmed(text, {"N": 2}).types["c"]) == "int64[N, 1, 7]"


def test_nodes_may_come_in_any_order(parse):
    model = parse("(float[N] x) => (float y) { y = Concat<axis = 0>(t, u) u = Neg(t) t = Relu(x) }")
    assert str(infer_model(model).outputs["y"]) == "float32[2*N]"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Relu(nothing)", "nothing gives the value 'nothing'"),
        ("y = Relu(z) z = Relu(y)", "nothing gives the value"),
        ("z = Relu(x)", "an output of the graph: nothing gives the value 'y'"),
        ("y = Concat(x, x)", "the attribute 'axis' is required"),
        ("y = Concat<axis = 1.5>(x, x)", "the attribute 'axis' must be of type INT"),
        ("y = Relu(x, x)", "it cannot have 2 inputs"),
        ("y, z = Relu(x)", "it has 2 outputs"),
        ('y = Add(x, "")', "is required|inputs are"),
        ('y = Reshape(x, "")', "input 1"),
        ("y = Cast<to = 999>(x)", "there is no element type 999"),
        ("y = Not(x)", "cannot have the dtype float32"),
        ("k = Cast<to = 7>(x) y = Add(x, k)", "one dtype, not float32 and int64"),
        ("y = SequenceLength(x)", "must be a sequence"),
    ],
)
def test_a_malformed_graph(parse, body, message):
    with pytest.raises(ShapeError, match=message):
        infer_model(parse(f"(float[N] x) => (float y) {{ {body} }}"))
