"""The rules as operators, their one-node models, and the reference that runs those."""

import copy

import numpy as np
import onnx
import pytest

from shapeproof import ops, verify
from shapeproof.ops.onnx import infer_model, names
from shapeproof.ops.onnx.deviations import DEVIATIONS
from shapeproof.ops.onnx.graph.special import HANDLERS
from shapeproof.ops.onnx.single import one_node_model
from shapeproof.shapes import ShapeError, Sizes

# Operator, input shapes, attributes, and the first output's shape or None for a refusal.
CALLS = [
    ("Conv", [(1, 4, 9, 9), (6, 2, 3, 3)], {"group": 2, "strides": [2, 3]}, (1, 6, 4, 3)),
    ("Conv", [(1, 4, 9), (6, 4, 3)], {"auto_pad": "SAME_UPPER", "strides": [2]}, (1, 6, 5)),
    ("Conv", [(1, 4, 9), (6, 3, 3)], {}, None),
    ("ConvTranspose", [(1, 2, 4), (2, 3, 3)], {"strides": [2], "output_padding": [1]}, (1, 3, 10)),
    ("MaxPool", [(1, 1, 5)], {"kernel_shape": [2], "strides": [2], "ceil_mode": True}, (1, 1, 3)),
    ("MaxPool", [(1, 1, 2)], {"kernel_shape": [1], "strides": [2], "ceil_mode": True}, (1, 1, 1)),
    ("Reshape", [(0, 8, 2)], {"shape": [0, 0, 4], "allowzero": True}, (0, 0, 4)),
    ("Reshape", [(5,)], {"shape": [2, -1]}, None),
    ("Slice", [(5,)], {"starts": [-9], "ends": [-9], "steps": [-1]}, (1,)),
    ("Split", [(5,)], {"num_outputs": 4}, None),
    ("Split", [(5,)], {"num_outputs": 3}, (2,)),
    ("Pad", [(2, 3)], {"pads": [1, -2], "axes": [-1]}, (2, 2)),
    ("Pad", [(2,)], {"pads": [2, 0], "mode": "reflect"}, None),
    ("Resize", [(4, 6)], {"sizes": [3, 3], "keep_aspect_ratio_policy": "not_larger"}, (2, 3)),
    ("Einsum", [(2, 3, 4), (2, 4, 5)], {"equation": "...ij,...jk"}, (2, 3, 5)),
    ("LSTM", [(5, 2, 3), (1, 16, 3), (1, 16, 4)], {"hidden_size": 4}, (5, 1, 2, 4)),
    ("STFT", [(1, 20, 1), (8,)], {"frame_step": 3}, (1, 5, 5, 2)),
    ("TopK", [(2, 3)], {"k": 4}, None),
]  # fmt: skip


@pytest.mark.parametrize(("op_type", "shapes", "attrs", "expected"), CALLS)
def test_the_rule_the_reference_and_the_graph_agree(op_type, shapes, attrs, expected):
    operator = ops.get(f"onnx.{op_type}")
    arrays = [np.zeros(shape, np.float32) for shape in shapes]
    model, reference = one_node_model(operator, arrays, attrs), operator.statements.reference
    filled = {name: each.default for name, each in operator.signature.attributes.items()} | attrs
    if expected is None:
        for refusing in (lambda: ops.infer(operator, *arrays, **attrs), lambda: infer_model(model)):
            with pytest.raises(ShapeError):
                refusing()
        with pytest.raises(Exception, match="ONNXRuntimeError"):
            reference(*arrays, **filled)
        return
    answer = reference(*arrays, **filled)
    assert (answer[0] if isinstance(answer, list) else answer).shape == expected
    assert ops.infer(operator, *arrays, **attrs).outputs[0].shape == expected
    assert infer_model(model).outputs["output0"].shape == expected


def test_every_operator_of_the_default_domain_is_handled():
    schemas = [each for each in onnx.defs.get_all_schemas() if not each.domain]
    expanded = {x.name for x in schemas if x.has_function or x.has_context_dependent_function}
    ruled = {name.removeprefix("onnx.") for name in names()}
    assert {each.name for each in schemas} <= ruled | HANDLERS.keys() | expanded


def test_the_rules_are_no_part_of_the_catalogue():
    assert "onnx.Conv" in names()
    assert not set(names()) & set(ops.names())


def test_each_deviation_names_operators_that_exist():
    listed = {f"onnx.{name}" for each in DEVIATIONS for name in each.op_types.split()}
    assert listed <= set(names())


def test_an_attribute_that_an_opset_lacks_is_not_dropped():
    with pytest.raises(ShapeError, match="no attribute 'allowzero' at opset 13"):
        one_node_model("onnx.Reshape", [np.zeros(0)], {"shape": [0], "allowzero": True}, 13)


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


@pytest.mark.parametrize(
    "op_type", ["Expand", "Resize", "Slice", "Squeeze", "STFT", "DeformConv", "GridSample", "LRN"]
)
def test_the_verifier_passes_a_rule(op_type):
    assert verify.check_operator(f"onnx.{op_type}", profile="quick").status == "passed"


def test_the_reference_catches_a_wrong_rule():
    def forgetting_to_broadcast_back(x: ops.Tensor, *, shape: Sizes) -> ops.Tensor:
        return x.like(shape)

    wrong = copy.copy(ops.get("onnx.Expand"))
    wrong.rule = forgetting_to_broadcast_back
    assert verify.check_operator(wrong, profile="quick").status == "refuted"
