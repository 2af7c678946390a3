"""The operators that onnxruntime adds, and those of `ai.onnx.ml`, as a graph applies them."""

# ruff: noqa: E501

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from shapeproof.ops.onnx import infer_model
from shapeproof.shapes import ShapeError

DEPLOYED = Path(__file__).parent.parent / "models" / "deployed"
SIZES = json.loads((DEPLOYED / "sizes.json").read_text())


def model_of(graph, opset=17, ml=3, **weights):
    domains = f'"": {opset}, "com.microsoft": 1, "com.microsoft.nchwc": 1, "ai.onnx.ml": {ml}'
    text = graph.replace("ms.", "com.microsoft.").replace("ml.", "ai.onnx.ml.")
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{domains}]> main {text}")
    arrays = {x: np.ones(y, "f") if isinstance(y, tuple) else y for x, y in weights.items()}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(arrays[x], x) for x in arrays)
    return model


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("bert_fused", "seq <= 40"),
        ("gqa_int4", "total <= 40"),
        ("rope_functions", "seq <= 40"),
        ("senet_qoperator", None),
        ("sklearn_forest", None),
    ],
)
def test_a_deployed_model_is_exact_and_has_its_limit(name, limit, real_shapes, inexact):
    model = onnx.load(DEPLOYED / f"{name}.onnx")
    inference = infer_model(model)
    for sizes in SIZES[name]["valid"][:2]:
        assert not inexact(inference, sizes, real_shapes(model, sizes))
        inference.bind(sizes)
    assert not inference.unknowns
    assert limit is None or limit in map(str, inference.requires)
    for sizes in SIZES[name]["invalid"]:
        with pytest.raises(ShapeError, match="requires"):
            inference.bind(sizes)


EIGHT_BITS = {"s": (), "z": np.zeros((), np.uint8)}
TABLE = {"table": (6, 2), "first": np.array([2])}


@pytest.mark.parametrize(
    ("inputs", "body", "options", "expected"),
    [
        ("float[N, 4] x", "y, m = LayerNormalization(x, w)", {"opset": 11, "w": (4,)}, "float32[N, 4]"),
        ("float[N, 4] x", "t, y = SimplifiedLayerNormalization(x, w)", {"w": (4,)}, "float32[N, 1]"),
        ("uint8[N, 2] x", "y = ms.QLinearConcat<axis = 0>(s, z, x, s, z, x, s, z)", EIGHT_BITS, "uint8[2*N, 2]"),
        ("uint8[N, 2] x", "y = ms.QGemm<transB = 1>(x, s, z, x, s, z)", EIGHT_BITS, "float32[N, N]"),
        ("uint8[N, 2] x", 'y = ms.QGemm<transA = 1>(x, s, z, x, s, z, "", s, z)', EIGHT_BITS, "uint8[2, 2]"),
        ("float[N] x", "n = Size(x) y = ms.Range(a, n)", {"a": np.array(0)}, "int64[N]"),
        ("float[N] x", "y = ms.Range(a, b)", {"a": (), "b": np.array(3.5, "f")}, "float32[3]"),
        ("float[N] x", "y = ms.ExpandDims(x, a)", {"a": np.array(-1, np.int32)}, "float32[N, 1]"),
        ("float[N] x", "n = Shape(x) p = Concat<axis = 0>(n, n) y = ms.Pad(x, p)", {}, "float32[3*N]"),
        ("float[1, 16, N, 2] x", "y = ms.nchwc.ReorderInput(x)", {}, "float32[1, 16, N, 2]"),
        ("int64[N] x", 'y = ml.LabelEncoder<classes_strings = ["a", "b"]>(x)', {"ml": 1}, "string[N]"),
        ("int64[N] x", "y = ml.LabelEncoder<keys_int64s = [1], values_floats = [2.0]>(x)", {}, "float32[N]"),
        ("string[N] x", 'y = ml.LabelEncoder<keys_strings = ["a"], values_tensor = int16[1] {2}, default_tensor = int16[1] {0}>(x)', {"ml": 4}, "int16[N]"),
        ("float[N, 2] x", 'y, p = ml.LinearClassifier<coefficients = [1.0, 2.0], intercepts = [0.0], classlabels_strings = ["a", "b"]>(x)', {}, "string[N]"),
    ],
)  # fmt: skip
def test_a_node_has_the_shape_that_it_runs_to(
    inputs, body, options, expected, real_shapes, inexact
):
    model = model_of(f"({inputs}) => (float y) {{ {body} }}", **options)
    inference = infer_model(model)
    assert str(inference.outputs["y"]) == expected
    assert not inference.unknowns
    assert not inexact(inference, {"N": 3}, real_shapes(model, {"N": 3}))


@pytest.mark.parametrize(
    ("body", "most"),
    [
        ("y = ms.RotaryEmbedding(x, first, table, table)", 4),
        ("y = ms.RotaryEmbedding(x, at, table, table)", 5),
        ("y = RotaryEmbedding(x, table, table, at)", 5),
        ("y = ml.ArrayFeatureExtractor(x, at)", 3),
    ],
)
def test_positions_must_lie_in_their_table(body, most, real_shapes):
    graph = f"""(float[1, 1, N, 4] x) => (float y) <int64 one = {{1}}, int64[1] zero = {{0}}> {{
        dims = Shape<start = 2, end = 3>(x) n = Squeeze(dims) end = Add(n, one)
        run = Range(one, end, one) at = Unsqueeze(run, zero) {body} }}"""
    model = model_of(graph, 23, **TABLE)
    inference = infer_model(model)
    assert inference.bind({"N": most}).outputs["y"].shape == real_shapes(model, {"N": most})["y"]
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        real_shapes(model, {"N": most + 1})
    with pytest.raises(ShapeError, match="requires"):
        inference.bind({"N": most + 1})


@pytest.mark.parametrize(
    "node",
    [
        "ms.GroupNorm<groups = 1, activation = 0>(x, x, x)",
        "ms.Gelu<split = 2>(x)",
        "ms.Gelu(x, x)",
        "ms.LinearAttention<q_num_heads = 1, kv_num_heads = 1, state_window = 2>(x, x, x)",
        "ms.GatedAdd(x, x, x, x)",
        "ms.MultiHeadAttention<num_heads = 1>(x)",
        'ms.MaxpoolWithMask<kernel_shape = [2], auto_pad = "SAME_UPPER", dilations = [2]>(x, x)',
    ],
)
def test_what_no_rule_covers_is_unknown_and_not_guessed(node):
    inference = infer_model(
        model_of(f"(float[N, 2, 4] x) => (float z) {{ y = {node} z = Neg(y) }}")
    )
    assert inference.types["y"] is None
    assert {gap.cause for gap in inference.unknowns} == {"unsupported"}


def test_an_output_that_no_rule_gives_loses_only_itself():
    graph = """(int32[N, 3] x) => (int32 y) <int32[1] most = {9}> {
        y, logits = ms.Sampling<eos_token_id = 0, pad_token_id = 0, decoder = d () => () {}>(x, most) }"""
    inference = infer_model(model_of(graph))
    assert (str(inference.types["y"]), inference.types["logits"]) == ("int32[N, 9]", None)


def test_a_rule_of_fixed_ranks_recovers_from_an_unknown_operator():
    graph = """(float[N, 4] x) => (float y) {
        q = ms.Unheard(x) k = ms.Unheard(x) v = ms.Unheard(x)
        y, keys = ms.LinearAttention<q_num_heads = 2, kv_num_heads = 2>(q, k, v) }"""
    inference = infer_model(model_of(graph))
    assert len(inference.outputs["y"].shape) == 3


def test_an_open_axis_may_be_the_last_of_the_output():
    graph = "(float[N] x, int32 axis) => (float y) { y = ms.ExpandDims(x, axis) }"
    assert not any(size.is_Integer for size in infer_model(model_of(graph)).outputs["y"].shape)


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("DictVectorizer<int64_vocabulary = [1, 2, 7]>", "float32[1, 3]"),
        ('CastMap<map_form = "SPARSE", max_map = 9>', "float32[1, 9]"),
        ("CastMap", "float32[1, size_0]"),
    ],
)
def test_a_map_becomes_one_row(node, expected):
    model = model_of(f"(map(int64, float) x) => (float[?, ?] y) {{ y = ml.{node}(x) }}")
    model.graph.input[0].type.map_type.value_type.tensor_type.ClearField("shape")
    stated = infer_model(model).outputs["y"]
    (real,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": {1: 2.0}})
    assert str(stated) == expected
    assert all(x == y or not x.is_Integer for x, y in zip(stated.shape, real.shape, strict=True))


def test_each_score_needs_a_label():
    graph = """(float[N, C] x) => (seq(map(int64, float)) y) {
        y = ml.ZipMap<classlabels_int64s = [4, 5]>(x) }"""
    model = model_of(graph)
    inference = infer_model(model)
    assert list(map(str, inference.requires)) == ["C == 2"]
    assert inference.model.graph.output[0].type == model.graph.output[0].type


def test_inference_needs_no_runtime():
    script = f"""if True:
        import sys
        from shapeproof import ops
        assert str(ops.infer("com.microsoft.MatMulNBits", "float32[B, 4]", K=4, N=2).outputs[0])
        assert not ops.onnx.infer_model({str(DEPLOYED / "gqa_int4.onnx")!r}).unknowns
        assert "onnxruntime" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("name", ["convnext", "gpt2_past", "resnet", "unet", "vit"])
def test_what_the_optimiser_writes_is_exact(name, tmp_path, real_shapes, inexact):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    onnxruntime.InferenceSession(DEPLOYED.parent / f"{name}.onnx", options)
    model = onnx.load(options.optimized_model_filepath)
    assert any(node.domain for node in model.graph.node)
    inference = infer_model(model)
    sizes = json.loads((DEPLOYED.parent / "sizes.json").read_text())[name]["valid"][0]
    missed = inexact(inference, sizes, real_shapes(model, sizes))
    inference.bind(sizes)
    # The size of a block of channels is the processor's.
    assert not missed or {gap.cause for gap in inference.unknowns} == {"undeclared"}
