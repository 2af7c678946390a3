"""Consecutive iterations of a loop as one vector: loads, stores, arithmetic and sums."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...shapes import DType
from ...shapes.symbolic.nodes import Expr, number
from .. import ir
from ..rewriting import names_used
from . import primitives, streaming
from .emitter import Emitter, Lanewise, Register, integer, lane_of
from .floats import FLOAT32, FLOAT64, NARROW, SUFFIXES
from .indices import step_of
from .scalars import ScalarLowering

_FUSED = {"add": "fadd", "subtract": "fsub", "multiply": "fmul"}
_STEPS = (1, 2, -1)


def covers(loop: ir.Loop, is_ready: Callable[[ir.Term], bool] = lambda _: False) -> bool:
    """Returns whether `Lanes` can emit a loop's body, if it is given the terms that are ready."""
    held = set[ir.Term]()

    def is_covered(term: ir.Term) -> bool:
        if term in held or _is_uniform(term, loop.variable, held) or is_ready(term):
            return True
        if isinstance(term, ir.Load):
            return step_of(term, loop.variable) in _STEPS
        if not isinstance(term, ir.Apply) or primitives.is_slow(term):
            return False
        # LLVM would saturate a float one lane at a time.
        saturates = term.primitive == "cast" and term.operands[0].dtype.kind == "f"
        if term.primitive == "checked_cast" or (saturates and term.dtype.kind in "iu"):
            return False
        return all(map(is_covered, term.operands))

    for statement in loop.body:
        match statement:
            case ir.Let(temporary, value) if is_covered(value):
                held.add(temporary)
            case ir.Store(buffer, at, value) if is_covered(value):
                step = step_of(ir.Load(buffer, at), loop.variable)
                is_total = step == 0 and ir.addend(statement) and _has_own_sums(buffer.dtype)
                if step != 1 and not is_total:
                    return False
            case _:
                return False
    return True


def _has_own_sums(dtype: DType) -> bool:
    return dtype not in (*NARROW, ir.TRUTH)


def _is_uniform(term: ir.Term, lane: Expr, held: Iterable[ir.Term]) -> bool:
    return lane.name not in names_used(term) and set(ir.subterms(term)).isdisjoint(held)


class Active(NamedTuple):
    """The lanes of a vector that take part: `number` of them, after some that are skipped."""

    number: Register
    skipped: Register = integer(0)

    def mask(self, code: Emitter, lanes: Sequence[int]) -> Register:
        """Returns whether each of these lanes is active. A negative one never is."""
        number, skipped = (splat(code, code.convert("trunc", x, "i32"), len(lanes)) for x in self)
        offsets = code.binary("sub", _literal(lanes), skipped)
        return code.emit(f"<{len(lanes)} x i1>", f"icmp ult {offsets}, {number.name}")


@dataclass
class Lanes:
    """`count` iterations from `first` on. Those that are not active touch no memory."""

    lowering: ScalarLowering
    loop: ir.Loop
    count: int
    first: Register
    active: Active | None = None
    """At least one lane. By default they all are."""
    ready: dict[ir.Term, Register] = field(default_factory=dict)
    fuses: bool = False
    """Whether a sum may fuse its products into its additions, which changes their rounding."""

    def __post_init__(self) -> None:
        self.code, self.is_sum = self.lowering.code, False

    def run(self) -> None:
        self._emit(self.loop.body)

    def last_value(self) -> Register:
        """Emits all but the store that ends the body, and returns what that would store."""
        self._emit(self.loop.body[:-1])
        return self._value(ir.terms_of(self.loop.body[-1])[0])

    def _emit(self, block: ir.Block) -> None:
        self.code.scopes[-1].known[self.loop.variable] = self.first
        for statement in block:
            term = ir.addend(statement)
            self.is_sum = self.fuses and term is not None
            if isinstance(statement, ir.Let):
                self.ready[statement.temporary] = self._value(statement.value)
                continue
            assert isinstance(statement, ir.Store)
            target = ir.Load(statement.buffer, statement.coordinates)
            if term is None or step_of(target, self.loop.variable):
                self._store(target, self._value(statement.value))
            else:
                self._add_up(target, self._value(term))

    def _add_up(self, target: ir.Load, vector: Register) -> None:
        """Adds every lane to one element."""
        code, kind = self.code, self.lowering.type_of(target.dtype)
        pointer = self.lowering.address(target.buffer, target.coordinates, "writes")
        total = code.load(kind, pointer)
        if self.active:
            mask = self.active.mask(code, range(self.count))
            vector = code.select(mask, vector, Register(vector.type, "zeroinitializer"))
        if target.dtype.kind == "f":
            function = f"llvm.vector.reduce.fadd.{_suffix(vector.type)}"
            code.store(code.call(kind, function, total, vector, flags="reassoc "), pointer)
        else:
            lanes = code.call(kind, f"llvm.vector.reduce.add.{_suffix(vector.type)}", vector)
            code.store(code.binary("add", total, lanes), pointer)

    def _store(self, target: ir.Load, value: Register) -> None:
        code, size = self.code, self.count * target.dtype.itemsize
        pointer = self.lowering.address(target.buffer, target.coordinates, "writes")

        def whole(vector: Register = value) -> None:
            streaming.store_vector(self.lowering, target.buffer, vector, size, pointer)

        if self.active is None:
            return whole()
        mask = self.active.mask(code, range(self.count))
        if self._has_every_lane(target):
            return whole(code.select(mask, value, self._load(target)))

        def part() -> None:
            code.call("void", f"llvm.masked.store.{_suffix(value.type)}.p0", value, pointer, mask)

        if ir.max_iterations(self.loop.extent) != self.count:  # the end of a row is never full
            return part()
        # A masked store is slow even when the mask is full.
        is_short = code.binary("icmp slt", self.active.number, integer(self.count))
        return code.branch(is_short, part, whole)

    def _load(self, load: ir.Load) -> Register:
        """Loads the span from the lowest element to the highest, and picks each lane's from it."""
        code, step = self.code, step_of(load, self.loop.variable) or 1
        element, length = self.lowering.type_of(load.dtype), self.count * abs(step)
        pointer = self.lowering.address(load.buffer, load.coordinates, "reads")
        picks = range(0, length, abs(step))
        if step < 0:
            pointer, picks = code.element(element, pointer, integer(1 - length)), picks[::-1]
        active = None if self._has_every_lane(load) else self.active
        if step > 1:  # the gap after the last element may be outside the buffer
            active = active or Active(integer(self.count))
        lanes = [picks.index(place) if place in picks else -1 for place in range(length)]
        mask = active.mask(code, lanes) if active else None
        vector = load_vector(code, f"<{length} x {element}>", pointer, mask)
        return vector if step == 1 else shuffle(code, vector, vector, picks)

    def _has_every_lane(self, load: ir.Load) -> bool:
        """Returns whether it is a whole row of a local, which needs no mask."""
        row = (self.loop.variable, number(self.count))
        return load.buffer.role == "local" and (load.coordinates[-1], load.buffer.shape[-1]) == row

    def _value(self, term: ir.Term) -> Register:
        if term in self.ready:
            return self.ready[term]
        if _is_uniform(term, self.loop.variable, self.ready):
            return splat(self.code, self.lowering.value(term), self.count)
        if isinstance(term, ir.Load):
            return self._load(term)
        assert isinstance(term, ir.Apply)
        code, source = Lanewise(self.code, self.count), term.operands[0].dtype
        operands = [lane_of(self._value(operand)) for operand in term.operands]
        kind = self.lowering.type_of(term.dtype)
        if term.primitive == "reinterpret":
            return code.vector(code.convert("bitcast", operands[0], kind))
        if self.is_sum and term.primitive in _FUSED and source in (FLOAT32, FLOAT64):
            return code.vector(code.binary(f"{_FUSED[term.primitive]} contract", *operands))
        if source == ir.TRUTH:
            operands = [code.binary("icmp ne", operand, integer(0, 8)) for operand in operands]
        result = primitives.apply(code, term.primitive, operands, source, term.dtype)
        return code.vector(code.convert("zext", result, kind))


def load_vector(code: Emitter, kind: str, pointer: Register, mask: Register | None) -> Register:
    if mask is None:
        return code.emit(kind, f"load {kind}, {pointer}, align 1")
    function, zeros = f"llvm.masked.load.{_suffix(kind)}.p0", Register(kind, "zeroinitializer")
    return code.call(kind, function, pointer, mask, zeros)


def shuffle(code: Emitter, low: Register, high: Register, picks: Iterable[int]) -> Register:
    """Returns some lanes of two vectors, which are numbered one after the other."""
    order = _literal(picks)
    kind = order.type.replace("i32>", low.type.split()[-1])
    return code.emit(kind, f"shufflevector {low}, {high}, {order}")


def splat(code: Emitter, scalar: Register, count: int) -> Register:
    kind = f"<{count} x {scalar.type}>"
    first = code.emit(kind, f"insertelement {kind} poison, {scalar}, i32 0")
    return code.emit(kind, f"shufflevector {first}, {kind} poison, <{count} x i32> zeroinitializer")


def _literal(values: Iterable[int]) -> Register:
    entries = [f"i32 {value}" for value in values]
    return Register(f"<{len(entries)} x i32>", f"<{', '.join(entries)}>")


def _suffix(vector: str) -> str:
    """Returns how an intrinsic's name spells a type: `v8f32` for `<8 x float>`."""
    count, _, element = vector.strip("<>").split()
    return f"v{count}{SUFFIXES.get(element, element)}"
