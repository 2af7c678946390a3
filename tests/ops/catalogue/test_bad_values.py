"""A bad value is refused by operator, position and value, even where the output is empty."""

import numpy as np
import pytest

from shapeproof import ops
from shapeproof.ops.execution import Engine
from shapeproof.shapes import ShapeError

MATRIX, EMPTY = np.arange(6.0).reshape(2, 3), np.empty((2, 0))
HUGE = np.array([2**64 - 1], np.uint64)


def int32(values):
    return np.array(values, np.int32)


# fmt: off
CASES = [
    ("take", [MATRIX, [0, 6]], {"mode": "fast"}, "index 6 at position [1] must be in [-6, 6)"),
    ("take", [EMPTY, [-3]], {"axis": 0, "mode": "fast"}, "index -3 at position [0]"),
    ("take", [MATRIX, HUGE], {"mode": "fast"}, f"index {2**64 - 1} at position [0]"),
    ("gather", [MATRIX, [[0], [3]]], {"axis": 1}, "index 3 at position [1, 0] must be in [-3, 3)"),
    ("gather_nd", [MATRIX, [[0, 1], [2, -4]]], {}, "index -4 at position [1, 1]"),
    ("gather_nd", [EMPTY, [[2]]], {}, "index 2 at position [0, 0]"),
    ("adv_index", [MATRIX, [[0], [1]], [0, 3]], {}, "index 3 at position [1]"),
    ("adv_index", [MATRIX, int32([]), [7]], {}, "index 7 at position [0]"),
    ("scatter", [MATRIX, [[-(2**63)]], [[1.0]]], {}, f"index {-(2**63)} at position [0, 0]"),
    ("scatter_add", [MATRIX, [[0, 2]], [[1.0, 1.0]]], {}, "index 2 at position [0, 1]"),
    ("scatter_nd", [EMPTY, [[0, 2]], EMPTY], {}, "index 2 at position [0, 1]"),
    ("invert_permutation", [[1, -1]], {}, "index -1 at position [1] must be in [0, 2)"),
    ("invert_permutation", [[1, 0, 1]], {}, "index 1 at position [2] must not repeat"),
    ("unravel_index", [int32([]), [2, 0]], {}, "size 0 at position [1] of shape"),
    ("sparse_fill_empty_rows", [[[3]], [1], [3], [0]], {}, "index 3 at position [0, 0]"),
    ("sparse_fill_empty_rows", [[[1], [0]], [1, 1], [3], [0]], {}, "row 0 at position [1, 0]"),
    ("sparse_fill_empty_rows", [[[0]], [1], [-1], [0]], {}, "size -1 at position [0]"),
    ("sparse_fill_empty_rows", [[[0]], [1], HUGE, [0]], {}, "too large"),
    ("sparse_reshape", [[[0, 3]], [2, 3], [6]], {}, "index 3 at position [0, 1]"),
    ("sparse_reshape", [[[0]], [-6], [6]], {}, "size -6 at position [0] of prev_shape"),
    ("sparse_reshape", [[[0]], [6], [3, -2]], {}, "size -2 at position [1] of new_shape"),
    ("sparse_reshape", [[[0]], [6], [-1, -1]], {}, "-1 at position [1] of new_shape"),
    ("sparse_reshape", [[[0]], [6], [4, -1]], {}, "exactly 6 elements"),
    ("sparse_reshape", [[[0]], [4], [4, 2**62 + 1]], {}, "exactly 4 elements"),
    ("sparse_reshape", [[[0, 0]], [2**32, 2**32], [-1]], {}, "fewer than 2^63"),
    ("sparse_reshape", [[[0]], [2**31], int32([-1])], {}, f"result {2**31} at position [0]"),
    ("cinn.gather", [EMPTY, [0, -1]], {}, "index -1 at position [1] must be in [0, 2)"),
    ("cinn.scatter_assign", [EMPTY, EMPTY, int32([0, 2])], {}, "index 2 at position [1]"),
    ("cinn.scatter_add", [MATRIX, MATRIX, int32([-1, 0])], {}, "index -1 at position [0]"),
    ("paddle.index_sample", [MATRIX, [[0], [-1]]], {}, "index -1 at position [1, 0]"),
    ("paddle.gather_nd", [EMPTY, [[0], [2]]], {}, "index 2 at position [1, 0]"),
    ("paddle.gather_tree", [[[[5]], [[6]]], [[[9]], [[1]]]], {}, "index 1 at position [1, 0, 0]"),
    ("paddle.bincount", [[1, -2]], {}, "value -2 at position [1]"),
    ("paddle.bincount", [[2**63 - 1]], {}, "too large"),
    ("paddle.bce_loss", [[0.5, 1.5], [0.0, 0.0]], {}, "input 1.5 at position [1]"),
    ("paddle.bce_loss", [[np.nan], [0.0]], {}, "input nan at position [0]"),
    ("paddle.elementwise", [int32([]), int32([[1], [0]])], {"op": "divide"}, "position [1, 0]"),
]
# fmt: on


@pytest.mark.parametrize(("name", "inputs", "attrs", "message"), CASES)
def test_the_refusal_names_the_cause(name, inputs, attrs, message):
    with Engine(checked=True).active(), pytest.raises(ShapeError) as refusal:
        ops.run(name, *inputs, **attrs)
    assert str(refusal.value).startswith(f"{name}: ")
    assert message in str(refusal.value)


def test_positions_beyond_int32_are_refused():
    # Untouched pages of zeros cost nothing, and the kernel stops before it reads them.
    with pytest.raises(ShapeError, match="2147483648] is too large for int32 positions"):
        ops.run("argwhere", np.zeros(2**31, bool))
