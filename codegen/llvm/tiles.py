"""A vector loop that fits one vector, and an unrolled loop around one: a register tile."""

from functools import partial

from ...shapes.symbolic.nodes import Expr, Less, Max, names_in
from .. import ir
from ..rewriting import accesses, is_contiguous, names_used, offset_from, terms
from . import streaming
from .emitter import Register, integer
from .lanes import Active, Lanes, covers, load_vector, shuffle, splat
from .scalars import ScalarLowering

_MOST_LANES = 64


def can_lower(loop: ir.Loop) -> bool:
    nest = ir.perfect_nest(loop)
    lanes = nest[-1]
    is_tile = [level.kind for level in nest] in (["vector"], ["unrolled", "vector"])
    if not is_tile or not 0 < _side(lanes) <= _MOST_LANES:
        return False
    is_square = loop is not lanes and _is_square(loop, lanes)
    return covers(lanes, lambda x: is_square and _is_column(x, loop.variable, lanes.variable))


def lower(lowering: ScalarLowering, loop: ir.Loop) -> None:
    code, lanes = lowering.code, ir.perfect_nest(loop)[-1]
    if loop is lanes:
        return _vector(lowering, lanes, {})
    columns: dict[ir.Term, Register] = {}
    for term in terms(lanes.body) if _is_square(loop, lanes) else ():
        is_new = not any(term in ir.subterms(column) for column in columns)
        if is_new and _is_column(term, loop.variable, lanes.variable):
            columns[term] = _transposed(lowering, term, loop, lanes)
    if not columns:
        _fetch_totals(lowering, loop, lanes)
        return lowering.unroll(loop, lambda _: _vector(lowering, lanes, {}))

    def iteration(row: Register) -> None:
        code.scopes[-1].known[loop.variable], ready = row, {}
        for term, square in columns.items():
            kind = f"<{_side(lanes)} x {lowering.type_of(term.dtype)}>"
            ready[term] = code.load(kind, code.element(kind, square, row))
        for target in (access for access, is_write in accesses(lanes.body) if is_write):
            streaming.fetch_for_tile(lowering, loop, lanes, target)
        _vector(lowering, lanes, ready)

    return code.loop(lowering.indices.lower(loop.extent), iteration, is_scalar=True)


def _fetch_totals(lowering: ScalarLowering, rows: ir.Loop, lanes: ir.Loop) -> None:
    """Where a tile is added to the output, fetches the part of it that lies below."""

    def fetch(total: ir.Load, row: int) -> None:
        lowering.code.scopes[-1].known[rows.variable] = integer(row)
        start = streaming.start_of(lowering, lanes, total)
        for ahead in range(0, _side(lanes) * total.dtype.itemsize + 1, streaming.LINE):
            streaming.prefetch(lowering.code, start, ahead)

    for total, is_write in accesses(lanes.body):
        if total.buffer.role == "output" and not is_write:
            for row in range(_side(rows), 2 * _side(rows)):
                lowering.code.inline(partial(fetch, total, row))


def _vector(lowering: ScalarLowering, loop: ir.Loop, ready: dict[ir.Term, Register]) -> None:
    active = _active(lowering, loop)
    lanes = Lanes(lowering, loop, _side(loop), integer(0), active, ready, fuses=True)
    lowering.when(Less(0, loop.extent), lanes.run)


def _side(loop: ir.Loop) -> int:
    return ir.max_iterations(loop.extent) or 0


def _active(lowering: ScalarLowering, loop: ir.Loop) -> Active | None:
    return None if loop.extent.is_Integer else Active(lowering.indices.lower(Max(loop.extent, 0)))


def _is_square(rows: ir.Loop, lanes: ir.Loop) -> bool:
    is_upright = rows.variable.name not in names_in(lanes.extent)
    return is_upright and _side(rows) == _side(lanes) and _side(rows).bit_count() == 1


def _is_column(term: ir.Term, row: Expr, lane: Expr) -> bool:
    """Returns whether a term reads an input that is contiguous along the rows, or padding."""
    match term:
        case ir.Choose(ir.Test() as test, ir.Load() as load, ir.Constant()):
            return row.name not in names_used(test) and _is_column(load, row, lane)
        case ir.Load(buffer, at) if buffer.role == "input" and lane.name in names_used(term):
            moved = (index for index in at[:-1] if lane.name in names_in(index))
            is_even = all(offset_from(index, lane) is not None for index in moved)
            return is_even and is_contiguous(at, row) and lane.name not in names_in(at[-1])
    return False


def _transposed(lowering: ScalarLowering, term: ir.Term, rows: ir.Loop, lanes: ir.Loop) -> Register:
    """Loads a square along the rows, transposes it in registers, and returns its stack slot.

    With the stores and the edges unrolled too, it would take a second to compile.
    """
    code, side = lowering.code, _side(lanes)
    kind = f"<{side} x {lowering.type_of(term.dtype)}>"
    square, active = code.slot(kind, side), _active(lowering, rows)
    mask = active.mask(code, range(side)) if active else None

    load = next(part for part in ir.subterms(term) if isinstance(part, ir.Load))

    def address(lane: int) -> Register:
        code.scopes[-1].known.update({rows.variable: integer(0), lanes.variable: integer(lane)})
        return lowering.address(load.buffer, load.coordinates, "reads")

    start, second = (code.inline(partial(address, lane)) for lane in (0, 1))
    stride = code.binary("sub", *(code.convert("ptrtoint", x, "i64") for x in (second, start)))

    def read(part: ir.Term, lane: Register) -> None:
        place = code.element(kind, square, lane)
        if isinstance(part, ir.Choose):
            branches = (partial(read, branch, lane) for branch in (part.chosen, part.otherwise))
            code.branch(lowering.test(part.condition), *branches)
        elif isinstance(part, ir.Load):
            pointer = code.element("i8", start, code.binary("mul", lane, stride))
            # A processor follows only a few streams by itself, and each column is one.
            streaming.prefetch(code, pointer, 6 * streaming.LINE)
            code.store(load_vector(code, kind, pointer, mask), place)
        else:
            code.store(splat(code, lowering.value(part), side), place)

    def column(lane: Register) -> None:
        code.scopes[-1].known[lanes.variable] = lane
        read(term, lane)

    if lanes.extent.is_Integer and rows.extent.is_Integer:
        lowering.unroll(lanes, lambda lane: column(integer(lane)))
    else:
        code.loop(lowering.indices.lower(lanes.extent), column, is_scalar=True)
    places = [code.element(kind, square, integer(row)) for row in range(side)]
    vectors = [code.load(kind, place) for place in places]
    # Each round swaps one bit of the vector's number with the same bit of the lane's.
    for bit in (1 << shift for shift in reversed(range(side.bit_length() - 1))):
        pairs = [(vectors[row & ~bit], vectors[row | bit]) for row in range(side)]
        for position, (low, high) in enumerate(pairs):
            picks = [(x & ~bit | position & bit) + (side if x & bit else 0) for x in range(side)]
            vectors[position] = shuffle(code, low, high, picks)
    for vector, place in zip(vectors, places, strict=True):
        code.store(vector, place)
    return square
