import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shapeproof.reports import Marked
from shapeproof.reports.pictures import picture

_SIGNS = {"marked": "X", "fine": "o", "outside": ".", "gap": "~"}


def drawn(shape, positions):
    grids = picture(Marked("t", shape, "wrong", positions)).grids
    return {x.title: ["".join(map(_SIGNS.get, cells)) for _, cells in x.rows] for x in grids}


@pytest.mark.parametrize(
    ("shape", "positions", "expected"),
    [
        ([], [[]], {"t[()]": ["X"]}),
        ([3], [[-1], [4]], {"t[:]": ["Xooo.X"]}),
        ([0], [[0]], {"t[:]": ["X"]}),
        ([2, 3], [[1, 3]], {"t[:, :]": ["ooo.", "oooX"]}),
        ([2, 1, 2], [[0, 0, 1], [2, 0, 0]], {"t[0, :, :]": ["oX"], "t[2, :, :]": ["X."]}),
        ([2**62], [[2**31]], {"t[:]": ["oo~oXo~o"]}),
        ([2], [[-(2**63)], [2**63]], {"t[:]": ["X.~oo~.X"]}),
        ([1, 1, 2], [[1, 0, 1]], {"t[0, :, :]": ["oo"], "t[1, :, :]": [".X"]}),
        ([0, 1, 1], [[0, 0, 0]], {"t[0, :, :]": ["X"]}),
        ([2, 2], [], {}),
    ],
)
def test_what_is_drawn(shape, positions, expected):
    assert drawn(shape, positions) == expected


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.lists(st.integers(0, 40), min_size=2, max_size=4), st.data())
def test_every_mark_is_at_its_indices_or_counted(shape, data):
    position = st.tuples(*(st.integers(-2, size + 2) for size in shape))
    positions = data.draw(st.sets(position, min_size=1, max_size=30))
    found = picture(Marked("t", shape, "wrong", [list(position) for position in positions]))
    marks = [
        (*map(int, grid.title[2:].split(", ")[:-2]), row, column)
        for grid in found.grids
        for row, cells in grid.rows
        for column, cell in zip(grid.columns, cells, strict=True)
        if cell == "marked"
    ]
    assert min(positions) in marks
    assert set(marks) <= positions
    assert len(marks) + found.left_out == len(positions)
    assert all(len(grid.rows) < 20 and len(grid.columns) < 20 for grid in found.grids)
