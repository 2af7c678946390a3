"""A vector loop of any length, one cache line of its output at a time.

Masks take the place of LLVM's scalar remainder, which is most of the work in a short row.
"""

from functools import partial

from .. import ir
from ..rewriting import reads
from . import streaming
from .emitter import Register, integer
from .indices import step_of
from .lanes import Lanes, covers
from .scalars import ScalarLowering

_SHORTEST_ALIGNED = 4 * streaming.LINE


def can_lower(loop: ir.Loop, store: ir.Store) -> bool:
    from . import compiler  # inferring a shape must not load LLVM

    # Where the processor has no masks for this width, LLVM would test each lane by itself.
    smallest = {64: 1, 32: 4}.get(compiler.vector_bytes())
    return smallest is not None and store.buffer.dtype.itemsize >= smallest and covers(loop)


def lower(lowering: ScalarLowering, loop: ir.Loop, store: ir.Store) -> None:
    """Emits the elements up to the first line of the output, then whole lines, then the rest."""
    code, size = lowering.code, store.buffer.dtype.itemsize
    count, extent = streaming.LINE // size, lowering.indices.lower(loop.extent)
    kind, row = lowering.type_of(store.buffer.dtype), streaming.start_of(lowering, loop, store)
    streams = lowering.indices.lower(streaming.is_streamed(lowering, store.buffer))

    def part(first: Register, active: Register) -> None:
        lanes = Lanes(lowering, loop, count, first, active)
        code.branch(code.binary("icmp sgt", active, integer(0)), lanes.run)

    def line(is_streamed: bool, index: Register) -> Register:
        first = code.binary("add", head, index)
        lanes = Lanes(lowering, loop, count, first)
        vector, pointer = lanes.last_value(), code.element(kind, row, first)
        if not is_streamed:
            code.line(f"store {vector}, {pointer}, align 1")
            return integer(count)
        for load in reads(loop.body):
            step = step_of(load, loop.variable) or 0
            for ahead in range(abs(step)):
                distance = streaming.READ_AHEAD + ahead * streaming.LINE
                address = lowering.address(load.buffer, load.coordinates, "reads")
                streaming.prefetch(code, address, distance if step > 0 else -distance)
        streaming.store_line(code, vector, pointer)
        return integer(count)

    def streamed() -> None:
        # The line in which the next row ends is not streamed, and would stall those that are.
        streaming.prefetch(code, code.element(kind, row, code.binary("add", extent, extent)))
        code.loop(whole, partial(line, True), is_scalar=True)

    gap = streaming.past_line(code, row)
    gap = code.binary("and", code.binary("sub", integer(0), gap), integer(streaming.LINE - 1))
    is_long = code.binary("icmp sge", extent, integer(_SHORTEST_ALIGNED // size))
    head = code.select(is_long, code.binary("udiv", gap, integer(size)), integer(0))
    left = code.call("i64", "llvm.smax.i64", code.binary("sub", extent, head), integer(0))
    whole = code.binary("and", left, integer(-count))
    part(integer(0), head)
    is_aligned = code.binary("or", is_long, code.binary("icmp eq", gap, integer(0)))
    ordinary = partial(code.loop, whole, partial(line, False), is_scalar=True)
    code.branch(code.binary("and", streams, is_aligned), streamed, ordinary)
    part(code.binary("add", head, whole), code.binary("sub", left, whole))
