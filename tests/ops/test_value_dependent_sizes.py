"""A size that depends on values is a bounded symbol, or exact where the values are given."""

import numpy as np
import pytest

from shapeproof import ops
from shapeproof.shapes import ShapeError

ROWS = np.array([[0, 1], [0, 2], [3, 0]])


def shapes_of(inference):
    return [tuple(output.shape) for output in inference.outputs]


def test_argwhere_has_at_most_a_row_an_element():
    inference = ops.infer("argwhere", "bool[N, 3]")
    assert str(inference.outputs[0]) == "int32[nonzero, 2]"
    assert list(map(str, inference.unknowns)) == ["0 <= nonzero <= 3*N"]
    assert shapes_of(inference.bind({"N": 2, "nonzero": 6})) == [(6, 2)]
    with pytest.raises(ShapeError):
        inference.bind({"N": 2, "nonzero": 7})


def test_a_fresh_symbol_avoids_the_names_in_use():
    assert str(ops.infer("argwhere", "bool[nonzero]").outputs[0]) == "int32[nonzero_1, 1]"


def test_bincount_is_at_least_minlength():
    inference = ops.infer("paddle.bincount", "int32[N]", minlength=4)
    assert list(map(str, inference.unknowns)) == ["4 <= bins"]


def test_filled_rows_are_bounded_by_what_is_known():
    types = ("int64[3]", np.array([5, 9]), "int64[1]")
    inference = ops.infer("sparse_fill_empty_rows", "int64[3, 2]", *types)
    assert list(map(str, inference.unknowns)) == ["2 <= empty_rows <= 4"]
    assert inference.outputs[2].shape == (5,)
    inference = ops.infer("sparse_fill_empty_rows", ROWS, "int64[3]", "int64[2]", "int64[1]")
    assert shapes_of(inference.bind({"rows": 4})) == [(5, 2), (5,), (4,)]
    with pytest.raises(ShapeError):
        inference.bind({"rows": 3})


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "expected"),
    [
        ("argwhere", [[[np.nan, -0.0], [0.0, 2.0]]], {}, [(2, 2)]),
        ("argwhere", [np.array(3)], {}, [(1, 0)]),
        ("paddle.bincount", [[1, 6, 1]], {"minlength": 3}, [(7,)]),
        ("paddle.bincount", [[1]], {"minlength": 3}, [(3,)]),
        ("paddle.bincount", [np.array([], np.int32)], {}, [(0,)]),
        ("sparse_fill_empty_rows", [ROWS, [1, 2, 3], [5, 9], [0]], {}, [(6, 2), (6,), (5,)]),
    ],
)
def test_known_values_give_the_size_that_the_kernel_finds(name, inputs, attrs, expected):
    inference, result = ops.infer(name, *inputs, **attrs), ops.run(name, *inputs, **attrs)
    assert (shapes_of(inference), inference.unknowns) == (expected, ())
    assert [output.shape for output in (result if len(expected) > 1 else [result])] == expected


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("paddle.bincount", [[1, -1]]),
        ("sparse_fill_empty_rows", [ROWS, "int64[3]", [3, 9], "int64[1]"]),
        ("sparse_fill_empty_rows", [ROWS[::-1], "int64[3]", [5, 9], "int64[1]"]),
        ("sparse_fill_empty_rows", ["int64[N, 1]", "int64[N]", [-1], "int64[1]"]),
        ("sparse_fill_empty_rows", ["int64[2, 1]", "int64[2]", [0], "int64[1]"]),
        ("sparse_fill_empty_rows", [np.empty((2, 0), int), "int64[2]", "int64[R]", "int64[1]"]),
        ("sparse_fill_empty_rows", ["int64[2, R]", "int64[2]", np.array([], int), "int64[1]"]),
    ],
)
def test_known_values_that_give_no_size_are_refused(name, inputs):
    with pytest.raises(ShapeError):
        ops.infer(name, *inputs)
