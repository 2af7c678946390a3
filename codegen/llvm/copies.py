"""A loop that only copies, as one `memcpy` for each run of elements that come from one input."""

from functools import partial

from ...shapes.symbolic.nodes import names_in
from .. import ir
from ..schedules.trees import cut_of
from .emitter import Emitter, Register, integer
from .indices import step_of
from .scalars import ScalarLowering


def store_of(loop: ir.Loop) -> ir.Store | None:
    """Returns the loop's one statement, if that copies consecutive elements of inputs."""

    def is_copied(term: ir.Term) -> bool:
        match term:
            case ir.Load(buffer):
                return buffer.role == "input" and step_of(term, loop.variable) == 1
            case ir.Choose(ir.Test(test), chosen, otherwise):
                is_fixed = loop.variable.name not in names_in(test)
                has_runs = is_fixed or cut_of(test, loop) is not None
                return has_runs and is_copied(chosen) and is_copied(otherwise)
        return False

    match loop.body:
        case (ir.Store(buffer, at, value) as store,) if is_copied(value):
            return store if step_of(ir.Load(buffer, at), loop.variable) == 1 else None
    return None


def lower(lowering: ScalarLowering, loop: ir.Loop, store: ir.Store) -> None:
    code, extent = lowering.code, lowering.indices.lower(loop.extent)
    source, length = code.slot("ptr"), code.slot("i64")

    def find(term: ir.Term, most: Register) -> None:
        if isinstance(term, ir.Load):
            code.store(lowering.address(term.buffer, term.coordinates, "reads"), source)
            return code.store(most, length)
        assert isinstance(term, ir.Choose) and isinstance(term.condition, ir.Test)
        until, test = most, term.condition.condition
        if cut_of(test, loop) is not None:
            left = code.binary("sub", *map(lowering.indices.lower, test.args[::-1]))
            until = code.select(code.binary("icmp ult", left, most), left, most)
        branches = partial(find, term.chosen, until), partial(find, term.otherwise, most)
        return code.branch(lowering.test(term.condition), *branches)

    def run(start: Register) -> Register:
        code.scopes[-1].known[loop.variable] = start
        find(store.value, code.binary("sub", extent, start))
        target = lowering.address(store.buffer, store.coordinates, "writes")
        count = code.load("i64", length)
        copy(code, target, code.load("ptr", source), count, store.buffer.dtype.itemsize)
        return count

    code.loop(extent, run, is_scalar=True)


def copy(code: Emitter, target: Register, source: Register, count: Register, size: int) -> None:
    code.call("ptr", "memcpy", target, source, code.binary("mul", count, integer(size)))
