"""The rules as operators, and as a graph applies them."""

import onnx
import pytest

from shapeproof import ops
from shapeproof.ops.onnx import infer_model, names
from shapeproof.ops.onnx.graph.handlers.registry import HANDLERS
from shapeproof.shapes import ShapeError


def test_every_operator_of_the_default_domain_is_handled():
    schemas = [schema for schema in onnx.defs.get_all_schemas() if not schema.domain]
    expanded = {x.name for x in schemas if x.has_function or x.has_context_dependent_function}
    ruled = {name.removeprefix("onnx.") for name in names()}
    assert {schema.name for schema in schemas} <= ruled | HANDLERS.keys() | expanded


def test_the_rules_are_no_part_of_the_catalogue():
    assert "onnx.Conv" in names()
    assert not set(names()) & set(ops.names())


def test_dtypes_that_no_kernel_runs(parse):
    model = parse("""(bfloat16[N] x, string[N] s) => (float y) {
        a = Add(x, x) b = Cast<to = 22>(a) c = Concat<axis = 0>(s, s) y = Cast<to = 1>(b) }""")
    types = infer_model(model).types
    assert [types[name].dtype.name for name in "abc"] == ["bfloat16", "int4", "string"]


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
    ("op_type", "inputs", "attrs", "expected"),
    [
        ("Add", ["bfloat16[N]", "bfloat16[1]"], {}, "bfloat16[N]"),
        ("StringConcat", ["string[N]", "string[]"], {}, "string[N]"),
        ("Cast", ["float32[N]"], {"to": "int4"}, "int4[N]"),
        ("DequantizeLinear", ["float8_e5m2[N]", "bfloat16[]"], {}, "bfloat16[N]"),
        ("RandomUniformLike", ["bfloat16[N]"], {}, "bfloat16[N]"),
        ("StringConcat", ["uint8[N]", "uint8[N]"], {}, None),
        ("Add", ["bfloat16[N]", "float16[N]"], {}, None),
        ("Multinomial", ["float32[N, 2]"], {"dtype": "float32"}, None),
    ],
)
def test_a_rule_takes_the_dtypes_of_its_schema(op_type, inputs, attrs, expected):
    if expected is None:
        with pytest.raises(ShapeError, match=r"one of|the dtype of"):
            ops.infer(f"onnx.{op_type}", *inputs, **attrs)
    else:
        assert str(ops.infer(f"onnx.{op_type}", *inputs, **attrs).outputs[0]) == expected


def test_a_scale_of_eight_bits_is_not_taken_for_the_quantized_dtype(parse):
    text = "(float[N] x, float s) => (uint8 y) { e = Cast<to = 24>(s) y = QuantizeLinear(x, e) }"
    assert str(infer_model(parse(text, opset=24)).outputs["y"]) == "uint8[N]"


def test_a_custom_rule_sees_true_dtypes_and_omitted_inputs(parse):
    seen = []

    @ops.operator("local.Spy")
    def spy(x: ops.Tensor, gate: ops.Tensor | None, bias: ops.Tensor | None) -> ops.Tensor:
        seen.append([tensor and tensor.dtype.name for tensor in (x, gate, bias)])
        return x.like(x.shape) if bias else ops.Tensor(x.shape, "float16")

    model = parse("""(bfloat16[N] x, string[N] s) => (float y) {
        y = local.Spy(x, "", s) z = local.Spy(x) }""")
    types = infer_model(model).types
    assert seen == [["bfloat16", None, "string"], ["bfloat16", None, None]]
    assert (str(types["y"]), str(types["z"])) == ("bfloat16[N]", "float16[N]")
