"""A vector loop of any length, one cache line of its output at a time.

Masks take the place of LLVM's scalar remainder, which is most of the work in a short row.
"""

from dataclasses import replace
from functools import partial
from itertools import takewhile

from ...shapes.symbolic.nodes import FALSE, Less
from .. import ir
from ..rewriting import accesses, free_names
from . import copies, streaming
from .emitter import Register, integer
from .indices import step_of
from .lanes import Active, Lanes, covers
from .lookahead import Lookahead
from .scalars import ScalarLowering
from .streaming import LINE

_SHORTEST_ALIGNED = 4 * LINE
_SHORTEST_COPIED = 2048
"""From this many bytes on, `memcpy` overwrites lines without reading them first."""


def can_lower(loop: ir.Loop) -> bool:
    from . import compiler  # inferring a shape must not load LLVM

    # Where the processor has no masks for this width, LLVM would test each lane by itself.
    smallest, rest = {64: 1, 32: 4}.get(compiler.vector_bytes(), LINE), _unchanging_first(loop)[1]
    has_masks = all(x.dtype.itemsize >= smallest for x, _ in accesses(rest.body))
    match loop.kind, [statement for statement in rest.body if not isinstance(statement, ir.Let)]:
        case "vector", [ir.Store(buffer, at) as store] if store is rest.body[-1]:
            is_row = buffer.role != "local" and step_of(ir.Load(buffer, at), loop.variable) == 1
            return is_row and has_masks and covers(rest)
    return False


def lower(lowering: ScalarLowering, loop: ir.Loop) -> None:
    once, rest = _unchanging_first(loop)

    def body() -> None:
        lowering.block(once)
        _Row(lowering, rest, loop).emit()

    lowering.when(Less(0, loop.extent), body)


def _unchanging_first(loop: ir.Loop) -> tuple[ir.Block, ir.Loop]:
    """Separates a loop from its first statements, if they find the row to read, as in `take`."""

    def is_unchanging(statement: ir.Statement) -> bool:
        is_lookup = isinstance(statement, ir.Bind | ir.Guard)
        return is_lookup and loop.variable.name not in free_names((statement,))

    once = tuple(takewhile(is_unchanging, loop.body))
    return once, replace(loop, body=loop.body[len(once) :])


class _Row:
    def __init__(self, lowering: ScalarLowering, loop: ir.Loop, original: ir.Loop) -> None:
        store = loop.body[-1]
        assert isinstance(store, ir.Store)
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
        if not copies.store_of(self.loop) or not isinstance(source, ir.Load):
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

        def line(ahead: Lookahead | None, index: Register) -> Register:
            first = code.binary("add", head, index)
            vector = Lanes(self.lowering, self.loop, count, first).last_value()
            pointer = code.element(self.kind, self.row, first)
            if ahead is None:
                code.line(f"store {vector}, {pointer}, align 1")
            else:
                ahead.fetch_inputs(index)
                streaming.store_line(code, vector, pointer)
            return integer(count)

        def streamed() -> None:
            ahead = Lookahead(self.lowering, self.loop, self.original, self.size)
            has_ends = code.binary("icmp ne", whole, self.extent)
            code.branch(has_ends, partial(ahead.fetch_ends, self.target))
            code.loop(whole, partial(line, ahead), is_scalar=True)

        # Lanes that are masked off still fetch their line, so this vector must end with the head.
        skipped = code.binary("sub", integer(count), head)
        part(code.binary("sub", integer(0), skipped), Active(head, skipped))
        is_aligned = code.binary("or", is_long, code.binary("icmp eq", gap, integer(0)))
        ordinary = partial(code.loop, whole, partial(line, None), is_scalar=True)
        if streaming.is_streamed(self.lowering, self.store.buffer) is FALSE:
            ordinary()
        else:
            code.branch(code.binary("and", streams, is_aligned), streamed, ordinary)
        part(code.binary("add", head, whole), Active(code.binary("sub", left, whole)))

    def _has_bytes(self, least: int) -> Register:
        return self.code.binary("icmp sge", self.extent, integer(least // self.size))
