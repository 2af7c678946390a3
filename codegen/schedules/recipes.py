"""The built-in schedules. The default one picks among them by what a nest of loops does."""

from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import takewhile

from ...shapes import Condition, Size, all_of
from ...shapes.symbolic import nodes
from ...shapes.symbolic.nodes import Expr, names_in
from .. import ir, rewriting
from ..rewriting import accesses, is_contiguous, reads
from .dependence import Order
from .schedule import Recipe, Schedule
from .trees import cut_of

_MOST_SHARED = 3
_MOST_STRETCHED = 3
_MOST_PIECES = 8
_COLUMN_BLOCK, _SUM_LANES = 8192, 32
_SUM_COST, _PRODUCT_COST, _SCATTERED_COST, _COMPUTED_COST = 1 / 2, 1 / 8, 4, 16
"""The time of an iteration, as a multiple of that of copying an element."""
_PRODUCT_ROWS, _PACKED_BYTES = 6, 512 << 10


@lru_cache(maxsize=256)
def by_default(program: ir.Program, reorder_sums: bool) -> ir.Program:
    if program.is_large:
        return program
    schedule = Schedule.of(program)
    default(schedule, reorder_sums)
    return schedule.finish()


def default(schedule: Schedule, reorder_sums: bool = False) -> None:
    """Threads outside and vectors inside, with no division or broadcasting test in between."""
    for outermost, *_ in schedule.nests:
        schedule.within(outermost, partial(_nest, reorder_sums=reorder_sums))


def packed_product(schedule: Schedule) -> None:
    """Blocks of the right matrix packed to fit the cache, and a tile of sums in registers."""

    def product(part: Schedule) -> None:
        is_wide = part.extent(part.loops[-2]) >= 4
        part.specialise(part.loops[0], is_wide, _packed, _narrow)

    _around_product(schedule, product)


def blas_product(schedule: Schedule) -> None:
    """Makes one call of `gemm` for each matrix of the batch.

    Integers get the same loops, compiled.
    """

    def product(part: Schedule) -> None:
        row, column, depth = part.loops[-3:]
        part.reorder(depth, row, column)
        part.call_blas(depth)

    _around_product(schedule, product)


def split_product(schedule: Schedule) -> None:
    """Computes each element as a split reduction, in which lane j sums every k of remainder j."""
    _around_product(schedule, _narrow)


def _around_product(schedule: Schedule, product: Recipe) -> None:
    """The longest nest is the product: over the batch, the rows, the columns and the depth."""
    longest = max(schedule.nests, key=len)
    for nest in schedule.nests:
        schedule.within(nest[0], product if nest == longest else partial(_rows, reorder_sums=False))


def _narrow(schedule: Schedule) -> None:
    depth = schedule.loops[-1]
    _share(schedule, schedule.nests[0], _SUM_COST)
    _split_reduction(schedule, depth, depth)


def _packed(schedule: Schedule) -> None:
    *batch, row, column, depth = schedule.loops
    (update,) = rewriting.actions(schedule.body)
    right = reads((update,))[-1].buffer
    # The sums of one tile take three quarters of the registers.
    lanes = schedule.lanes(right.dtype)
    width, deepest = (4 * lanes, 1024) if _has_avx512(schedule) else (2 * lanes, 512)
    schedule.parallel(*batch[:2], row, column, cost=_PRODUCT_COST)
    block, columns = schedule.split(column, _PACKED_BYTES // deepest // right.dtype.itemsize)
    panel, lane = schedule.split(columns, width)
    slab, step = schedule.split(depth, deepest)
    strip, line = schedule.split(row, _PRODUCT_ROWS)
    schedule.reorder(block, slab, strip, panel, step, line, lane)
    schedule.pack(right.name, before=strip, over=[panel, step, lane])
    schedule.unroll(line)
    schedule.vectorise(lane)
    tile = partial(Schedule.accumulate, before=step, over=[line, lane])
    schedule.separate_tails(step, [line, lane], tile, tile)


def _nest(schedule: Schedule, reorder_sums: bool) -> None:
    rows = partial(_rows, reorder_sums=reorder_sums)
    nest = schedule.nests[0]
    if division := _inner_division(schedule):
        loop, divisor = division.args

        def undivided(part: Schedule) -> None:
            part.split(loop, Size(divisor))
            rows(part)

        schedule.specialise(nest[0], Size(divisor) >= 1, undivided, Schedule.keep_scalar)
    elif (flat := _flat_case(schedule)) is not None:
        condition, shape, knowing = flat

        def fused(part: Schedule) -> None:
            part.view(list(map(Size, shape)))
            whole = nest[0]
            for inner in nest[1:]:
                whole = part.fuse(whole, inner)
            rows(part)

        schedule.specialise(nest[0], condition, fused, rows, knowing.items())
    else:
        rows(schedule)


def _inner_division(schedule: Schedule) -> Expr | None:
    """`loop // size` or `loop % size`, where it decides which element of a row is read."""
    nest, loads = schedule.nests[0], reads(schedule.body)
    inside = (x for load in loads for index in load.coordinates for x in rewriting.parts(index))
    found = [x for x in inside if isinstance(x, nodes.Division) and not _is_fixed(schedule, x)]
    if not all(x.args[0] in nest and _is_fixed(schedule, x.args[1]) for x in found):
        return None
    lasts = [load.coordinates[-1] for load in loads if load.coordinates]
    return next((x for x in found if x in lasts or x.args[0] == nest[-1]), None)


def _flat_case(schedule: Schedule) -> tuple[Condition, tuple[Expr, ...], dict[Expr, Expr]] | None:
    """When all tensors have one shape and are read in step, so that one loop is enough."""
    nest = ir.perfect_nest(schedule.find(schedule.nests[0][0]))
    at = tuple(loop.variable for loop in nest)
    loads = [load for load, _ in accesses(schedule.body) if load.coordinates]
    if len(nest) < 2 or not loads or schedule.loops != list(at):
        return None
    knowing = {}
    for load in loads:
        if len(load.coordinates) != len(at):
            return None
        for coordinate, size, loop in zip(load.coordinates, load.buffer.shape, at, strict=True):
            if coordinate not in (loop, nodes.Select(nodes.Equal(size, 1), 0, loop)):
                return None
            knowing[coordinate] = loop
    names = {loop.name for loop in at}
    others = (x for x in rewriting.terms(schedule.body) if isinstance(x, ir.Index | ir.Test))
    shapes = [
        *dict.fromkeys([*(x.buffer.shape for x in loads[::-1]), tuple(x.extent for x in nest)])
    ]
    if any(rewriting.names_used(term) & names for term in others) or not all(
        _is_fixed(schedule, size) for shape in shapes for size in shape
    ):
        return None
    shape = shapes[0]
    same = [nodes.Equal(x, y) for other in shapes[1:] for x, y in zip(other, shape, strict=True)]
    condition = all_of(map(Condition, [*same, *(nodes.AtMost(1, size) for size in shape)]))
    knowing |= {
        x.extent: size for x, size in zip(nest, shape, strict=True) if not x.extent.is_Integer
    }
    return (condition, shape, knowing) if condition.expression.args else None


def _rows(schedule: Schedule, reorder_sums: bool) -> None:
    nest = schedule.nests[0]
    summed = [loop for loop in schedule.loops if schedule.order(loop) is Order.SUMMED]
    if reorder_sums and summed and schedule.loops[-len(summed) :] == summed:
        kept = [loop for loop in nest if loop not in summed]
        # Threads that shared the columns of a sum would each fetch a part of every row.
        lasts = [load.coordinates[-1] for load in reads(schedule.body) if load.coordinates]
        columns = [loop for loop in kept[-1:] if any(loop.name in names_in(x) for x in lasts)]
        _share(schedule, [loop for loop in nest if loop not in columns], _SUM_COST)
        inner = [*kept[-1:], summed[-1]]
        _unstretched(schedule, kept[-1] if kept else summed[0], inner, _sum(kept, summed))
    elif schedule.loops[-1] == nest[-1] and schedule.order(nest[-1]) is Order.FREE:
        across = _transposed_loop(schedule, nest)
        cost = _SCATTERED_COST if across else _cost(schedule.find(nest[-1]))
        _share(schedule, nest, cost, across)
        _pieces(schedule, nest, _MOST_PIECES)
    else:
        _share(schedule, nest, _COMPUTED_COST)


def _cost(row: ir.Loop) -> float:
    """Memory sets the pace of a row, unless it looks elements up or does more than arithmetic."""
    primitives = {x.primitive for x in rewriting.terms(row.body) if isinstance(x, ir.Apply)}
    if primitives - {"add", "subtract", "multiply", "cast"}:
        return _COMPUTED_COST
    lookups = tuple(x for x in ir.statements(row.body) if isinstance(x, ir.Bind))
    return _SCATTERED_COST if row.variable.name in rewriting.free_names(lookups) else 1


def _share(schedule: Schedule, nest: list[Expr], cost: float, across: Expr | None = None) -> None:
    """`across` goes along the input's rows, so it is shared only if no other loop divides well."""

    def is_free(loop: Expr) -> bool:
        extent = schedule.find(loop).extent
        return schedule.order(loop) is Order.FREE and _is_fixed(schedule, extent)

    free = list(takewhile(is_free, nest))[:_MOST_SHARED]
    schedule.try_parallel(*sorted(free, key=lambda loop: loop in (across, nest[-1])), cost=cost)


def _pieces(schedule: Schedule, nest: list[Expr], most: int) -> None:
    """Makes one loop for each input of a concatenation, so that no element needs a test."""
    present = [loop for loop in nest if loop in schedule.loops]
    stores = [action for action in rewriting.actions(schedule.body) if isinstance(action, ir.Store)]
    choices = [term for term in rewriting.terms(schedule.body) if isinstance(term, ir.Choose)]
    match stores:
        case [ir.Store(value=ir.Choose(ir.Test(test), _, ir.Load() | ir.Choose()))]:
            for loop in present if len(choices) < most else ():
                if cut_of(test, schedule.find(loop)) is not None:
                    piece = partial(_pieces, nest=nest, most=most)
                    return schedule.partition(loop, Condition(test), piece, piece)
    if across := _transposed_loop(schedule, present):
        # With an axis of 1 at either end, a square would hold a single row or column.
        is_wide = all_of(
            Size(x.buffer.shape[-1]) > 1 for x, _ in accesses(schedule.body) if x.coordinates
        )
        squares = partial(_transpose, nest=present, across=across)
        return schedule.specialise(present[0], is_wide, squares, Schedule.keep_scalar)
    return _unstretched(schedule, nest[-1], nest[-1:], partial(_row, loop=nest[-1]))


def _row(schedule: Schedule, loop: Expr, steps: tuple[int, ...] = (1, 2, -1)) -> None:
    """Only a constant step can be read in vectors, so each of the usual ones gets a copy."""
    schedule.vectorise(loop)
    lasts = (x.coordinates[-1] for x in reads((schedule.find(loop),)) if x.coordinates)
    terms = (term for last in lasts if last.is_Add for term in last.args if term.is_Mul)
    factors = (factor for term in terms if loop.name in names_in(term) for factor in term.args)
    step = next((x for x in factors if x.is_Symbol and _is_fixed(schedule, x)), None)
    if step is not None:
        others = partial(_row, loop=loop, steps=steps[1:]) if steps[1:] else Schedule.keep_scalar
        schedule.specialise(loop, Size(step) == steps[0], None, others, [(step, steps[0])])


def _unstretched(
    schedule: Schedule, loop: Expr, inner: list[Expr], then: Recipe, most: int = _MOST_STRETCHED
) -> None:
    """Makes a copy of a loop for each way in which the `inner` loops may be broadcast."""
    old = schedule.find(loop)
    varying, names = rewriting.names_defined((old,)), {other.name for other in inner}
    tests = (
        index.args[0]
        for load in reads((old,))
        for index in load.coordinates
        if isinstance(index, nodes.Select) and names_in(index) & names
    )
    test = next((found for found in tests if varying.isdisjoint(names_in(found))), None)
    if test is None or not most:
        then(schedule)
    else:
        rest = partial(_unstretched, loop=loop, inner=inner, then=then, most=most - 1)
        schedule.specialise(loop, Condition(test), rest, rest)


def _sum(kept: list[Expr], summed: list[Expr]) -> Recipe:
    """Vectors run along whichever of the innermost kept and summed axes is contiguous."""

    def recipe(schedule: Schedule) -> None:
        loads = reads(schedule.find(summed[0]).body)
        if _reads_along(loads, summed[-1]) or not kept or not _reads_along(loads, kept[-1]):
            if _is_one_sum(schedule, summed):
                _split_reduction(schedule, summed[0], summed[-1])
        elif schedule.order(kept[-1]) is Order.FREE and _is_plain(schedule.find(kept[-1]), summed):
            _, column = schedule.split(kept[-1], _COLUMN_BLOCK)
            schedule.distribute(column)
            schedule.reorder(*summed, column)
            _, lane = schedule.split(column, _SUM_LANES)
            schedule.vectorise(lane)
            schedule.separate_tails(lane, [lane])

    return recipe


def _is_one_sum(schedule: Schedule, summed: list[Expr]) -> bool:
    """Says whether these loops are one nest, which adds to one element throughout."""
    nest = ir.perfect_nest(schedule.find(summed[0]))
    stores = [action for action in rewriting.actions(nest[-1].body) if isinstance(action, ir.Store)]
    if [loop.variable for loop in nest] != summed or len(stores) != 1:
        return False
    varying = rewriting.names_defined((nest[0],))
    return not any(names_in(index) & varying for index in stores[0].coordinates)


def _is_plain(loop: ir.Loop, summed: list[Expr]) -> bool:
    """Says whether a loop holds just a rectangle of summed loops, with stores around it."""
    inner = [part for part in loop.body if isinstance(part, ir.Loop)]
    if len(inner) != 1 or [part.variable for part in ir.perfect_nest(inner[0])] != summed:
        return False
    position = loop.body.index(inner[0])
    before, after = loop.body[:position], loop.body[position + 1 :]
    extents = (names_in(part.extent) for part in ir.perfect_nest(inner[0]))
    return (
        all(isinstance(part, ir.Store) for part in before)
        and all(isinstance(part, ir.Store | ir.Let) for part in after)
        and not any(loop.variable.name in names for names in extents)
    )


def _split_reduction(schedule: Schedule, outermost: Expr, innermost: Expr) -> None:
    # Several vectors, so that an addition need not wait for the one before it.
    step, lane = schedule.split(innermost, _SUM_LANES)
    schedule.accumulate(step if outermost == innermost else outermost, [lane])
    schedule.vectorise(lane)
    schedule.separate_tails(lane, [lane])


def _transposed_loop(schedule: Schedule, nest: list[Expr]) -> Expr | None:
    """Returns the loop along the input's rows, if the innermost is along the output's."""
    match schedule.find(nest[-1]).body:
        case (
            ir.Store(_, at, ir.Load() as load) | ir.Store(_, at, ir.Choose(_, ir.Load() as load)),
        ):
            limiting = set().union(*(names_in(schedule.find(loop).extent) for loop in nest))
            if is_contiguous(at, nest[-1]) and all(schedule.order(x) is Order.FREE for x in nest):
                across = (loop for loop in nest[:-1] if is_contiguous(load.coordinates, loop))
                return next((loop for loop in across if loop.name not in limiting), None)
    return None


def _transpose(schedule: Schedule, nest: list[Expr], across: Expr) -> None:
    """Squares that are turned in registers, along a few rows of the input at a time."""
    (store,) = rewriting.actions(schedule.body)
    assert isinstance(store, ir.Store)
    side = schedule.lanes(store.buffer.dtype, most=16)
    block, inside = schedule.split(across, 1024 if _has_avx512(schedule) else 256)
    (square, row), (strip, lane) = schedule.split(inside, side), schedule.split(nest[-1], side)
    others, lines = (loop for loop in nest[:-1] if loop != across), [row, lane]
    schedule.reorder(*others, block, strip, square, *lines)

    def in_registers(part: Schedule) -> None:
        part.unroll(row)
        part.vectorise(lane)

    tails = in_registers if _has_avx512(schedule) else Schedule.keep_scalar
    schedule.separate_tails(row, lines, in_registers, tails)


def _has_avx512(schedule: Schedule) -> bool:
    """It brings twice as many registers, and masks that cost nothing."""
    return schedule.vector_bytes == 64


def _reads_along(loads: Iterable[ir.Load], loop: Expr) -> bool:
    return any(is_contiguous(load.coordinates, loop) for load in loads)


def _is_fixed(schedule: Schedule, expression: Expr) -> bool:
    return all(map(schedule.is_argument, names_in(expression)))
