"""Prefetches for a row that is streamed.

The processor cannot foresee a row that is reversed or looked up, or that follows a gap.
"""

from functools import partial
from itertools import takewhile
from math import ceil
from typing import NamedTuple

from ...shapes.symbolic.nodes import ONE, Min, names_in, symbol
from ...shapes.symbolic.polynomials import add, subtract
from .. import ir
from ..rewriting import Rewrite, free_names, reads, replacing
from .emitter import Register, integer
from .indices import step_of
from .scalars import ScalarLowering
from .streaming import LINE, prefetch, start_of

_DISTANCE = 64 * LINE
_LONGEST_ROW = 32 << 10
"""The next row after a longer one would leave the cache before its use."""


class _Stream(NamedTuple):
    start: Register
    stride: int
    """In bytes, for each iteration."""
    is_far: Register
    """Whether it is too far ahead for the first level of cache."""


class Lookahead:
    """`loop` is `original` without its first statements. Its elements take `size` bytes."""

    def __init__(
        self, lowering: ScalarLowering, loop: ir.Loop, original: ir.Loop, size: int
    ) -> None:
        self.lowering, self.code, self.loop, self.size = lowering, lowering.code, loop, size
        self.extent = lowering.indices.lower(loop.extent)
        self.later = self._later_iteration(original)
        # A row that each iteration reads again is in the cache.
        new = (x for x in reads(loop.body) if self.later.load(x) != x or not lowering.enclosing)
        self.streams = [self._stream(load) for load in new if step_of(load, loop.variable)]

    def fetch_ends(self, target: ir.Load) -> None:
        """The lines at a row's ends are not streamed, and would stall those that are."""
        start = start_of(self.lowering, self.loop, self.later.load(target))
        end = self.code.element(self.lowering.type_of(target.dtype), start, self.extent)
        for pointer in (start, end):
            prefetch(self.code, pointer, level=1)

    def fetch_inputs(self, index: Register) -> None:
        """Fetches as much as one line of the output takes."""

        def fetch(stream: _Stream, level: int) -> None:
            offset = self.code.binary("mul", index, integer(stream.stride))
            pointer = self.code.element("i8", stream.start, offset)
            for line in range(ceil(abs(stream.stride) / self.size)):
                prefetch(self.code, pointer, line * LINE, level)

        for stream in self.streams:
            self.code.branch(stream.is_far, partial(fetch, stream, 2), partial(fetch, stream, 1))

    def _stream(self, load: ir.Load) -> _Stream:
        """Runs ahead in a later row, or in this one if it is very long or leads into the next."""
        code, later = self.code, self.later.load(load)
        stride = (step_of(load, self.loop.variable) or 0) * load.dtype.itemsize
        start, other = (start_of(self.lowering, self.loop, x) for x in (load, later))
        further = code.element("i8", start, integer(_DISTANCE * stride // self.size))
        if later == load:
            return _Stream(further, stride, integer(0, 1))
        is_long, is_longest = (
            code.binary("icmp sge", self.extent, integer(least // self.size))
            for least in (_DISTANCE, _LONGEST_ROW)
        )
        gap = code.binary("sub", *(code.convert("ptrtoint", x, "i64") for x in (other, start)))
        gap = code.binary("sub", gap, code.binary("mul", self.extent, integer(stride)))
        runs_on = code.binary("icmp ult", gap, integer(_DISTANCE))
        start = code.select(code.binary("or", is_longest, runs_on), further, other)
        return _Stream(start, stride, code.select(runs_on, integer(0, 1), is_long))

    def _later_iteration(self, original: ir.Loop) -> Rewrite:
        """Moves accesses on to the iteration of the enclosing loop that is far enough ahead."""
        lowering, code = self.lowering, self.code
        outer = lowering.enclosing[-1] if lowering.enclosing else None
        if outer is None or outer.variable.name not in free_names(original.body):
            return Rewrite()
        # About the distance over the row's length, without the time that a division takes.
        zeros = code.call("i64", "llvm.ctlz.i64", self.extent, integer(0, 1))
        shift, rows = code.binary("sub", integer(63), zeros), symbol(f"{outer.variable.name}.ahead")
        elements = integer(_DISTANCE // self.size - 1)
        code.scopes[-1].known[rows] = code.binary("lshr", elements, shift)
        moved = {outer.variable: add(outer.variable, rows, ONE)}
        # A position may be read early only if that iteration is sure to read it.
        if outer.body == (original,) and outer.variable.name not in names_in(original.extent):
            inside = {outer.variable: Min(moved[outer.variable], subtract(outer.extent, ONE))}
            for bind in takewhile(lambda x: isinstance(x, ir.Bind), original.body):
                assert isinstance(bind, ir.Bind)
                value = Rewrite(replacing(inside)).term(bind.value)
                inside[bind.symbol] = moved[bind.symbol] = symbol(f"{bind.symbol.name}.ahead")
                lowering.statement(ir.Bind(moved[bind.symbol], value))
        return Rewrite(replacing(moved))
