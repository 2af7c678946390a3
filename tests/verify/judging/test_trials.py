"""Which statement a trial blames, and the inputs that are mutated or None."""

from typing import Annotated

import numpy as np
import pytest

from shapeproof import ops, verify
from shapeproof.codegen import compute
from shapeproof.shapes import ShapeError, broadcast, require

Vector = Annotated[ops.Tensor, ops.Input("float32", rank=1)]
Positions = Annotated[ops.Tensor, ops.Input("int64", rank=1, positions=True)]
Target = Annotated[ops.Tensor, ops.Input("float32", rank=1, mutated=True)]


def fuzz(operator):
    return verify.check_operator(operator, checks=["fuzz"], profile="quick")["fuzz"]


def fault(operator):
    found = fuzz(operator).counterexample
    return found.kind, found.problem


def vectors(function):
    """The reference, with the check of ranks that every one needs."""

    def checked(*arrays):
        if any(array is not None and array.ndim != 1 for array in arrays):
            raise ValueError("expected vectors")
        return function(*arrays)

    return checked


def taking(reference, kernel=lambda x, at: x[at]):
    @ops.operator
    def take(x: Vector, at: Positions):
        return x.like(at.shape)

    take.kernel(kernel)
    return take.variant(reference=reference and vectors(reference))


@pytest.mark.parametrize(
    ("slip", "problem"),
    [
        (lambda x, at: np.relu(x), "the reference raised AttributeError"),
        (lambda x, at: x[at] + "1", "the reference raised UFuncTypeError"),
        (lambda x, at: x[at] if len(at) < 3 else position, "the reference raised NameError"),  # noqa: F821
        (lambda x, at: None, "in the reference, the result is no array"),
    ],
)
def test_a_slip_in_the_reference_is_its_own_error(slip, problem):
    kind, said = fault(taking(slip))
    assert kind == "error" and said.startswith(problem)


def test_a_slip_in_a_kernel_is_no_refusal_of_values():
    assert fault(taking(None, lambda x, at: x.tkae(at)))[0] == "valid call refused"
    assert fuzz(taking(None)).status == "passed"


def raising_on_purpose(x, at):
    if ((at < 0) | (at >= len(x))).any():
        raise TypeError("no position")
    return x[at]


def needing_distinct_positions(x, at):
    if len(set(at.tolist())) < len(at):
        raise ValueError("a position is there twice")
    return x[at]


@pytest.mark.parametrize("reference", [np.take, raising_on_purpose, needing_distinct_positions])
def test_a_refusal_of_values_is_no_fault(reference):
    found = fuzz(taking(lambda x, at: reference(x, at) if len(at) else x[at]))
    assert (found.status, found.reason) == ("passed", "")


def needing_as_many(x, at):
    if len(at) != len(x):
        raise ValueError("there must be one position for each element")
    return x[at]


def test_a_refusal_of_shapes_is_a_missing_requirement():
    assert fault(taking(needing_as_many))[0] == "invalid call accepted"
    assert fault(taking(None, needing_as_many))[0] == "valid call refused"


def test_a_refusal_that_no_values_avoid_is_a_doubt():
    def reading_first(x, at):
        clipped = at.clip(0, len(x) - 1)
        return needing_as_many(x, clipped) if len(at) and len(x) else x[at]

    found = fuzz(taking(reading_first, lambda x, at: x[at.clip(0, len(x) - 1)]))
    assert found.status == "unknown" and "may lack a requirement" in found.reason


@pytest.mark.parametrize(
    ("offset", "kernel", "expected"),
    [
        (0, np.flip, ("memory fault", "the compute")),
        (1, np.copy, ("wrong value", "out[0] is")),
        (1, lambda x: x[1:], ("wrong shape", "the kernel gives")),
    ],
)
def test_a_compute_and_a_kernel_are_both_judged(offset, kernel, expected):
    @ops.operator
    def flip(x: Vector):
        return x

    flip.compute(lambda out, x: compute(out.shape, lambda at: x[x.shape[0] - offset - at[0]]))
    flip.kernel(kernel)
    kind, problem = fault(flip)
    assert kind == expected[0] and expected[1] in problem


def catching(a: Vector, b: Vector):
    try:
        return a.like(broadcast(a.shape, b.shape))
    except ShapeError:
        return a


def widening(a: Vector):
    return ops.Tensor(a.shape, "float64") if isinstance(a.shape[0].value, int) else a


def doubling(a: Vector):
    return [a, a] if isinstance(a.shape[0].value, int) else [a]


@pytest.mark.parametrize("rule", [catching, widening, doubling])
def test_a_rule_must_say_the_same_on_numbers_and_on_symbols(rule):
    assert fault(ops.operator(rule))[0] == "inconsistent rule"


def test_a_float_outside_the_range_of_an_inner_operator_is_no_inconsistency():
    @ops.operator
    def inner(x: Vector, *, rate: Annotated[float, ops.Real(low=0, high=1)]):
        return x

    @ops.operator
    def outer(x: Vector, *, rate: float):
        return inner(x, rate=rate)

    assert fuzz(inner).status == fuzz(outer).status == "skipped"


def accumulate(total, step):
    if total.shape != step.shape:
        raise ValueError("the lengths differ")
    total += step


def accumulating(kernel):
    @ops.operator
    def add_to(total: Target, step: Vector):
        require(total.shape[0] == step.shape[0], "the lengths must agree")
        return ()

    return add_to.variant(kernel=kernel, reference=vectors(accumulate))


def test_only_a_mutated_input_may_change_and_it_must_change_rightly():
    def clearing(total, step):
        accumulate(total, step)
        step[:] = 0

    found = fuzz(accumulating(accumulate))
    assert found.status == "passed" and found.coverage.empty < 0.5
    assert fault(accumulating(clearing)) == ("modified input", "the kernel overwrites step[0]")
    kind, problem = fault(accumulating(lambda total, step: None))
    assert kind == "wrong value" and problem.startswith("total[0] is")


def test_a_mutated_input_called_out_does_not_hide_the_output():
    @ops.operator
    def counted(out: Target):
        return out

    counted.reference(vectors(lambda out: np.zeros_like(out)))
    assert fault(counted.variant(kernel=np.ones_like))[1].startswith("out_[0] is 1.0")


class Shifting(verify.Subject):
    def execute(self, run):
        (out,), (x, bias, scale) = run.outputs(), run.inputs
        out[:] = (x if bias is None else x + bias.sum()) * scale.size
        return out


def test_an_input_in_the_middle_is_none_in_its_own_place():
    @ops.operator
    def shift(x: Vector, bias: Vector | None, scale: Vector):
        return x

    shift.reference(
        vectors(lambda x, bias, scale: (x if bias is None else x + bias.sum()) * len(scale))
    )
    assert (
        fuzz(shift.variant(kernel=verify.Dispatch(lambda x, bias, scale: Shifting()))).status
        == "passed"
    )
    forgetful = shift.variant(kernel=lambda x, bias, scale: (x + bias.sum()) * scale.size)
    assert fault(forgetful)[0] == "valid call refused"
