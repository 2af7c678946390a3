"""The layout transforms: where each element goes, and which notations are refused."""

import itertools

import numpy as np
import pytest

from shapeproof import ops
from shapeproof.ops.cinn import layout_split_map
from shapeproof.shapes import ShapeError, parse_size

CHANNELS = {0: [0], 1: [1, 4, 4], 2: [2], 3: [3]}


@pytest.mark.parametrize(
    ("shape", "source", "target", "output", "axes"),
    [
        ([1, 8, 5, 5], "NCHW", "NCHW4c", [1, 2, 5, 5, 4], CHANNELS),
        ([1, 2, 5, 5, 4], "NCHW4c", "NCHW", [1, 8, 5, 5], CHANNELS),
        ([8, 4, 1], "OIH", "OIH2i8o", [1, 2, 1, 2, 8], {0: [0, 4, 8], 1: [1, 3, 2], 2: [2]}),
        ([2, 3, 4], "NCW", "CWN", [3, 4, 2], {0: [2], 1: [0], 2: [1]}),
        ([3, 2], "C2c", "3cC", [3, 2], None),
        (["n"], "C", "C2c", [parse_size("n // 2"), 2], {0: [0, 1, 2]}),
    ],
)
def test_layout_split_map(shape, source, target, output, axes):
    assert layout_split_map(shape, source, target) == (output, axes)


@pytest.mark.parametrize(
    ("shape", "source", "target", "message"),
    [
        ([6], "C", "C4c", "the factor 4 must divide 6"),
        ([8], "C", "C2c2c", "at most one block"),
        ([8], "C", "N", "the same primal axes"),
        ([8], "C", "C4", "is no layout"),
    ],
)
def test_layout_split_map_refuses_what_the_operator_does(shape, source, target, message):
    with pytest.raises(ShapeError, match=message):
        layout_split_map(shape, source, target)


@pytest.mark.parametrize(
    "index_map",
    [
        "i, j -> j % 2, i * 2 + j // 2",
        "i, j -> i // 2 % 3 * 8 + j * 2 + i % 2, i // 6",
        "i,j->j*6+i",
    ],
)
def test_an_index_map_means_what_python_makes_of_it(index_map):
    data = np.arange(24).reshape(6, 4)
    out = ops.run("meta_schedule_layout_transform", data, index_map=index_map)
    place = eval(f"lambda {index_map.replace('->', ': (')},)")
    assert out.size == data.size
    assert all(out[place(*at)] == data[at] for at in itertools.product(range(6), range(4)))


@pytest.mark.parametrize(
    ("index_map", "message"),
    [
        ("i, j -> i + j", "must have a multiplier"),
        ("i, j -> i, j * 1", "except the last"),
        ("i, j -> i * 2 + j", "the multiplier must be 1"),
        ("i, j -> i // 4, i % 4, j", "4 must divide 6"),
        ("i, j -> i // 2, i % 3, j", "cover it exactly once"),
        ("i, j -> i, i, j", "cover it exactly once"),
        ("i, j -> i", "pieces of j"),
        ("i -> i", "one size for each"),
    ],
)
def test_an_index_map_must_be_a_bijection(index_map, message):
    with pytest.raises(ShapeError, match=message):
        ops.infer("meta_schedule_layout_transform", "f32[6, 1]", index_map=index_map)
