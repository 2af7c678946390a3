"""`prove` takes programs that no compute made: grids, strided buffers and narrow integers."""

import pytest

from shapeproof.codegen import ir
from shapeproof.shapes import DType, Size, ceil_divide, select
from shapeproof.shapes.symbolic.nodes import symbol
from shapeproof.verify.proofs.goals import Assumptions, extent_of
from shapeproof.verify.proofs.programs import prove

FLOAT32 = DType("float32")
n, m, stride, pid, lane = (Size(symbol(name)) for name in ("n", "m", "stride", "pid", "lane"))
ZERO = ir.Constant(0.0, FLOAT32)


def expressions(*sizes):
    return tuple(Size(size).expression for size in sizes)


def buffer(name, role, *shape, strides=None):
    return ir.Buffer(
        name, FLOAT32, expressions(*shape), role, None, strides and expressions(*strides)
    )


def launch(programs, lanes, *body, kind="grid"):
    inner = ir.Loop(lane.expression, Size(lanes).expression, body)
    return (ir.Loop(pid.expression, Size(programs).expression, (inner,), kind),)


def proofs_of(buffers, body, *facts):
    known = tuple(fact.expression for fact in (n >= 0, m >= 0, stride >= 0, *facts))
    tensors = tuple(extent_of(tensor.shape, tensor.dtype) for tensor in buffers)
    assumptions = Assumptions(known, tensors, integers=(stride.expression,))
    return prove(ir.Program("kernel", tuple(buffers), body), assumptions)


def failures(proofs):
    return {name: proof.status for name, proof in proofs.items() if proof.status != "proved"}


def copying(programs=ceil_divide(n, 128), step=128, mask=lambda at: at < n, bits=64):  # noqa: B008
    x, out = buffer("x", "input", n), buffer("out", "output", n)
    at = Size(ir.Narrow((pid * step + lane).expression, Size(bits).expression))
    store = ir.Store(out, expressions(at), ir.Load(x, expressions(at)))
    return [x, out], launch(programs, 128, ir.If(ir.Test(mask(at).expression), (store,)))


def test_a_masked_copy_meets_every_obligation():
    proofs = proofs_of(*copying())
    assert not failures(proofs) and proofs["disjoint-writes"].counts["goals"] > 0


@pytest.mark.parametrize(
    ("fault", "obligation", "problem"),
    [
        ({"mask": lambda at: at <= n}, "in-bounds", "reads x[1], outside its shape [1]"),
        ({"programs": n // 128}, "covered", "never writes out[0], within its shape [1]"),
        (
            {"step": 127, "programs": ceil_divide(n, 127)},
            "disjoint-writes",
            "writes out[127] while iteration",
        ),
        ({"bits": 32}, "no-overflow", "is 2147483648, which does not fit int32"),
    ],
)
def test_each_fault_is_refuted_under_its_own_obligation_alone(fault, obligation, problem):
    proofs = proofs_of(*copying(**fault))
    assert failures(proofs) == {obligation: "refuted"}
    assert problem in proofs[obligation].violation.problem


def test_a_narrow_integer_is_proved_where_the_sizes_keep_it_small():
    assert not failures(proofs_of(*copying(bits=32), n <= 2**31))
    assert not failures(proofs_of(*copying(bits=select(n < 2**31, 32, 64))))
    assert failures(proofs_of(*copying(bits=select(n < 2**32, 32, 64)))) == {
        "no-overflow": "refuted"
    }


@pytest.mark.parametrize(("least", "status"), [(m, "proved"), (m - 1, "refuted"), (0, "refuted")])
def test_rows_that_overlap_in_memory_are_a_race(least, status):
    out = buffer("out", "output", n, m, strides=(stride, 1))
    body = launch(n, m, ir.Store(out, expressions(pid, lane), ZERO))
    assert proofs_of([out], body, stride >= least)["disjoint-writes"].status == status


@pytest.mark.parametrize(("kind", "status"), [("serial", "proved"), ("grid", "refuted")])
def test_reading_what_another_iteration_writes_is_a_race_unless_they_run_in_order(kind, status):
    data = buffer("data", "mutated", n + 1)
    store = ir.Store(data, expressions(pid), ir.Load(data, expressions(pid + 1)))
    assert proofs_of([data], launch(n, 1, store, kind=kind))["disjoint-writes"].status == status


@pytest.mark.parametrize(("step", "status"), [(n, "proved"), (n - 1, "refuted")])
def test_iterations_that_interleave_are_compared_in_pairs(step, status):
    out = buffer("out", "output", 2 * n)
    body = launch(n, 2, ir.Store(out, expressions(pid + lane * step), ZERO))
    assert proofs_of([out], body)["disjoint-writes"].status == status


def test_an_earlier_program_of_a_grid_initialises_nothing_for_a_later_one():
    out = buffer("out", "output", n)
    value = ir.Choose(ir.Test((pid == 0).expression), ZERO, ir.Load(out, expressions(pid - 1)))
    store = ir.Store(out, expressions(pid), value)
    assert proofs_of([out], launch(n, 1, store, kind="serial"))["covered"].status == "proved"
    assert proofs_of([out], launch(n, 1, store))["covered"].status == "refuted"


@pytest.mark.parametrize("is_outside", [False, True])
def test_a_local_from_outside_a_grid_is_shared(is_outside):
    out, local = buffer("out", "output", n), buffer("total", "local")
    clear, keep = ir.Store(local, (), ZERO), ir.Store(out, expressions(pid), ir.Load(local, ()))
    body = (*[clear] * is_outside, *launch(n, 1, clear, keep))
    assert failures(proofs_of([out], body)) == (
        {"disjoint-writes": "refuted"} if is_outside else {}
    )


def test_a_counterexample_that_divides_by_zero_is_left_to_well_formed():
    out = buffer("out", "mutated", n, m)
    store = ir.Store(out, expressions(n, lane % m), ZERO)
    found = failures(proofs_of([out], launch(1, 1, store), m == 0))
    assert (found["well-formed"], found["in-bounds"]) == ("refuted", "unknown")
