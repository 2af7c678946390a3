"""Which part of a tensor to draw, so that its faulty elements show at any size."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from .records import Marked

_MOST_GRIDS = 4
_MOST_TICKS = 12

Tick = int | None
"""An index along an axis, or None for a run of indices that is left out."""


@dataclass(frozen=True)
class Grid:
    """The last two axes of a tensor, at one index of the others."""

    title: str
    columns: list[Tick]
    rows: list[tuple[Tick, list[str]]]
    """Each cell is "marked", "fine", "outside" or "gap"."""


@dataclass(frozen=True)
class Picture:
    grids: list[Grid]
    left_out: int
    """The number of marked elements that are in no grid."""


def picture(marked: Marked) -> Picture:
    shape, positions = marked.shape, {tuple(each) for each in marked.positions}
    if any(len(each) != len(shape) for each in positions):
        # An overrun of a foreign kernel is known only as an offset into the buffer.
        shape, positions = [prod(shape)], {each for each in positions if len(each) == 1}
    leads = sorted({each[:-2] for each in positions})[:_MOST_GRIDS]
    grids = [_grid(marked.tensor, shape, lead, positions) for lead in leads]
    drawn = sum(cells.count("marked") for grid in grids for _, cells in grid.rows)
    return Picture(grids, len(positions) - drawn)


def _grid(
    name: str, shape: Sequence[int], lead: tuple[int, ...], positions: set[tuple[int, ...]]
) -> Grid:
    height, width = (1, 1, *shape)[-2:]
    marks = sorted((0, 0, *each)[-2:] for each in positions if each[:-2] == lead)
    rows = _ticks(height, [row for row, _ in marks])
    columns = _ticks(width, [column for _, column in marks])
    exists = all(0 <= index < size for index, size in zip(lead, shape, strict=False))

    def cell(row: Tick, column: Tick) -> str:
        if row is None or column is None:
            return "gap"
        if (row, column) in marks:
            return "marked"
        return "fine" if exists and 0 <= row < height and 0 <= column < width else "outside"

    index = ", ".join([*map(str, lead), *":" * min(len(shape), 2)])
    cells = [(row, [cell(row, column) for column in columns]) for row in rows]
    return Grid(f"{name}[{index or '()'}]", columns, cells)


def _ticks(size: int, marks: list[int]) -> list[Tick]:
    """The whole axis if it is short; otherwise its ends, and the first marks' surroundings."""
    whole = range(min(0, *marks), max(size - 1, *marks) + 1)
    if whole.stop - whole.start <= _MOST_TICKS:
        return list(whole)
    wanted = [0, max(size - 1, 0), *(mark + step for mark in marks for step in (0, -1, 1)), 1]
    chosen = sorted([each for each in dict.fromkeys(wanted) if each in whole][: _MOST_TICKS - 2])
    ticks: list[Tick] = []
    for previous, index in zip([chosen[0] - 1, *chosen], chosen, strict=False):
        ticks += [index] if index == previous + 1 else [None, index]
    return ticks
