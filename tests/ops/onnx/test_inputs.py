"""`bind` takes the value of an input."""

import numpy as np
import pytest

from shapeproof.ops.onnx import infer_model
from shapeproof.shapes import ShapeError

TEXT = """(float[N, 6] x, bool[1] flag, int64[K] shape, float[2] scales, int8 small, string word,
        int64[2] repeats) => (float[] y) <int64[2] repeats = {1, 1}> {
    y = If(flag) <then_branch = a () => (float[] p) { p = Concat<axis = 0>(x, x) },
        else_branch = b () => (float[] q) { q = Relu(x) }>
    reshaped = Reshape(x, shape) resized = Resize(x, "", scales) tiled = Tile(x, repeats) }"""


@pytest.mark.parametrize(
    ("values", "name", "expected"),
    [
        ({"flag": 1}, "y", "2*N, 6"),
        ({"flag": False, "N": 3}, "y", "3, 6"),
        ({"flag": np.array([True])}, "y", "2*N, 6"),
        ({"shape": [-1, 2, 3]}, "reshaped", "N, 2, 3"),
        ({"scales": [1, 0.5]}, "resized", "N, 3"),
        ({"repeats": [2, 3]}, "tiled", "2*N, 18"),
    ],
)
def test_a_value_settles_the_sizes_that_depend_on_it(parse, values, name, expected):
    assert str(infer_model(parse(TEXT)).bind(values).types[name]) == f"float32[{expected}]"


def test_a_value_stays_bound_and_is_written_as_an_assumption(parse):
    inference = infer_model(parse(TEXT)).bind({"flag": 1, "shape": [-1]}).bind({"N": 2})
    assert (inference.outputs["y"].shape, inference.symbols) == ((4, 6), ())
    assert "'flag' holds True" in inference.model.metadata_props[0].value


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"flag": 2}, "bool, which cannot hold 2"),
        ({"small": 300}, "int8, which cannot hold 300"),
        ({"small": 0.5}, "cannot hold 0.5"),
        ({"shape": [2**70]}, "numbers"),
        ({"shape": [[1], [2, 3]]}, "numbers"),
        ({"scales": 2}, r"has the shape \[\]"),
        ({"x": 1}, r"has the shape \[\]"),
        ({"word": 1}, "no tensor of numbers"),
        ({"shape": [1, 6], "K": 3}, "must have the size 3, not 2"),
        ({"shape": [5], "N": 1}, "Reshape"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(parse, values, words):
    with pytest.raises(ShapeError, match=words):
        infer_model(parse(TEXT)).bind(values)
