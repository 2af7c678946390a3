"""Counterexamples, as they are written down and read again."""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.shapes import ShapeError
from shapeproof.shapes.dtypes import INFERENCE_ONLY, RUNNABLE
from shapeproof.verify.checks import plain_example
from shapeproof.verify.results.literals import array_source
from shapeproof.verify.results.replays import check_again, read_replay, with_replay_files
from shapeproof.verify.results.stored import arrays_of, call_of


@ops.operator
def same(x: Annotated[ops.Tensor, ops.Input(RUNNABLE + INFERENCE_ONLY)]):
    return x


def read(shape, dtype, values):
    return arrays_of(call_of(same, [shape], [dtype], {}), values)[0]


@pytest.mark.parametrize(
    ("dtype", "given", "expected"),
    [
        ("float16", [1, 65504.0, math.nan, -math.inf], [1, 65504, math.nan, -math.inf]),
        ("uint64", [2**64 - 1, 2.0, 0, 1], [2**64 - 1, 2, 0, 1]),
        ("bfloat16", [1, 2.0**127, math.nan, -math.inf], [1, 2.0**127, math.nan, -math.inf]),
        ("bool", [True, False, 1, 0], [True, False, True, False]),
    ],
)
def test_values_come_back_exactly(dtype, given, expected):
    wanted = np.array(expected, dtype).reshape(2, 2)
    found = read([2, 2], dtype, [given])
    assert (found.dtype, found.shape, found.tobytes()) == (wanted.dtype, (2, 2), wanted.tobytes())


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        *[(dtype, x) for dtype in ("float32", "int8", "bool") for x in (None, "1", [1], {})],
        *[("int8", x) for x in (1.5, 128, math.nan, math.inf, True)],
        *[("float16", x) for x in (1e5, 10**400, True)],
        ("bool", 2),
    ],
    ids=lambda value: str(value)[:10],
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


@pytest.mark.parametrize("dtype", RUNNABLE + INFERENCE_ONLY, ids=str)
def test_data_of_every_dtype_is_made_and_read_back(dtype):
    (array,) = plain_example(same, call_of(same, [[5]], [dtype], {})).arrays
    assert dtype == array.dtype
    assert (
        repr(read([5], dtype, [array.tolist()])) == repr(eval(array_source(array))) == repr(array)
    )


def test_none_and_bfloat16_go_through_every_form_of_a_counterexample(tmp_path):
    vector = Annotated[ops.Tensor, ops.Input("bfloat16", rank=1)]

    @ops.operator
    def biased(x: vector, bias: vector | None, scale: vector):
        return x.like(x.shape)

    def kernel(x, bias, scale):
        return x[1:] if bias is None else x.copy()

    biased.kernel(kernel)
    result = verify.check_operator(biased, checks=["fuzz"], profile="quick")
    path = with_replay_files(result, None, tmp_path).counterexample.replay
    found = read_replay(Path(path)).counterexample
    assert found.call == "biased(bfloat16[1], None, bfloat16[0])"
    assert (found.inputs[0].dtype.name, found.inputs[1]) == ("bfloat16", None)
    assert check_again(biased, "fuzz", found).counterexample.absent == [1]
    assert "import ml_dtypes;" in found.reproducer and "), None, np." in found.reproducer
    for inputs in (found.inputs, ["bf16[1]", None, "bf16[1]"]):
        with pytest.raises(AssertionError, match="but the kernel gives"):
            verify.replay(biased, *inputs)
    verify.replay(biased, "bf16[1]", "bf16[1]", "bf16[1]")


@pytest.mark.parametrize("absent", [[0], [5], [-1], [1, 1]])
def test_a_none_where_none_can_be_is_refused(absent):
    with pytest.raises(ShapeError, match=r"absent must list|inputs are"):
        call_of(same, [[1]], ["int8"], {}, absent)
