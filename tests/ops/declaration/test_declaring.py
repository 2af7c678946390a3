"""What a declaration says is what runs, or the declaration is refused."""

import runpy
import sys
from math import inf, nan
from types import ModuleType
from typing import Annotated

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.codegen import compute
from shapeproof.ops import Input, Integer, Real, Tensor, operator
from shapeproof.shapes import ShapeError, Size, minimum, require
from shapeproof.verify.sources.modules import operators_of

Vector = Annotated[Tensor, Input("float32", rank=1)]
ONES = np.ones(3, "float32")


def scaling(factor=float):
    @operator
    def scaled(x: Vector, *, by: factor):
        return x

    scaled.compute(lambda out, x, *, by: x * by.cast("float32"))
    return scaled


def test_the_latest_compute_is_the_one_that_runs():
    scaled = scaling()
    assert ops.run(scaled, ONES, by=2).tolist() == [2] * 3
    scaled.compute(lambda out, x: x + 4)
    assert ops.run(scaled, ONES, by=2).tolist() == [5] * 3


def test_a_second_kernel_is_refused():
    (scaled := scaling()).kernel(np.copy)
    with pytest.raises(ValueError, match="already has a kernel"):
        scaled.kernel(np.negative)


def test_a_module_that_gives_a_kernel_can_run_again(tmp_path):
    for name in ("one.py", "other.py"):
        (tmp_path / name).write_text("kernel = scaled.kernel(lambda x, by: x * by)")
    given = {"scaled": scaling()}
    _, again = (runpy.run_path(tmp_path / "one.py", given) for _ in range(2))
    assert given["scaled"].statements.kernel is again["kernel"]
    with pytest.raises(ValueError, match="already has a kernel"):
        runpy.run_path(tmp_path / "other.py", given)


@pytest.mark.parametrize("statement", ["compute", "reference", "law('kept')", "schedule('own')"])
def test_a_module_is_checked_with_each_operator_that_it_adds_to(statement, monkeypatch):
    module = ModuleType(f"adding {statement}")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    module.imported = [scaling()]
    assert operators_of(module) == []
    exec(f"imported[0].{statement}(lambda *_: None)", vars(module))
    assert operators_of(module) == module.imported


def test_a_list_cannot_be_mutated():
    @ops.operator
    def cleared(x: Annotated[ops.Tensor, ops.Input("int64", mutated=True)]):
        return []

    cleared.compute(lambda out, x: x.fill(lambda _: 0))
    for given in ([1, 2], 1, np.int64(1)):
        with pytest.raises(ShapeError, match="x is mutated, so it must be writable"):
            ops.run(cleared, given)


@pytest.mark.parametrize("is_variadic", [False, True])
def test_an_input_named_out_is_not_the_output(is_variadic):
    def one(out: Vector, grad: Vector):
        return grad

    def several(grad: Vector, *out: Vector):
        return [grad]

    declared = operator(several if is_variadic else one)
    declared.compute(lambda result, first, second: [first + second] if is_variadic else first * 2)
    if not is_variadic:
        assert verify.check_operator(declared, checks=["in-bounds"]).status == "refuted"
    ops.run(declared, first := ONES.copy(), second := ONES.copy())
    assert first.tolist() == second.tolist() == [1] * 3


def test_an_attribute_named_out_is_not_the_output():
    @operator
    def head(x: Vector, *, out: Annotated[Size, Integer(low=0)]):
        return x.like([minimum(out, x.shape[0])])

    head.compute(lambda out, x: compute(out.shape, lambda at: x[at]))
    assert ops.run(head, ONES, out=2).tolist() == [1, 1]


def test_true_and_one_are_two_calls():
    @operator
    def cut(x: Vector, *, by: bool | Annotated[Size, Integer(low=0, high=1)]):
        return x.like([0 if by is True else x.shape[0]])

    cut.compute(lambda out, x: compute(out.shape, lambda at: x[at]))
    assert [len(ops.run(cut, ONES, by=value)) for value in (True, 1, np.True_)] == [0, 3, 0]


@pytest.mark.parametrize("outside", [-0.001, 1.5, nan, inf])
def test_a_float_outside_its_range_is_refused(outside):
    scaled = scaling(Annotated[float, Real(low=0, high=1)])
    assert ops.run(scaled, ONES, by=1).tolist() == [1] * 3
    with pytest.raises(ShapeError, match="by must be >= 0 and <= 1"):
        ops.run(scaled, ONES, by=outside)


def test_a_counterexample_keeps_to_the_range_of_a_float():
    scaled = scaling(Annotated[float, Real(low=10, high=20)])
    scaled.compute(lambda out, x: compute(out.shape, lambda at: x[at[0] + 1]))
    found = verify.check_operator(scaled, checks=["in-bounds"])["in-bounds"]
    assert 10 <= found.counterexample.attrs["by"] <= 20


def test_an_empty_range_of_floats_is_refused():
    with pytest.raises(ValueError, match="no float is >= 2 and <= 1"):
        Real(low=2, high=1)


def test_a_symbol_is_not_taken_to_differ_from_a_code():
    @operator
    def head(x: Vector, *, count: Annotated[Size, Integer(low=0, codes=[0])]):
        return x.like(x.shape if isinstance(count, int) else [minimum(count, x.shape[0])])

    @operator
    def as_long_as(x: Vector, other: Vector):
        return head(x, count=other.shape[0])

    for found in (ops.infer(head, "f32[5]", count="N"), ops.infer(as_long_as, "f32[5]", "f32[N]")):
        assert found.bind({"N": 2}).outputs[0].shape == (2,)
        with pytest.raises(ShapeError):
            found.bind({"N": 0})


def likes_nothing(x: Tensor, y: Annotated[Tensor, Input(like="z")]): ...
def takes_anything(x: Tensor, **attrs): ...
def takes_either(x: Vector | Annotated[Tensor, Input(rank=2)]): ...


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (likes_nothing, "which is no earlier input"),
        (takes_anything, "declare each attribute"),
        (takes_either, "a union of tensors"),
    ],
)
def test_a_signature_that_would_be_misread_is_refused(rule, message):
    with pytest.raises(TypeError, match=message):
        operator(rule)


def incrementing():
    @operator
    def incremented(x: Annotated[Tensor, Input("float32", rank=1, mutated=True)], step: Vector):
        require(x.shape[0] == step.shape[0], "the lengths must agree")
        return []

    incremented.compute(lambda out, x, step: x.fill(lambda at: x[at] + step[at]))
    return incremented


def test_a_compute_writes_to_a_mutated_input_in_any_layout():
    memory = np.zeros(6, "float32")
    assert ops.run(incrementing(), memory[::2], ONES) == ()
    ops.run(incrementing(), memory[:3], ONES)
    assert memory.tolist() == [2, 1, 2, 0, 1, 0]
    result = verify.check_operator(incrementing(), checks=["in-bounds", "disjoint-writes"])
    assert [check.status for check in result.checks] == ["proved"] * 2


def test_a_mutated_input_needs_memory_of_its_own():
    memory = np.zeros(4, "float32")
    with pytest.raises(ShapeError, match="x is mutated, so it must not overlap step"):
        ops.run(incrementing(), memory[1:], memory[:3])
    with pytest.raises(ShapeError, match="x is mutated, so it must be writable"):
        ops.run(incrementing(), np.broadcast_to(memory[0], 3), ONES)
