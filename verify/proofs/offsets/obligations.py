"""The goals of each obligation, for a program whose buffers are addressed by offsets."""

from collections.abc import Iterable

from ....codegen import ir
from ..goals import Goal, Strided
from ..walk import Access, Point
from .bounds import in_bounds
from .coverage import covered
from .races import disjoint_writes
from .widths import no_overflow


def offset_goals(
    name: str, program: ir.Program, points: list[Point], assumptions: Strided
) -> Iterable[Goal]:
    """A division by zero has some value, of which nothing is known, so `well-formed` has none."""
    accesses = [point for point in points if isinstance(point, Access)]
    return {
        "well-formed": (),
        "in-bounds": in_bounds(accesses, assumptions),
        "covered": covered(program, accesses, assumptions),
        "no-overflow": no_overflow(points, assumptions),
        "disjoint-writes": disjoint_writes(accesses, assumptions),
    }[name]
