"""What the programs of a launch did to memory, and where two of them collide."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from ....ops import Data
from .regions import Region

ProgramId = tuple[int, int, int]
Kind = Literal["load", "store", "atomic"]


class Line(NamedTuple):
    filename: str
    number: int


class Access(NamedTuple):
    kind: Kind
    program: ProgramId
    line: Line
    region: Region
    offsets: Data
    """Of the unmasked lanes, inside the tensor or not."""
    inside: Data
    """Those of `offsets` that are elements."""


class Collision(NamedTuple):
    store: Access
    other: Access
    offset: int
    """In the store's region."""


@dataclass
class Launch:
    kernel: str
    grid: ProgramId
    accesses: list[Access] = field(default_factory=list)

    def collision(self) -> Collision | None:
        """Returns a store to an element that another program stores to or loads."""
        by_storage = defaultdict(list)
        for at, access in enumerate(self.accesses):
            if access.kind != "atomic":
                by_storage[access.region.key].append(at)
        for positions in by_storage.values():
            for store, other, offset in self._conflicts(positions):
                if not self._is_handed_over(*sorted((store, other))):
                    return Collision(self.accesses[store], self.accesses[other], offset)
        return None

    def _conflicts(self, positions: list[int]) -> Iterator[tuple[int, int, int]]:
        accesses = [self.accesses[at] for at in positions]
        if all(access.kind == "load" for access in accesses):
            return
        unit = min(access.region.width for access in accesses)
        parts = [_units(access, unit) for access in accesses]
        places = np.concatenate(parts)
        owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        is_store = np.array([access.kind == "store" for access in accesses])[owners]
        stored, first = np.unique(places[is_store], return_index=True)
        if not stored.size:
            return
        nearest = np.searchsorted(stored, places).clip(max=stored.size - 1)
        writers = owners[is_store][first][nearest]
        numbers: dict[ProgramId, int] = {}
        programs = np.array([numbers.setdefault(x.program, len(numbers)) for x in accesses])
        clashes = np.flatnonzero(
            (stored[nearest] == places) & (programs[writers] != programs[owners])
        )
        _, distinct = np.unique(writers[clashes] * len(parts) + owners[clashes], return_index=True)
        for at in clashes[distinct]:
            region = accesses[writers[at]].region
            offset = int(places[at]) * unit // region.width - region.start
            yield positions[writers[at]], positions[owners[at]], offset

    def _is_handed_over(self, earlier: int, later: int) -> bool:
        """Whether both programs make atomics on one tensor in between, as under a lock."""
        between = [x for x in self.accesses[earlier:later] if x.kind == "atomic"]
        released, acquired = (
            {x.region.key for x in between if x.program == self.accesses[at].program}
            for at in (earlier, later)
        )
        return not released.isdisjoint(acquired)


def _units(access: Access, unit: int) -> Data:
    """Views of one storage may differ in dtype, so places count the narrowest's elements."""
    ratio = access.region.width // unit
    return np.ravel(np.add.outer((access.inside + access.region.start) * ratio, range(ratio)))
