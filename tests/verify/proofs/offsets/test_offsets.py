"""`prove` on programs that work out their own offsets. No framework is needed."""

import pytest

from shapeproof.codegen import ir
from shapeproof.shapes import DType, Size, ceil_divide
from shapeproof.shapes.symbolic.nodes import symbol
from shapeproof.verify.proofs.goals import Strided
from shapeproof.verify.proofs.programs import prove

FLOAT32 = DType("float32")
M, N, stride, pid, lane = (Size(symbol(name)) for name in ("M", "N", "stride", "pid", "lane"))
TILES = ceil_divide(N, 8)
ROW, COLUMN = pid // TILES, pid % TILES * 8 + lane


def matrix(name, role, step):
    sizes = [Size(size).expression for size in (M, N, step, 1)]
    return ir.Buffer(name, FLOAT32, (*sizes[:2],), role, None, (*sizes[2:],), ir.Placement(name))


def copy(
    read=ROW * stride + COLUMN,
    written=ROW * N + COLUMN,
    programs=M * TILES,
    bits=64,
    is_atomic=False,
    given=(),
    tables=None,
):
    """Returns what is not proved of a tiled copy from rows with gaps between them."""
    x, out = matrix("x", "input", stride), matrix("out", "output", N)
    value = ir.Load(x, (Size(read).expression,))
    store = ir.Store(out, (ir.Narrow(written.expression, bits),), value, is_atomic=is_atomic)
    masked = ir.If(ir.Test((COLUMN < N).expression), (store,))
    lanes = ir.Loop(lane.expression, Size(8).expression, (masked,), "vector")
    body = (ir.Loop(pid.expression, programs.expression, (lanes,), "grid"),)
    facts = (M >= 0, N >= 0, stride >= 0, M < 2**20, N < 2**20, *given)
    known = tuple(fact.expression for fact in facts)
    call = Strided(known, sizes=("M", "N"), strides=("stride",), tables=tables or {})
    proofs = prove(ir.Program("copy", (x, out), body), call)
    return {name: proof for name, proof in proofs.items() if proof.status != "proved"}


def test_a_tiled_copy_is_proved():
    assert copy() == {}


@pytest.mark.parametrize(
    ("slip", "obligation", "sizes"),
    [
        ({"read": ROW * N + COLUMN}, "in-bounds", (2, 1)),
        ({"read": ROW * N + COLUMN, "given": [stride >= N]}, "in-bounds", (2, 1)),
        ({"programs": M * (N // 8)}, "covered", (1, 1)),
        ({"is_atomic": True}, "covered", (1, 1)),
        ({"written": ROW // 2 * N + COLUMN}, "disjoint-writes", (2, 1)),
        ({"bits": 8, "given": [M == 1]}, "no-overflow", (1, 129)),
    ],
)
def test_a_slip_is_refuted_at_the_smallest_sizes(slip, obligation, sizes):
    proof = copy(**slip)[obligation]
    assert (proof.status, proof.model["M"], proof.model["N"]) == ("refuted", *sizes)


def test_an_index_from_a_table_is_in_bounds_only_by_what_is_stated_of_it():
    rows = symbol("rows")
    read = Size(ir.Lookup(rows, ROW.expression)) * stride + COLUMN
    assert copy(read, tables={"rows": ((Size(rows) >= 0) & (Size(rows) < M)).expression}) == {}
    proof = copy(read, tables={"rows": ((Size(rows) >= 0) & (Size(rows) <= M)).expression})
    assert proof["in-bounds"].violation.values == {"rows": {(0,): 1}}
