"""High ranks and long lists of tensors give right results from code that grows linearly."""

import re

import numpy as np
import pytest

from shapeproof import ops
from shapeproof.codegen.llvm.lowering import lower
from shapeproof.ops.calls import Call
from shapeproof.ops.execution import plan
from shapeproof.shapes import DType


def numbers(*shape):
    return np.arange(np.prod(shape), dtype="float32").reshape(shape)


def lowered(name, shapes, **attrs):
    operator = ops.get(name)
    parsed = tuple(operator.signature.parse(attrs).items())
    call = Call(tuple(shapes), (DType("float32"),) * len(shapes), parsed)
    return lower(plan(operator, call)[0].scheduled(), checked=False)


def test_a_deep_nest_visits_every_element():
    data = numbers(2, 1, 3, 2, 1, 1, 3, 2, 1, 2, 5)
    np.testing.assert_array_equal(ops.run("transpose", data), data.T)
    found = ops.run("collapse_sum_to", data, shape=[1, 1, 3, 1, 1, 1, 3, 1, 1, 2, 1])
    np.testing.assert_array_equal(found, data.sum((0, 3, 7, 10), keepdims=True))
    empty = np.ones((2**50, 1, 0, 2, 1, 1, 3, 2, 1, 2, 5), "float32")
    assert ops.run("transpose", empty).shape == empty.T.shape


@pytest.mark.parametrize("count", [9, 70])
@pytest.mark.parametrize("axis", [0, 1])
def test_many_pieces_are_joined_and_cut(count, axis):
    parts = [numbers(*np.roll([k % 4, 3], axis)) + k for k in range(count)]
    whole = np.concatenate(parts, axis)
    np.testing.assert_array_equal(ops.run("concatenate", *parts, axis=axis), whole)
    slabs = [numbers(2, 3) + k for k in range(count)]
    np.testing.assert_array_equal(ops.run("stack", *slabs, axis=axis), np.stack(slabs, axis))
    pieces = ops.run("split", np.concatenate(slabs, axis), indices_or_sections=count, axis=axis)
    np.testing.assert_array_equal(pieces, slabs)


def test_the_number_of_loops_does_not_grow_with_the_rank():
    texts = (lowered("transpose", [(2,) * rank]).text for rank in (12, 32))
    assert len({len(re.findall(r"^head\d+:", text, re.MULTILINE)) for text in texts}) == 1


@pytest.mark.parametrize(
    "build",
    [
        lambda count: lowered("concatenate", [(2, 3)] * count, axis=1),
        lambda count: lowered("split", [(count, 3)], indices_or_sections=count),
    ],
)
def test_the_code_for_a_long_list_grows_linearly_and_is_not_optimised(build):
    short, long = build(80), build(320)
    assert not long.is_optimised
    assert long.text.count("\n") < 4.5 * short.text.count("\n")


def test_many_index_tensors_are_broadcast_together():
    data, indices = numbers(2, *[1] * 30, 3), [[1, 0], *[[0]] * 30, [2, 1]]
    found = ops.run("adv_index", data, *map(np.array, indices))
    np.testing.assert_array_equal(found, data[tuple(indices)])
