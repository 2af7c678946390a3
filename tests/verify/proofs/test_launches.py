"""A program that cannot be launched is found, even after others like it have been lowered."""

from dataclasses import replace

import pytest

from shapeproof.codegen import ir
from shapeproof.codegen.kernel import KernelFault
from shapeproof.shapes import DType, ShapeError
from shapeproof.shapes.symbolic.nodes import Less, symbol
from shapeproof.verify.proofs.schedules import launches

i, n, k = map(symbol, "ink")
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


def test_a_program_with_nothing_new_is_not_lowered(monkeypatch):
    lowered, checked = [], launches.Launches()
    monkeypatch.setattr(launches, "require_launchable", lambda found, _: lowered.append(found))
    programs = [program(), program(store()), program(kind="vector")]
    for found in programs:
        checked.require(found, ())
    assert lowered == programs[::2]
