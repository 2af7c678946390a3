"""A loop that only copies, as one `memcpy` for each run of elements that come from one input."""

from functools import partial

from ...shapes.symbolic.nodes import Expr, Less, names_in
from .. import ir
from ..rewriting import offset_from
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
                return (is_fixed or _is_cut(test, loop)) and all(
                    map(is_copied, (chosen, otherwise))
                )
        return False

    match loop.body:
        case (ir.Store(buffer, at, value) as store,) if is_copied(value):
            return store if step_of(ir.Load(buffer, at), loop.variable) == 1 else None
    return None


def _is_cut(test: Expr, loop: ir.Loop) -> bool:
    """Says whether a test is `variable + offset < bound`, which fails from some iteration on."""
    if not isinstance(test, Less) or loop.variable.name in names_in(test.args[1]):
        return False
    return offset_from(test.args[0], loop.variable) is not None


def lower(lowering: ScalarLowering, loop: ir.Loop, store: ir.Store) -> None:
    code, extent = lowering.code, lowering.indices.lower(loop.extent)
    source, length = code.slot("ptr"), code.slot("i64")

    def find(term: ir.Term, most: Register) -> None:
        if isinstance(term, ir.Load):
            code.store(lowering.address(term.buffer, term.coordinates, "reads"), source)
            return code.store(most, length)
        assert isinstance(term, ir.Choose) and isinstance(term.condition, ir.Test)
        until = most
        if _is_cut(test := term.condition.condition, loop):
            left = code.binary("sub", *map(lowering.indices.lower, test.args[::-1]))
            until = code.select(code.binary("icmp ult", left, most), left, most)
        branches = partial(find, term.chosen, until), partial(find, term.otherwise, most)
        return code.branch(lowering.test(term.condition), *branches)

    def run(start: Register) -> Register:
        code.scopes[-1].known[loop.variable] = start
        find(store.value, code.binary("sub", extent, start))
        target, count = (
            lowering.address(store.buffer, store.coordinates, "writes"),
            code.load("i64", length),
        )
        copy(code, target, code.load("ptr", source), count, store.buffer.dtype.itemsize)
        return count

    code.loop(extent, run, is_scalar=True)


def copy(code: Emitter, target: Register, source: Register, count: Register, size: int) -> None:
    code.call("ptr", "memcpy", target, source, code.binary("mul", count, integer(size)))
