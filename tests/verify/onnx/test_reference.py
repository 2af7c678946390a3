"""One-node models, and the reference that runs them."""

import copy
import subprocess
import sys

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.ops.onnx import infer_model, names
from shapeproof.shapes import ShapeError, Sizes
from shapeproof.verify.onnx.deviations import ACCEPTS, ERRS, REFUSES
from shapeproof.verify.onnx.models import NodeCall
from shapeproof.verify.sources.modules import find

ONE_UNIT = {"hidden_size": 1}
# Operator, input shapes, attributes, and the first output's shape or None for a refusal.
CALLS = [
    ("Conv", [(1, 4, 9, 9), (6, 2, 3, 3)], {"group": 2, "strides": [2, 3]}, (1, 6, 4, 3)),
    ("Conv", [(1, 4, 9), (6, 4, 3)], {"auto_pad": "SAME_UPPER", "strides": [2]}, (1, 6, 5)),
    ("Conv", [(1, 4, 9), (6, 3, 3)], {}, None),
    ("ConvTranspose", [(1, 2, 4), (2, 3, 3)], {"strides": [2], "output_padding": [1]}, (1, 3, 10)),
    ("ConvTranspose", [(1, 2, 4), (2, 3, 3)], {"output_shape": [20]}, (1, 3, 20)),
    ("ConvTranspose", [(1, 2, 4), (5, 3, 3)], {"output_shape": [20]}, None),
    ("Gemm", [(4, 3, 2), (3, 5), (2, 1)], {"transA": True}, (4, 2, 5)),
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
    ("GRU", [(5, 2, 3), (1, 3, 3), (1, 3, 1), None, None, (1, 2, 1)], ONE_UNIT, (5, 1, 2, 1)),
    ("GRU", [(5, 2, 3), (1, 3, 3), (1, 3, 1), None, None, (1, 3, 1)], ONE_UNIT, None),
    ("RNN", [(2, 5, 3), (1, 4, 3), (1, 4, 4)], {"layout": True}, (2, 5, 1, 4)),
    ("RNN", [(2, 5, 3), (1, 4, 3), (1, 4, 4), None, None, (1, 2, 4)], {"layout": True}, None),
    ("Clip", [(2, 3), None, ()], {}, (2, 3)),
    ("STFT", [(1, 20, 1), (8,)], {"frame_step": 3}, (1, 5, 5, 2)),
    ("TopK", [(2, 3)], {"k": 4}, None),
]  # fmt: skip


@pytest.mark.parametrize(("op_type", "shapes", "attrs", "expected"), CALLS)
def test_the_rule_the_reference_and_the_graph_agree(op_type, shapes, attrs, expected):
    operator = find(f"onnx.{op_type}")
    arrays = [None if shape is None else np.zeros(shape, np.float32) for shape in shapes]
    model, reference = NodeCall(operator, arrays, attrs).model(), operator.statements.reference
    filled = {
        name: attribute.default for name, attribute in operator.signature.attributes.items()
    } | attrs
    if expected is None:
        for refusing in (lambda: ops.infer(operator, *arrays, **attrs), lambda: infer_model(model)):
            with pytest.raises(ShapeError):
                refusing()
        with pytest.raises(ValueError, match="ONNXRuntimeError"):
            reference(*arrays, **filled)
        return
    assert reference(*arrays, **filled)[0].shape == expected
    assert ops.infer(operator, *arrays, **attrs).outputs[0].shape == expected
    assert infer_model(model).outputs["output0"].shape == expected


def test_an_output_shape_may_crop_the_windows_but_not_the_channels():
    reference = find("onnx.MaxUnpool").statements.reference
    arrays = np.zeros((1, 2, 4), np.float32), np.zeros((1, 2, 4), np.int64)
    assert reference(*arrays, kernel_shape=[3], output_shape=[1, 2, 5])[0].shape == (1, 2, 5)
    with pytest.raises(ValueError, match="spatial sizes only"):
        reference(*arrays, kernel_shape=[3], output_shape=[1, 1, 5])


@pytest.mark.parametrize(
    ("op_type", "shapes", "dtypes", "attrs"),
    [
        ("MaxPool", [(1,) * 6], "f", {"kernel_shape": [1] * 4}),
        ("MaxUnpool", [(1,) * 6] * 2, "fl", {"kernel_shape": [1] * 4, "output_shape": [1] * 6}),
        ("DepthToSpace", [(1,) * 5], "l", {"blocksize": 1}),
        ("RNN", [(0, 0, 1), (1, 0, 1), (1, 0, 0)], "fff", {"hidden_size": None}),
    ],
)
def test_a_limit_or_a_slip_of_the_runtime_refutes_no_rule(op_type, shapes, dtypes, attrs):
    arrays = map(np.zeros, shapes, dtypes)
    with pytest.raises(NotImplementedError, match="no judge"):
        find(f"onnx.{op_type}").statements.reference(*arrays, **attrs)


def test_each_deviation_names_operators_that_exist():
    deviations = ACCEPTS + REFUSES + ERRS
    listed = {f"onnx.{name}" for deviation in deviations for name in deviation.op_types.split()}
    assert listed <= set(names())


def test_an_attribute_that_an_opset_lacks_is_not_dropped():
    with pytest.raises(NotImplementedError, match="no attribute 'allowzero' at opset 13"):
        NodeCall(find("onnx.Reshape"), [np.zeros(0)], {"shape": [0], "allowzero": True}).model(13)


@pytest.mark.parametrize(
    "op_type",
    [
        "Expand",
        "Resize",
        "Slice",
        "Squeeze",
        "STFT",
        "DeformConv",
        "GridSample",
        "LRN",
        "MaxUnpool",
    ],
)
def test_the_verifier_passes_a_rule(op_type):
    assert verify.check_operator(f"onnx.{op_type}", profile="quick").status == "passed"


def test_the_reference_catches_a_wrong_rule():
    def forgetting_to_broadcast_back(x: ops.Tensor, *, shape: Sizes) -> ops.Tensor:
        return x.like(shape)

    wrong = copy.copy(find("onnx.Expand"))
    wrong.rule = forgetting_to_broadcast_back
    assert verify.check_operator(wrong, profile="quick").status == "refuted"


@pytest.mark.parametrize(
    "check",
    [
        "verify.check_operator(rule, checks=['fuzz'], profile='quick')['fuzz']",
        "verify.check_kernel(rule, lambda x: np.zeros(x.shape, x.dtype), profile='quick')",
    ],
)
def test_a_rule_has_no_reference_until_the_verifier_takes_it(check):
    script = f"""if True:
        import sys, numpy as np
        from shapeproof import ops
        rule = ops.get("onnx.Relu")
        assert rule.statements.reference is None and "shapeproof.verify" not in sys.modules
        from shapeproof import verify
        assert {check}.status == "passed" and rule.statements.reference is not None"""
    subprocess.run([sys.executable, "-c", script], check=True)
