"""Small networks of real architectures, as PyTorch exports them, against onnxruntime."""

import json
from pathlib import Path

import onnx
import onnxruntime
import pytest

from shapeproof.ops.onnx import infer_model
from shapeproof.shapes import ShapeError, parse_size

MODELS = Path(__file__).parent / "models"
SIZES = json.loads((MODELS / "sizes.json").read_text())


@pytest.mark.parametrize("name", SIZES)
def test_every_shape_is_exact_and_short(name, real_shapes, inexact):
    model = onnx.load(MODELS / f"{name}.onnx")
    inference = infer_model(model)
    for sizes in SIZES[name]["valid"][::3]:
        missed = inexact(inference, sizes, real_shapes(model, sizes))
        assert missed <= set(SIZES[name]["data_dependent"])
        inference.bind(sizes)
    for size in {size for tensor in inference.types.values() for size in tensor.shape}:
        assert len(str(size)) <= 60
        assert parse_size(str(size)) == size
    onnxruntime.InferenceSession(inference.model.SerializeToString())


@pytest.mark.parametrize("name", [name for name in SIZES if SIZES[name]["invalid"]])
def test_sizes_at_which_the_model_fails_are_refused(name, real_shapes):
    inference = infer_model(MODELS / f"{name}.onnx")
    for sizes in SIZES[name]["invalid"]:
        with pytest.raises(ShapeError, match=r"node .* requires"):
            inference.bind(sizes)
    example = inference.example(SIZES[name]["invalid"][0])
    assert real_shapes(inference.model, example)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("unet", {"H >= 8", "W >= 8", "H % 8 == 0", "W % 8 == 0"}),
        ("wav2vec2", {"samples >= 30", "batch >= 1"}),
        ("bert", {"seq <= 40", "seq >= 1", "batch >= 1"}),
        ("swin", set()),
    ],
)
def test_the_requirements_are_the_plain_ones(name, expected):
    assert set(map(str, infer_model(MODELS / f"{name}.onnx").requires)) == expected


def test_a_cache_may_be_empty(real_shapes, inexact):
    model = onnx.load(MODELS / "gpt2_past.onnx")
    inference, sizes = infer_model(model), {"batch": 2, "seq": 5, "past": 0, "total": 5}
    assert not inexact(inference, sizes, real_shapes(model, sizes))
    assert {"past + seq <= 40", "past + seq <= total"} <= set(map(str, inference.requires))
    assert all(size.is_Integer for x in inference.bind(sizes).types.values() for size in x.shape)


def test_a_wrong_formula_is_caught(real_shapes, inexact):
    model, sizes = onnx.load(MODELS / "resnet.onnx"), {"batch": 1, "H": 9, "W": 9}
    with pytest.raises(AssertionError):
        inexact(infer_model(model), sizes | {"H": 11}, real_shapes(model, sizes))
