"""CINN's auxiliary functions for matrix products."""

import numpy as np
import pytest

from shapeproof import ops
from shapeproof.ops import cinn
from shapeproof.shapes import ShapeError


@pytest.mark.parametrize(
    ("x", "y", "flags", "expected"),
    [
        ([3], [3], (), ([1, 3], [3, 1], [1])),
        ([3], [3], (True, True), ([3, 1], [1, 3], [1])),
        ([3, 2], [4, 3], (True, True), ([3, 2], [4, 3], [2, 4])),
        ([3], [2, 5, 3, 4], (), ([1, 1, 3], [10, 3, 4], [2, 5, 4])),
        ([2, 5, 4, 3], [3], (), ([10, 4, 3], [1, 3, 1], [2, 5, 4])),
        ([2, 3], [5, 3, 4], (), ([1, 2, 3], [5, 3, 4], [5, 2, 4])),
        ([1, 1, 2, 3], [0, 3, 4], (), ([1, 2, 3], [0, 3, 4], [1, 0, 2, 4])),
        ([2, 1, 4, 5], [3, 5, 6], (), ([6, 4, 5], [6, 5, 6], [2, 3, 4, 6])),
    ],
)
def test_matmul_new_shapes(x, y, flags, expected):
    assert cinn.matmul_new_shapes(x, y, *flags) == expected


def test_new_shapes_may_be_symbolic():
    assert (
        str(tuple(cinn.matmul_new_shapes([2, "B", "M", "K"], [4, 5])))
        == "([2*B, M, 4], [1, 4, 5], [2, B, M, 5])"
    )
    assert str(cinn.mul_new_shapes(["N", 3, 4], [4, 5], 2).x) == "[3*N, 4]"


@pytest.mark.parametrize("cuts", [(2, 1), (-1, -2)])
def test_mul_is_the_product_of_its_new_shapes(cuts):
    x, y = np.arange(24).reshape(2, 3, 4), np.arange(120).reshape(4, 5, 6)
    new = cinn.mul_new_shapes(x.shape, y.shape, *cuts)
    assert new == ([6, 4], [4, 30], [2, 3, 5, 6])
    got = ops.run("cinn.mul", x, y, x_num_col_dims=cuts[0], y_num_col_dims=cuts[1])
    np.testing.assert_array_equal(got, (x.reshape(new.x) @ y.reshape(new.y)).reshape(new.out))


def test_mul_new_shapes_for_inference_are_not_transposed():
    assert cinn.mul_new_shapes([2, 6], [5, 2, 3], is_infer=True) == ([2, 6], [5, 6], [2, 5])


@pytest.mark.parametrize("function", [cinn.matmul_new_shapes, cinn.mul_new_shapes])
def test_new_shapes_refuse_what_the_operator_does(function):
    with pytest.raises(ShapeError, match="inner sizes 3 and 4"):
        function([2, 3], [4, 5])


@pytest.mark.parametrize(
    ("arguments", "mul", "packing"),
    [
        ((48,), 16, 48),
        ((20,), 10, 20),
        ((17,), 1, 17),
        ((1000,), 10, 250),
        ((1024,), 16, 256),
        ((1024, "float64"), 8, 64),
        ((1024, "float64", 32), 4, 16),
        ((1024, "float32", None), 1, 1),
        ((1024, "int4"), 128, 1024),
        ((0,), 1, 1),
        ((None,), 1, 1),
        (("16*N",), 1, 1),
    ],
)
def test_vector_factors(arguments, mul, packing):
    assert (cinn.mul_factor(*arguments), cinn.packing_factor(*arguments)) == (mul, packing)


@pytest.mark.parametrize("arguments", [(-1,), (8, "float8"), (8, "float32", 48)])
def test_vector_factors_refuse_bad_arguments(arguments):
    with pytest.raises(ShapeError):
        cinn.mul_factor(*arguments)
