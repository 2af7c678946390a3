"""Models as they really come, and as they are saved."""

import os
import subprocess
import sys
import tracemalloc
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
    def fill_the_disk(*_):
        raise OSError(28, os.strerror(28))

    before = {path: path.read_bytes() for path in external.parent.iterdir()}
    monkeypatch.setattr(os, "replace", fill_the_disk)
    with pytest.raises(ShapeError, match="No space left"):
        infer_model(external).save(external)
    assert {path: path.read_bytes() for path in external.parent.iterdir()} == before


def test_annotating_keeps_what_the_model_said(parse, tmp_path):
    model = parse("""(float[N, 4] x) => (float[N, 4] y, float[N, 7] z, float[N, 7] w, int64[2, 9] k)
        { a = Neg(x) y = Neg(a) z = local.Mystery(x) h = local.Mystery(x) w = Relu(h)
          c = Constant<value = float[1, 2] {1, 2}>() r = Add(c, c) k = NonZero(r) }""")
    inner = onnx.helper.make_tensor_value_info("a", 1, [5, None], doc_string="notes")
    inner.metadata_props.add(key="quantize", value="int8")
    inner.type.denotation = inner.type.tensor_type.shape.dim[0].denotation = "IMAGE"
    model.graph.value_info.append(inner)
    values, at = map(onnx.numpy_helper.from_array, (np.ones(1, "f"), np.array([1])), ("s", "at"))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, at, [3]))
    onnx.save(model, path := tmp_path / "model.onnx")
    path.chmod(0o600)
    infer_model(path).save(path)
    onnx.checker.check_model(saved := onnx.load(path))
    first, second = inner.type.tensor_type.shape.dim
    first.dim_param, second.dim_value = "N", 4
    assert saved.graph.value_info[0] == inner
    assert [dims(info) for info in saved.graph.output] == [["N", 4], ["N", 7], ["N", 7], [2, 2]]
    assert "s" not in [info.name for info in saved.graph.value_info]
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("has_source", [True, False])
def test_other_weights_of_the_same_size_and_date_are_not_adopted(external, tmp_path, has_source):
    ours, theirs = external.parent / "weights.bin", tmp_path / "weights.bin"
    theirs.write_bytes(bytes(ours.stat().st_size))
    for path in (ours, theirs):
        os.utime(path, (1, 1))
    if not has_source:
        ours.unlink()
    with pytest.raises(ShapeError, match="a different file is there"):
        infer_model(external).save(tmp_path / "model.onnx")


@pytest.mark.parametrize("content", [b"notes", np.arange(64, dtype="f").tobytes()])
def test_only_a_model_is_replaced(tmp_path, content):
    (path := tmp_path / "other").write_bytes(content)
    with pytest.raises(ShapeError, match="no ONNX model"):
        infer_model(UNET).save(path)
    assert path.read_bytes() == content


def test_weights_are_saved_from_one_copy(parse, tmp_path):
    model = parse("(float[N, 1] x) => (float y) <float b = {2}> { t = Mul(x, w) y = Add(t, b) }")
    weights = np.arange(1 << 20, dtype=np.float32)
    model.graph.initializer.insert(0, onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, path := tmp_path / "model.onnx")
    tracemalloc.start()
    (inference := infer_model(path)).save(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * weights.nbytes
    assert onnx.load(path) == inference.model == infer_model(model).model


def test_inference_needs_no_solver_compiler_or_runtime():
    script = f"""
import sys
import tracemalloc
from shapeproof.ops.onnx import infer_model
infer_model({str(UNET)!r}).bind({{"H": 8}}).model
print(sorted({{"z3", "llvmlite", "hypothesis", "onnxruntime"}} & sys.modules.keys()))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
