"""Counterexamples, as they are written down and read again."""

import math
from typing import Annotated

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.shapes import ShapeError
from shapeproof.verify.results.counterexamples import array_source
from shapeproof.verify.results.stored import arrays_of, call_of


def read(shape, dtype, values):
    return arrays_of(call_of(ops.get("tile"), [shape], [dtype], {"reps": [1]}), values)[0]


@pytest.mark.parametrize(
    ("dtype", "given", "expected"),
    [
        ("float16", [1, 65504.0, math.nan, -math.inf], [1, 65504, math.nan, -math.inf]),
        ("uint64", [2**64 - 1, 2.0, 0, 1], [2**64 - 1, 2, 0, 1]),
        ("bool", [True, False, 1, 0], [True, False, True, False]),
    ],
)
def test_values_come_back_exactly(dtype, given, expected):
    wanted = np.array(expected, dtype).reshape(2, 2)
    np.testing.assert_array_equal(read([2, 2], dtype, [given]), wanted, strict=True)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        *[(dtype, x) for dtype in ("float32", "int8", "bool") for x in (None, "1", [1], {})],
        *[("int8", x) for x in (1.5, 128, math.nan, math.inf, True)],
        *[("float16", x) for x in (1e5, 10**400, True)],
        ("bool", 2),
    ],
    ids=lambda each: str(each)[:10],
)
def test_an_element_that_its_dtype_does_not_hold_is_refused(dtype, value):
    with pytest.raises(ShapeError, match=rf"values\[0\]\[1\] is .*, which is no {dtype}"):
        read([2], dtype, [[0, value]])


@pytest.mark.parametrize("values", [[], [[]], [[1]], [[1, 2, 3]], [[1, 2], [1, 2]]])
def test_the_wrong_number_of_elements_is_refused(values):
    with pytest.raises(ShapeError, match=r"for each input|has length"):
        read([2], "int8", values)


def test_a_large_input_repeats_its_values():
    assert read([100_000], "int8", [[1, 2, 3]])[-3:].tolist() == [2, 3, 1]


def test_a_large_array_that_does_not_repeat_is_written_in_full():
    array = np.arange(70_000)
    np.testing.assert_array_equal(eval(array_source(array)), array, strict=True)


def test_a_compute_that_raises_is_quoted_as_the_kernels_answer():
    @ops.operator
    def unfinished(x: Annotated[ops.Tensor, ops.Input("int8", rank=1)]):
        return x

    unfinished.compute(lambda out, x: {}["later"])
    found = verify.check_operator(unfinished, checks=["fuzz"], profile="quick").counterexample
    assert "raised KeyError: 'later'" in found.kernel and "test_stored.py" in found.kernel
