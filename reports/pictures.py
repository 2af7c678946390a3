"""Which part of a tensor to draw, so that its faulty elements show at any size."""

from collections.abc import Sequence
from dataclasses import dataclass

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
    shape, positions = marked.shape, {tuple(position) for position in marked.positions}
    leads = sorted({position[:-2] for position in positions})[:_MOST_GRIDS]
    if leads and all(shape) and not any(_exists(lead, shape) for lead in leads):
        # Every mark is beyond the tensor, so its nearest part is drawn too.
        nearest = (min(max(at, 0), size - 1) for at, size in zip(leads[0], shape, strict=False))
        leads = sorted([*leads, tuple(nearest)])
    grids = [_grid(marked.tensor, shape, lead, positions) for lead in leads]
    drawn = sum(cells.count("marked") for grid in grids for _, cells in grid.rows)
    return Picture(grids, len(positions) - drawn)


def _grid(
    name: str, shape: Sequence[int], lead: tuple[int, ...], positions: set[tuple[int, ...]]
) -> Grid:
    height, width = (1, 1, *shape)[-2:]
    marks = sorted((0, 0, *position)[-2:] for position in positions if position[:-2] == lead)
    rows = _ticks(height, [row for row, _ in marks])
    columns = _ticks(width, [column for _, column in marks])
    exists = _exists(lead, shape)

    def cell(row: Tick, column: Tick) -> str:
        if row is None or column is None:
            return "gap"
        if (row, column) in marks:
            return "marked"
        return "fine" if exists and 0 <= row < height and 0 <= column < width else "outside"

    index = ", ".join([*map(str, lead), *":" * min(len(shape), 2)])
    cells = [(row, [cell(row, column) for column in columns]) for row in rows]
    return Grid(f"{name}[{index or '()'}]", columns, cells)


def _exists(lead: tuple[int, ...], shape: Sequence[int]) -> bool:
    return all(0 <= index < size for index, size in zip(lead, shape, strict=False))


def _ticks(size: int, marks: list[int]) -> list[Tick]:
    """Returns a short axis whole; of a long one, its ends and the first marks' surroundings."""
    whole = range(min([0, *marks]), max([size - 1, *marks]) + 1)
    if whole.stop - whole.start <= _MOST_TICKS:
        return list(whole)
    wanted = [0, max(size - 1, 0), *(mark + step for mark in marks for step in (0, -1, 1)), 1]
    chosen = sorted([tick for tick in dict.fromkeys(wanted) if tick in whole][: _MOST_TICKS - 2])
    ticks: list[Tick] = []
    for previous, index in zip([chosen[0] - 1, *chosen], chosen, strict=False):
        ticks += [index] if index == previous + 1 else [None, index]
    return ticks
