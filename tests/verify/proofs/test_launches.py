"""A program that cannot be launched is found, even after others like it have been lowered."""

from dataclasses import replace
from typing import Annotated

import pytest

from shapeproof import ops, verify
from shapeproof.codegen import compute, ir
from shapeproof.codegen.kernel import KernelFault
from shapeproof.shapes import DType, ShapeError
from shapeproof.shapes.symbolic.nodes import Less, number, symbol
from shapeproof.verify.proofs.schedules import launches

i, j, n, k = map(symbol, "ijnk")
OUT = ir.Buffer("out", ir.INDEX, (n,), "output")
HELD = ir.Named("t", ir.INDEX)


def store(at=i, value=HELD, buffer=OUT):
    return ir.Store(buffer, (at,), value)


def program(*inside, after=(), kind="serial", **changes):
    start = ir.Let(HELD, ir.Index(i)), ir.If(ir.Test(Less(i, n)), (ir.Bind(k, HELD), store(k)))
    body = (ir.Loop(i, n, (*start, *inside), kind), store(n, ir.Index(n)), *after)
    return replace(ir.Program("fill", (OUT,), body), **changes)


@pytest.mark.parametrize(
    ("wrong", "error"),
    [
        (program(store(k)), KernelFault),
        (program(after=[store(i, ir.Index(n))]), KernelFault),
        (program(after=[store(n)]), RuntimeError),
        (program(store(value=ir.Named("rate", ir.INDEX))), KernelFault),
        (program(buffers=(OUT, ir.Buffer("spare", ir.INDEX, (i,), "scratch"))), KernelFault),
        (program(teams=(ir.Team((), (i,), n),)), KernelFault),
        (program(kind="grid"), NotImplementedError),
        (program(store(ir.Lookup(n, i))), NotImplementedError),
        (program(store(buffer=replace(OUT, strides=(n,)))), NotImplementedError),
        (program(store(buffer=replace(OUT, dtype=DType("int4")))), ShapeError),
        (program(store(value=ir.Constant(1 << 70, ir.INDEX))), OverflowError),
    ],
)
def test_a_fault_after_a_right_program(wrong, error):
    checked = launches.Launches()
    checked.require(program(), ())
    with pytest.raises(error):
        checked.require(wrong, ())


def in_threads(*body, variable=j, extent=n):
    return ir.Loop(variable, extent, body, "parallel")


OWN = store(j, ir.Index(j))
SHARED = in_threads(ir.Let(HELD, ir.Index(j)), store(j), in_threads(OWN))


@pytest.mark.parametrize(
    "wrong",
    [
        in_threads(store(i, ir.Index(j))),
        in_threads(store(j)),
        in_threads(OWN, extent=i),
        in_threads(in_threads(OWN, variable=k, extent=j)),
        in_threads(OWN, in_threads(OWN, variable=k)),
    ],
)
def test_a_thread_has_no_value_from_around_it(wrong):
    checked = launches.Launches()
    checked.require(program(SHARED), ())
    with pytest.raises((KernelFault, RuntimeError)):
        checked.require(program(wrong), ())


def test_a_local_has_a_fixed_size():
    checked, local = launches.Launches(), ir.Buffer("row", ir.INDEX, (number(4),), "local")
    checked.require(program(store(buffer=local)), ())
    with pytest.raises(TypeError):
        checked.require(program(store(buffer=replace(local, shape=(n,)))), ())


def test_a_schedule_that_parts_its_parallel_loops_in_a_later_case_is_refuted():
    @ops.operator
    def copied(x: Annotated[ops.Tensor, ops.Input("float32", rank=2)], *, is_early: bool):
        return x.like(x.shape)

    copied.compute(lambda out, x: compute(out.shape, lambda at: x[at]))

    @copied.schedule("shared")
    def _(schedule, *, is_early):
        rows, columns = schedule.loops
        schedule.parallel(rows, columns)
        tasks = schedule.loops[1]
        schedule.specialise(tasks if is_early else rows, schedule.extent(tasks) == 1)

    found = verify.check_operator(copied, checks=["schedule"], profile="quick")["schedule"]
    assert "is needed at the launch" in found.counterexample.problem


def test_a_program_with_nothing_new_is_not_lowered(monkeypatch):
    lowered, checked = [], launches.Launches()
    monkeypatch.setattr(launches, "require_launchable", lambda found, _: lowered.append(found))
    programs = [program(), program(store()), program(kind="vector")]
    programs += [program(store(), store()), program(SHARED)]
    programs += [program(in_threads(in_threads(OWN, variable=k)))]
    for found in programs:
        checked.require(found, ())
    assert lowered == programs[::2]
