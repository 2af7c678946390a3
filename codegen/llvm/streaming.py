"""Stores that go past the cache, for a large output that the kernel never reads; and prefetches.

An ordinary store first fetches the line that it is about to overwrite. A streaming one does not,
which saves a third of the traffic of a copy, but only if it fills a whole aligned line.
"""

from functools import partial

from ...shapes.symbolic.nodes import (
    FALSE,
    All,
    AtMost,
    Equal,
    Expr,
    Min,
    Mod,
    Select,
    names_in,
    negate,
    symbol,
    truth,
)
from ...shapes.symbolic.polynomials import multiply, scale
from .. import ir
from ..rewriting import actions, is_contiguous, names_defined, names_used, reads
from .emitter import Emitter, Register, integer
from .indices import step_of
from .scalars import ScalarLowering

LINE = 64
READ_AHEAD = 64 * LINE
THRESHOLD = symbol("streamed.bytes")
"""The argument that says from what size on an output is streamed."""
_CHUNK, _SHORTEST_ROW = 16 * LINE, 16 * LINE


def is_streamed(lowering: ScalarLowering, buffer: ir.Buffer) -> Expr:
    if buffer.role != "output" or buffer.name in lowering.read:
        return FALSE
    return AtMost(THRESHOLD, scale(multiply(*buffer.shape), buffer.dtype.itemsize))


def final_store(lowering: ScalarLowering, loop: ir.Loop) -> ir.Store | None:
    """Returns the store that ends each iteration of a vector loop, if it can be streamed."""
    stores = [x for x in actions(loop.body) if isinstance(x, ir.Store) and x.coordinates]
    match stores:
        case [last] if loop.kind == "vector" and last is loop.body[-1]:
            target = ir.Load(last.buffer, last.coordinates)
            is_row = names_used(target).isdisjoint(names_defined(loop.body))
            is_row = is_row and step_of(target, loop.variable) == 1
            return last if is_row and is_streamed(lowering, last.buffer) is not FALSE else None
    return None


def start_of(lowering: ScalarLowering, loop: ir.Loop, access: ir.Load) -> Register:
    """Returns the address that a loop's first iteration touches."""

    def locate() -> Register:
        lowering.code.scopes[-1].known[loop.variable] = integer(0)
        return lowering.address(access.buffer, access.coordinates, "touches")

    return lowering.code.inline(locate)


def store_line(code: Emitter, line: Register, pointer: Register) -> None:
    code.line(f"store {line}, {pointer}, align {LINE}, !nontemporal !{{i32 1}}")


def prefetch(code: Emitter, pointer: Register, ahead: int = 0, level: int = 2) -> None:
    """Starts to fetch the line that is some bytes ahead. No address makes this fault.

    The second level of cache can wait for more lines at once than the first.
    """
    pointer = code.element("i8", pointer, integer(ahead))
    is_write, locality, is_data = (integer(flag, 32) for flag in (0, 4 - level, 1))
    code.call("void", "llvm.prefetch.p0", pointer, is_write, locality, is_data)


def _are_tiles_streamed(lowering: ScalarLowering, buffer: ir.Buffer) -> Expr:
    """If only some rows start a line, streaming those stalls on the ordinary stores beside them."""
    is_even = Equal(Mod(buffer.shape[-1], LINE // buffer.dtype.itemsize), 0)
    return All(is_streamed(lowering, buffer), is_even)


def fetch_for_tile(
    lowering: ScalarLowering, rows: ir.Loop, lanes: ir.Loop, target: ir.Load
) -> None:
    """Fetches a line of the output that a later tile writes, which the processor cannot foresee."""
    buffer, size = target.buffer, target.dtype.itemsize
    if is_streamed(lowering, buffer) is FALSE:
        return
    # That tile is further along the rows, unless they are short and follow each other.
    is_next = any(rows.variable.name in names_in(index) for index in target.coordinates[-2:-1])
    is_short = All(truth(is_next), AtMost(buffer.shape[-1], _SHORTEST_ROW // size))
    ahead = lowering.indices.lower(Select(is_short, 256 * LINE, 2 * LINE))

    def fetch() -> None:
        code = lowering.code
        prefetch(code, code.element("i8", start_of(lowering, lanes, target), ahead))

    is_whole = truth((ir.max_iterations(lanes.extent) or 0) * size == LINE)
    lowering.when(negate(All(is_whole, _are_tiles_streamed(lowering, buffer))), fetch)


def store_vector(
    lowering: ScalarLowering, buffer: ir.Buffer, vector: Register, size: int, pointer: Register
) -> None:
    """Stores a vector of `size` bytes, which is one row of a tile."""
    code = lowering.code
    ordinary = partial(code.line, f"store {vector}, {pointer}, align 1")
    if size != LINE or is_streamed(lowering, buffer) is FALSE:
        return ordinary()
    is_aligned = code.binary("icmp eq", past_line(code, pointer), integer(0))
    streams = lowering.indices.lower(_are_tiles_streamed(lowering, buffer))
    streamed = partial(store_line, code, vector, pointer)
    return code.branch(code.binary("and", streams, is_aligned), streamed, ordinary)


def past_line(code: Emitter, pointer: Register) -> Register:
    """Returns how many bytes an address lies past the start of its line."""
    return code.binary("and", code.convert("ptrtoint", pointer, "i64"), integer(LINE - 1))


def _is_strided(load: ir.Load, loop: ir.Loop) -> bool:
    moves = any(loop.variable.name in names_in(last) for last in load.coordinates[-1:])
    is_known = names_used(load).isdisjoint(names_defined(loop.body))
    return moves and is_known and not is_contiguous(load.coordinates, loop.variable)


def lower(lowering: ScalarLowering, loop: ir.Loop, store: ir.Store) -> None:
    """Emits the loop in runs: up to the first line, whole lines by way of the stack, and the rest.

    All runs share one copy of the body, which LLVM vectorises. A small output is a single run.
    """
    code, size = lowering.code, store.buffer.dtype.itemsize
    kind, extent = lowering.type_of(store.buffer.dtype), lowering.indices.lower(loop.extent)
    strided = [load for load in reads(loop.body) if _is_strided(load, loop)]
    chunk = _CHUNK // 4 if strided else _CHUNK
    staging, per_line = code.slot(kind, chunk // size), integer(LINE // size)
    # In a short row, the lines at its ends would cost more than streaming the others saves.
    is_long = AtMost(Min(THRESHOLD, _SHORTEST_ROW // size), loop.extent)
    streams = lowering.indices.lower(All(is_streamed(lowering, store.buffer), is_long))
    row = start_of(lowering, loop, ir.Load(store.buffer, store.coordinates))

    def least(left: Register, right: Register) -> Register:
        return code.call("i64", "llvm.smin.i64", left, right)

    def iteration(start: Register, target: Register, index: Register) -> None:
        code.scopes[-1].known[loop.variable] = code.binary("add nuw nsw", start, index)
        lowering.block(loop.body[:-1])
        code.store(lowering.value(store.value), code.element(kind, target, index))

    def flush(pointer: Register, index: Register) -> None:
        line = f"<{LINE // 8} x i64>"
        source, target = (code.element(line, base, index) for base in (staging, pointer))
        store_line(code, code.load(line, source), target)

    def fetch_strided(start: Register) -> None:
        """A strided read is scalar, so it looks too few lines ahead to keep the memory busy."""

        def fetch(load: ir.Load, index: Register) -> None:
            step = code.binary("mul", index, integer(LINE // 2 // size))
            code.scopes[-1].known[loop.variable] = code.binary("add", start, step)
            prefetch(code, lowering.address(load.buffer, load.coordinates, "reads"), READ_AHEAD)

        for load in strided:
            code.loop(integer(2 * chunk // LINE), partial(fetch, load), is_scalar=True)

    def run(start: Register) -> Register:
        pointer, left = code.element(kind, row, start), code.binary("sub", extent, start)
        past = code.binary("udiv", past_line(code, pointer), integer(size))
        is_aligned = code.binary("icmp eq", past, integer(0))
        is_staged = code.binary("and", is_aligned, code.binary("icmp sge", left, per_line))
        is_staged = code.binary("and", streams, is_staged)
        lines = code.binary("udiv", least(left, integer(chunk // size)), per_line)
        edge = code.select(streams, least(left, code.binary("sub", per_line, past)), left)
        code.branch(is_staged, partial(fetch_strided, start))
        count = code.select(is_staged, code.binary("mul", lines, per_line), edge)
        code.loop(count, partial(iteration, start, code.select(is_staged, staging, pointer)))
        code.loop(code.select(is_staged, lines, integer(0)), partial(flush, pointer), True)
        return count

    def fetch_ahead() -> None:
        """Fetches the line in which the next row ends, which would otherwise stall the stream."""
        prefetch(code, code.element(kind, row, code.binary("add", extent, extent)))

    code.branch(streams, fetch_ahead)
    code.loop(extent, run, is_scalar=True)
