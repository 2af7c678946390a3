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
    Mod,
    Select,
    names_in,
    negate,
    symbol,
    truth,
)
from ...shapes.symbolic.polynomials import multiply, scale
from .. import ir
from .emitter import Emitter, Register, integer
from .scalars import ScalarLowering

LINE = 64
THRESHOLD = symbol("streamed.bytes")
"""The argument that says from what size on an output is streamed."""
_SHORT_ROW = 16 * LINE


def is_streamed(lowering: ScalarLowering, buffer: ir.Buffer) -> Expr:
    if buffer.role != "output" or buffer.name in lowering.read:
        return FALSE
    return AtMost(THRESHOLD, scale(multiply(*buffer.shape), buffer.dtype.itemsize))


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
    is_short = All(truth(is_next), AtMost(buffer.shape[-1], _SHORT_ROW // size))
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
