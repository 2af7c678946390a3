"""Models as they really come, and as they are saved."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from shapeproof.ops.onnx import infer_model
from shapeproof.shapes import ShapeError

UNET = Path(__file__).parent / "models" / "unet.onnx"
DOUBLING = "(float[N, M] x) => (float y) { t = Relu(x) y = Concat<axis = 0>(t, t) }"


def dims(value):
    return [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "source" / "model.onnx"
    path.parent.mkdir()
    onnx.save(onnx.load(UNET), path, save_as_external_data=True, location="weights.bin")
    return path


@pytest.mark.parametrize(
    ("name", "alias"),
    [("batch size", "batch_size"), ("M + 1", "M_plus_1"), ("if", "if_1"), ("3d", "size_3d")],
)
def test_a_symbol_that_is_no_identifier(parse, name, alias):
    model = parse(DOUBLING)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    inference = infer_model(model)
    assert inference.aliases == {name: alias}
    assert dims(inference.model.graph.value_info[0]) == [name, "M"]
    assert dims(inference.model.graph.output[0]) == [f"2*{alias}", "M"]
    assert str(inference.bind({name: 3}).outputs["y"]) == "float32[6, M]"


def test_a_formula_is_not_mistaken_for_a_symbol_of_that_spelling(parse):
    model = parse(
        "(float[M] x, float[1] a, float[K] b) => (float y) { y = Concat<axis = 0>(x, a) }"
    )
    model.graph.input[2].type.tensor_type.shape.dim[0].dim_param = "M + 1"
    assert dims(infer_model(model).model.graph.output[0]) == ["(M + 1)"]


def test_anonymous_sizes_are_all_different(parse):
    model = parse("(float[?, ?, 1, 1] x) => (float y) { y = Relu(x) }")
    _, _, third, fourth = model.graph.input[0].type.tensor_type.shape.dim
    third.dim_value, fourth.dim_param = -1, "?"
    annotated = infer_model(model).model.graph
    assert dims(annotated.input[0]) == dims(annotated.output[0]) == [f"x_dim{k}" for k in range(4)]


def test_an_initializer_that_is_listed_as_an_input_is_a_constant(parse):
    model = parse(
        "(float[N, 4] x, int64[2] s) => (float y) <int64[2] s = {-1, 2}> { y = Reshape(x, s) }"
    )
    inference = infer_model(model)
    assert (list(inference.inputs), str(inference.outputs["y"])) == (["x"], "float32[2*N, 2]")


def test_stale_shapes_are_replaced_in_a_copy(parse):
    model = parse(
        "(float[N] x) => (int64[5, 5] y) <float[7] t, float[1] gone> { t = Relu(x) y = Neg(t) }"
    )
    before = model.SerializeToString()
    graph = infer_model(model).model.graph
    assert [(x.name, dims(x)) for x in (*graph.value_info, *graph.output)] == [
        ("t", ["N"]),
        ("y", ["N"]),
    ]
    assert model.SerializeToString() == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (UNET.read_bytes()[:5000], "cut short"),
        (b"version https://git-lfs.github.com/spec/v1\n", "not an ONNX model"),
        (b"PK\x03\x04 a checkpoint", "not an ONNX model"),
    ],
    ids=["missing", "empty", "truncated", "text", "zip"],
)
def test_a_bad_file(tmp_path, content, message):
    path = tmp_path / "model.onnx"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ShapeError, match=message) as caught:
        infer_model(path)
    assert str(path) in str(caught.value) and "\n" not in str(caught.value)


def test_external_weights_need_not_be_there(external):
    (external.parent / "weights.bin").unlink()
    assert infer_model(external).outputs == infer_model(UNET).outputs


@pytest.mark.parametrize("target", ["source/annotated.onnx", "elsewhere/annotated.onnx"])
def test_the_annotated_model_keeps_its_weights(external, tmp_path, target):
    infer_model(external).save(tmp_path / target)
    image = {"image": np.linspace(0, 1, 192, dtype=np.float32).reshape(1, 3, 8, 8)}
    runs = [onnxruntime.InferenceSession(x).run(None, image) for x in (UNET, tmp_path / target)]
    np.testing.assert_allclose(*runs, atol=1e-5)


@pytest.mark.parametrize("target", ["source/weights.bin", "other/model.onnx"])
def test_no_weights_are_overwritten(external, tmp_path, target):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "weights.bin").write_bytes(b"of another model")
    before = {path: path.read_bytes() for path in tmp_path.glob("*/*")}
    with pytest.raises(ShapeError, match="weights"):
        infer_model(external).save(tmp_path / target)
    assert {path: path.read_bytes() for path in tmp_path.glob("*/*")} == before


def test_a_pipe_or_a_device_is_never_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(ShapeError, match="not a regular file"):
        infer_model(UNET).save(pipe)
    assert pipe.is_fifo()


def test_a_failed_write_leaves_the_input_whole(external, monkeypatch):
    def fill_the_disk(path, content):
        with path.open("wb") as file:
            file.write(content[:10])
        raise OSError(28, os.strerror(28))

    before = {path: path.read_bytes() for path in external.parent.iterdir()}
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(ShapeError, match="No space left"):
        infer_model(external).save(external)
    assert {path: path.read_bytes() for path in external.parent.iterdir()} == before


def test_inference_needs_no_solver_compiler_or_runtime():
    script = f"""
import sys
from shapeproof.ops.onnx import infer_model
infer_model({str(UNET)!r}).bind({{"H": 8}}).model
print(sorted({{"z3", "llvmlite", "hypothesis", "onnxruntime"}} & sys.modules.keys()))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
