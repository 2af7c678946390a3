"""A kernel's buffers: placing an input in a layout, and seeing what was touched beside one."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from ...ops import Data
from ...reports.layouts import DENSE, NOT_A_NUMBER, laid_out
from ..isolation.memory import GUARD, Memory
from ..isolation.segfaults import explaining_segfaults
from ..judging.faults import Fault
from ..judging.overruns import overrun_at


@dataclass(frozen=True)
class PlacedInput:
    """An input in guarded memory, in some layout."""

    array: Data
    layout: str = DENSE
    storage: Data | None = None
    gap: int = 0
    """The byte between its elements."""

    @classmethod
    def of(cls, memory: Memory, name: str, array: Data, layout: str) -> "PlacedInput":
        if layout == DENSE:
            return cls(memory.copy(name, array))
        # NaN survives a product with 0, and a large number survives `fmax`.
        gap = NOT_A_NUMBER if memory.placement.side == "end" else memory.placement.poison
        view = laid_out(array, layout, gap, lambda size: memory.allocate(name, [size], np.uint8))
        storage, memory.buffers[name] = memory.buffers[name].view(array.dtype), view
        return cls(view, layout, storage, gap)

    @property
    def has_written_gaps(self) -> bool:
        if self.storage is None:
            return False
        untouched = laid_out(self.array, self.layout, self.gap).base
        return untouched is None or untouched.tobytes() != self.storage.tobytes()


def tracing(memory: Memory, reach: int) -> AbstractContextManager[None]:
    """Makes a crash within `reach` bytes of a buffer the fault of an overrun."""
    return explaining_segfaults(lambda at: overrun_at(at, memory.buffers, reach, "reads or writes"))


def writes_beside(memory: Memory) -> list[Fault]:
    if (found := memory.overrun()) is None:
        return []
    _, name, address = found
    return list(filter(None, [overrun_at(address, {name: memory.buffers[name]}, GUARD, "writes")]))
