"""Vector loops and register tiles in LLVM's vector instructions.

This covers loads, stores and sums of products. Any other loop is left to LLVM's own vectoriser.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

from ...shapes.dtypes import DType
from ...shapes.symbolic.nodes import Expr, Less, Max, names_in, number
from .. import ir
from ..rewriting import is_contiguous, names_used, terms
from . import streaming
from .emitter import Emitter, Register, integer
from .floats import NARROW, SUFFIXES
from .scalars import ScalarLowering

_MOST_LANES = 64
_INSTRUCTIONS = {"add": "add", "subtract": "sub", "multiply": "mul"}


def can_lower(loop: ir.Loop) -> bool:
    """Returns whether this module covers a vector loop, or an unrolled loop around one."""
    nest = ir.perfect_nest(loop)
    lanes = nest[-1]
    is_tile = [level.kind for level in nest] in (["vector"], ["unrolled", "vector"])
    side, held = ir.max_iterations(lanes.extent) or 0, set[ir.Term]()
    if not is_tile or not 0 < side <= _MOST_LANES:
        return False
    is_square = loop is not lanes and _is_square(loop, lanes)

    def is_covered(term: ir.Term) -> bool:
        if term in held or _is_uniform(term, lanes.variable, held):
            return True
        if is_square and _is_column(term, loop.variable, lanes.variable):
            return True
        if isinstance(term, ir.Load):
            return is_contiguous(term.coordinates, lanes.variable)
        if not isinstance(term, ir.Apply) or term.dtype in NARROW:
            return False
        return term.primitive in _INSTRUCTIONS and all(map(is_covered, term.operands))

    for statement in lanes.body:
        match statement:
            case ir.Let(temporary, value) if is_covered(value):
                held.add(temporary)
            case ir.Store(_, at, value) if is_covered(value) and is_contiguous(at, lanes.variable):
                pass
            case ir.Store(buffer, at, value) if ir.addend(statement) and is_covered(value):
                is_one_total = _is_uniform(ir.Load(buffer, at), lanes.variable, held)
                if not is_one_total or buffer.dtype in NARROW:
                    return False
            case _:
                return False
    return True


def lower(lowering: ScalarLowering, loop: ir.Loop) -> None:
    code, lanes = lowering.code, ir.perfect_nest(loop)[-1]
    if loop is lanes:
        return _Lanes(lowering, lanes).run()
    columns: dict[ir.Term, Register] = {}
    for term in terms(lanes.body) if _is_square(loop, lanes) else ():
        is_new = not any(term in ir.subterms(column) for column in columns)
        if is_new and _is_column(term, loop.variable, lanes.variable):
            columns[term] = _transposed(lowering, term, loop, lanes)
    if not columns:
        return lowering.unroll(loop, lambda _: _Lanes(lowering, lanes).run())

    def iteration(row: Register) -> None:
        code.scopes[-1].known[loop.variable], ready = row, {}
        for term, square in columns.items():
            kind = _vector(lowering, term.dtype, lanes)
            ready[term] = code.load(kind, code.element(kind, square, row))
        _Lanes(lowering, lanes, ready).run()

    return code.loop(lowering.indices.lower(loop.extent), iteration, is_scalar=True)


def _vector(lowering: ScalarLowering, dtype: DType, lanes: ir.Loop) -> str:
    return f"<{ir.max_iterations(lanes.extent)} x {lowering.type_of(dtype)}>"


def _is_square(rows: ir.Loop, lanes: ir.Loop) -> bool:
    side = ir.max_iterations(lanes.extent) or 0
    is_upright = rows.variable.name not in names_in(lanes.extent)
    return is_upright and ir.max_iterations(rows.extent) == side and side.bit_count() == 1


def _is_uniform(term: ir.Term, lane: Expr, held: Iterable[ir.Term]) -> bool:
    return lane.name not in names_used(term) and set(ir.subterms(term)).isdisjoint(held)


def _is_column(term: ir.Term, row: Expr, lane: Expr) -> bool:
    """Returns whether a term reads an input that is contiguous along the rows, or padding."""
    match term:
        case ir.Choose(ir.Test() as test, ir.Load() as load, ir.Constant()):
            return row.name not in names_used(test) and _is_column(load, row, lane)
        case ir.Load(buffer, at) if buffer.role == "input" and lane.name in names_used(term):
            return is_contiguous(at, row) and not is_contiguous(at, lane)
    return False


def _transposed(lowering: ScalarLowering, term: ir.Term, rows: ir.Loop, lanes: ir.Loop) -> Register:
    """Loads a square along the rows, transposes it in registers, and returns its stack slot.

    With the stores and the edges unrolled too, it would take a second to compile.
    """
    code, side = lowering.code, ir.max_iterations(lanes.extent) or 0
    kind, mask = _vector(lowering, term.dtype, lanes), _mask(lowering, rows)
    square = code.slot(kind, side)

    def read(part: ir.Term, place: Register) -> None:
        if isinstance(part, ir.Choose):
            branches = (partial(read, branch, place) for branch in (part.chosen, part.otherwise))
            code.branch(lowering.test(part.condition), *branches)
        elif isinstance(part, ir.Load):
            pointer = lowering.address(part.buffer, part.coordinates, "reads")
            # A processor follows only a few streams by itself, and each column is one.
            streaming.prefetch(code, pointer, 4 * streaming.LINE)
            code.store(_load(code, kind, pointer, mask), place)
        else:
            code.store(_splat(code, lowering.value(part), side), place)

    def column(lane: Register) -> None:
        code.scopes[-1].known.update({rows.variable: integer(0), lanes.variable: lane})
        read(term, code.element(kind, square, lane))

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
            shuffle = f"shufflevector {low}, {high}, {_literal('i32', picks)}"
            vectors[position] = code.emit(kind, shuffle)
    for vector, place in zip(vectors, places, strict=True):
        code.store(vector, place)
    return square


def _mask(lowering: ScalarLowering, loop: ir.Loop) -> Register | None:
    """Returns the mask of a loop's active lanes, unless all of them always are."""
    if loop.extent.is_Integer:
        return None
    code, count = lowering.code, ir.max_iterations(loop.extent) or 0
    active = code.convert("trunc", lowering.indices.lower(Max(loop.extent, 0)), "i32")
    test = f"icmp slt {_literal('i32', range(count))}, {_splat(code, active, count).name}"
    return code.emit(f"<{count} x i1>", test)


def _load(code: Emitter, kind: str, pointer: Register, mask: Register | None) -> Register:
    if mask is None:
        return code.emit(kind, f"load {kind}, {pointer}, align 1")
    function, zeros = f"llvm.masked.load.{_suffix(kind)}.p0", Register(kind, "zeroinitializer")
    return code.call(kind, function, pointer, mask, zeros)


def _literal(kind: str, values: Iterable[int]) -> Register:
    entries = [f"{kind} {value}" for value in values]
    return Register(f"<{len(entries)} x {kind}>", f"<{', '.join(entries)}>")


@dataclass
class _Lanes:
    """All the iterations of one vector loop at once. Lanes past a short extent touch no memory."""

    lowering: ScalarLowering
    loop: ir.Loop
    ready: dict[ir.Term, Register] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.code, self.count = self.lowering.code, ir.max_iterations(self.loop.extent) or 0
        self.mask: Register | None = None
        self.flags = ""

    def run(self) -> None:
        self.lowering.when(Less(0, self.loop.extent), self._body)

    def _body(self) -> None:
        self.code.scopes[-1].known[self.loop.variable] = integer(0)
        self.mask = _mask(self.lowering, self.loop)
        for statement in self.loop.body:
            term = ir.addend(statement)
            # A sum that may be reordered may also fuse a product into an addition.
            self.flags = "" if term is None else " contract"
            if isinstance(statement, ir.Let):
                self.ready[statement.temporary] = self._value(statement.value)
                continue
            assert isinstance(statement, ir.Store)
            if term is None or is_contiguous(statement.coordinates, self.loop.variable):
                self._store(statement)
            else:
                self._add_up(statement, self._value(term))

    def _add_up(self, store: ir.Store, vector: Register) -> None:
        """Adds every lane to one element."""
        code, kind = self.code, self.lowering.type_of(store.buffer.dtype)
        pointer = self.lowering.address(store.buffer, store.coordinates, "writes")
        total = code.load(kind, pointer)
        if self.mask is not None:
            vector = code.select(self.mask, vector, Register(vector.type, "zeroinitializer"))
        if store.buffer.dtype.kind == "f":
            function = f"llvm.vector.reduce.fadd.{_suffix(vector.type)}"
            code.store(code.call(kind, function, total, vector, flags="reassoc "), pointer)
        else:
            lanes = code.call(kind, f"llvm.vector.reduce.add.{_suffix(vector.type)}", vector)
            code.store(code.binary("add", total, lanes), pointer)

    def _store(self, store: ir.Store) -> None:
        code, value = self.code, self._value(store.value)
        pointer = self.lowering.address(store.buffer, store.coordinates, "writes")

        def whole(vector: Register = value) -> None:
            size = self.count * store.buffer.dtype.itemsize
            streaming.store_vector(self.lowering, store.buffer, vector, size, pointer)

        def part(mask: Register) -> None:
            code.call("void", f"llvm.masked.store.{_suffix(value.type)}.p0", value, pointer, mask)

        if self.mask is None:
            whole()
        elif self._has_every_lane(store.buffer, store.coordinates):
            whole(code.select(self.mask, value, self._load(store.buffer, store.coordinates)))
        else:
            # A masked store is slow even when the mask is full.
            is_short = self.lowering.indices.lower(Less(self.loop.extent, self.count))
            code.branch(is_short, partial(part, self.mask), whole)

    def _load(self, buffer: ir.Buffer, coordinates: tuple[Expr, ...]) -> Register:
        kind = _vector(self.lowering, buffer.dtype, self.loop)
        pointer = self.lowering.address(buffer, coordinates, "reads")
        if self.flags and buffer.role == "input":  # a sum does little but wait for its terms
            for line in range(0, self.count * buffer.dtype.itemsize, streaming.LINE):
                streaming.prefetch(self.code, pointer, streaming.READ_AHEAD + line)
        mask = None if self._has_every_lane(buffer, coordinates) else self.mask
        return _load(self.code, kind, pointer, mask)

    def _has_every_lane(self, buffer: ir.Buffer, coordinates: tuple[Expr, ...]) -> bool:
        """Returns whether it is a whole row of a local, which needs no mask."""
        row = (self.loop.variable, number(self.count))
        return buffer.role == "local" and (coordinates[-1], buffer.shape[-1]) == row

    def _value(self, term: ir.Term) -> Register:
        if term in self.ready:
            return self.ready[term]
        if _is_uniform(term, self.loop.variable, self.ready):
            return _splat(self.code, self.lowering.value(term), self.count)
        if isinstance(term, ir.Load):
            return self._load(term.buffer, term.coordinates)
        assert isinstance(term, ir.Apply)
        instruction = _INSTRUCTIONS[term.primitive]
        if term.dtype.kind == "f":
            instruction = f"f{instruction}{self.flags}"
        return self.code.binary(instruction, *map(self._value, term.operands))


def _splat(code: Emitter, scalar: Register, count: int) -> Register:
    kind = f"<{count} x {scalar.type}>"
    first = code.emit(kind, f"insertelement {kind} poison, {scalar}, i32 0")
    return code.emit(kind, f"shufflevector {first}, {kind} poison, <{count} x i32> zeroinitializer")


def _suffix(vector: str) -> str:
    """Returns how an intrinsic's name spells a type: `v8f32` for `<8 x float>`."""
    count, _, element = vector.strip("<>").split()
    return f"v{count}{SUFFIXES.get(element, element)}"
