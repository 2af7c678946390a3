"""A vector loop of any length, one cache line of its output at a time.

Masks take the place of LLVM's scalar remainder, which is most of the work in a short row.
"""

from dataclasses import replace
from functools import partial
from itertools import takewhile

from ...shapes.symbolic.nodes import ONE, Less, Min, names_in, symbol
from ...shapes.symbolic.polynomials import add, subtract
from .. import ir
from ..rewriting import Rewrite, free_names, reads, replacing
from . import copies, streaming
from .emitter import Register, integer
from .indices import step_of
from .lanes import Active, Lanes, covers
from .scalars import ScalarLowering
from .streaming import LINE, READ_AHEAD

_SHORTEST_ALIGNED = 4 * LINE
_SHORTEST_COPIED = 2048
"""From this many bytes on, `memcpy` overwrites lines without reading them first."""
_LONGEST_PREFETCHED = 32 << 10


def can_lower(loop: ir.Loop, store: ir.Store) -> bool:
    from . import compiler  # inferring a shape must not load LLVM

    # Where the processor has no masks for this width, LLVM would test each lane by itself.
    smallest = {64: 1, 32: 4}.get(compiler.vector_bytes())
    has_masks = smallest is not None and store.buffer.dtype.itemsize >= smallest
    return has_masks and covers(_unchanging_first(loop)[1])


def lower(lowering: ScalarLowering, loop: ir.Loop, store: ir.Store) -> None:
    once, rest = _unchanging_first(loop)

    def body() -> None:
        lowering.block(once)
        _Row(lowering, rest, store, loop).emit()

    lowering.when(Less(0, loop.extent), body)


def _unchanging_first(loop: ir.Loop) -> tuple[ir.Block, ir.Loop]:
    """Parts a loop from its first statements, if they find the row to read, as in `take`."""

    def is_unchanging(statement: ir.Statement) -> bool:
        is_lookup = isinstance(statement, ir.Bind | ir.Guard)
        return is_lookup and loop.variable.name not in free_names((statement,))

    once = tuple(takewhile(is_unchanging, loop.body))
    return once, replace(loop, body=loop.body[len(once) :])


class _Row:
    def __init__(
        self, lowering: ScalarLowering, loop: ir.Loop, store: ir.Store, original: ir.Loop
    ) -> None:
        self.lowering, self.loop, self.store, self.original = lowering, loop, store, original
        self.code, self.size = lowering.code, store.buffer.dtype.itemsize
        self.count, self.kind = LINE // self.size, lowering.type_of(store.buffer.dtype)
        self.extent = lowering.indices.lower(loop.extent)
        self.target = ir.Load(store.buffer, store.coordinates)
        self.row = streaming.start_of(lowering, loop, self.target)

    def emit(self) -> None:
        code, lowering = self.code, self.lowering
        streams = lowering.indices.lower(streaming.is_streamed(lowering, self.store.buffer))
        source = self.store.value
        if not copies.copying_store(self.loop) or not isinstance(source, ir.Load):
            return self._lines(streams)

        def copy() -> None:
            start = streaming.start_of(lowering, self.loop, source)
            copies.copy(code, self.row, start, self.extent, self.size)

        is_copied = code.select(streams, integer(0, 1), self._has_bytes(_SHORTEST_COPIED))
        return code.branch(is_copied, copy, partial(self._lines, streams))

    def _lines(self, streams: Register) -> None:
        """Emits the elements up to the output's first line, then whole lines, then the rest."""
        code, count = self.code, self.count
        gap = code.binary("sub", integer(0), streaming.past_line(code, self.row))
        gap = code.binary("and", gap, integer(LINE - 1))
        is_long = self._has_bytes(_SHORTEST_ALIGNED)
        head = code.select(is_long, code.binary("udiv", gap, integer(self.size)), integer(0))
        left = code.binary("sub", self.extent, head)
        whole = code.binary("and", left, integer(-count))

        def part(first: Register, active: Active) -> None:
            lanes = Lanes(self.lowering, self.loop, count, first, active)
            code.branch(code.binary("icmp sgt", active.number, integer(0)), lanes.run)

        def line(ahead: dict[ir.Load, Register] | None, index: Register) -> Register:
            first = code.binary("add", head, index)
            vector = Lanes(self.lowering, self.loop, count, first).last_value()
            pointer = code.element(self.kind, self.row, first)
            if ahead is None:
                code.line(f"store {vector}, {pointer}, align 1")
            else:
                self._prefetch(ahead, index)
                streaming.store_line(code, vector, pointer)
            return integer(count)

        def streamed() -> None:
            later = self._later_iteration()
            code.branch(
                code.binary("icmp ne", whole, self.extent), partial(self._fetch_ends, later)
            )
            code.loop(whole, partial(line, self._read_ahead(later)), is_scalar=True)

        # Lanes that are masked off still fetch their line, so this vector must end with the head.
        skipped = code.binary("sub", integer(count), head)
        part(code.binary("sub", integer(0), skipped), Active(head, skipped))
        is_aligned = code.binary("or", is_long, code.binary("icmp eq", gap, integer(0)))
        ordinary = partial(code.loop, whole, partial(line, None), is_scalar=True)
        code.branch(code.binary("and", streams, is_aligned), streamed, ordinary)
        part(code.binary("add", head, whole), Active(code.binary("sub", left, whole)))

    def _fetch_ends(self, later: Rewrite) -> None:
        """The lines at a row's ends are not streamed, and would stall those that are."""
        start = streaming.start_of(self.lowering, self.loop, later.load(self.target))
        for pointer in (start, self.code.element(self.kind, start, self.extent)):
            streaming.prefetch(self.code, pointer, level=1)

    def _prefetch(self, ahead: dict[ir.Load, Register], index: Register) -> None:
        """A line that is a long row ahead would leave the first level of cache before its use."""
        code = self.code

        def fetch(level: int) -> None:
            for load, start in ahead.items():
                step = step_of(load, self.loop.variable) or 0
                pointer = code.element(self.kind, start, code.binary("mul", index, integer(step)))
                for line in range(abs(step)):
                    streaming.prefetch(code, pointer, line * LINE, level)

        code.branch(self._has_bytes(READ_AHEAD), partial(fetch, 2), partial(fetch, 1))

    def _has_bytes(self, least: int) -> Register:
        return self.code.binary("icmp sge", self.extent, integer(least // self.size))

    def _read_ahead(self, later: Rewrite) -> dict[ir.Load, Register]:
        """Returns, for each row that is read, the start of one that will soon be.

        The processor cannot foresee a row that is reversed or looked up, or that follows a gap.
        """
        code, found = self.code, {}
        is_long = self._has_bytes(_LONGEST_PREFETCHED)
        for load in reads(self.loop.body):
            step, other = step_of(load, self.loop.variable), later.load(load)
            # A row that each iteration reads again is in the cache.
            if step and (other != load or not self.lowering.enclosing):
                start = streaming.start_of(self.lowering, self.loop, load)
                further = code.element("i8", start, integer(READ_AHEAD * step))
                other_start = streaming.start_of(self.lowering, self.loop, other)
                found[load] = (
                    further if other == load else code.select(is_long, further, other_start)
                )
        return found

    def _later_iteration(self) -> Rewrite:
        """Moves accesses on to the iteration of the enclosing loop that is far enough ahead."""
        lowering, code = self.lowering, self.code
        outer = lowering.enclosing[-1] if lowering.enclosing else None
        if outer is None or outer.variable.name not in free_names(self.original.body):
            return Rewrite()
        # About READ_AHEAD over the row's length, without the time that a division takes.
        zeros = code.call("i64", "llvm.ctlz.i64", self.extent, integer(0, 1))
        shift, rows = code.binary("sub", integer(63), zeros), symbol(f"{outer.variable.name}.ahead")
        code.scopes[-1].known[rows] = code.binary("lshr", integer(READ_AHEAD // self.size), shift)
        moved = {outer.variable: add(outer.variable, rows, ONE)}
        # A position may be read early only if that iteration is sure to read it.
        if outer.body == (self.original,) and outer.variable.name not in names_in(self.loop.extent):
            inside = {outer.variable: Min(moved[outer.variable], subtract(outer.extent, ONE))}
            for bind in takewhile(lambda x: isinstance(x, ir.Bind), self.original.body):
                assert isinstance(bind, ir.Bind)
                value = Rewrite(replacing(inside)).term(bind.value)
                inside[bind.symbol] = moved[bind.symbol] = symbol(f"{bind.symbol.name}.ahead")
                lowering.statement(ir.Bind(moved[bind.symbol], value))
        return Rewrite(replacing(moved))
